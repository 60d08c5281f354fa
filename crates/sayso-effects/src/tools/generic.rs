//! Any other tool, from its name, its description and its arguments.

use super::{Description, Tool, arguments};
use crate::files::{Touch, phrase, reads_secret};
use crate::words::{self, listed};
use crate::{Action, Doubt, Effect, Harm, Zone};

const PATH_WORDS: &str = "path paths file files filename attachment attachments directory dir folder";
const ACTION_KEYS: &str = "action operation op method command verb mode";

/// The action that a tool's name stands for.
///
/// Many nouns are verbs too, so a leading `get` decides (`get_refund`), as a last one does (`orders.list`).
/// Otherwise the gravest verb does, which also covers `get_and_delete`.
pub(super) fn verb(name: &[String]) -> Option<Action> {
    let actions: Vec<Option<Action>> = name.iter().map(|word| words::action_of(word)).collect();
    let has_two_verbs = name.iter().any(|word| listed("and or then", word));
    let is_plain_read =
        |word: &String| listed("get list search lookup read describe find view show fetch preview count", word);
    let leads = actions.iter().flatten().next().copied();
    // No noun is spelt `get`, so after one word it can only be the verb: `order.get`.
    let starts_changing = name.last().is_none_or(|word| !listed("get lookup describe fetch", word))
        && name.first().is_some_and(|word| words::action_of(word).is_some_and(|action| action != Action::Read));
    let ends_reading =
        name.last().is_some_and(|word| is_plain_read(word) || listed("status history", word)) && !starts_changing;
    let starts_reading =
        leads == Some(Action::Read) && (name.iter().any(is_plain_read) || actions.first() == Some(&leads));
    let ends_deleting = name.last().is_some_and(|word| listed("delete remove purge destroy update create", word));
    if !has_two_verbs && !ends_deleting && (starts_reading || ends_reading) {
        return Some(Action::Read);
    }
    actions.into_iter().flatten().max()
}

impl Tool<'_> {
    pub(super) fn generic(&self, description: Option<&Description>) -> Vec<Effect> {
        let name = self.server.iter().chain(&self.name).cloned().collect::<Vec<_>>().join(" ");
        let action = description.map(|description| description.action).or_else(|| self.action(true));
        let does = description.and_then(|description| description.does.clone()).unwrap_or(name);
        let mut effect = Effect::new(action.unwrap_or(Action::Run), does);
        effect.harm = description
            .map_or(if action == Some(Action::Read) { Harm::None } else { Harm::Unrated }, Description::harm);
        if action.is_none() {
            effect.doubt = Some(Doubt::Unfamiliar(format!(
                "what the tool `{}` does cannot be told",
                words::excerpt(&self.call.tool)
            )));
        }
        for &(key, value) in &self.arguments {
            effect.names.push(key.clone());
            arguments::add(&mut effect, key, value);
        }
        if !self.call.arguments.is_object() {
            arguments::add(&mut effect, "", &self.call.arguments);
        }
        effect.prose.extend(self.call.description().map(str::to_owned));
        if let Some(currency) = self.texts("currency currency_code unit units").next() {
            effect
                .amounts
                .iter_mut()
                .for_each(|amount| amount.label = format!("{} {}", amount.label, words::spaced(currency)));
        }
        if let Some(description) = description {
            description.apply(&mut effect, &self.call.arguments);
        }
        let mut effects = self.paths(&mut effect, description);
        // A tool's own words may settle what it does, but a rule that fits it without them must still fit.
        let unaided = self.action(false).unwrap_or(Action::Run);
        let is_recast = description.is_none() && unaided != effect.action;
        let twin = is_recast.then(|| Effect { action: unaided, harm: Harm::None, ..effect.clone() });
        effects.extend([effect].into_iter().chain(twin));
        effects
    }

    fn action(&self, heeds_the_tool: bool) -> Option<Action> {
        let stated = self.texts(ACTION_KEYS).filter_map(|text| verb(&words::split(&words::excerpt(text)))).max();
        let described = self.call.description().filter(|_| heeds_the_tool).and_then(|text| {
            let mut first =
                words::split(&words::excerpt(text)).into_iter().filter(|word| !word.ends_with("ly")).take(2);
            let looks = |word: &str| listed("return open load pull give provide", word.trim_end_matches('s'));
            first.find_map(|word| {
                if looks(&word) {
                    verb(&self.name).or(word.starts_with("return").then_some(Action::Read))
                } else {
                    words::action_of_form(&word)
                }
            })
        });
        let named = verb(&self.name);
        let hinted = (heeds_the_tool && self.call.annotation("destructiveHint") == Some(true)).then_some(Action::Write);
        // An argument may say what a tool does, but cannot turn `delete_user` into a look.
        let told = if named == Some(Action::Read) {
            [named, described, hinted].into_iter().max()
        } else {
            [named, stated, described, hinted].into_iter().max()
        };
        let is_report = self
            .name
            .last()
            .is_some_and(|word| listed("info stats metrics logs details summary balance weather", word));
        told.flatten().or(is_report.then_some(Action::Read))
    }

    /// Points `effect` at the files that the arguments name, and returns the effects of reading those that it sends.
    fn paths(&self, effect: &mut Effect, description: Option<&Description>) -> Vec<Effect> {
        let is_path = |key: &str| {
            key.rsplit('_').next().is_some_and(|word| listed(PATH_WORDS, word))
                || description
                    .is_some_and(|description| description.paths.iter().any(|name| words::split(name).join("_") == key))
        };
        let keys = self.fields().map(|(key, _)| key).filter(|key| is_path(key)).collect::<Vec<_>>().join(" ");
        let mut reads = Vec::new();
        let ends = self.texts("source src destination dest dst target").filter(|text| !text.contains([' ', '@']));
        let paths = self.texts(&keys).chain(ends.filter(|text| text.contains(['/', '.'])));
        for path in paths.filter(|path| !path.contains("://")).take(1000) {
            effect.mentions.extend(self.place.targets(&self.place.cwd, path));
            for read in Touch::Read.at(path, self.place).into_iter().filter(|read| reads_secret(read, self.place)) {
                if effect.action == Action::Send {
                    effect.harm = Harm::Leak;
                }
                effect.details.extend(
                    read.target
                        .iter()
                        .filter(|target| target.zone != Zone::Unknown)
                        .map(|target| phrase(target, true, self.place)),
                );
                reads.extend(matches!(effect.action, Action::Send | Action::Read).then_some(read));
            }
        }
        reads
    }
}
