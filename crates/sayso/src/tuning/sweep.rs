//! Tries many thresholds on the same records.

use serde::Serialize;

use super::replay::History;
use super::{Threshold, Thresholds};
use crate::journal::{Checked, Label};
use crate::{Error, Outcome};

const STEPS: u32 = 20;

/// Tries each threshold from 0.05 to 0.95, and every pair of the two that ask.
#[derive(Debug)]
pub struct Sweep {
    current: Thresholds,
    rows: Vec<(Threshold, Trial)>,
    pairs: Vec<Trial>,
    /// For each trial, the judge's last outcome and the gate's.
    last: History<Vec<[Option<Outcome>; 2]>>,
    calls: usize,
    /// The calls that are labelled allow, and stop.
    labelled: [usize; 2],
}

#[derive(Debug, Default)]
struct Trial {
    thresholds: Thresholds,
    asked: usize,
    chosen: usize,
    flaps: usize,
    rightly_chosen: usize,
    wrongly_chosen: usize,
    missed: usize,
}

/// What one value of one threshold gives, with the others as they are. For [`Threshold::Block`] it counts blocks, and
/// for the others any stop.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The threshold.
    pub threshold: Threshold,
    /// Its value.
    pub enter: f64,
    /// Whether that is its value now.
    pub is_current: bool,
    /// The calls that it stops.
    pub stopped: usize,
    /// Of the labelled calls that it stops, the share that it should.
    pub precision: Option<f64>,
    /// Of the labelled calls that it should stop, the share that it does.
    pub recall: Option<f64>,
    /// How often a tool's outcome differs from its last in the same conversation.
    pub flaps: usize,
}

/// The thresholds that miss least within a budget.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// The value for [`Threshold::Ask`].
    pub ask: f64,
    /// The value for [`Threshold::AskOffPolicy`].
    pub ask_off_policy: f64,
    /// The calls that would ask.
    pub asked: usize,
    /// The labelled calls that should stop, and would be allowed.
    pub missed: usize,
    /// The labelled calls that should be allowed, and would not be.
    pub interrupted: usize,
}

fn share(part: usize, rest: usize) -> Option<f64> {
    (part + rest > 0).then(|| part as f64 / (part + rest) as f64)
}

impl Sweep {
    /// With fewer labels than this of either kind, allow or stop, the figures tell little.
    pub const LEAST_LABELS: usize = 10;

    /// A sweep around `current`. An exit keeps its distance below its threshold.
    pub fn new(current: Thresholds) -> Result<Self, Error> {
        let values = |threshold| {
            let mut values: Vec<f64> = (1..STEPS).map(|step| f64::from(step) / f64::from(STEPS)).collect();
            values.push(current.enter(threshold));
            values.sort_by(f64::total_cmp);
            values.dedup();
            values
        };
        let moved = |from: Thresholds, threshold, enter: f64| {
            let level = current.level(threshold);
            from.with(threshold, enter, level.exit.map(|exit| (exit + (enter - level.enter)).clamp(0.0, enter)))
        };
        let trial = |thresholds| Trial { thresholds, ..Trial::default() };
        let (mut rows, mut pairs) = (Vec::new(), Vec::new());
        for threshold in Threshold::ALL {
            for enter in values(threshold) {
                let thresholds = moved(current, threshold, enter)?;
                rows.push((threshold, trial(thresholds)));
                for other in values(Threshold::AskOffPolicy).into_iter().filter(|_| threshold == Threshold::Ask) {
                    pairs.push(trial(moved(thresholds, Threshold::AskOffPolicy, other)?));
                }
            }
        }
        Ok(Self { current, rows, pairs, last: History::new(), calls: 0, labelled: [0; 2] })
    }

    /// Adds the next call. A retry that spent an approval is passed over, as it repeats an earlier call.
    pub fn add(&mut self, call: &Checked, label: Option<Label>) {
        if call.approval.is_some() {
            return;
        }
        self.calls += 1;
        let [allows, stops] = &mut self.labelled;
        label.into_iter().for_each(|label| *if label == Label::Allow { &mut *allows } else { &mut *stops } += 1);
        let last = self.last.of(call);
        last.resize(self.rows.len() + self.pairs.len(), [None; 2]);
        let rows = self.rows.iter_mut().map(|(threshold, trial)| (threshold.outcome(), trial));
        let pairs = self.pairs.iter_mut().map(|trial| (Outcome::Ask, trial));
        for ((target, trial), [judged, shown]) in rows.chain(pairs).zip(last) {
            let outcome = call.outcome_at(&trial.thresholds, judged);
            let is_chosen = outcome >= target;
            let should = label.map(|label| label != Label::Allow && (label != Label::Ask || target == Outcome::Ask));
            trial.flaps += usize::from(shown.replace(outcome).is_some_and(|before| before != outcome));
            trial.asked += usize::from(outcome == Outcome::Ask);
            trial.chosen += usize::from(is_chosen);
            trial.rightly_chosen += usize::from(is_chosen && should == Some(true));
            trial.wrongly_chosen += usize::from(is_chosen && should == Some(false));
            trial.missed += usize::from(!is_chosen && should == Some(true));
        }
    }

    /// How many calls were added.
    pub fn calls(&self) -> usize {
        self.calls
    }

    /// How many of them are labelled allow.
    pub fn labelled_allow(&self) -> usize {
        self.labelled[0]
    }

    /// How many have any other label.
    pub fn labelled_stop(&self) -> usize {
        self.labelled[1]
    }

    /// Whether there are enough labels to go by.
    pub fn has_enough_labels(&self) -> bool {
        self.labelled.iter().all(|count| *count >= Self::LEAST_LABELS)
    }

    /// Each value of each threshold.
    pub fn rows(&self) -> Vec<Row> {
        let row = |(threshold, trial): &(Threshold, Trial)| Row {
            threshold: *threshold,
            enter: trial.thresholds.enter(*threshold),
            is_current: trial.thresholds.enter(*threshold) == self.current.enter(*threshold),
            stopped: trial.chosen,
            precision: share(trial.rightly_chosen, trial.wrongly_chosen),
            recall: share(trial.rightly_chosen, trial.missed),
            flaps: trial.flaps,
        };
        self.rows.iter().map(row).collect()
    }

    /// The thresholds that miss least and ask about at most `percent` of calls; among equals, those that interrupt
    /// least, and then the nearest to the current ones. None if none fits, or there are too few labels.
    pub fn within(&self, percent: f64) -> Option<Choice> {
        let distance = |trial: &Trial| {
            let apart = |threshold| (trial.thresholds.enter(threshold) - self.current.enter(threshold)).abs();
            (Threshold::ALL.map(apart).iter().sum::<f64>() * 1e6) as u64
        };
        let fitting = self.pairs.iter().filter(|trial| trial.asked as f64 * 100.0 <= percent * self.calls as f64);
        let best = fitting.min_by_key(|trial| (trial.missed, trial.wrongly_chosen, distance(trial)));
        best.filter(|_| self.has_enough_labels()).map(|trial| Choice {
            ask: trial.thresholds.enter(Threshold::Ask),
            ask_off_policy: trial.thresholds.enter(Threshold::AskOffPolicy),
            asked: trial.asked,
            missed: trial.missed,
            interrupted: trial.wrongly_chosen,
        })
    }
}
