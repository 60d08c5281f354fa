//! A gate that leaves its decisions to a team's server.

use std::time::{Duration, Instant};

use sayso_effects::Surroundings;
use sayso_effects::words::excerpt;
use serde_json::Value;

use crate::http::Endpoint;
use crate::journal::Manner;
use crate::policies::Context;
use crate::serving::{Extras, Mode, body};
use crate::{Error, Gate, Outcome, Verdict};

/// How long one request waits for a person.
const LONGEST_POLL: Duration = Duration::from_secs(25);

#[derive(Debug, Clone)]
pub(crate) struct Server(Endpoint);

fn failure(cause: impl ToString) -> Error {
    Error::Server(cause.to_string())
}

/// The server's settings may say that any argument is a path, so the disk is asked where each would lead.
fn follow_links(value: &Value, place: &Surroundings) {
    match value {
        Value::String(text) if !text.contains('\n') => drop(place.targets(&place.cwd, text)),
        Value::Array(items) => items.iter().for_each(|item| follow_links(item, place)),
        Value::Object(fields) => fields.values().for_each(|item| follow_links(item, place)),
        _ => {}
    }
}

impl Server {
    pub fn new(url: &str, token: &str) -> Result<Self, Error> {
        let mut endpoint = Endpoint::new("server", url).map_err(failure)?;
        endpoint.key = Some(token.trim().to_owned()).filter(|token| !token.is_empty());
        endpoint.key.as_ref().ok_or_else(|| failure("the server's token is empty"))?;
        Ok(Self(endpoint))
    }

    pub fn host(&self) -> &str {
        self.0.host()
    }

    /// None for a preview. An agent cannot approve, so to confirm is only to check.
    pub fn decide(&self, gate: &Gate, context: &Context, manner: Option<Manner>) -> Result<Verdict, Error> {
        context.check_limits().map_err(failure)?;
        let mode =
            manner.map_or(Mode::Preview, |own| if matches!(own, Manner::Watch) { Mode::Watch } else { Mode::Check });
        let own = gate.guard.as_ref().and_then(|guard| guard.rule(context.readable_effects(), context.place()));
        follow_links(context.arguments(), context.place());
        let mut facts = context.place().facts();
        let concern = own.filter(|own| own.outcome == Outcome::Ask).map(|own| own.reason);
        let guarded = gate.guard.iter().flat_map(|guard| guard.paths.clone()).collect();
        let extras = Extras { mode, files: std::mem::take(&mut facts.texts), facts: Some(facts), concern, guarded };
        // Nothing on a server reads the conversation.
        let call = crate::Call::clone(context).with_messages(Vec::new());

        let mut endpoint = self.0.below("v1/check").map_err(failure)?;
        endpoint.idempotency_key = Some(ulid::Ulid::new().to_string());
        let reply = endpoint.post(&body(&call, &extras), Some(Instant::now() + gate.deadline)).map_err(failure)?;
        serde_json::from_value(reply).map_err(|error| failure(self.0.blame(&format!("gave no verdict: {error}"))))
    }

    /// Whether a verdict still waits, after up to `patience` in which a person may answer.
    pub fn is_waiting(&self, id: &str, patience: Duration, deadline: Duration) -> Result<bool, Error> {
        let patience = patience.min(LONGEST_POLL);
        let endpoint =
            self.0.below(&format!("v1/approvals/{}?wait={}", excerpt(id), patience.as_secs())).map_err(failure)?;
        match endpoint.exchange(None, Some(Instant::now() + patience + deadline)) {
            // The queue outlives a restart.
            Err(crate::decide::Error::Unavailable(_)) => Ok(true),
            reply => Ok(reply.map_err(failure)?.get("state").is_some_and(|state| state == "waiting")),
        }
    }
}
