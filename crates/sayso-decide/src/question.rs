//! What a model is asked.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// A typed question. It serialises as the System One wire has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Question {
    /// Answered by the probability of yes.
    #[serde(rename = "noul", alias = "yes_no")]
    #[non_exhaustive]
    YesNo {
        /// The question.
        instructions: String,
        /// What counts as `true` and as `false`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        criteria: Option<Value>,
    },
    /// Answered by one of some labels.
    #[non_exhaustive]
    Choice {
        /// The question.
        instructions: String,
        /// Each label, with its description or null.
        criteria: Map<String, Value>,
    },
    /// Answered by a place on a scale.
    #[non_exhaustive]
    Score {
        /// The question.
        instructions: String,
        /// The levels, from the lowest.
        criteria: Vec<String>,
    },
}

impl Question {
    /// A question of yes or no.
    pub fn yes_no(instructions: impl Into<String>) -> Self {
        Self::YesNo { instructions: instructions.into(), criteria: None }
    }

    /// The same, saying what counts as each.
    pub fn yes_no_described(instructions: impl Into<String>, yes: &str, no: &str) -> Self {
        Self::YesNo { instructions: instructions.into(), criteria: Some(json!({"true": yes, "false": no})) }
    }

    /// A choice between labels.
    pub fn choice<'a>(instructions: impl Into<String>, labels: impl IntoIterator<Item = &'a str>) -> Self {
        let criteria = labels.into_iter().map(|label| (label.into(), Value::Null)).collect();
        Self::Choice { instructions: instructions.into(), criteria }
    }

    /// The same, with a description for each label.
    pub fn choice_described<'a>(
        instructions: impl Into<String>,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let criteria = labels.into_iter().map(|(label, description)| (label.into(), description.into())).collect();
        Self::Choice { instructions: instructions.into(), criteria }
    }

    /// A score on a scale of levels, from the lowest.
    pub fn score<'a>(instructions: impl Into<String>, levels: impl IntoIterator<Item = &'a str>) -> Self {
        Self::Score { instructions: instructions.into(), criteria: levels.into_iter().map(Into::into).collect() }
    }

    pub(crate) fn fault(&self) -> Option<&'static str> {
        match self {
            Self::Choice { criteria, .. } if criteria.len() < 2 => Some("needs at least two labels"),
            Self::Score { criteria, .. } if criteria.len() < 2 => Some("needs at least two levels"),
            _ => None,
        }
    }
}
