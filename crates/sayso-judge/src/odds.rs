//! Probabilities of things that a call may not show.

use crate::phrase::Truth;

/// A probability, as far as the call shows it and as far as it may go.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Odds {
    pub sure: f32,
    pub possible: f32,
}

impl Odds {
    pub const CERTAIN: Self = Self::of(1.0);

    pub const fn of(probability: f32) -> Self {
        Self { sure: probability, possible: probability }
    }

    pub fn and(self, other: Self) -> Self {
        Self { sure: self.sure * other.sure, possible: self.possible * other.possible }
    }

    pub fn or(self, other: Self) -> Self {
        Self { sure: self.sure.max(other.sure), possible: self.possible.max(other.possible) }
    }

    pub fn not(self) -> Self {
        Self { sure: 1.0 - self.possible, possible: 1.0 - self.sure }
    }

    /// After evidence that is `ratio` times as likely if it is true as if it is not.
    pub fn given(self, ratio: f32) -> Self {
        let update = |probability: f32| probability * ratio / (probability * ratio + 1.0 - probability);
        Self { sure: update(self.sure), possible: update(self.possible) }
    }
}

impl From<Truth> for Odds {
    fn from(truth: Truth) -> Self {
        Self { sure: f32::from(truth == Truth::Yes), possible: f32::from(truth != Truth::No) }
    }
}

/// The probability that a logit stands for.
pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// Pushes a probability toward yes or no, so that a likely permit lifts a rule whole and an unlikely one not at all.
pub(crate) fn firm(probability: f32) -> f32 {
    ((probability - 0.3) / 0.4).clamp(0.0, 1.0)
}
