//! The transformer. A batch is packed without padding, so a sequence's result does not depend on its neighbours.

use rayon::prelude::*;
use rten_tensor::NdTensorView;

use crate::layers::{Norm, Quantised};
use crate::matrix::product;
use crate::{Embeddings, Error, Matrix, Token, Weights, gelu, softmax};

const HEADS: usize = 12;
const SEQUENCES_PER_BATCH: usize = 8;

/// The input of an encoder.
#[derive(Debug, Clone)]
pub struct Sequence {
    /// The tokens, with those that open and close its parts.
    pub tokens: Vec<Token>,
    /// Where the second part starts; past the end if there is one part.
    pub second_part: usize,
}

/// A BERT encoder, without its word vectors.
pub struct Encoder {
    positions: Matrix,
    parts: Matrix,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    attend: Quantised,
    mix: Quantised,
    mix_norm: Norm,
    widen: Quantised,
    narrow: Quantised,
    norm: Norm,
}

impl Encoder {
    /// Reads the tensors under `encoder`.
    pub fn load(weights: &Weights) -> Result<Self, Error> {
        let count = (0..).take_while(|index| weights.has(&format!("encoder.layers.{index}.norm.bias"))).count();
        let layer = |index| {
            let name = |part| format!("encoder.layers.{index}.{part}");
            Ok(Layer {
                attend: Quantised::load(weights, &name("attend"))?,
                mix: Quantised::load(weights, &name("mix"))?,
                mix_norm: Norm::load(weights, &name("mix_norm"))?,
                widen: Quantised::load(weights, &name("widen"))?,
                narrow: Quantised::load(weights, &name("narrow"))?,
                norm: Norm::load(weights, &name("norm"))?,
            })
        };
        Ok(Self {
            positions: weights.matrix("encoder.positions")?,
            parts: weights.matrix("encoder.parts")?,
            norm: Norm::load(weights, "encoder.norm")?,
            layers: (0..count).map(layer).collect::<Result<_, Error>>()?,
        })
    }

    /// The state of every token of every sequence.
    pub fn encode(&self, embeddings: &Embeddings, sequences: &[Sequence]) -> Result<Vec<Matrix>, Error> {
        if sequences.iter().any(|sequence| sequence.tokens.len() > self.positions.rows().len()) {
            return Err(Error::from("a sequence is longer than the encoder's positions"));
        }
        let batches = sequences.par_chunks(SEQUENCES_PER_BATCH).map(|batch| self.batch(embeddings, batch));
        Ok(batches.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }

    fn batch(&self, embeddings: &Embeddings, sequences: &[Sequence]) -> Result<Vec<Matrix>, Error> {
        let width = embeddings.width();
        let (mut words, mut places) = (Vec::new(), Vec::new());
        for sequence in sequences {
            for ((index, token), position) in sequence.tokens.iter().enumerate().zip(self.positions.rows()) {
                let part = self.parts.rows().nth(usize::from(index >= sequence.second_part)).unwrap_or_default();
                words.extend(embeddings.vector(*token));
                places.extend(position.iter().zip(part).map(|(position, part)| position + part));
            }
        }
        let mut states = self.norm.of_sum(Matrix::new(words, width), &Matrix::new(places, width));
        for layer in &self.layers {
            let attended = attention(&layer.attend.apply(&states)?, sequences)?;
            states = layer.mix_norm.of_sum(layer.mix.apply(&attended)?, &states);
            states = layer.norm.of_sum(layer.narrow.apply(&gelu(layer.widen.apply(&states)?))?, &states);
        }
        let mut values = states.values.into_iter();
        let own_rows =
            |sequence: &Sequence| Matrix::new(values.by_ref().take(sequence.tokens.len() * width).collect(), width);
        Ok(sequences.iter().map(own_rows).collect())
    }
}

/// Each row of `projected` holds a token's query, key and value.
fn attention(projected: &Matrix, sequences: &[Sequence]) -> Result<Matrix, Error> {
    let width = projected.width / 3;
    let head_width = width / HEADS;
    let mut output = Matrix::new(vec![0.0; projected.values.len() / 3], width);
    let mut first = 0;
    for length in sequences.iter().map(|sequence| sequence.tokens.len()) {
        let columns = |offset: usize| {
            let values = projected.values.get(first * projected.width + offset..).unwrap_or_default();
            NdTensorView::from_slice_with_strides([length, head_width], values, [projected.width, 1])
                .map_err(Error::from)
        };
        for offset in (0..width).step_by(head_width) {
            let mut shares = product(columns(offset)?, columns(width + offset)?.transposed())?;
            shares.rows_mut().for_each(|row| softmax(row, (head_width as f32).sqrt().recip()));
            let mixed = product(
                NdTensorView::from_data([length, length], shares.values.as_slice()),
                columns(2 * width + offset)?,
            )?;
            for (row, head) in output.rows_mut().skip(first).zip(mixed.rows()) {
                row.iter_mut().skip(offset).zip(head).for_each(|(value, mixed)| *value = *mixed);
            }
        }
        first += length;
    }
    Ok(output)
}
