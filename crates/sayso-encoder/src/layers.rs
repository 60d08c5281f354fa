//! The layers that encoders and heads are made of.

use std::sync::OnceLock;

use rten_simd::SimdOp;
use rten_vecmath::{MinMax, Sum, SumSquareSub};

use crate::integers::Integers;
use crate::matrix::Packed;
use crate::{Error, Matrix, Weights};

/// A linear layer with float weights.
pub struct Dense {
    weight: Packed,
    bias: Vec<f32>,
}

impl Dense {
    /// Reads `name.weight` and `name.bias`.
    pub fn load(weights: &Weights, name: &str) -> Result<Self, Error> {
        Ok(Self {
            weight: Packed::new(weights.matrix(&format!("{name}.weight"))?.view().transposed()),
            bias: weights.floats(&format!("{name}.bias"))?,
        })
    }

    /// Applies the layer to each row.
    pub fn apply(&self, input: &Matrix) -> Result<Matrix, Error> {
        let mut output = self.weight.after(input.view())?;
        output.rows_mut().for_each(|row| row.iter_mut().zip(&self.bias).for_each(|(value, bias)| *value += bias));
        Ok(output)
    }
}

/// A linear layer with integer weights, a scale for each output, and inputs quantised row by row.
pub(crate) struct Quantised {
    weight: Integers,
    scales: Vec<f32>,
    /// Of each row of weights.
    sums: OnceLock<Vec<f32>>,
    bias: Vec<f32>,
}

impl Quantised {
    pub fn load(weights: &Weights, name: &str) -> Result<Self, Error> {
        let (bytes, width) = weights.bytes(&format!("{name}.weight"))?;
        Ok(Self {
            weight: Integers::new(bytemuck::cast_slice(bytes), width),
            scales: weights.floats(&format!("{name}.scale"))?,
            sums: OnceLock::new(),
            bias: weights.floats(&format!("{name}.bias"))?,
        })
    }

    pub fn apply(&self, input: &Matrix) -> Result<Matrix, Error> {
        // Adding 2^23 leaves a float's rounded value in its lowest bits, which vectorises where a cast does not.
        const ROUNDER: f32 = 8_388_608.0;
        let mut levels = Vec::with_capacity(input.values.len());
        let mut ranges = Vec::new();
        for row in input.rows() {
            let (low, high) = MinMax::new(row).dispatch();
            let step = ((high - low) / 255.0).max(1e-9);
            let per_step = step.recip();
            levels.extend(row.iter().map(|value| ((value - low) * per_step + ROUNDER).to_bits() as u8));
            ranges.push((low, step));
        }
        let width = self.bias.len();
        // A row of ones finds the sums without another pass over the weights.
        if self.sums.get().is_none() {
            levels.resize(levels.len() + input.width, 1);
        }
        let products = self.weight.dots(&levels)?;
        let sums =
            self.sums.get_or_init(|| products.iter().skip(ranges.len() * width).map(|sum| *sum as f32).collect());
        let mut values = Vec::with_capacity(products.len());
        for (row, (low, step)) in products.chunks_exact(width).zip(ranges) {
            let columns = row.iter().zip(sums).zip(&self.scales).zip(&self.bias);
            values.extend(
                columns.map(|(((product, sum), scale), bias)| (*product as f32 * step + low * sum) * scale + bias),
            );
        }
        Ok(Matrix::new(values, width))
    }
}

pub(crate) struct Norm {
    weight: Vec<f32>,
    bias: Vec<f32>,
}

impl Norm {
    pub fn load(weights: &Weights, name: &str) -> Result<Self, Error> {
        Ok(Self { weight: weights.floats(&format!("{name}.weight"))?, bias: weights.floats(&format!("{name}.bias"))? })
    }

    /// The layer norm of a sum.
    pub fn of_sum(&self, mut sum: Matrix, other: &Matrix) -> Matrix {
        sum.values.iter_mut().zip(&other.values).for_each(|(value, other)| *value += other);
        self.of(sum)
    }

    pub fn of(&self, mut matrix: Matrix) -> Matrix {
        for row in matrix.rows_mut() {
            let mean = Sum::new(row).dispatch() / row.len() as f32;
            let per_spread = (SumSquareSub::new(row, mean).dispatch() / row.len() as f32 + 1e-12).sqrt().recip();
            for ((value, weight), bias) in row.iter_mut().zip(&self.weight).zip(&self.bias) {
                *value = (*value - mean) * per_spread * weight + bias;
            }
        }
        matrix
    }
}
