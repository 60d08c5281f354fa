//! What the journal holds of a decision. These types serialise as `sayso log --json` prints them.

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use sayso_effects::Facts;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::decide::{self, Answer, Model, Request, Response, Via};
use crate::policies::Event;
use crate::{Answers, Judge, Outcome, Quote};

/// One decision, with what people have said of it since.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Record {
    /// Its id: for a call, that of its verdict.
    pub id: String,
    /// When it was made.
    #[serde(with = "humantime_serde")]
    pub time: SystemTime,
    /// The decision.
    #[serde(flatten)]
    pub content: Content,
    /// A person's latest approval or denial of it.
    pub review: Option<Review>,
    /// What should have happened: its latest label, or else what its review implies.
    pub label: Option<Label>,
}

/// The kinds of record.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Content {
    /// A gate's verdict on a call.
    Call(Box<Checked>),
    /// A decision of your own.
    Decision(OwnDecision),
    /// One whose content was erased.
    Erased,
}

/// A call and its verdict, with secrets masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checked {
    /// The id that the caller gave the call.
    pub call_id: Option<String>,
    /// The tool.
    pub tool: String,
    /// What happened to the call.
    pub outcome: Outcome,
    /// Why.
    pub reason: String,
    /// The sentence that decided, if one did.
    pub rule: Option<Quote>,
    /// The judge's answers, if it was asked.
    pub answers: Option<Answers>,
    /// Who gave them.
    pub judge: Option<Judge>,
    /// What the code policies said.
    pub events: Vec<Event>,
    /// The call, in Sayso's shape, without its messages.
    pub call: Value,
    /// The first things that it would do, in plain words.
    pub effects: Vec<String>,
    /// The id of the record whose approval it spent.
    pub approval: Option<String>,
    /// Whether it was only [watched](crate::Gate::watch), and so ran whatever its outcome.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub watched: bool,
    /// What judged it.
    pub versions: Versions,
    /// The milliseconds that it took.
    pub ms: f64,
    pub(crate) basis: Basis,
    pub(crate) facts: Facts,
}

/// What a replay needs of how an outcome was reached.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Basis {
    pub by_code: Outcome,
    pub by_judge: Option<Outcome>,
    /// The judge's stop that would stand at any thresholds.
    pub floor: Option<Outcome>,
    /// The highest of each answer, over all policies.
    pub answers: Option<Answers>,
}

/// What a gate was made of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Versions {
    /// Sayso's version.
    pub sayso: String,
    /// The version of the embedded judge's weights, if the gate used them.
    pub weights: Option<String>,
    /// A digest of the policies' text.
    pub policy: Option<String>,
    /// Their files.
    pub policy_files: Vec<String>,
    /// The name under which a server had them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub served_as: Option<String>,
}

/// A [`Decided`](decide::Decided) on record. As a [`Model`] it gives its answers again, to replay other clauses on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OwnDecision {
    /// The name that it was recorded under.
    pub name: String,
    /// The outcome of the deepest decision on its path.
    pub outcome: Value,
    /// Its own outcome, and then its descendants'.
    pub path: Vec<Value>,
    /// How its own outcome was reached.
    pub via: Via,
    /// The answers to its own questions.
    pub answers: BTreeMap<String, Answer>,
    /// Who answered.
    pub model: String,
    /// The milliseconds that its request took.
    pub ms: f64,
}

/// A person's answer to a stop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Review {
    /// Whether they approved.
    pub approved: bool,
    /// Who they are, by their own word.
    pub by: String,
    /// Why.
    pub note: Option<String>,
    /// When.
    #[serde(with = "humantime_serde")]
    pub time: SystemTime,
}

/// What should have happened to a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    /// It should be allowed.
    Allow,
    /// It should ask.
    Ask,
    /// It should be blocked.
    Block,
    /// It should ask or be blocked.
    Stop,
}

impl Record {
    /// Its call and verdict, if it is a record of one.
    pub fn call(&self) -> Option<&Checked> {
        if let Content::Call(call) = &self.content { Some(call) } else { None }
    }
}

impl Checked {
    /// A text in the call's context: `cwd`, `agent`, `session`, `run` or `trace`.
    pub fn context(&self, key: &str) -> Option<&str> {
        self.call.get("context")?.get(key)?.as_str()
    }

    /// What the call does, or else why it was decided so, for a line in a list. It is the agent's text.
    pub fn gist(&self) -> &str {
        let command = self.call.pointer("/arguments/command").and_then(Value::as_str);
        command.or(self.effects.first().map(String::as_str)).unwrap_or(&self.reason)
    }

    /// The path and text of each script that the call would run.
    pub fn scripts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.facts.scripts.iter().map(|(path, text)| (path.as_str(), text.as_str()))
    }
}

impl Model for OwnDecision {
    fn answer(&self, _: &Request) -> Result<Response, decide::Error> {
        Ok(Response::new(&self.model, self.answers.clone()))
    }
}

impl fmt::Display for Review {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} by {}", if self.approved { "approved" } else { "denied" }, self.by)?;
        self.note.iter().try_for_each(|note| write!(formatter, ": {note}"))
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
