//! Says what a tool call would do. It parses, and never runs anything.
//!
//! A [`Call`] and its [`Surroundings`] go into [`describe`], and a list of [`Effect`]s comes out. What cannot be told
//! comes out as an effect with a [`Doubt`], never as silence.
//!
//! ```
//! use sayso_effects::{Action, Call, Descriptions, Surroundings, describe};
//!
//! let call = Call::new("Bash", serde_json::json!({"command": "cd /tmp && rm -r old"}));
//! let place = Surroundings::imagined("/home/dev/project", "/home/dev");
//! let effects = describe(&call, &place, &Descriptions::default());
//! assert_eq!(effects[0].action, Action::Delete);
//! assert_eq!(effects[0].target.as_ref().unwrap().path, "/tmp/old");
//! ```
//!
//! This crate is internal to Sayso: only what `sayso` re-exports is API.

mod call;
mod effect;
mod facts;
mod files;
mod http;
mod interpreter;
mod json;
mod kinds;
mod metadata;
mod patch;
mod place;
mod shell;
mod sql;
mod syntax;
mod tools;
mod wire;
pub mod words;

pub use call::{Call, CallError, MAX_CALL_BYTES, MAX_NESTING};
pub use effect::{Action, Amount, Doubt, Effect, Harm, OnGate, UNKNOWN};
pub use facts::Facts;
pub use json::parse_strict;
pub use metadata::{Risk, ToolMetadata};
pub use place::{Surroundings, Target, Zone, components_overlap};
pub use shell::{Command, is_known_program, is_subcommand};
pub use tools::{Description, Descriptions, Outline, outline};
pub use wire::calls_in;

/// Everything that `call` would do, in order.
pub fn describe(call: &Call, place: &Surroundings, described: &Descriptions) -> Vec<Effect> {
    tools::describe(call, place, described)
}
