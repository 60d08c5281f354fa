//! Named tensors in a safetensors file.

use safetensors::SafeTensors;

use crate::Matrix;

/// Weights that do not fit the code.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the judge's weights are damaged: {0}")]
pub struct Error(String);

impl Error {
    /// An error with this cause.
    pub fn from(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

/// A weights file, read in place.
pub struct Weights(SafeTensors<'static>);

impl Weights {
    /// Reads the file's table of contents.
    pub fn new(bytes: &'static [u8]) -> Result<Self, Error> {
        SafeTensors::deserialize(bytes).map(Self).map_err(Error::from)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.tensor(name).is_ok()
    }

    /// A tensor's bytes, and the length of its rows.
    pub(crate) fn bytes(&self, name: &str) -> Result<(&'static [u8], usize), Error> {
        let tensor = self.0.tensor(name).map_err(Error::from)?;
        Ok((tensor.data(), tensor.shape().last().copied().unwrap_or(1)))
    }

    /// A tensor of floats, flattened.
    pub fn floats(&self, name: &str) -> Result<Vec<f32>, Error> {
        Ok(self.bytes(name)?.0.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    }

    pub(crate) fn matrix(&self, name: &str) -> Result<Matrix, Error> {
        Ok(Matrix::new(self.floats(name)?, self.bytes(name)?.1))
    }
}
