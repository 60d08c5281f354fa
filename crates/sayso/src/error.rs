//! Why a gate cannot be built, or its state cannot be kept.

use std::io;
use std::path::{Path, PathBuf};

/// Why a gate cannot be built, or its state cannot be kept.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read or written.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A policy is empty, too large or without rules.
    #[error("{name}: {cause}")]
    #[non_exhaustive]
    Policy {
        /// The policy's file, or the name given to its text.
        name: String,
        /// What is wrong, and what to do.
        cause: String,
    },
    /// A `sayso.toml` is wrong.
    #[error("{}:{line}: {cause}", path.display())]
    #[non_exhaustive]
    Config {
        /// The file.
        path: PathBuf,
        /// The line of the fault, from 1.
        line: usize,
        /// What is wrong there.
        cause: String,
    },
    /// A setting made in code is wrong.
    #[error("{0}")]
    Setting(String),
    /// The journal cannot be read or written. Nothing in it was changed.
    #[error("the journal {}: {cause}", path.display())]
    #[non_exhaustive]
    Journal {
        /// Its file.
        path: PathBuf,
        /// What is wrong, and what to do.
        cause: String,
    },
    /// One record cannot be read. Those after it still can.
    #[error("{0}")]
    Damaged(String),
    /// The journal is sound, but what was asked of it cannot be done: an id is unknown, or a request has expired.
    #[error("{0}")]
    Refused(String),
    /// The model, or the questions and clauses for it, are set up wrongly.
    #[error(transparent)]
    Decision(#[from] crate::decide::Error),
    /// The embedded judge failed.
    #[error("the judge failed: {0}")]
    Judge(String),
    /// The team's server gave no verdict.
    #[error("{0}")]
    Server(String),
    /// Sayso has no folder for its state.
    #[error("there is no home folder: set SAYSO_HOME")]
    NoHome,
}

impl Error {
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.into(), cause }
    }

    pub(crate) fn judge(cause: sayso_judge::Error) -> Self {
        Self::Judge(cause.to_string())
    }
}
