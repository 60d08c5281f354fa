//! Why no decision was made.

/// Why no decision was made. There is never a fallback outcome.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The decision, its input or its model is set up wrongly.
    #[error("{0}")]
    Setup(String),
    /// An answer is missing, of the wrong kind or out of range.
    #[error("the answer to `{question}` {fault}")]
    #[non_exhaustive]
    Answer {
        /// The question's id.
        question: String,
        /// What is wrong with it.
        fault: String,
    },
    /// The model refused the request, or its reply made no sense. Asking again would not help.
    #[error("{0}")]
    Model(String),
    /// The model could not be reached in time, or is out of service.
    #[error("{0}")]
    Unavailable(String),
    /// No clause held, and the decision has no `otherwise`.
    #[error("no clause holds, and there is no `otherwise`")]
    NoClause,
}

impl Error {
    pub(crate) fn answer(question: &str, fault: impl Into<String>) -> Self {
        Self::Answer { question: question.into(), fault: fault.into() }
    }
}
