//! BERT. A batch is packed without padding, so a sequence's result does not depend on its neighbours.

use rayon::prelude::*;

use crate::block::Block;
use crate::layers::Norm;
use crate::matrix::product;
use crate::{Embeddings, Error, Matrix, Token, Weights, softmax};

const HEADS: usize = 12;
const SEQUENCES_PER_BATCH: usize = 8;

/// A BERT encoder, without its word vectors.
pub struct Bert {
    positions: Matrix,
    norm: Norm,
    layers: Vec<Block>,
}

impl Bert {
    /// Reads the tensors under `encoder`.
    pub fn load(weights: &Weights) -> Result<Self, Error> {
        Ok(Self {
            positions: weights.matrix("encoder.positions")?,
            norm: Norm::load(weights, "encoder.norm")?,
            layers: Block::load_all(weights)?,
        })
    }

    /// The state of every token of every sequence.
    pub fn encode(&self, embeddings: &Embeddings, sequences: &[Vec<Token>]) -> Result<Vec<Matrix>, Error> {
        if sequences.iter().any(|sequence| sequence.len() > self.positions.rows().len()) {
            return Err(Error::from("a sequence is longer than the encoder's positions"));
        }
        let batches = sequences.par_chunks(SEQUENCES_PER_BATCH).map(|batch| self.batch(embeddings, batch));
        Ok(batches.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }

    fn batch(&self, embeddings: &Embeddings, sequences: &[Vec<Token>]) -> Result<Vec<Matrix>, Error> {
        let width = embeddings.width();
        let places = sequences.iter().flat_map(|sequence| self.positions.rows().take(sequence.len())).flatten();
        let places = Matrix::new(places.copied().collect(), width);
        let mut states = self.norm.of_sum(embeddings.vectors(sequences), &places);
        for layer in &self.layers {
            states = layer.finish(&states, &attention(&layer.project(&states)?, sequences)?)?;
        }
        let mut values = states.values.into_iter();
        Ok(sequences.iter().map(|own| Matrix::new(values.by_ref().take(own.len() * width).collect(), width)).collect())
    }
}

fn attention(projected: &Matrix, sequences: &[Vec<Token>]) -> Result<Matrix, Error> {
    let width = projected.width / 3;
    let head_width = width / HEADS;
    let mut output = Matrix::new(vec![0.0; projected.values.len() / 3], width);
    let mut first = 0;
    for length in sequences.iter().map(Vec::len) {
        let columns = |offset| projected.part([first, offset], [length, head_width]);
        for offset in (0..width).step_by(head_width) {
            let mut shares = product(columns(offset)?, columns(width + offset)?.transposed())?;
            shares.rows_mut().for_each(|row| softmax(row, (head_width as f32).sqrt().recip()));
            output.set_part([first, offset], &product(shares.view(), columns(2 * width + offset)?)?);
        }
        first += length;
    }
    Ok(output)
}
