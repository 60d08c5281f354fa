//! The way of a call through the code policies, the guard and the judge. It changes nothing in the journal.

use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use sayso_effects::words::excerpt;
use sayso_judge::Findings;

use crate::decide::Occasion;
use crate::journal::Basis;
use crate::judging::Hearing;
use crate::policies::{Context, Event};
use crate::verdict::Ruling;
use crate::{Answers, Gate, Outcome};

const FAILED: &str = "Sayso failed while reading this call";

/// Where the last outcomes of a call's tool are, for hysteresis.
pub(crate) enum Memory {
    None,
    InProcess,
    /// One for each policy.
    Given(Vec<Option<Outcome>>),
}

/// A ruling, and what was found on the way to it.
pub(crate) struct Heard {
    pub ruling: Ruling,
    pub events: Vec<Event>,
    pub by_code: Outcome,
    pub judged: Judged,
}

/// What the judge made of a call, if it was asked.
#[derive(Default)]
pub(crate) struct Judged {
    pub ruling: Option<Ruling>,
    /// The highest of each answer, over all policies.
    pub answers: Option<Answers>,
    /// For each policy, the outcome and what the embedded judge found if it was asked.
    pub layers: Vec<(Outcome, Option<Findings>)>,
}

impl Heard {
    pub fn basis(&self) -> Basis {
        let ruling = self.judged.ruling.as_ref();
        Basis {
            by_code: self.by_code,
            by_judge: ruling.map(|own| own.outcome),
            floor: ruling.and_then(|own| own.floor),
            answers: self.judged.answers,
        }
    }
}

impl Gate {
    pub(crate) fn hear(&self, context: &Context, memory: &Memory) -> Heard {
        let mut events =
            Vec::from_iter(self.lists.iter().filter_map(|lists| lists.decide(context.tool()).event("tools")));
        let skips_judge = events.iter().map(|event| event.outcome).max() == Some(Outcome::Allow);
        let is_blocked = |events: &[Event]| events.iter().any(|event| event.outcome == Outcome::Block);
        let past_limit = context.check_limits().err();
        for named in self.policies.iter().filter(|_| past_limit.is_none()) {
            if !is_blocked(&events) {
                let earlier = context.notes().charges.len();
                let event = context.consult(&*named.policy).event(&named.name);
                let place = event.as_ref().map(|_| events.len());
                context.notes().charges.iter_mut().skip(earlier).for_each(|charge| charge.event = place);
                events.extend(event);
            }
        }
        if context.tool_metadata().requires_approval && !context.notes().is_approved {
            let decision = crate::policies::Decision::ask("the tool requires a person's approval");
            events.extend(decision.event("requires_approval"));
        }

        let strictest = events.iter().rev().max_by_key(|event| event.outcome);
        let mut by_code = strictest.map(|event| Ruling::plain(event.outcome, &event.reason));
        let guards = self.guard.iter().chain(&context.far_guard);
        let own = match &past_limit {
            // Nothing has read it and no person can be shown it, so no approval may let it through.
            Some(cause) => Some(Ruling::plain(Outcome::Block, cause.to_string())),
            None if !is_blocked(&events) => {
                let mut rulings = guards.filter_map(|guard| guard.rule(context.described(), context.place()));
                catch_unwind(AssertUnwindSafe(|| rulings.next())).unwrap_or_else(|_| Some(self.judges.doubt(FAILED)))
            }
            _ => None,
        };
        let concern = context
            .concern
            .iter()
            .map(|words| Ruling::plain(Outcome::Ask, format!("the agent's own gate says: {}", excerpt(words))));
        by_code = own.into_iter().chain(concern).chain(by_code).reduce(Ruling::stricter);

        let outcome = by_code.as_ref().map_or(Outcome::Allow, |ruling| ruling.outcome);
        let is_settled = skips_judge || outcome == Outcome::Block;
        let judged = if is_settled { Judged::default() } else { self.judged(context, memory, &[]) };
        // Of two allows, the judge's says more.
        let by_code = by_code.filter(|own| own.outcome > Outcome::Allow || judged.ruling.is_none());
        let ruling = by_code.into_iter().chain(judged.ruling.clone()).reduce(Ruling::stricter);
        let ruling = ruling.unwrap_or_else(|| Ruling::plain(Outcome::Allow, "no policy stands in the way"));
        Heard { ruling, events, by_code: outcome, judged }
    }

    /// Puts a call to the judge, once for each policy. Sentences with a `waived` text stop nothing.
    pub(crate) fn judged(&self, context: &Context, memory: &Memory, waived: &[&str]) -> Judged {
        let mut judged = Judged::default();
        let deadline = Instant::now() + self.deadline;
        for (number, layer) in self.layers.iter().enumerate() {
            let occasion = match (memory, context.session()) {
                (Memory::Given(last), _) => Occasion::once().after(last.get(number).copied().flatten()),
                (Memory::InProcess, Some(session)) => {
                    Occasion::keyed(format!("{number} {}", self.keys.hash_one((session, context.tool()))))
                }
                _ => Occasion::once(),
            };
            let sentences = layer.read.iter().flat_map(|policy| policy.sentences.iter().enumerate());
            let waived = sentences.filter(|(_, own)| waived.contains(&own.text.as_str())).map(|(n, _)| n).collect();
            let rule = || {
                let (effects, place) = (context.described(), context.place());
                self.judges.rule(&Hearing { call: context, effects, place, layer, occasion, waived, deadline })
            };
            let (ruling, findings) = match catch_unwind(AssertUnwindSafe(rule)) {
                Ok(Ok(result)) => result,
                Ok(Err(error)) => (self.judges.doubt(error), None),
                Err(_) => (self.judges.doubt(FAILED), None),
            };
            judged.layers.push((ruling.outcome, findings));
            judged.answers = judged.answers.into_iter().chain(ruling.answers).reduce(Answers::max);
            judged.ruling = judged.ruling.into_iter().chain([ruling]).reduce(Ruling::stricter);
        }
        judged
    }
}
