//! A gate for AI agents' tool calls. A person writes rules in markdown, and a [`Gate`] allows each [`Call`], holds it
//! for a person, or blocks it. The [`Verdict`] quotes the sentence that decided.
//!
//! ```
//! use sayso::{Call, Gate, Outcome};
//!
//! let gate = Gate::from_markdown("Never force-push. Ask before installing packages.")?;
//! let verdict = gate.check(&Call::shell("git push -f origin main"));
//! assert_eq!(verdict.outcome(), Outcome::Block);
//! assert_eq!(verdict.rule().unwrap().text(), "Never force-push.");
//! # Ok::<(), sayso::Error>(())
//! ```
//!
//! Build a gate once and share it between threads. [`Gate::builder`] adds settings and finds a project's files, and
//! the [`explain`] module shows how a policy was read. Rules in code are in [`policies`]. A [`Journal`] records verdicts
//! and holds approvals, and [`tuning`] learns from it. To write a gate of your own, see [`decide`], [`questions`] and
//! [`models`].

mod builder;
mod clauses;
mod config;
mod error;
pub mod explain;
mod gate;
mod grounds;
mod guard;
mod hearing;
mod home;
mod http;
pub mod journal;
mod judging;
mod mask;
pub mod models;
pub mod policies;
mod policy;
pub mod questions;
mod recording;
mod remote;
#[doc(hidden)]
pub mod serving;
mod sources;
mod text;
pub mod tuning;
mod verdict;

pub use builder::GateBuilder;
pub use error::Error;
pub use gate::Gate;
pub use home::Home;
#[doc(inline)]
pub use journal::Journal;
#[doc(inline)]
pub use sayso_decide as decide;
pub use sayso_effects::{Call, CallError};
pub use verdict::{Answers, Denial, Judge, Outcome, Quote, Route, Verdict};

/// The policy that applies where there is no other, and that `sayso init` writes.
pub const STARTER_POLICY: &str = include_str!("../STARTER.md");
