//! One way to an outcome.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Answers, Error};

type Reading<T> = Arc<dyn Fn(&Answers) -> Result<T, Error> + Send + Sync>;

/// How an outcome was reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    /// A clause's condition was met.
    Enter,
    /// It was not, but the last outcome for this key was the same, and the clause has not let go.
    Hold,
    /// No clause held.
    Else,
}

/// An outcome, and when it is reached. The first clause that enters or holds wins.
#[derive(Clone)]
#[must_use]
pub struct Clause<O> {
    pub(crate) outcome: O,
    condition: Condition,
    exit: Option<f64>,
    stays: Option<Reading<bool>>,
}

#[derive(Clone)]
enum Condition {
    Test(Reading<bool>),
    AtLeast(f64, Reading<f64>),
}

impl<O: PartialEq> Clause<O> {
    /// Enters when `test` is true.
    pub fn when(outcome: O, test: impl Fn(&Answers) -> Result<bool, Error> + Send + Sync + 'static) -> Self {
        Self { outcome, condition: Condition::Test(Arc::new(test)), exit: None, stays: None }
    }

    /// Enters when `value` reaches `enter`.
    pub fn at_least(
        outcome: O,
        enter: f64,
        value: impl Fn(&Answers) -> Result<f64, Error> + Send + Sync + 'static,
    ) -> Self {
        Self { outcome, condition: Condition::AtLeast(enter, Arc::new(value)), exit: None, stays: None }
    }

    /// Once the outcome is reached, holds it until the value of [`at_least`](Self::at_least) falls below `exit`.
    pub fn exit(self, exit: f64) -> Self {
        Self { exit: Some(exit), ..self }
    }

    /// Once the outcome is reached, holds it while `test` is true.
    pub fn hold_while(self, test: impl Fn(&Answers) -> Result<bool, Error> + Send + Sync + 'static) -> Self {
        Self { stays: Some(Arc::new(test)), ..self }
    }

    pub(crate) fn via(&self, answers: &Answers, previous: Option<&O>) -> Result<Option<Via>, Error> {
        let (enters, is_above_exit) = match &self.condition {
            Condition::Test(test) => (test(answers)?, false),
            Condition::AtLeast(enter, value) => match value(answers)? {
                value if value.is_nan() => return Err(Error::Setup("a clause's value is not a number".into())),
                value => (value >= *enter, self.exit.is_some_and(|exit| value >= exit)),
            },
        };
        if enters || previous != Some(&self.outcome) {
            return Ok(enters.then_some(Via::Enter));
        }
        let holds = is_above_exit || self.stays.as_ref().map_or(Ok(false), |stays| stays(answers))?;
        Ok(holds.then_some(Via::Hold))
    }

    pub(crate) fn can_hold(&self) -> bool {
        self.exit.is_some() || self.stays.is_some()
    }

    /// Sets the thresholds, and says whether it has any.
    pub(crate) fn set_thresholds(&mut self, new_enter: f64, new_exit: Option<f64>) -> bool {
        let Condition::AtLeast(enter, _) = &mut self.condition else { return false };
        self.exit = new_exit.or(self.exit.filter(|exit| exit != enter));
        *enter = new_enter;
        true
    }

    pub(crate) fn fault(&self) -> Option<String> {
        match (&self.condition, self.exit) {
            (Condition::Test(_), exit) => exit.map(|_| "has an exit but no threshold; use `hold_while`".into()),
            (Condition::AtLeast(enter, _), exit) => {
                let exit = exit.unwrap_or(*enter);
                let is_sound = enter.is_finite() && exit.is_finite() && exit <= *enter;
                (!is_sound).then(|| {
                    format!("enters at {enter} and exits at {exit}: both must be finite, and exit at most enter")
                })
            }
        }
    }
}
