//! Sayso's entries in a host's hook settings.

use anyhow::Context;
use serde_json::{Map, Value, json};

use super::Host;
use super::line::{Line, OR_STOP};

/// How long a host waits for the hook, which gives up well before.
pub const TIMEOUT_SECONDS: u64 = 30;

/// A hook of Sayso's, as it stands in the settings.
pub struct Installed {
    pub line: Line,
    pub entry: Value,
    /// What could let a call past it.
    pub faults: Vec<&'static str>,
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

    /// The key of its timeout, and the least that outlasts the hook of `line`, in the host's unit.
    fn timeout(self, line: &Line) -> (&'static str, u64) {
        let seconds = line.timeout().map_or(TIMEOUT_SECONDS, |own| own.as_secs().saturating_add(1));
        match self {
            Self::Gemini => ("timeout", seconds.saturating_mul(1000)),
            Self::Copilot => ("timeoutSec", seconds),
            _ => ("timeout", seconds),
        }
    }

    /// Of an `earlier` entry, it keeps what cannot let a call past.
    fn entry(self, earlier: Option<&Value>, line: &Line, suffix: &str, fails_closed: bool) -> Value {
        let needs_fallback = fails_closed && cfg!(unix) && matches!(self, Self::Codex | Self::Gemini);
        let command = line.text() + suffix + if needs_fallback { OR_STOP } else { "" };
        let mut entry = earlier.and_then(Value::as_object).cloned().unwrap_or_default();
        let ((key, least), usual) = (self.timeout(line), self.timeout(&Line::default()).1);
        let timeout = entry.get(key).and_then(Value::as_u64).unwrap_or_default().max(least).max(usual);
        let fields = [
            ("type", (self != Self::Cursor).then(|| json!("command"))),
            ("command", Some(json!(command))),
            (key, Some(json!(timeout))),
            ("onFailure", (fails_closed && self == Self::Claude).then(|| json!("block"))),
            ("failClosed", (fails_closed && self == Self::Cursor).then(|| json!(true))),
        ];
        for (key, value) in fields.into_iter().chain(["bash", "args", "async", "if", "matcher"].map(|key| (key, None)))
        {
            match value {
                Some(value) => entry.insert(key.into(), value),
                None => entry.shift_remove(key),
            };
        }
        if self.has_groups() { json!({"hooks": [entry]}) } else { entry.into() }
    }
}

/// The hook that judges calls, if the settings have it.
pub fn installed(host: Host, settings: &Value) -> Option<Installed> {
    let groups = settings.get("hooks")?.get(host.event_before())?.as_array()?;
    let (group, entry, line) = groups.iter().find_map(|group| {
        let entries = group.get("hooks").and_then(Value::as_array).map_or(std::slice::from_ref(group), Vec::as_slice);
        entries.iter().find_map(|entry| Some((group, entry, Line::of(entry)?)))
    })?;
    let fails_closed = match host {
        Host::Claude => entry.get("onFailure") == Some(&json!("block")),
        Host::Cursor => entry.get("failClosed") == Some(&json!(true)),
        Host::Codex | Host::Gemini => line.has_fallback || !cfg!(unix),
        Host::Copilot => true,
    };
    let (key, timeout) = host.timeout(&line);
    let matcher = group.get("matcher").and_then(Value::as_str).unwrap_or_default();
    let checks = [
        (line.words.get(2) != Some(&host.to_string()), "it answers for another host"),
        (!["", "*", ".*"].contains(&matcher) || entry.get("if").is_some(), "it covers only some tools"),
        (entry.get("async") == Some(&json!(true)), "the host does not wait for it"),
        (
            entry.get(key).and_then(Value::as_f64).is_some_and(|own| own < timeout as f64),
            "the host may give up before it answers",
        ),
        (!fails_closed && !line.only_watches(), "a call would run if it crashed"),
    ];
    Some(Installed {
        line,
        entry: entry.clone(),
        faults: checks.into_iter().filter_map(|(holds, fault)| holds.then_some(fault)).collect(),
    })
}

/// Adds the hooks, in place of any earlier ones. `flags` go after the host's name.
pub fn install(host: Host, settings: &mut Value, program: &str, flags: &[String]) -> anyhow::Result<()> {
    let (earlier, line) = installed(host, settings).map(|hook| (hook.entry, hook.line)).unzip();
    let line = line.unwrap_or_default().renewed(program, &host.to_string(), flags)?;
    // With a server, nobody approves at the host's prompt.
    let may_prompt = !line.only_watches() && line.server().is_none();
    let after = host
        .events_after()
        .iter()
        .filter(|_| may_prompt)
        .map(|event| (*event, host.entry(None, &line, " --ran", false)));
    let before = (host.event_before(), host.entry(earlier.as_ref(), &line, "", !line.only_watches()));
    let wanted: Vec<(&str, Value)> = [before].into_iter().chain(after).collect();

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
            is_kept(entry) || (Line::of(entry).is_none() && !is_emptied(entry.get_mut("hooks"), &|_| false))
        });
        entries.is_empty()
    }
    let before = events.clone();
    events.retain(|event, entries| {
        !is_emptied(Some(entries), &|entry| kept.iter().any(|own| own.0 == event && own.1 == *entry))
    });
    *events != before
}
