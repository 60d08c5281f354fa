//! DeBERTa, whose attention knows only how far apart two tokens are.

use rayon::prelude::*;

use crate::block::Block;
use crate::layers::Norm;
use crate::matrix::{Packed, product};
use crate::{Embeddings, Error, Matrix, Token, Weights, softmax};

const HEADS: usize = 6;

/// A DeBERTa encoder, without its word vectors.
pub struct Deberta {
    norm: Norm,
    layers: Vec<Layer>,
    /// Tokens that are farther apart count as this far.
    reach: usize,
}

struct Layer {
    block: Block,
    /// For each head, the query and the key of every distance.
    far: Vec<[Packed; 2]>,
}

impl Deberta {
    /// Reads the tensors under `encoder`.
    pub fn load(weights: &Weights) -> Result<Self, Error> {
        let distances = weights.matrix("encoder.distances")?;
        let (count, width) = (distances.rows().len(), distances.width);
        let layer = |block: Block| {
            let projected = block.project(&distances)?;
            let packed = |offset| Ok(Packed::new(projected.part([0, offset], [count, width / HEADS])?.transposed()));
            let far = (0..width).step_by(width / HEADS).map(|offset| Ok([packed(offset)?, packed(width + offset)?]));
            Ok(Layer { far: far.collect::<Result<_, Error>>()?, block })
        };
        Ok(Self {
            norm: Norm::load(weights, "encoder.norm")?,
            layers: Block::load_all(weights)?.into_par_iter().map(layer).collect::<Result<_, Error>>()?,
            reach: count / 2,
        })
    }

    /// The state of every token of a trunk, which is the first part, and of its branches.
    ///
    /// Each branch is read as if it alone followed the trunk, which sees none. So many questions share one reading.
    pub fn encode(&self, embeddings: &Embeddings, parts: &[Vec<Token>]) -> Result<Matrix, Error> {
        let distances = self.distances(parts);
        let mut states = self.norm.of(embeddings.vectors(parts));
        for layer in &self.layers {
            states = layer.block.finish(&states, &layer.attention(&states, &distances)?)?;
        }
        Ok(states)
    }

    /// For each pair of tokens, the number of their distance, if the first sees the second.
    fn distances(&self, parts: &[Vec<Token>]) -> Vec<Option<usize>> {
        let trunk = parts.first().map_or(0, Vec::len);
        let spots = |(number, part): (usize, &Vec<Token>)| {
            (0..part.len()).map(move |place| (number, place + if number == 0 { 0 } else { trunk }))
        };
        let spots: Vec<(usize, usize)> = parts.iter().enumerate().flat_map(spots).collect();
        let from = |&(own_part, own_place): &(usize, usize)| {
            spots.iter().map(move |&(part, place)| {
                (part == 0 || part == own_part)
                    .then(|| (own_place + self.reach).saturating_sub(place).min(2 * self.reach))
            })
        };
        spots.iter().flat_map(from).collect()
    }
}

impl Layer {
    fn attention(&self, states: &Matrix, distances: &[Option<usize>]) -> Result<Matrix, Error> {
        let (length, width) = (states.rows().len(), states.width);
        let head_width = width / HEADS;
        let projected = self.block.project(states)?;
        let columns = |offset| projected.part([0, offset], [length, head_width]);
        let mut output = Matrix::new(vec![0.0; length * width], width);
        for (offset, [far_queries, far_keys]) in (0..width).step_by(head_width).zip(&self.far) {
            let (queries, keys) = (columns(offset)?, columns(width + offset)?);
            let (of_queries, of_keys) = (far_keys.after(queries)?, far_queries.after(keys)?);
            let mut shares = product(queries, keys.transposed())?;
            for ((row, of_query), distances) in shares.rows_mut().zip(of_queries.rows()).zip(distances.chunks(length)) {
                for ((score, of_key), distance) in row.iter_mut().zip(of_keys.rows()).zip(distances) {
                    *score = distance.and_then(|at| Some(*score + of_query.get(at)? + of_key.get(at)?)).unwrap_or(-1e5);
                }
                softmax(row, (3.0 * head_width as f32).sqrt().recip());
            }
            output.set_part([0, offset], &product(shares.view(), columns(2 * width + offset)?)?);
        }
        Ok(output)
    }
}
