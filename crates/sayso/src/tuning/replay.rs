//! Decides recorded calls again.

use std::num::NonZeroUsize;

use lru::LruCache;
use sayso_effects::{Surroundings, calls_in};

use super::Thresholds;
use crate::hearing::Memory;
use crate::journal::{Basis, Checked};
use crate::policies::Context;
use crate::{Gate, Outcome, Quote};

const KEYS_REMEMBERED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(9_999);

/// Decides recorded calls again. What code policies said stands, and approvals are left out on both sides.
#[derive(Debug)]
pub struct Replay<'a> {
    thresholds: Thresholds,
    gate: Option<&'a Gate>,
    last: History<Option<Outcome>>,
}

/// A call's outcome then and now.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Replayed {
    /// The outcome that it had, before any approval.
    pub was: Outcome,
    /// The outcome that it would have.
    pub outcome: Outcome,
    /// The sentence that would decide, if the call was judged again.
    pub rule: Option<Quote>,
}

/// Something about each tool in each recent conversation.
#[derive(Debug)]
pub(super) struct History<T>(LruCache<u64, T>);

impl<T: Default> History<T> {
    pub fn new() -> Self {
        Self(LruCache::new(KEYS_REMEMBERED))
    }

    pub fn of(&mut self, call: &Checked) -> &mut T {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((call.context("session"), &call.tool));
        self.0.get_or_insert_mut(key, T::default)
    }
}

impl Checked {
    /// Its outcome at other thresholds. `last` is the judge's last outcome for its tool, and is brought up to date.
    pub(super) fn outcome_at(&self, thresholds: &Thresholds, last: &mut Option<Outcome>) -> Outcome {
        let Basis { by_code, floor, answers, .. } = self.basis;
        let previous = last.filter(|_| self.context("session").is_some());
        let judged = answers.map(|answers| *last.insert(thresholds.outcome(&answers, previous)));
        judged.max(floor).unwrap_or(by_code).max(by_code)
    }
}

impl<'a> Replay<'a> {
    /// Holds the recorded answers against other thresholds. It needs no model.
    pub fn with_thresholds(thresholds: Thresholds) -> Self {
        Self { thresholds, gate: None, last: History::new() }
    }

    /// Has `gate`'s judge hear each call again, with its scripts and links as they were recorded.
    pub fn with_policy_of(gate: &'a Gate) -> Self {
        Self { gate: Some(gate), ..Self::with_thresholds(gate.thresholds()) }
    }

    /// The next call. A retry that spent an approval is passed over, as it repeats an earlier call.
    pub fn decide(&mut self, checked: &Checked) -> Option<Replayed> {
        let Basis { by_code, by_judge, .. } = checked.basis;
        let was = by_judge.unwrap_or(by_code).max(by_code);
        let (outcome, rule) = match self.gate.filter(|_| by_judge.is_some()) {
            _ if checked.approval.is_some() => return None,
            None => (checked.outcome_at(&self.thresholds, self.last.of(checked)), None),
            Some(gate) => {
                let call = calls_in(&checked.call).ok()?.pop()?;
                let context = Context::new(gate, &call, true).within(Surroundings::recalled(checked.facts.clone()));
                let ruling = gate.judged(&context, &Memory::InProcess, &[]).ruling?;
                (ruling.outcome.max(by_code), ruling.rule)
            }
        };
        Some(Replayed { was, outcome, rule })
    }
}
