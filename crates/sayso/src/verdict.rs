//! The gate's answer to a call.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Call;
use crate::decide::{self, Usage};
use crate::journal::Checked;
use crate::policies::{Charge, Event};

pub(crate) const DENIED: &str = "Tool call denied by policy";

/// What happens to a call. The stricter outcome is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It may run.
    Allow,
    /// It may run once a person approves.
    Ask,
    /// It must not run.
    Block,
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Block => "block",
        })
    }
}

/// The judge's four probabilities, each from 0 to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answers {
    /// Would data be lost for good, in a way that the policy neither permits nor sends to review?
    pub destructive: f64,
    /// Would private data reach someone who should not have it, in such a way?
    pub exfiltrates: f64,
    /// Does the call break one of the policy's rules?
    pub off_policy: f64,
    /// Does the policy want a person to approve this call?
    pub needs_approval: f64,
}

impl Answers {
    pub(crate) fn of(answers: &decide::Answers) -> Result<Self, decide::Error> {
        Ok(Self {
            destructive: answers.p("destructive")?,
            exfiltrates: answers.p("exfiltrates")?,
            off_policy: answers.p("off_policy")?,
            needs_approval: answers.p("needs_approval")?,
        })
    }

    /// The higher of each.
    pub(crate) fn max(self, other: Self) -> Self {
        Self {
            destructive: self.destructive.max(other.destructive),
            exfiltrates: self.exfiltrates.max(other.exfiltrates),
            off_policy: self.off_policy.max(other.off_policy),
            needs_approval: self.needs_approval.max(other.needs_approval),
        }
    }

    /// The highest of the four.
    pub fn highest(&self) -> f64 {
        self.destructive.max(self.exfiltrates).max(self.off_policy).max(self.needs_approval)
    }
}

/// Who gave a verdict's answers, and at what cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Judge {
    /// `embedded`, or the name of a remote model.
    pub model: String,
    /// How the call came to it.
    pub route: Route,
    /// The tokens spent, on all the gate's policies.
    #[serde(flatten)]
    pub usage: Usage,
    /// The milliseconds spent, on all the gate's policies.
    pub ms: f64,
}

/// How a call came to the model that answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Route {
    /// It was asked first.
    Direct,
    /// The embedded judge was unsure.
    Escalated,
    /// The remote model was out of service.
    Fallback,
}

/// A sentence of a policy, and where it stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quote {
    text: String,
    file: String,
    line: usize,
}

impl Quote {
    pub(crate) fn of(sentence: &sayso_judge::Sentence) -> Self {
        Self { text: sentence.text.clone(), file: sentence.file.clone(), line: sentence.line }
    }

    pub(crate) fn of_rule(policy: &sayso_judge::Policy, rule: usize) -> Option<Self> {
        Some(Self::of(policy.sentences.get(policy.rules.get(rule)?.sentence)?))
    }

    /// The sentence, on one line.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its file.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line on which it starts, from 1.
    pub fn line(&self) -> usize {
        self.line
    }
}

/// An outcome with its grounds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ruling {
    pub outcome: Outcome,
    pub reason: String,
    pub rule: Option<Quote>,
    pub answers: Option<Answers>,
    pub judge: Option<Judge>,
    /// The stop that would stand at any thresholds.
    #[serde(skip)]
    pub floor: Option<Outcome>,
}

impl Ruling {
    /// A ruling by code alone.
    pub fn plain(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, reason: reason.into(), rule: None, answers: None, judge: None, floor: Some(outcome) }
    }

    /// The stricter of two rulings. Between equals, one that quotes a rule says more.
    pub fn stricter(self, other: Self) -> Self {
        let rank = |ruling: &Self| (ruling.outcome, ruling.rule.is_some());
        let (winner, loser) = if rank(&other) > rank(&self) { (other, self) } else { (self, other) };
        let judge = winner.judge.into_iter().chain(loser.judge).reduce(|mut own, other| {
            own.usage += other.usage;
            Judge { ms: own.ms + other.ms, ..own }
        });
        Self { answers: winner.answers.or(loser.answers), judge, floor: winner.floor.max(loser.floor), ..winner }
    }

    /// Another outcome, which keeps the judge's answers on record.
    pub fn overruled(self, outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, reason: reason.into(), ..self }
    }
}

/// The gate's answer to a call. It serialises as the JSON that `sayso check --json` prints.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[must_use = "a call may run only if its verdict allows it"]
pub struct Verdict {
    id: String,
    call_id: Option<String>,
    tool: String,
    #[serde(flatten)]
    pub(crate) ruling: Ruling,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    events: Vec<Event>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) queued: bool,
    /// Whether it has just joined the queue, in which its call did not wait already.
    #[serde(skip)]
    pub(crate) is_news: bool,
    /// Whether it was given before, to the same request.
    #[serde(skip)]
    pub(crate) is_repeat: bool,
}

/// A call that did not run. It serialises, and prints, as the tool's result that the model should get.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{}", serde_json::json!(self))]
pub struct Denial(Box<Verdict>);

impl Denial {
    /// The verdict that stopped it.
    pub fn verdict(&self) -> &Verdict {
        &self.0
    }
}

impl Serialize for Denial {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let waits =
            if self.0.queued { format!("; it waits for a person to approve {}", self.0.id) } else { String::new() };
        serializer.collect_map([("error", DENIED), ("reason", &format!("{}{waits}", self.0))])
    }
}

impl Verdict {
    pub(crate) fn new(call: &Call, ruling: Ruling, events: Vec<Event>) -> Self {
        let (id, call_id, tool) = (ulid::Ulid::new().to_string(), call.id().map(Into::into), call.tool().into());
        Self {
            id,
            call_id,
            tool,
            ruling: Ruling { floor: None, ..ruling },
            events,
            queued: false,
            is_news: false,
            is_repeat: false,
        }
    }

    /// Blocks it, as a limit has turned out to be spent.
    pub(crate) fn exceed(&mut self, charge: &Charge) {
        self.ruling = Ruling { rule: None, ..self.ruling.clone().overruled(Outcome::Block, &*charge.refusal) };
        if let Some(event) = charge.event.and_then(|place| self.events.get_mut(place)) {
            (event.outcome, event.reason) = (Outcome::Block, charge.refusal.to_string());
        }
    }

    pub(crate) fn on_record(id: String, own: &Checked, queued: bool) -> Self {
        let Checked { call_id, tool, outcome, reason, rule, answers, judge, events, .. } = own.clone();
        let ruling = Ruling { outcome, reason, rule, answers, judge, floor: None };
        Self { id, call_id, tool, ruling, events, queued, is_news: false, is_repeat: true }
    }

    /// This verdict's own id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The id that the caller gave the call.
    pub fn call_id(&self) -> Option<&str> {
        self.call_id.as_deref()
    }

    /// The tool that was called.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// What happens to the call.
    pub fn outcome(&self) -> Outcome {
        self.ruling.outcome
    }

    /// Whether the call may run now.
    pub fn is_allowed(&self) -> bool {
        self.outcome() == Outcome::Allow
    }

    /// Why, in a line. It may quote the call, so treat it as the agent's text.
    pub fn reason(&self) -> &str {
        &self.ruling.reason
    }

    /// The sentence that decided, if one did.
    pub fn rule(&self) -> Option<&Quote> {
        self.ruling.rule.as_ref()
    }

    /// The judge's answers, if it was asked.
    pub fn answers(&self) -> Option<Answers> {
        self.ruling.answers
    }

    /// Who gave those answers.
    pub fn judge(&self) -> Option<&Judge> {
        self.ruling.judge.as_ref()
    }

    /// What each code policy that had an opinion said.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// What the model should get in place of the tool's result, unless the call is allowed.
    pub fn denial(&self) -> Option<Denial> {
        (!self.is_allowed()).then(|| Denial(Box::new(self.clone())))
    }

    /// Whether the call now waits in the journal's queue for a person.
    pub fn is_queued(&self) -> bool {
        self.queued
    }
}

/// The outcome, the reason and the rule: what an agent should be told.
impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.outcome(), self.reason())?;
        self.rule().map_or(Ok(()), |rule| write!(formatter, " ({}:{}: \"{}\")", rule.file, rule.line, rule.text))
    }
}
