//! The seam between a decision and whatever answers it.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Answer, Error, Question};

/// Answers questions about a state. A closure from `&Request` is a model too.
pub trait Model: Send + Sync {
    /// Answers every question, or fails. The decision checks the answers.
    fn answer(&self, request: &Request) -> Result<Response, Error>;
}

impl<F: Fn(&Request) -> Result<Response, Error> + Send + Sync> Model for F {
    fn answer(&self, request: &Request) -> Result<Response, Error> {
        self(request)
    }
}

/// All that a decision asks at once.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The input, in its shape.
    pub state: Value,
    /// The questions, each with its id.
    pub questions: Vec<(String, Question)>,
    /// When the answer is no longer of use.
    pub deadline: Option<Instant>,
}

/// A model's reply.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Response {
    /// Who answered.
    #[serde(default)]
    pub model: String,
    /// The answers, by their questions' ids.
    pub answers: BTreeMap<String, Answer>,
    /// What they cost.
    #[serde(default)]
    pub usage: Usage,
}

impl Response {
    /// The answers of `model`, at no cost.
    pub fn new<I: Into<String>, A: Into<Answer>>(
        model: impl Into<String>,
        answers: impl IntoIterator<Item = (I, A)>,
    ) -> Self {
        let answers = answers.into_iter().map(|(id, answer)| (id.into(), answer.into())).collect();
        Self { model: model.into(), answers, usage: Usage::default() }
    }
}

/// What a request cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// The tokens that the model read.
    pub input_tokens: u64,
    /// The tokens that it wrote.
    pub output_tokens: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}
