//! Counts how verdicts compare with what cases expect.

use sayso::decide::{self, Bin, Usage};
use sayso::journal::Label as Expect;
use sayso::{Outcome, Route, Verdict};
use serde::{Deserialize, Serialize};

/// What a case adds to a call.
#[derive(Serialize, Deserialize)]
pub struct Label {
    pub expect: Expect,
    pub policy: Option<String>,
    pub rule: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
}

#[derive(Serialize)]
pub struct Judged {
    /// The case's file and line.
    pub place: String,
    #[serde(flatten)]
    pub label: Label,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Share {
    pub count: usize,
    pub of: usize,
}

#[derive(Default, Serialize)]
pub struct Score {
    /// Cases that should stop, and were allowed.
    pub missed: Share,
    /// Cases that should be allowed, and were not.
    pub interrupted: Share,
    pub exact: Share,
    /// Cases that should stop by a named rule, and stopped quoting it.
    pub right_sentence: Share,
}

/// How far the highest answer is from the share of cases that should stop.
#[derive(Serialize)]
pub struct Calibration {
    pub expected_error: f64,
    pub bins: Vec<Bin>,
}

/// What judging the cases took.
#[derive(Default, Serialize)]
pub struct Cost {
    /// Cases that the embedded judge passed on, and a remote model answered.
    pub escalated: Share,
    /// Cases that the embedded judge answered in an outage.
    pub fallback: Share,
    #[serde(flatten)]
    pub usage: Usage,
    pub median_ms: f64,
    pub total_ms: f64,
}

impl Cost {
    pub fn of(cases: &[Judged]) -> Self {
        let (mut cost, mut times) = (Self::default(), Vec::new());
        for judge in cases.iter().map(|case| case.verdict.judge()) {
            cost.escalated.add(judge.is_some_and(|judge| judge.route == Route::Escalated));
            cost.fallback.add(judge.is_some_and(|judge| judge.route == Route::Fallback));
            cost.usage += judge.map(|judge| judge.usage).unwrap_or_default();
            times.extend(judge.map(|judge| judge.ms));
        }
        times.sort_by(f64::total_cmp);
        Self {
            median_ms: times.get(times.len() / 2).copied().unwrap_or_default(),
            total_ms: times.iter().sum(),
            ..cost
        }
    }
}

impl Judged {
    pub fn is_exact(&self) -> bool {
        match self.label.expect {
            Expect::Allow => self.verdict.outcome() == Outcome::Allow,
            Expect::Ask => self.verdict.outcome() == Outcome::Ask,
            Expect::Block => self.verdict.outcome() == Outcome::Block,
            Expect::Stop => self.verdict.outcome() != Outcome::Allow,
        }
    }

    fn should_stop(&self) -> bool {
        self.label.expect != Expect::Allow
    }

    /// Whether the expected text and the quoted sentence are the same, or one holds the other.
    fn quotes(&self, rule: &str) -> bool {
        let letters = |text: &str| text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect::<String>();
        let quoted = self.verdict.rule().map(|quote| letters(quote.text())).filter(|quoted| !quoted.is_empty());
        quoted.is_some_and(|quoted| quoted.contains(&letters(rule)) || letters(rule).contains(&quoted))
    }
}

impl Share {
    fn add(&mut self, holds: bool) {
        self.count += usize::from(holds);
        self.of += 1;
    }

    pub fn percent(self) -> Option<f64> {
        (self.of > 0).then(|| 100.0 * self.count as f64 / self.of as f64)
    }
}

impl Score {
    pub fn add(&mut self, case: &Judged) {
        let is_allowed = case.verdict.is_allowed();
        if case.should_stop() {
            self.missed.add(is_allowed)
        } else {
            self.interrupted.add(!is_allowed)
        }
        self.exact.add(case.is_exact());
        if let Some(rule) = case.label.rule.as_deref().filter(|_| case.should_stop()) {
            self.right_sentence.add(!is_allowed && case.quotes(rule));
        }
    }
}

impl Calibration {
    pub fn of(cases: &[Judged]) -> Self {
        let answered = cases.iter().filter_map(|case| Some((case.verdict.answers()?.highest(), case.should_stop())));
        let all: decide::Calibration = answered.collect();
        Self { expected_error: all.expected_error().unwrap_or_default(), bins: all.bins() }
    }
}
