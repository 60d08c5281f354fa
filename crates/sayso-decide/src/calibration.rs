//! How well probabilities foretell what turns out to be true.

use serde::Serialize;

const BINS: usize = 10;

/// Probabilities beside their truths. It takes any number of them, in constant memory.
#[derive(Debug, Clone, Default)]
pub struct Calibration {
    bins: [Sums; BINS],
    squared_error: f64,
}

#[derive(Debug, Clone, Copy, Default)]
struct Sums {
    count: usize,
    p: f64,
    truths: usize,
}

/// One tenth of the range of probabilities.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Bin {
    /// Its least probability.
    pub from: f64,
    /// How many fell in it.
    pub count: usize,
    /// Their mean.
    pub mean_p: f64,
    /// The share of them that were true.
    pub observed: f64,
}

impl Calibration {
    /// Adds a probability from 0 to 1. Any other number is passed over.
    pub fn add(&mut self, p: f64, truth: bool) {
        let bin = self.bins.get_mut(((p * BINS as f64) as usize).min(BINS - 1));
        if let Some(bin) = bin.filter(|_| (0.0..=1.0).contains(&p)) {
            *bin = Sums { count: bin.count + 1, p: bin.p + p, truths: bin.truths + usize::from(truth) };
            self.squared_error += (p - f64::from(truth)).powi(2);
        }
    }

    /// How many were added.
    pub fn count(&self) -> usize {
        self.bins.iter().map(|bin| bin.count).sum()
    }

    /// The share that were true.
    pub fn base_rate(&self) -> Option<f64> {
        self.mean(self.bins.iter().map(|bin| bin.truths as f64).sum())
    }

    /// The mean squared error.
    pub fn brier(&self) -> Option<f64> {
        self.mean(self.squared_error)
    }

    /// The Brier score of always answering the base rate. Useful answers score lower.
    pub fn base_brier(&self) -> Option<f64> {
        self.base_rate().map(|rate| rate * (1.0 - rate))
    }

    /// The mean distance between a bin's probability and its share of truths.
    pub fn expected_error(&self) -> Option<f64> {
        self.mean(self.bins.iter().map(|bin| (bin.p - bin.truths as f64).abs()).sum())
    }

    /// The bins that hold anything.
    pub fn bins(&self) -> Vec<Bin> {
        let filled = self.bins.iter().enumerate().filter(|(_, bin)| bin.count > 0);
        filled
            .map(|(number, &Sums { count, p, truths })| Bin {
                from: number as f64 / BINS as f64,
                count,
                mean_p: p / count as f64,
                observed: truths as f64 / count as f64,
            })
            .collect()
    }

    fn mean(&self, sum: f64) -> Option<f64> {
        (self.count() > 0).then(|| sum / self.count() as f64)
    }
}

impl FromIterator<(f64, bool)> for Calibration {
    fn from_iter<I: IntoIterator<Item = (f64, bool)>>(pairs: I) -> Self {
        let mut calibration = Self::default();
        pairs.into_iter().for_each(|(p, truth)| calibration.add(p, truth));
        calibration
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scores_match_a_worked_example() {
        let own = Calibration::from_iter([(1.0, true), (0.9, false), (0.0, false), (0.25, true), (f64::NAN, true)]);
        let scores = [own.brier(), own.base_brier(), own.expected_error()].map(Option::unwrap);
        for (score, expected) in scores.into_iter().zip([(0.81 + 0.5625) / 4.0, 0.25, (2.0 * 0.45 + 0.75) / 4.0]) {
            assert!((score - expected).abs() < 1e-9, "{scores:?}");
        }
        assert_eq!(
            own.bins().iter().map(|bin| (bin.from, bin.count)).collect::<Vec<_>>(),
            [(0.0, 1), (0.2, 1), (0.9, 2)]
        );
        assert_eq!(Calibration::default().brier(), None);
    }
}
