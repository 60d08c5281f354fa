//! Decision models behind the System One wire.

use serde::Deserialize;
use serde_json::{Map, json};

use crate::decide::{Error, Model, Request, Response};
use crate::http::Endpoint;
use crate::mask::masked;

/// A System One server. Secrets in the state are masked before it is sent.
#[derive(Debug, Clone)]
pub struct SystemOne {
    endpoint: Endpoint,
    model: String,
}

impl SystemOne {
    /// The model called `model` at `url`, which is the whole address to post to. An empty name is left out.
    pub fn new(url: &str, model: impl Into<String>) -> Result<Self, Error> {
        Ok(Self { endpoint: Endpoint::new("model", url)?, model: model.into() })
    }

    /// Sends `key` as a bearer token.
    #[must_use]
    pub fn with_key(mut self, key: impl Into<String>) -> Self {
        self.endpoint.key = Some(key.into());
        self
    }
}

impl Model for SystemOne {
    fn answer(&self, request: &Request) -> Result<Response, Error> {
        let questions: Map<_, _> =
            request.questions.iter().map(|(id, question)| (id.clone(), json!(question))).collect();
        let name = (!self.model.is_empty()).then(|| ("model", json!(self.model)));
        let body = name.into_iter().chain([("state", masked(&request.state)), ("questions", questions.into())]);
        let reply = self.endpoint.post(&body.collect(), request.deadline)?;
        let unfit = |error| Error::Model(self.endpoint.blame(&format!("replied in the wrong form: {error}")));
        let mut response = Response::deserialize(&reply).map_err(unfit)?;
        if response.model.is_empty() {
            response.model = if self.model.is_empty() { self.endpoint.host() } else { &self.model }.into();
        }
        Ok(response)
    }
}
