//! What a user says that a tool or program does, in `sayso.toml`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::{Action, Amount, Command, Effect, Harm, words};

/// A user's descriptions, by tool name, pattern of names, or command.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Descriptions(BTreeMap<String, Description>);

/// What one tool or program does.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub(crate) action: Action,
    pub(crate) does: Option<String>,
    #[serde(default)]
    recipients: Vec<String>,
    #[serde(default)]
    pub(crate) paths: Vec<String>,
    /// The unit of each argument that is an amount.
    #[serde(default)]
    amounts: BTreeMap<String, String>,
}

impl Descriptions {
    /// Adds `others`, which replace any of the same name.
    pub fn extend(&mut self, others: Self) {
        self.0.extend(others.0);
    }

    /// Whether nothing is described.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn of_tool(&self, full_name: &str, own_name: &str) -> Option<&Description> {
        self.narrowest(|pattern| pattern == own_name || WildMatch::new(pattern).matches(full_name))
    }

    pub(crate) fn of_command(&self, command: &Command) -> Option<&Description> {
        self.narrowest(|quoted| command.is_use_of(quoted))
    }

    fn narrowest(&self, applies: impl Fn(&str) -> bool) -> Option<&Description> {
        self.0
            .iter()
            .filter(|(name, _)| applies(name))
            .max_by_key(|(name, _)| name.len())
            .map(|(_, description)| description)
    }
}

impl Description {
    pub(crate) fn harm(&self) -> Harm {
        if matches!(self.action, Action::Delete | Action::Send) { Harm::Unrated } else { Harm::None }
    }

    pub(crate) fn apply(&self, effect: &mut Effect, arguments: &Value) {
        let texts = |name: &String| match arguments.pointer(&format!("/{}", name.replace('.', "/"))) {
            Some(Value::Array(items)) => items.iter().map(words::plain).collect(),
            value => Vec::from_iter(value.map(words::plain)),
        };
        if !self.recipients.is_empty() {
            let named = |text: String| {
                let addresses: Vec<String> = words::addresses(&text).collect();
                if addresses.is_empty() { vec![text] } else { addresses }
            };
            effect.recipients = self.recipients.iter().flat_map(texts).flat_map(named).collect();
        }
        if !self.amounts.is_empty() {
            let amounts = self.amounts.iter().flat_map(|(name, unit)| {
                let label = words::spaced(&format!("amount {name} {unit}"));
                texts(name)
                    .into_iter()
                    .filter_map(move |text| Some(Amount { label: label.clone(), ..words::amount("", &text)? }))
            });
            effect.amounts = amounts.collect();
        }
    }
}
