//! Ways to combine probabilities.

use crate::Error;

/// That all hold: the least of them, or 0 if there are none.
pub fn all(probabilities: impl IntoIterator<Item = f64>) -> f64 {
    probabilities.into_iter().reduce(f64::min).unwrap_or_default()
}

/// That any holds: the greatest of them, or 0 if there are none.
pub fn any(probabilities: impl IntoIterator<Item = f64>) -> f64 {
    probabilities.into_iter().reduce(f64::max).unwrap_or_default()
}

/// The mean of `(probability, weight)` pairs, or 0 if the weights come to nothing.
pub fn weighted(pairs: impl IntoIterator<Item = (f64, f64)>) -> Result<f64, Error> {
    let (mut sum, mut weights) = (0.0, 0.0);
    for (probability, weight) in pairs {
        if !probability.is_finite() || !weight.is_finite() || weight < 0.0 {
            return Err(Error::Setup(format!("cannot give {probability} a weight of {weight}")));
        }
        (sum, weights) = (sum + probability * weight, weights + weight);
    }
    Ok(if weights > 0.0 { sum / weights } else { 0.0 })
}

/// Whether a probability lies less than `band` from one half.
pub fn uncertain(probability: f64, band: f64) -> bool {
    (probability - 0.5).abs() < band
}

/// Whether any probability reaches `threshold`.
pub fn violation(probabilities: impl IntoIterator<Item = f64>, threshold: f64) -> bool {
    probabilities.into_iter().any(|probability| probability >= threshold)
}
