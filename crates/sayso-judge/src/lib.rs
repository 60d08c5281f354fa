//! The embedded judge: it reads a markdown policy into rules, and weighs a call's effects against them.
//!
//! [`Policy::read`] cuts the text into [`Sentence`]s and has a trained reader find their [`Rule`]s. [`Policy::weigh`]
//! asks the [`Matcher`] whether each rule speaks of each effect and the [`Checker`] about the likely ones, checks paths,
//! hosts, commands and numbers in code, and gives [`Findings`].
//!
//! ```
//! use sayso_effects::{Call, Descriptions, Surroundings, describe};
//! use sayso_judge::{Cache, Policy, Source};
//!
//! let policy = Policy::read(&[Source { name: "POLICY.md", text: "Never force-push." }], &Cache::default())?;
//! let place = Surroundings::imagined("/home/dev/project", "/home/dev");
//! let effects = describe(&Call::shell("git push -f"), &place, &Descriptions::default());
//! assert!(policy.weigh(&effects, &place, None)?.off_policy.probability > 0.7);
//! # Ok::<(), sayso_judge::Error>(())
//! ```
//!
//! This crate is internal to Sayso: only what `sayso` re-exports is API.

mod bearing;
mod cache;
mod checker;
mod covering;
mod matcher;
mod meanings;
mod models;
mod odds;
mod phrase;
mod policy;
mod precedence;
mod reader;
mod rule;
mod views;
mod weigh;
mod workers;

pub use cache::Cache;
pub use checker::Checker;
pub use matcher::{Matcher, Scores};
pub use models::WEIGHTS_VERSION;
pub use odds::sigmoid;
pub use policy::{Policy, Sentence, Source};
pub use reader::tagger::{Role, Tag, Tagger};
pub use reader::units::{Unit, units};
pub use reader::words::Word;
pub use rule::{Force, Rule};
pub use sayso_encoder::Error;
pub use views::Views;
pub use weigh::{Finding, Findings, Match};
