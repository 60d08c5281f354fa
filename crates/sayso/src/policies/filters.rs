//! Policies that go by a tool's metadata, the caller's data, or a person's word.

use sayso_effects::words::excerpt;
use serde_json::Value;

use super::{Context, Decision, Failure, Risk, ToolPolicy};
use crate::Outcome;

/// Blocks tools that are riskier than this. A tool with no risk level is doubt.
#[derive(Debug, Clone, Copy)]
pub struct MaxRisk(pub Risk);

/// Blocks tools by their category, in any case. A tool with none is doubt.
#[derive(Debug, Clone)]
pub struct Categories {
    listed: Vec<String>,
    are_allowed: bool,
}

/// Blocks a call unless the caller's own data has one of some values under a key.
#[derive(Debug, Clone)]
pub struct CallerData {
    key: String,
    values: Vec<Value>,
}

/// Puts each call to a person, through your own code. A yes also meets the tool's `requires_approval`.
#[derive(Debug, Clone)]
pub struct Approval<F>(F);

fn unstated(context: &Context, what: &str) -> Decision {
    context.doubt(format!("the tool `{}` has no {what}", excerpt(context.tool())))
}

impl ToolPolicy for MaxRisk {
    fn evaluate(&self, context: &Context) -> Result<Decision, Failure> {
        Ok(match context.tool_metadata().risk_level {
            None => unstated(context, "risk level"),
            Some(risk) if risk <= self.0 => Decision::allow(),
            Some(risk) => {
                Decision::block(format!("the tool's risk level is {risk}, and the most allowed is {}", self.0))
                    .with("risk_level", risk.to_string())
            }
        })
    }
}

impl Categories {
    /// Allows these alone.
    pub fn only<C: Into<String>>(categories: impl IntoIterator<Item = C>) -> Self {
        Self { listed: categories.into_iter().map(Into::into).collect(), are_allowed: true }
    }

    /// Allows all but these.
    pub fn except<C: Into<String>>(categories: impl IntoIterator<Item = C>) -> Self {
        Self { are_allowed: false, ..Self::only(categories) }
    }
}

impl ToolPolicy for Categories {
    fn evaluate(&self, context: &Context) -> Result<Decision, Failure> {
        let is_listed = |category: &str| self.listed.iter().any(|own| own.eq_ignore_ascii_case(category));
        Ok(match context.tool_metadata().category {
            None => unstated(context, "category"),
            Some(category) if is_listed(&category) == self.are_allowed => Decision::allow(),
            Some(category) => {
                Decision::block(format!("tools of the category `{}` are not allowed", excerpt(&category)))
            }
        })
    }
}

impl CallerData {
    /// Requires one of `values` under `key`. Dots in the key go into objects: `user.tier`.
    pub fn one_of<V: Into<Value>>(key: impl Into<String>, values: impl IntoIterator<Item = V>) -> Self {
        Self { key: key.into(), values: values.into_iter().map(Into::into).collect() }
    }
}

impl ToolPolicy for CallerData {
    fn evaluate(&self, context: &Context) -> Result<Decision, Failure> {
        if at(context.metadata(), &self.key).is_some_and(|value| self.values.contains(value)) {
            return Ok(Decision::allow());
        }
        let values: Vec<String> = self.values.iter().map(Value::to_string).collect();
        Ok(Decision::block(format!("the caller's `{}` must be {}", self.key, values.join(" or "))))
    }
}

/// The value at a dotted path.
pub(super) fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    value.get(path).or_else(|| path.split('.').try_fold(value, |value, key| value.get(key)))
}

impl<F: Fn(&Context) -> bool + Send + Sync> Approval<F> {
    /// Asks `approves`, for as long as it takes. A preview asks nobody, and comes out as ask.
    pub fn by(approves: F) -> Self {
        Self(approves)
    }
}

impl<F: Fn(&Context) -> bool + Send + Sync> ToolPolicy for Approval<F> {
    fn evaluate(&self, context: &Context) -> Result<Decision, Failure> {
        if context.is_preview() {
            return Ok(Decision::ask("a person would be asked"));
        }
        let is_approved = self.0(context);
        context.notes().is_approved |= is_approved;
        Ok(if is_approved { Decision::new(Outcome::Allow, "approved") } else { Decision::block("denied") })
    }
}
