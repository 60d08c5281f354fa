//! The weights in the binary. Each model is loaded when it is first needed.

use std::sync::LazyLock;
use std::thread;

use sayso_encoder::{Embeddings, Error, Weights};

use crate::{Checker, Matcher, Tagger};

/// Names these weights in the journal: the start of the SHA-256 of their files, in the order of their names.
pub const WEIGHTS_VERSION: &str = "3457c2d9";

/// A model from a file in `weights/`, loaded once.
macro_rules! embedded {
    ($model:ty, $file:literal) => {{
        // As a constant, the bytes would be copied into each unit of code that uses them.
        static BYTES: [u8; include_bytes!(concat!("../weights/", $file)).len()] =
            *include_bytes!(concat!("../weights/", $file));
        static MODEL: LazyLock<Result<$model, Error>> =
            LazyLock::new(|| apart(|| <$model>::load(&Weights::new(&BYTES)?)));
        MODEL.as_ref().map_err(Error::clone)
    }};
}

/// Loading multiplies matrices on a thread pool. The shared pool's workers may all be waiting for this very model, and a
/// worker that waited for another pool would take up such work meanwhile. So it gets a thread and a pool of its own.
fn apart<T: Send>(load: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    let in_own_pool = || rayon::ThreadPoolBuilder::new().num_threads(2).build().map_err(Error::from)?.install(load);
    thread::scope(|scope| scope.spawn(in_own_pool).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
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
