//! A record as a person needs it: in a line, or whole.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use sayso::journal::{Content, Record};
use serde_json::{Map, Value};
use similar::TextDiff;

use crate::show;

/// The names under which editing tools take the text before and after.
const EDITS: [(&str, &str); 5] = [
    ("old_string", "new_string"),
    ("old_str", "new_str"),
    ("old_text", "new_text"),
    ("oldText", "newText"),
    ("old", "new"),
];
const INDENT: &str = "       ";

pub fn line(output: &mut impl Write, record: &Record) -> io::Result<()> {
    let words = match &record.content {
        Content::Call(call) => {
            format!(
                "{} {}  {}",
                show::outcome(call.outcome),
                show::cell(&call.tool, 18),
                show::cell(call.gist(), 60).trim_end()
            )
        }
        Content::Decision(own) => {
            format!("{:6} {}  {}", "", show::cell(&own.name, 18), show::plain(&own.outcome.to_string()))
        }
        _ => show::dim("erased"),
    };
    let review = record.review.as_ref().map(|review| format!("  ({review})"));
    let review = review.or(record.call().filter(|call| call.watched).map(|_| "  (watched)".into())).unwrap_or_default();
    writeln!(output, "{}  {}  {words}{}", record.id, show::dim(&show::time(record.time)), show::plain(&review))
}

/// Nothing is cut, as the person answers for all of it.
pub fn whole(output: &mut impl Write, record: &Record) -> io::Result<()> {
    let Some(call) = record.call() else {
        line(output, record)?;
        return if let Content::Decision(own) = &record.content { show::json(output, &own.answers) } else { Ok(()) };
    };
    let time = show::dim(&show::time(record.time));
    writeln!(output, "{} {}  {}  {time}", show::outcome(call.outcome), show::bold(&call.tool), record.id)?;
    writeln!(output, "{INDENT}{}", show::plain(&call.reason))?;
    call.rule.iter().try_for_each(|rule| writeln!(output, "{INDENT}{}", show::quote(rule)))?;
    if call.watched {
        writeln!(output, "{INDENT}It was only watched, and was not stopped.")?;
    }
    let context = ["agent", "session", "run", "cwd"].map(|key| Some(format!("{key} {}", call.context(key)?)));
    writeln!(output, "{INDENT}{}\n", show::dim(&context.into_iter().flatten().collect::<Vec<_>>().join("  ")))?;
    match call.call.get("arguments").unwrap_or(&Value::Null) {
        Value::Object(arguments) => fields(output, "", arguments)?,
        other => field(output, "arguments", other)?,
    }
    for (path, text) in call.scripts() {
        writeln!(output, "{INDENT}{}", show::dim(&format!("it runs {path}:")))?;
        block(output, text, false)?;
    }
    call.effects.iter().try_for_each(|effect| writeln!(output, "{INDENT}{}", show::dim(&format!("→ {effect}"))))
}

/// How a call came to its outcome.
pub fn grounds(output: &mut impl Write, record: &Record) -> io::Result<()> {
    let Some(call) = record.call() else { return Ok(()) };
    let events = call.events.iter().map(|event| format!("{}: {}: {}", event.policy, event.outcome, event.reason));
    let versions = &call.versions;
    let versions = [
        Some(format!("{:.1} ms  sayso {}", call.ms, versions.sayso)),
        call.judge.as_ref().map(|judge| format!("judge {}", judge.model)),
        versions.weights.as_ref().map(|weights| format!("weights {weights}")),
        versions.policy.as_ref().map(|policy| format!("policy {policy}")),
    ];
    let lines = (events.chain(call.answers.map(show::answers)))
        .chain(record.review.as_ref().map(|review| format!("{}  {review}", show::time(review.time))))
        .chain(record.label.map(|label| format!("label: {label}")))
        .chain([versions.into_iter().flatten().collect::<Vec<_>>().join("  ")]);
    writeln!(output)?;
    lines.into_iter().try_for_each(|line| writeln!(output, "{INDENT}{}", show::plain(&line)))
}

fn fields(output: &mut impl Write, prefix: &str, all: &Map<String, Value>) -> io::Result<()> {
    let text = |key: &str| all.get(key)?.as_str();
    let edit = EDITS.into_iter().find_map(|(old, new)| Some(([old, new], text(old)?, text(new)?)));
    let is_in_edit = |key: &str| edit.is_some_and(|(keys, ..)| keys.contains(&key));
    for (key, value) in all.iter().filter(|(key, _)| !is_in_edit(key)) {
        field(output, &format!("{prefix}{key}"), value)?;
    }
    let Some((_, old, new)) = edit else { return Ok(()) };
    let (old, new) = (format!("{old}\n"), format!("{new}\n"));
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
    let changes: String = diff.iter_all_changes().map(|change| format!("{}{}", change.tag(), change.value())).collect();
    block(output, &changes, true)
}

fn field(output: &mut impl Write, name: &str, value: &Value) -> io::Result<()> {
    let label = show::bold(&format!("{name}:"));
    match value {
        Value::Object(inner) if !inner.is_empty() => fields(output, &format!("{name}."), inner),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().zip(1..).try_for_each(|(item, number)| field(output, &format!("{name}.{number}"), item))
        }
        Value::String(text) if text.contains('\n') => {
            writeln!(output, "{INDENT}{label}")?;
            block(output, text, text.starts_with("*** Begin Patch") || text.contains("\n@@ "))
        }
        Value::String(text) => writeln!(output, "{INDENT}{label} {}", show::plain(text)),
        other => writeln!(output, "{INDENT}{label} {}", show::plain(&other.to_string())),
    }
}

/// Behind a bar, so that no line of it can pose as one of ours.
fn block(output: &mut impl Write, text: &str, is_diff: bool) -> io::Result<()> {
    text.lines().try_for_each(|line| {
        let style = match line.chars().next().filter(|_| is_diff) {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            _ => Style::new(),
        };
        writeln!(output, "{INDENT}  {} {}", show::dim("│"), show::styled(style, &line.replace('\t', "    ")))
    })
}
