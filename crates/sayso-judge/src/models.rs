//! The weights in the binary. Each model is loaded when it is first needed.

use std::sync::LazyLock;

use sayso_encoder::{Embeddings, Error, Weights};

use crate::{Matcher, Tagger};

static EMBEDDINGS: LazyLock<Result<Embeddings, Error>> =
    LazyLock::new(|| Embeddings::load(&Weights::new(include_bytes!("../weights/embeddings.safetensors"))?));
static TAGGER: LazyLock<Result<Tagger, Error>> =
    LazyLock::new(|| Tagger::load(&Weights::new(include_bytes!("../weights/reader.safetensors"))?));
static MATCHER: LazyLock<Result<Matcher, Error>> =
    LazyLock::new(|| Matcher::load(&Weights::new(include_bytes!("../weights/matcher.safetensors"))?));

pub(crate) fn embeddings() -> Result<&'static Embeddings, Error> {
    EMBEDDINGS.as_ref().map_err(Error::clone)
}

impl Tagger {
    /// The reader's model.
    pub fn embedded() -> Result<&'static Self, Error> {
        TAGGER.as_ref().map_err(Error::clone)
    }
}

impl Matcher {
    /// The matcher's model.
    pub fn embedded() -> Result<&'static Self, Error> {
        MATCHER.as_ref().map_err(Error::clone)
    }
}
