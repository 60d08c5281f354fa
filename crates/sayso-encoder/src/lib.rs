//! Runs small transformer encoders with integer weights, as `training/` writes them.
//!
//! [`Embeddings`] turns text into tokens, [`Bert`] or [`Deberta`] turns tokens into a [`Matrix`] with one row for each,
//! and [`Dense`] layers make the heads. Several encoders can share one set of embeddings.
//!
//! This crate is internal to Sayso: only what `sayso` re-exports is API.

mod bert;
mod block;
mod deberta;
mod integers;
mod layers;
mod matrix;
mod tokens;
mod vocabulary;
mod weights;

pub use bert::Bert;
pub use deberta::Deberta;
pub use layers::Dense;
pub use matrix::{Matrix, dot, gelu, softmax};
pub use tokens::{Embeddings, Token};
pub use weights::{Error, Weights};
