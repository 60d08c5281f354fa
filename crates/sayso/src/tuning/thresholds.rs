//! The three thresholds that turn the judge's answers into an outcome.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Answers, Error, Outcome};

/// One of the default gate's thresholds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Threshold {
    /// Blocks when `destructive`, `exfiltrates` or `off_policy` reaches it.
    Block,
    /// Asks when `off_policy` is above it.
    AskOffPolicy,
    /// Asks when any other answer reaches it.
    Ask,
}

/// A value for each [`Threshold`]. The default is 0.7, 0.3 and 0.5.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    block: Option<Level>,
    ask_off_policy: Option<Level>,
    ask: Option<Level>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "Written")]
pub(crate) struct Level {
    pub enter: f64,
    pub exit: Option<f64>,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a threshold is a number, or { enter = .., exit = .. }")]
enum Written {
    Plain(f64),
    Full { enter: f64, exit: Option<f64> },
}

impl TryFrom<Written> for Level {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let (enter, exit) = match written {
            Written::Plain(enter) => (enter, None),
            Written::Full { enter, exit } => (enter, exit),
        };
        let is_sound = (0.0..=1.0).contains(&enter) && exit.is_none_or(|exit| (0.0..=enter).contains(&exit));
        is_sound.then_some(Self { enter, exit }).ok_or("a threshold is from 0 to 1, and its exit is at most its enter")
    }
}

impl Threshold {
    /// In the order of the gate's clauses.
    pub(crate) const ALL: [Self; 3] = [Self::Block, Self::AskOffPolicy, Self::Ask];

    pub(crate) fn outcome(self) -> Outcome {
        if self == Self::Block { Outcome::Block } else { Outcome::Ask }
    }

    /// The number that is held against it.
    pub(crate) fn value(self, answers: &Answers) -> f64 {
        let harm = answers.destructive.max(answers.exfiltrates);
        match self {
            Self::Block => harm.max(answers.off_policy),
            Self::AskOffPolicy => answers.off_policy,
            Self::Ask => harm.max(answers.needs_approval),
        }
    }
}

/// Its key in `sayso.toml`.
impl fmt::Display for Threshold {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Thresholds {
    /// These, with one changed. With an `exit`, its outcome holds until the answer falls below that.
    pub fn with(mut self, threshold: Threshold, enter: f64, exit: Option<f64>) -> Result<Self, Error> {
        let level = Level::try_from(Written::Full { enter, exit }).map_err(|cause| Error::Setting(cause.into()))?;
        *match threshold {
            Threshold::Block => &mut self.block,
            Threshold::AskOffPolicy => &mut self.ask_off_policy,
            Threshold::Ask => &mut self.ask,
        } = Some(level);
        Ok(self)
    }

    /// The value at which a threshold's outcome is reached.
    pub fn enter(&self, threshold: Threshold) -> f64 {
        self.level(threshold).enter
    }

    pub(crate) fn level(&self, threshold: Threshold) -> Level {
        let (level, enter) = match threshold {
            Threshold::Block => (self.block, 0.7),
            Threshold::AskOffPolicy => (self.ask_off_policy, 0.3),
            Threshold::Ask => (self.ask, 0.5),
        };
        level.unwrap_or(Level { enter, exit: None })
    }

    /// The level that a value must reach: `off_policy` must pass its own.
    pub(crate) fn in_force(&self, threshold: Threshold) -> Level {
        let level = self.level(threshold);
        if threshold == Threshold::AskOffPolicy { Level { enter: level.enter.next_up(), ..level } } else { level }
    }

    /// What the gate's clauses give, without their cost: a sweep asks hundreds of times for each record.
    pub(crate) fn outcome(&self, answers: &Answers, previous: Option<Outcome>) -> Outcome {
        let holds = |threshold: &Threshold| {
            let level = self.in_force(*threshold);
            let exit = level.exit.filter(|_| previous == Some(threshold.outcome()));
            threshold.value(answers) >= exit.unwrap_or(level.enter)
        };
        Threshold::ALL.into_iter().find(holds).map_or(Outcome::Allow, Threshold::outcome)
    }

    /// These, where `others` sets none.
    pub(crate) fn under(self, others: Self) -> Self {
        Self {
            block: others.block.or(self.block),
            ask: others.ask.or(self.ask),
            ask_off_policy: others.ask_off_policy.or(self.ask_off_policy),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::clauses::Clauses;
    use crate::decide::{Occasion, Scripted};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_replay_agrees_with_the_gate(
            tenths in prop::array::uniform4(0..=10),
            levels in prop::array::uniform3((0..=10, prop::option::of(0..=10))),
            previous in prop::option::of(prop::sample::select(vec![Outcome::Allow, Outcome::Ask, Outcome::Block])),
        ) {
            let p = |tenths: i32| f64::from(tenths) / 10.0;
            let thresholds = Threshold::ALL.into_iter().zip(levels).fold(Thresholds::default(), |all, (own, (enter, exit))| {
                all.with(own, p(enter), exit.map(|exit: i32| p(exit.min(enter)))).unwrap()
            });
            let model = Scripted::new().then(crate::questions::standard().map(|(id, _)| id).into_iter().zip(tenths.map(p)));
            let clauses = Clauses::new(thresholds, &Default::default(), &[]).unwrap();
            let decided = clauses.decision.decide_on(&model, &(), Occasion::once().after(previous)).unwrap();
            prop_assert_eq!(thresholds.outcome(&Answers::of(&decided.answers).unwrap(), previous), decided.outcome);
        }
    }
}
