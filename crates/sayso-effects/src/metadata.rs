//! What a tool's author says of it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How much harm a tool can do. The riskier is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Risk {
    /// Little.
    Low,
    /// Some.
    Medium,
    /// Much.
    High,
}

impl fmt::Display for Risk {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What a tool's author says of it, for code policies to use.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct ToolMetadata {
    /// Its kind, in the author's own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// How much harm it can do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk_level: Option<Risk>,
    /// What it can do, in the author's own words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<String>,
    /// Whether a person must approve every call of it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub requires_approval: bool,
}

impl ToolMetadata {
    /// Metadata that says nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the category.
    pub fn category(self, category: impl Into<String>) -> Self {
        Self { category: Some(category.into()), ..self }
    }

    /// Sets the risk level.
    pub fn risk_level(self, risk: Risk) -> Self {
        Self { risk_level: Some(risk), ..self }
    }

    /// Adds a capability.
    pub fn capability(mut self, capability: impl Into<String>) -> Self {
        self.capabilities.push(capability.into());
        self
    }

    /// Has every call wait for a person.
    pub fn requires_approval(self) -> Self {
        Self { requires_approval: true, ..self }
    }
}
