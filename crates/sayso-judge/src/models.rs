//! The weights in the binary. Each model is loaded when it is first needed.

use std::sync::LazyLock;

use sayso_encoder::{Embeddings, Error, Weights};

use crate::{Checker, Matcher, Tagger};

/// Names these weights in the journal: the start of the SHA-256 of their files, in the order of their names.
pub const WEIGHTS_VERSION: &str = "00000000";

/// A model from a file in `weights/`, loaded once.
macro_rules! embedded {
    ($model:ty, $file:literal) => {{
        static MODEL: LazyLock<Result<$model, Error>> =
            LazyLock::new(|| <$model>::load(&Weights::new(include_bytes!(concat!("../weights/", $file)))?));
        MODEL.as_ref().map_err(Error::clone)
    }};
}

pub(crate) fn minilm_words() -> Result<&'static Embeddings, Error> {
    embedded!(Embeddings, "minilm-words.safetensors")
}

pub(crate) fn deberta_words() -> Result<&'static Embeddings, Error> {
    embedded!(Embeddings, "deberta-words.safetensors")
}

impl Tagger {
    /// The reader's model.
    pub fn embedded() -> Result<&'static Self, Error> {
        embedded!(Tagger, "reader.safetensors")
    }
}

impl Matcher {
    /// The matcher's model.
    pub fn embedded() -> Result<&'static Self, Error> {
        embedded!(Matcher, "matcher.safetensors")
    }
}

impl Checker {
    /// The checker's model.
    pub fn embedded() -> Result<&'static Self, Error> {
        embedded!(Checker, "checker.safetensors")
    }
}
