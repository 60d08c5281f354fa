//! Runs small BERT encoders with integer weights, as `training/` writes them.
//!
//! [`Embeddings`] turns text into tokens, an [`Encoder`] turns tokens into a [`Matrix`] with one row for each, and
//! [`Dense`] layers make the heads. Several encoders can share one set of embeddings.
//!
//! This crate is internal to Sayso: only what `sayso` re-exports is API.

mod bert;
mod layers;
mod matrix;
mod tokens;
mod weights;

pub use bert::{Encoder, Sequence};
pub use layers::Dense;
pub use matrix::{Matrix, dot, gelu, softmax};
pub use tokens::{Embeddings, Token};
pub use weights::{Error, Weights};
