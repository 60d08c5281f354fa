//! Policies that go by a tool's name.

use sayso_effects::words::excerpt;
use serde::Deserialize;
use wildmatch::WildMatch;

use super::{Context, Decision, Failure, ToolPolicy};
use crate::Outcome;

/// Patterns of tool names.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Names")]
pub(crate) struct Patterns(Vec<[WildMatch; 2]>);

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "expected a name, or a list of names")]
pub(super) enum Names {
    One(String),
    Several(Vec<String>),
}

/// The lists of `sayso.toml`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ToolLists {
    deny: Patterns,
    only: Option<Patterns>,
    ask: Patterns,
    allow: Patterns,
}

/// Allows every call.
#[derive(Debug, Clone, Copy)]
pub struct AllowAll;

/// Blocks every call.
#[derive(Debug, Clone)]
pub struct DenyAll(String);

/// Allows the tools that match a pattern, with `*` and `?`, and blocks all others. The whole name must match.
#[derive(Debug, Clone)]
pub struct AllowList(Patterns);

/// Blocks the tools that match a pattern, in any case and behind any MCP server's prefix. It has no opinion of others.
#[derive(Debug, Clone)]
pub struct DenyList(Patterns);

impl Names {
    pub fn all(self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name],
            Self::Several(names) => names,
        }
    }
}

impl From<Names> for Patterns {
    fn from(names: Names) -> Self {
        Self::new(names.all())
    }
}

impl Patterns {
    pub fn new<P: AsRef<str>>(patterns: impl IntoIterator<Item = P>) -> Self {
        let compiled = |own: P| [WildMatch::new(own.as_ref()), WildMatch::new_case_insensitive(own.as_ref())];
        Self(patterns.into_iter().map(compiled).collect())
    }

    /// Leave must be exact.
    pub fn admit(&self, tool: &str) -> bool {
        self.0.iter().any(|[exact, _]| exact.matches(tool))
    }

    /// A stop also holds under another case, or behind an MCP server's prefix.
    pub fn catch(&self, tool: &str) -> bool {
        let bare = tool.rsplit_once("__").map(|(_, name)| name);
        self.0.iter().any(|[_, loose]| loose.matches(tool) || bare.is_some_and(|name| loose.matches(name)))
    }
}

fn listed(outcome: Outcome, tool: &str, standing: &str) -> Decision {
    Decision::new(outcome, format!("the tool `{}` {standing}", excerpt(tool)))
}

impl ToolLists {
    /// What the lists say of a tool. Unlike another policy's, their allow skips the judge.
    pub fn decide(&self, tool: &str) -> Decision {
        match &self.only {
            _ if self.deny.catch(tool) => listed(Outcome::Block, tool, "is on the `deny` list"),
            Some(only) if !only.admit(tool) => listed(Outcome::Block, tool, "is not on the `only` list"),
            _ if self.ask.catch(tool) => listed(Outcome::Ask, tool, "is on the `ask` list"),
            _ if self.allow.admit(tool) => listed(Outcome::Allow, tool, "is on the `allow` list"),
            _ => Decision::pass(),
        }
    }

    /// Empties the `allow` list, and says whether it had anything.
    pub fn drop_leave(&mut self) -> bool {
        !std::mem::take(&mut self.allow).0.is_empty()
    }
}

impl DenyAll {
    /// A policy that gives this reason.
    pub fn because(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

impl AllowList {
    /// A list of names or patterns.
    pub fn new<P: AsRef<str>>(patterns: impl IntoIterator<Item = P>) -> Self {
        Self(Patterns::new(patterns))
    }
}

impl DenyList {
    /// A list of names or patterns.
    pub fn new<P: AsRef<str>>(patterns: impl IntoIterator<Item = P>) -> Self {
        Self(Patterns::new(patterns))
    }
}

impl ToolPolicy for AllowAll {
    fn evaluate(&self, _: &Context) -> Result<Decision, Failure> {
        Ok(Decision::allow())
    }
}

impl ToolPolicy for DenyAll {
    fn evaluate(&self, _: &Context) -> Result<Decision, Failure> {
        Ok(Decision::block(self.0.clone()))
    }
}

impl ToolPolicy for AllowList {
    fn evaluate(&self, context: &Context) -> Result<Decision, Failure> {
        let tool = context.tool();
        Ok(if self.0.admit(tool) {
            Decision::allow()
        } else {
            listed(Outcome::Block, tool, "is not on the allow list")
        })
    }
}

impl ToolPolicy for DenyList {
    fn evaluate(&self, context: &Context) -> Result<Decision, Failure> {
        let tool = context.tool();
        Ok(if self.0.catch(tool) { listed(Outcome::Block, tool, "is on the deny list") } else { Decision::pass() })
    }
}
