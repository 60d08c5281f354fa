//! A model for tests.

use std::sync::{Mutex, PoisonError};

use crate::{Answer, Error, Model, Request, Response};

/// Gives prepared replies in order, and keeps the requests that it gets. Past the last reply it fails.
#[derive(Debug, Default)]
#[must_use]
pub struct Scripted {
    replies: Vec<Result<Response, Error>>,
    requests: Mutex<Vec<Request>>,
}

impl Scripted {
    /// A model with no replies yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a reply. A bare number is a probability of yes.
    pub fn then<'a, A: Into<Answer>>(mut self, answers: impl IntoIterator<Item = (&'a str, A)>) -> Self {
        self.replies.push(Ok(Response::new("scripted", answers)));
        self
    }

    /// Adds a failure.
    pub fn then_fail(mut self, error: Error) -> Self {
        self.replies.push(Err(error));
        self
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Model for Scripted {
    fn answer(&self, request: &Request) -> Result<Response, Error> {
        let mut requests = self.requests.lock().unwrap_or_else(PoisonError::into_inner);
        let reply = self.replies.get(requests.len()).cloned();
        requests.push(request.clone());
        reply.unwrap_or_else(|| Err(Error::Setup("the scripted model has no reply left".into())))
    }
}
