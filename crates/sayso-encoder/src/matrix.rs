//! Rows of floats.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::NdTensorView;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Rows of equal width, one after another.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Matrix {
    pub(crate) values: Vec<f32>,
    pub(crate) width: usize,
}

impl Matrix {
    /// Cuts `values` into rows.
    pub fn new(values: Vec<f32>, width: usize) -> Self {
        Self { values, width: width.max(1) }
    }

    /// The rows, in order.
    pub fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.width)
    }

    /// The rows, to change.
    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        self.values.chunks_exact_mut(self.width)
    }

    /// Each column, folded into one number.
    pub fn fold(&self, start: f32, step: impl Fn(f32, f32) -> f32) -> Vec<f32> {
        let mut folded = vec![start; self.width];
        for row in self.rows() {
            folded.iter_mut().zip(row).for_each(|(total, value)| *total = step(*total, *value));
        }
        folded
    }

    /// The mean of the rows.
    pub fn mean(&self) -> Vec<f32> {
        let share = 1.0 / self.rows().len() as f32;
        self.fold(0.0, |total, value| total + value * share)
    }

    /// The same rows, each of length one.
    #[must_use]
    pub fn normalised(mut self) -> Self {
        for row in self.rows_mut() {
            let length = dot(row, row).sqrt().max(1e-12);
            row.iter_mut().for_each(|value| *value /= length);
        }
        self
    }

    /// The matrix product.
    pub fn times(&self, other: &Self) -> Result<Self, Error> {
        product(self.view(), other.view())
    }

    /// The dot product of each of these rows with each of the other's.
    pub fn dots(&self, other: &Self) -> Result<Self, Error> {
        product(self.view(), other.view().transposed())
    }

    pub(crate) fn view(&self) -> View<'_> {
        NdTensorView::from_data([self.rows().len(), self.width], self.values.as_slice())
    }

    /// The block of `shape` that starts at a row and a column.
    pub(crate) fn part(&self, [row, column]: [usize; 2], shape: [usize; 2]) -> Result<View<'_>, Error> {
        let values = self.values.get(row * self.width + column..).unwrap_or_default();
        NdTensorView::from_slice_with_strides(shape, values, [self.width, 1]).map_err(Error::from)
    }

    pub(crate) fn set_part(&mut self, [row, column]: [usize; 2], part: &Self) {
        for (own, given) in self.rows_mut().skip(row).zip(part.rows()) {
            own.iter_mut().skip(column).zip(given).for_each(|(value, given)| *value = *given);
        }
    }
}

type View<'a> = NdTensorView<'a, f32, 2>;

thread_local!(static GEMM: GemmExecutor = GemmExecutor::new());

/// The right side of many products, laid out once for the processor.
pub(crate) struct Packed(PackedBMatrix<f32>);

impl Packed {
    pub fn new(matrix: View) -> Self {
        Self(GEMM.with(|gemm| gemm.prepack_b(matrix)))
    }

    /// The product of `left` and this.
    pub fn after(&self, left: View) -> Result<Matrix, Error> {
        multiplied(left, GemmInputB::Packed(&self.0))
    }
}

pub(crate) fn product(left: View, right: View) -> Result<Matrix, Error> {
    multiplied(left, GemmInputB::Unpacked(right))
}

fn multiplied(left: View, right: GemmInputB<f32>) -> Result<Matrix, Error> {
    let left = GemmInputA::Unpacked(left);
    let mut values = vec![0.0; left.rows() * right.cols()];
    GEMM.with(|gemm| gemm.gemm(&mut values, left, right, GemmOptions::default())).map_err(Error::from)?;
    Ok(Matrix::new(values, right.cols()))
}

/// The dot product.
pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

/// Turns scores into probabilities, after multiplying them by `sharpness`.
pub fn softmax(scores: &mut [f32], sharpness: f32) {
    scores.iter_mut().for_each(|score| *score *= sharpness);
    rten_vecmath::Softmax::new_mut(scores).dispatch();
}

/// The GELU of every value.
pub fn gelu(mut matrix: Matrix) -> Matrix {
    rten_vecmath::Gelu {}.map_mut(&mut matrix.values);
    matrix
}
