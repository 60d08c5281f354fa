//! Decisions as code. A [`Decision`] gives its input a [`Shape`], puts typed [`Question`]s to a [`Model`] in one
//! request, and lets its [`Clause`]s turn the [`Answers`] into an outcome of your own type.
//!
//! ```
//! # use sayso_decide::*;
//! #[derive(Debug, Clone, PartialEq)]
//! enum Route { Page, Wait }
//!
//! let triage = Decision::builder()
//!     .shape(Shape::new().pick(["subject"]))
//!     .ask("urgent", Question::yes_no("Does this need a person within the hour?"))
//!     .clause(Clause::at_least(Route::Page, 0.8, |answers| answers.p("urgent")).exit(0.6))
//!     .otherwise(Route::Wait)
//!     .build()?;
//!
//! let model = Scripted::new().then([("urgent", 0.9)]).then([("urgent", 0.7)]);
//! let ticket = serde_json::json!({"subject": "Payouts fail", "card": "4111"});
//! assert_eq!(triage.decide(&model, &ticket)?.via, Via::Enter);
//! assert_eq!(triage.decide(&model, &ticket)?.via, Via::Hold);
//! # Ok::<(), Error>(())
//! ```
//!
//! This crate knows nothing of tools, and does no I/O. Use it as `sayso::decide`.

mod answer;
mod builder;
mod calibration;
mod clause;
mod combine;
mod decision;
mod error;
mod model;
mod question;
mod scripted;
mod shape;

pub use answer::{Answer, Answers, Choice, Score};
pub use builder::DecisionBuilder;
pub use calibration::{Bin, Calibration};
pub use clause::{Clause, Via};
pub use combine::{all, any, uncertain, violation, weighted};
pub use decision::{Decided, Decision, Occasion};
pub use error::Error;
pub use model::{Model, Request, Response, Usage};
pub use question::Question;
pub use scripted::Scripted;
pub use shape::Shape;
