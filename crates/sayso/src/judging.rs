//! Chooses who judges a call against one policy, and puts the gate's decision to them.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sayso_effects::{Effect, Surroundings};
use sayso_judge::{Findings, Policy};
use serde_json::json;

use crate::clauses::Clauses;
use crate::decide::{Decided, Error, Model, Occasion, Request};
use crate::grounds::Grounds;
use crate::models::response_of;
use crate::policy::Text;
use crate::verdict::Ruling;
use crate::{Call, Judge, Outcome, Route};

/// With its highest answer in this range, the embedded judge has not settled a call.
const UNCLEAR: std::ops::Range<f32> = 0.15..0.85;
/// The most time that is kept back from a remote model, for the embedded judge to stand in.
const RESERVE: Duration = Duration::from_secs(1);

/// One policy. Each applies by itself, and the strictest verdict wins.
#[derive(Debug)]
pub(crate) struct Layer {
    pub text: Text,
    /// As the embedded judge read it, if that judge may be asked.
    pub read: Option<Policy>,
}

pub(crate) struct Remote {
    pub model: Arc<dyn Model>,
    /// With the user's own questions.
    pub clauses: Option<Clauses>,
    pub escalates: bool,
    pub falls_back: bool,
}

#[derive(Debug)]
pub(crate) struct Judges {
    pub clauses: Clauses,
    pub remote: Option<Remote>,
    pub on_doubt: Outcome,
}

/// A call before one policy.
pub(crate) struct Hearing<'a> {
    pub call: &'a Call,
    pub effects: &'a [Effect],
    pub place: &'a Surroundings,
    pub layer: &'a Layer,
    /// Where its last outcome is, if that may hold.
    pub occasion: Occasion<Outcome>,
    /// The sentences for which a person has given leave.
    pub waived: Vec<usize>,
    pub deadline: Instant,
}

impl Judges {
    /// The ruling, and what the embedded judge found if it was asked.
    pub fn rule(&self, hearing: &Hearing) -> Result<(Ruling, Option<Findings>), Error> {
        let start = Instant::now();
        let weigh = || {
            let policy = hearing.layer.read.as_ref().ok_or_else(|| Error::Setup("the policy was not read".into()))?;
            policy
                .weigh_waiving(hearing.effects, hearing.place, Some(hearing.deadline), &hearing.waived)
                .map_err(|error| Error::Model(error.to_string()))
        };
        // Only the embedded judge can set a sentence aside.
        let remote = self.remote.as_ref().filter(|_| hearing.waived.is_empty());
        let mut findings = remote.is_none_or(|remote| remote.escalates).then(weigh).transpose()?;
        let mut ruling = match (remote, &findings) {
            (Some(remote), own) if !own.as_ref().is_some_and(is_settled) => {
                let route = if own.is_some() { Route::Escalated } else { Route::Direct };
                match self.by_remote(remote, hearing, route) {
                    Ok(ruling) => ruling,
                    // Only an outage: an agent can provoke a refusal, and must not get a weaker judge by it.
                    Err(Error::Unavailable(cause)) if remote.falls_back => {
                        let own = findings.take().map_or_else(weigh, Ok)?;
                        let ruling = self.by_embedded(findings.insert(own), hearing, Route::Fallback)?;
                        Ruling { reason: format!("{} (by the embedded judge, as {cause})", ruling.reason), ..ruling }
                    }
                    // A failure must not soften what the embedded judge had found.
                    Err(error) => {
                        let doubt = self.doubt(error);
                        let own = own.as_ref().map(|own| self.by_embedded(own, hearing, Route::Direct)).transpose()?;
                        own.filter(|own| own.outcome > doubt.outcome).unwrap_or(doubt)
                    }
                }
            }
            (_, own) => self.by_embedded(own.as_ref().ok_or(Error::NoClause)?, hearing, Route::Direct)?,
        };
        ruling.judge.iter_mut().for_each(|judge| judge.ms = start.elapsed().as_micros() as f64 / 1000.0);
        Ok((ruling, findings))
    }

    pub fn doubt(&self, cause: impl fmt::Display) -> Ruling {
        Ruling::plain(self.on_doubt, format!("in doubt: {cause}"))
    }

    pub fn remembers(&self) -> bool {
        let of_remote = self.remote.iter().filter_map(|remote| remote.clauses.as_ref());
        of_remote.chain([&self.clauses]).any(|clauses| clauses.decision.remembers())
    }

    fn by_embedded(&self, findings: &Findings, hearing: &Hearing, route: Route) -> Result<Ruling, Error> {
        let model = |request: &Request| response_of(findings, request);
        let decided = self.clauses.decision.decide_on(&model, &(), hearing.occasion.clone())?;
        let evidence = hearing.layer.read.as_ref().map(|policy| (policy, findings, hearing.effects));
        let mut ruling = ruling(&decided, &self.clauses, evidence, route)?;
        ruling.floor = ruling.floor.max(findings.doubt.as_ref().map(|_| self.on_doubt));
        Ok(match &findings.doubt {
            Some(cause) if self.on_doubt > ruling.outcome => {
                Ruling { outcome: self.on_doubt, reason: format!("in doubt: {cause}"), rule: None, ..ruling }
            }
            _ => ruling,
        })
    }

    fn by_remote(&self, remote: &Remote, hearing: &Hearing, route: Route) -> Result<Ruling, Error> {
        let call = hearing.call;
        // The caller's own data and ids say nothing of the act, and stay here.
        let mut context =
            json!(call).get_mut("context").and_then(|own| own.as_object_mut().map(std::mem::take)).unwrap_or_default();
        context.retain(|key, value| !value.is_null() && ["cwd", "tool", "user_request"].contains(&key.as_str()));
        if let Some(tool) = context.get_mut("tool").and_then(|tool| tool.as_object_mut()) {
            tool.retain(|key, _| ["description", "annotations"].contains(&key.as_str()));
        }
        let context = (!context.is_empty()).then(|| ("context", context.into()));
        let own = [
            ("policy", json!(hearing.layer.text.whole())),
            ("tool", json!(call.tool())),
            ("arguments", call.arguments().clone()),
        ];
        let state: serde_json::Value = own.into_iter().chain(context).collect();
        let left = hearing.deadline.saturating_duration_since(Instant::now());
        let deadline = hearing.deadline - if remote.falls_back { RESERVE.min(left / 4) } else { Duration::ZERO };
        let clauses = remote.clauses.as_ref().unwrap_or(&self.clauses);
        let decided = clauses.decision.decide_on(&*remote.model, &state, hearing.occasion.clone().by(deadline))?;
        ruling(&decided, clauses, None, route)
    }
}

pub(crate) fn is_settled(findings: &Findings) -> bool {
    let highest = findings.answers().map(|finding| finding.probability).into_iter().fold(0.0, f32::max);
    findings.doubt.is_none() && !UNCLEAR.contains(&highest)
}

fn ruling(
    decided: &Decided<Outcome>,
    clauses: &Clauses,
    evidence: Option<(&Policy, &Findings, &[Effect])>,
    route: Route,
) -> Result<Ruling, Error> {
    let grounds = Grounds::of(decided, clauses, evidence)?;
    let judge = Judge { model: decided.model.clone(), route, usage: decided.usage, ms: 0.0 };
    Ok(Ruling {
        outcome: decided.outcome,
        reason: grounds.reason,
        rule: grounds.rule,
        answers: Some(grounds.answers),
        judge: Some(judge),
        floor: decided.clause.and_then(|number| clauses.subjects.get(number)?.as_ref()).map(|_| decided.outcome),
    })
}

impl fmt::Debug for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Remote").finish_non_exhaustive()
    }
}
