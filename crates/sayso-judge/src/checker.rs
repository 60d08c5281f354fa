//! Reads a rule's words with an effect in sight, where the matcher finds them likely. `training/checker.py` is its twin.

use sayso_encoder::{Deberta, Dense, Embeddings, Error, Matrix, Token, Weights, gelu};

use crate::models::deberta_words;

const MAX_TOKENS: usize = 126;

/// The trained checker.
pub struct Checker {
    encoder: Deberta,
    pool: Dense,
    decide: Dense,
    blend: Dense,
}

impl Checker {
    pub(crate) fn load(weights: &Weights) -> Result<Self, Error> {
        let dense = |name| Dense::load(weights, name);
        Ok(Self {
            encoder: Deberta::load(weights)?,
            pool: dense("pool")?,
            decide: dense("decide")?,
            blend: dense("blend")?,
        })
    }

    /// Takes phrases with the matcher's logits, and gives better logits that each speaks of `view`.
    pub fn check(&self, phrases: &[(&str, f32)], view: &str) -> Result<Vec<f32>, Error> {
        let words = deberta_words()?;
        let opened = |text, limit| [Embeddings::START].into_iter().chain(words.tokens(text).into_iter().take(limit));
        let trunk = opened(view, 2 * MAX_TOKENS).chain([Embeddings::END]).collect();
        let branches = phrases.iter().map(|(phrase, _)| opened(phrase, MAX_TOKENS).collect());
        let parts: Vec<Vec<Token>> = [trunk].into_iter().chain(branches).collect();
        let states = self.encoder.encode(words, &parts)?;

        let firsts =
            states.rows().zip(parts.iter().flatten()).skip(1).filter(|(_, token)| **token == Embeddings::START);
        let firsts = Matrix::new(firsts.flat_map(|(row, _)| row).copied().collect(), words.width());
        let own = self.decide.apply(&gelu(self.pool.apply(&firsts)?))?;
        let both = phrases.iter().zip(own.rows().flatten()).flat_map(|((_, rough), own)| [*rough, *own]);
        Ok(self.blend.apply(&Matrix::new(both.collect(), 2))?.rows().flatten().copied().collect())
    }
}
