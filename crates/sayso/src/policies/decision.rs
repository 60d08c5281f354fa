//! What a code policy says of a call.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Outcome;
use crate::mask::{masked, masked_text};
use crate::verdict::DENIED;

/// Why a policy could not decide.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// An outcome with its reason, or no opinion.
#[derive(Debug, Clone, Default, PartialEq)]
#[must_use]
pub struct Decision {
    pub(crate) outcome: Option<Outcome>,
    pub(crate) reason: Cow<'static, str>,
    pub(crate) metadata: Option<Map<String, Value>>,
    /// Whether it is a block that nothing may soften.
    pub(crate) is_firm: bool,
}

/// What one of a gate's code policies said of a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// The policy's name.
    pub policy: String,
    /// Its outcome.
    pub outcome: Outcome,
    /// Its reason.
    pub reason: String,
    /// Whatever else it wished to have on record.
    #[serde(default)]
    pub metadata: Map<String, Value>,
}

impl Event {
    pub(crate) fn masked(&self) -> Self {
        let metadata = masked(&self.metadata.clone().into()).as_object().cloned().unwrap_or_default();
        Self { reason: masked_text(&self.reason), metadata, ..self.clone() }
    }
}

impl Decision {
    /// An outcome, and why.
    pub fn new(outcome: Outcome, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { outcome: Some(outcome), reason: reason.into(), ..Self::pass() }
    }

    /// No objection.
    pub fn allow() -> Self {
        Self::new(Outcome::Allow, "allowed")
    }

    /// A person must approve the call.
    pub fn ask(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Outcome::Ask, reason)
    }

    /// The call must not run, and no approval changes that.
    pub fn block(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Outcome::Block, reason)
    }

    /// No opinion: the policy is not about this call.
    pub fn pass() -> Self {
        Self::default()
    }

    /// Adds a value to the policy's [`Event`].
    pub fn with(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.metadata.get_or_insert_default().insert(key.into(), value.into());
        self
    }

    /// Its outcome, unless it has no opinion.
    pub fn outcome(&self) -> Option<Outcome> {
        self.outcome
    }

    /// Its reason.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub(crate) fn event(self, policy: &str) -> Option<Event> {
        let (outcome, metadata) = (self.outcome?, self.metadata.unwrap_or_default());
        Some(Event { policy: policy.into(), outcome, reason: self.reason.into(), metadata })
    }
}

/// What a closure may return: a `bool`, a [`Decision`], or an `Option` or `Result` of one. `None` is no opinion.
pub trait Reply {
    /// The decision that it stands for.
    fn decision(self) -> Result<Decision, Failure>;
}

impl Reply for Decision {
    fn decision(self) -> Result<Decision, Failure> {
        Ok(self)
    }
}

impl Reply for bool {
    fn decision(self) -> Result<Decision, Failure> {
        Ok(if self { Decision::allow() } else { Decision::block(DENIED) })
    }
}

impl<R: Reply> Reply for Option<R> {
    fn decision(self) -> Result<Decision, Failure> {
        self.map_or(Ok(Decision::pass()), R::decision)
    }
}

impl<R: Reply, E: Into<Failure>> Reply for Result<R, E> {
    fn decision(self) -> Result<Decision, Failure> {
        self.map_err(Into::into)?.decision()
    }
}
