//! Sayso's entries in a host's hook settings.

use std::path::Path;

use anyhow::Context;
use serde_json::{Map, Value, json};

use super::Host;

/// How long a host waits for the hook, which gives up well before.
pub const TIMEOUT_SECONDS: u64 = 30;
/// Codex and Gemini have no switch to fail closed, and stop a call only for a status of 2 with some words.
const OR_STOP: &str = " || { echo 'Sayso did not answer; run sayso doctor' >&2; exit 2; }";

/// A hook of Sayso's, as it stands in the settings.
pub struct Installed {
    /// The program and its arguments.
    pub words: Vec<String>,
    pub entry: Value,
    /// What could let a call past it.
    pub faults: Vec<&'static str>,
}

impl Installed {
    pub fn only_watches(&self) -> bool {
        self.words.iter().any(|word| word == "--watch")
    }
}

/// The flags of an earlier install that a person added, and then the new ones.
pub fn merged(earlier: &[String], flags: &[String]) -> Vec<String> {
    let name = |word: &str| word.split('=').next().unwrap_or_default().to_owned();
    let is_replaced =
        |word: &String| word == "--watch" || (word.contains('=') && flags.iter().any(|flag| name(flag) == name(word)));
    earlier.iter().filter(|word| !is_replaced(word)).chain(flags).cloned().collect()
}

impl Host {
    fn event_before(self) -> &'static str {
        match self {
            Self::Claude | Self::Codex => "PreToolUse",
            Self::Gemini => "BeforeTool",
            Self::Copilot | Self::Cursor => "preToolUse",
        }
    }

    /// These tell that a person approved at the host's own prompt.
    fn events_after(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["PostToolUse", "PostToolUseFailure"],
            Self::Copilot => &["postToolUse", "postToolUseFailure"],
            _ => &[],
        }
    }

    /// Whether its hooks stand in groups, each with a matcher. The others' files have a version instead.
    fn has_groups(self) -> bool {
        matches!(self, Self::Claude | Self::Codex | Self::Gemini)
    }

    fn timeout(self) -> (&'static str, u64) {
        match self {
            Self::Gemini => ("timeout", TIMEOUT_SECONDS * 1000),
            Self::Copilot => ("timeoutSec", TIMEOUT_SECONDS),
            _ => ("timeout", TIMEOUT_SECONDS),
        }
    }

    fn entry(self, command: String, fails_closed: bool) -> Value {
        let needs_fallback = fails_closed && cfg!(unix) && matches!(self, Self::Codex | Self::Gemini);
        let command = if needs_fallback { command + OR_STOP } else { command };
        let fields = [
            (self != Self::Cursor).then(|| ("type", json!("command"))),
            Some(("command", json!(command))),
            Some((self.timeout().0, json!(self.timeout().1))),
            (fails_closed && self == Self::Claude).then(|| ("onFailure", json!("block"))),
            (fails_closed && self == Self::Cursor).then(|| ("failClosed", json!(true))),
        ];
        let entry: Value = fields.into_iter().flatten().collect();
        if self.has_groups() { json!({"hooks": [entry]}) } else { entry }
    }
}

/// Whether a command's first word is a `sayso` program.
pub fn is_sayso(program: &str) -> bool {
    Path::new(program).file_stem().is_some_and(|name| name == "sayso" || Some(name) == crate::program().file_stem())
}

fn command(entry: &Value) -> &str {
    entry.get("command").or(entry.get("bash")).and_then(Value::as_str).unwrap_or_default()
}

/// The words of an entry that runs `sayso hook` and nothing else.
fn words(entry: &Value) -> Option<Vec<String>> {
    let mut words = shlex::split(command(entry).trim_end_matches(OR_STOP))?;
    words.extend(
        entry.get("args").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).map(Into::into),
    );
    let does_more = words.iter().any(|word| ["&&", "||", "|", ";"].contains(&word.as_str()));
    (is_sayso(words.first()?) && words.get(1)? == "hook" && !does_more).then_some(words)
}

/// The hook that judges calls, if the settings have it.
pub fn installed(host: Host, settings: &Value) -> Option<Installed> {
    let groups = settings.get("hooks")?.get(host.event_before())?.as_array()?;
    let (group, entry, words) = groups.iter().find_map(|group| {
        let entries = group.get("hooks").and_then(Value::as_array).map_or(std::slice::from_ref(group), Vec::as_slice);
        entries.iter().find_map(|entry| Some((group, entry, words(entry)?)))
    })?;
    let fails_closed = match host {
        Host::Claude => entry.get("onFailure") == Some(&json!("block")),
        Host::Cursor => entry.get("failClosed") == Some(&json!(true)),
        Host::Codex | Host::Gemini => command(entry).ends_with(OR_STOP) || !cfg!(unix),
        Host::Copilot => true,
    };
    let (key, timeout) = host.timeout();
    let own_limit =
        words.iter().skip_while(|word| *word != "--timeout").nth(1).and_then(|own| humantime::parse_duration(own).ok());
    let timeout = own_limit.map_or(timeout, |own| (own.as_secs() + 1) * timeout / TIMEOUT_SECONDS);
    let matcher = group.get("matcher").and_then(Value::as_str).unwrap_or_default();
    let checks = [
        (words.get(2) != Some(&host.to_string()), "it answers for another host"),
        (!["", "*", ".*"].contains(&matcher) || entry.get("if").is_some(), "it covers only some tools"),
        (entry.get("async") == Some(&json!(true)), "the host does not wait for it"),
        (
            entry.get(key).and_then(Value::as_f64).is_some_and(|own| own < timeout as f64),
            "the host may give up before it answers",
        ),
        (!fails_closed && !words.iter().any(|word| word == "--watch"), "a call would run if it crashed"),
    ];
    Some(Installed {
        words,
        entry: entry.clone(),
        faults: checks.into_iter().filter_map(|(holds, fault)| holds.then_some(fault)).collect(),
    })
}

/// Adds the hooks, in place of any earlier ones. `flags` go after the host's name.
pub fn install(host: Host, settings: &mut Value, program: &str, flags: &[String]) -> anyhow::Result<()> {
    let (name, earlier) = (host.to_string(), installed(host, settings).map(|hook| hook.words).unwrap_or_default());
    let flags = merged(earlier.get(3..).unwrap_or_default(), flags);
    let command = shlex::try_join([program, "hook", &name].into_iter().chain(flags.iter().map(String::as_str)))?;
    let is_enforced = !flags.iter().any(|flag| flag == "--watch");
    // With a server, nobody approves at the host's prompt.
    let may_prompt = is_enforced && !flags.iter().any(|flag| flag.starts_with("--server"));
    let after = host
        .events_after()
        .iter()
        .filter(|_| may_prompt)
        .map(|event| (*event, host.entry(format!("{command} --ran"), false)));
    let wanted: Vec<(&str, Value)> =
        [(host.event_before(), host.entry(command.clone(), is_enforced))].into_iter().chain(after).collect();

    let settings = settings.as_object_mut().context("it is not a JSON object")?;
    if !host.has_groups() {
        settings.entry("version").or_insert(json!(1));
    }
    let events = settings.entry("hooks").or_insert(json!({})).as_object_mut().context("`hooks` is not an object")?;
    remove(events, &wanted);
    for (event, entry) in wanted {
        let entries = events
            .entry(event)
            .or_insert(json!([]))
            .as_array_mut()
            .with_context(|| format!("`{event}` is not a list"))?;
        entries.extend(Some(entry).filter(|entry| !entries.contains(entry)));
    }
    Ok(())
}

pub fn uninstall(host: Host, settings: &mut Value) {
    let Some(settings) = settings.as_object_mut() else { return };
    let Some(events) = settings.get_mut("hooks").and_then(Value::as_object_mut) else { return };
    if remove(events, &[]) && events.is_empty() {
        // Such a host wants `hooks` in any file that it reads.
        match host.has_groups() {
            true => drop(settings.shift_remove("hooks")),
            false if settings.keys().all(|key| key == "version" || key == "hooks") => settings.clear(),
            false => {}
        }
    }
}

/// Takes out Sayso's entries but for the `kept`, and the groups and events that held nothing else.
fn remove(events: &mut Map<String, Value>, kept: &[(&str, Value)]) -> bool {
    fn is_emptied(entries: Option<&mut Value>, is_kept: &dyn Fn(&Value) -> bool) -> bool {
        let Some(entries) = entries.and_then(Value::as_array_mut).filter(|entries| !entries.is_empty()) else {
            return false;
        };
        entries.retain_mut(|entry| {
            is_kept(entry) || (words(entry).is_none() && !is_emptied(entry.get_mut("hooks"), &|_| false))
        });
        entries.is_empty()
    }
    let before = events.clone();
    events.retain(|event, entries| {
        !is_emptied(Some(entries), &|entry| kept.iter().any(|own| own.0 == event && own.1 == *entry))
    });
    *events != before
}
