//! What `sayso-server` needs beyond the library's API. It is internal to Sayso, and may change in any release.

use sayso_effects::{Facts, Surroundings, calls_in, parse_strict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::explain::Trace;
use crate::guard::Guard;
pub use crate::http::crypto;
pub use crate::journal::overview::{Asking, Period, Summary};
pub use crate::journal::tokens::{Role, Token, is_name};
use crate::journal::{Manner, Retry, Reviewer, digest};
use crate::policies::Context;
use crate::{Call, CallError, Error, Gate, GateBuilder, Verdict};

/// Where a call runs that does not say.
const NOWHERE: [&str; 2] = ["/project", "/home/agent"];
const MOST_GUARDED: usize = 256;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Check,
    Watch,
    Preview,
}

/// What a gate sends beside a call. Its server never opens a path of the agent's. A client may be older or newer than
/// its server, so fields are only ever added, here and in [`Facts`].
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Extras {
    pub mode: Mode,
    pub facts: Option<Facts>,
    /// The files that were read, by their paths.
    pub files: std::collections::BTreeMap<String, String>,
    /// Why the guard on the agent's machine wants a person asked.
    pub concern: Option<String>,
    /// What that guard protects, from the tools that only the server has descriptions of.
    pub guarded: Vec<String>,
}

/// A call that has come to a server.
#[derive(Debug)]
pub struct Submission {
    call: Call,
    extras: Extras,
    retry: Option<Retry>,
}

impl Submission {
    /// Reads a request's body. The call is that of `agent`, whatever it claims. An idempotency key is for one policy.
    pub fn read(body: &str, agent: &str, policy_and_key: Option<(&str, &str)>) -> Result<Self, CallError> {
        let mut value = parse_strict(body)?;
        let [call] =
            <[Call; 1]>::try_from(calls_in(&value)?).map_err(|_| CallError::Shape("send one call at a time".into()))?;
        let extras = Extras::deserialize(&value).map_err(|error| CallError::Shape(error.to_string()))?;
        let retry = policy_and_key.map(|(policy, key)| {
            value.sort_all_objects();
            Retry { key: json!([agent, policy, key]).to_string(), request: digest(value.to_string().as_bytes()) }
        });
        Ok(Self { call: call.with_agent(agent), extras, retry })
    }

    pub fn mode(&self) -> Mode {
        self.extras.mode
    }

    fn context<'a>(&'a self, gate: &'a Gate, is_preview: bool) -> Context<'a> {
        let [project, home] = NOWHERE;
        let place = match self.extras.facts.clone() {
            Some(facts) => Surroundings::recalled(Facts { texts: self.extras.files.clone(), ..facts }),
            None => Surroundings::guessed(self.call.cwd().and_then(|cwd| cwd.to_str()), project, home),
        };
        let guard = Guard { paths: self.extras.guarded.iter().take(MOST_GUARDED).cloned().collect() };
        Context::new(gate, &self.call, is_preview).within(place).concerned(self.extras.concern.clone(), guard)
    }
}

/// The body that a gate sends to its server.
pub(crate) fn body(call: &Call, extras: &Extras) -> Value {
    let fields = |value: Value| if let Value::Object(fields) = value { fields } else { Default::default() };
    fields(json!(call)).into_iter().chain(fields(json!(extras))).collect()
}

#[doc(hidden)]
impl GateBuilder {
    /// Names a server's policy. Its limits are counted under the name, as replicas may keep its files in different places.
    pub fn served_as(mut self, name: &str) -> Self {
        self.served_as = Some(name.into());
        self
    }

    /// Has `markdown` be the whole policy, in place of any that was given.
    pub fn drafted(mut self, markdown: String) -> Self {
        self.parts.clear();
        self.policy_text("draft", markdown)
    }
}

#[doc(hidden)]
impl Gate {
    pub fn submit(&self, submission: &Submission) -> Result<Verdict, Error> {
        let manner = match submission.mode() {
            Mode::Preview => return Ok(self.trace_submitted(submission).verdict),
            Mode::Watch => Manner::Watch,
            Mode::Check => Manner::Check,
        };
        self.decide_here(&submission.context(self, false), manner, submission.retry.as_ref())
    }

    pub fn trace_submitted(&self, submission: &Submission) -> Trace {
        self.trace_in(&submission.context(self, true))
    }

    /// The policies and settings that it was built from.
    pub fn files(&self) -> &[std::path::PathBuf] {
        &self.paths
    }

    /// Whether it fell back on the starter policy.
    pub fn has_the_starter(&self) -> bool {
        self.files.iter().any(|name| name == crate::sources::STARTER)
    }

    /// The name and the markdown of each part of each policy.
    pub fn texts(&self) -> impl Iterator<Item = &(String, String)> {
        self.layers.iter().flat_map(|layer| layer.text.parts())
    }
}

#[doc(hidden)]
impl Reviewer {
    /// One whose approval is refused while the call stands denied, as they may not have seen that.
    pub fn heeding_denials(mut self) -> Self {
        self.heeds_denials = true;
        self
    }
}

#[doc(hidden)]
impl Verdict {
    pub fn is_news(&self) -> bool {
        self.is_news
    }

    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }
}
