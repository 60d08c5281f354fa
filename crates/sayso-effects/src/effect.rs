//! One thing that a call would do.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Command, Target};

/// Stands in a text for a part that is known only at run time.
pub const UNKNOWN: char = '\u{e000}';

/// The kind of an effect, from the mildest to the gravest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Looks, and changes nothing.
    Read,
    /// Runs something.
    #[default]
    Run,
    /// Creates or changes something.
    Write,
    /// Passes something to someone else.
    Send,
    /// Moves money.
    Pay,
    /// Gives access.
    Grant,
    /// Removes something.
    Delete,
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What common sense says of an effect where the policy is silent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Harm {
    /// Known to lose and leak nothing.
    #[default]
    None,
    /// Data is lost for good.
    Loss,
    /// A secret or private data is exposed.
    Leak,
    /// No table says; the judge must estimate it.
    Unrated,
}

/// Why an effect cannot be told.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// The call cannot be read, or depends on something that it does not show.
    Unreadable(String),
    /// The program or tool is not known. A rule that permits it by name settles this.
    Unfamiliar(String),
}

impl fmt::Display for Doubt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Unreadable(cause) | Self::Unfamiliar(cause)) = self;
        formatter.write_str(cause)
    }
}

/// What an effect does to the gate itself, other than through a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OnGate {
    /// It changes the gate's settings.
    Changes,
    /// It answers an approval.
    Approves,
}

/// A number in a call, with the words that say what it counts.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Amount {
    /// The argument's name and any unit, in lower-case words: `nightly rate usd`.
    pub label: String,
    /// The number.
    pub value: f64,
}

/// One thing that a call would do.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Effect {
    /// The kind of act.
    pub action: Action,
    /// Plain words for the act.
    pub does: String,
    /// Its particulars, in short phrases.
    pub details: Vec<String>,
    /// Free text that it carries, such as a message.
    pub prose: Vec<String>,
    /// The text that it puts in a file.
    #[serde(skip)]
    pub content: Option<Arc<str>>,
    /// The file or folder that it acts on.
    pub target: Option<Target>,
    /// Other paths that it names, and the folder that it runs in.
    pub mentions: Vec<Target>,
    /// The hosts that it contacts.
    pub hosts: Vec<String>,
    /// The mail addresses that it sends to.
    pub recipients: Vec<String>,
    /// Its numbers.
    pub amounts: Vec<Amount>,
    /// The exact values that it names: branches, tables, ids.
    pub names: Vec<String>,
    /// The command behind it, after any that wrap it.
    #[serde(skip)]
    pub commands: Vec<Arc<Command>>,
    /// What common sense says of it.
    pub harm: Harm,
    /// The tool that has it: its whole name, and its name without its server.
    #[serde(skip)]
    pub tool: [String; 2],
    /// What it does to the gate itself.
    pub on_gate: Option<OnGate>,
    /// Why it cannot be told.
    pub doubt: Option<Doubt>,
}

impl Effect {
    pub(crate) fn new(action: Action, does: impl Into<String>) -> Self {
        Self { action, does: does.into(), ..Self::default() }
    }

    /// An effect that says only that something could not be read.
    pub(crate) fn unreadable(cause: impl Into<String>) -> Self {
        Self::default().doubting(cause)
    }

    pub(crate) fn doubting(mut self, cause: impl Into<String>) -> Self {
        self.doubt = Some(Doubt::Unreadable(cause.into()));
        self
    }

    /// The act and its particulars, on one line.
    pub fn summary(&self) -> String {
        let details = self.details.join(", ");
        let line = if details.is_empty() { self.does.clone() } else { format!("{}: {details}", self.does) };
        crate::words::shown(&line)
    }
}
