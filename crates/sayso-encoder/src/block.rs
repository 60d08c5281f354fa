//! A transformer layer, but for its attention.

use crate::layers::{Norm, Quantised};
use crate::{Error, Matrix, Weights, gelu};

pub(crate) struct Block {
    attend: Quantised,
    mix: Quantised,
    mix_norm: Norm,
    widen: Quantised,
    narrow: Quantised,
    norm: Norm,
}

impl Block {
    /// Reads every layer under `encoder`.
    pub fn load_all(weights: &Weights) -> Result<Vec<Self>, Error> {
        let load = |index| {
            let name = |part| format!("encoder.layers.{index}.{part}");
            Ok(Self {
                attend: Quantised::load(weights, &name("attend"))?,
                mix: Quantised::load(weights, &name("mix"))?,
                mix_norm: Norm::load(weights, &name("mix_norm"))?,
                widen: Quantised::load(weights, &name("widen"))?,
                narrow: Quantised::load(weights, &name("narrow"))?,
                norm: Norm::load(weights, &name("norm"))?,
            })
        };
        (0..).take_while(|index| weights.has(&format!("encoder.layers.{index}.norm.bias"))).map(load).collect()
    }

    /// Each token's query, key and value, side by side.
    pub fn project(&self, states: &Matrix) -> Result<Matrix, Error> {
        self.attend.apply(states)
    }

    /// The next layer's states.
    pub fn finish(&self, states: &Matrix, attended: &Matrix) -> Result<Matrix, Error> {
        let states = self.mix_norm.of_sum(self.mix.apply(attended)?, states);
        Ok(self.norm.of_sum(self.narrow.apply(&gelu(self.widen.apply(&states)?))?, &states))
    }
}
