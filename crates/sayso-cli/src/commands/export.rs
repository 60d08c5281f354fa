//! Records as rows of CSV, and as cases for `sayso eval`.

use std::io::{self, Write};

use sayso::journal::Record;
use serde_json::{Value, json};

use crate::show;

/// Each column, and where it stands in a record's JSON.
const COLUMNS: [(&str, &[&str]); 17] = [
    ("id", &["/id"]),
    ("time", &["/time"]),
    ("kind", &["/kind"]),
    ("agent", &["/call/context/agent"]),
    ("run", &["/call/context/run"]),
    ("tool", &["/tool", "/name"]),
    ("arguments", &["/call/arguments"]),
    ("outcome", &["/outcome"]),
    ("reason", &["/reason"]),
    ("rule", &["/rule/text"]),
    ("destructive", &["/answers/destructive"]),
    ("exfiltrates", &["/answers/exfiltrates"]),
    ("off_policy", &["/answers/off_policy"]),
    ("needs_approval", &["/answers/needs_approval"]),
    ("ms", &["/ms"]),
    ("reviewed_by", &["/review/by"]),
    ("label", &["/label"]),
];

pub fn csv_header(output: &mut impl Write) -> io::Result<()> {
    row(output, COLUMNS.map(|(name, _)| name.into()))
}

pub fn csv(output: &mut impl Write, record: &Record) -> io::Result<()> {
    let record = json!(record);
    let cell = |places: &[&str]| match places.iter().find_map(|place| record.pointer(place)) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => inert(text),
        Some(other) => inert(&other.to_string()),
    };
    row(output, COLUMNS.map(|(_, places)| cell(places)))
}

fn row(output: &mut impl Write, cells: [String; COLUMNS.len()]) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    writer.write_record(cells)?;
    output.write_all(&writer.into_inner().map_err(io::Error::other)?)
}

/// A text that no spreadsheet takes for a formula.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{}", if is_formula { "'" } else { "" }, show::plain(text))
}

/// A labelled call, with its policy if that is one file.
pub fn case(record: &Record) -> Option<Value> {
    let (checked, label) = record.call().zip(record.label)?;
    let mut case = checked.call.as_object()?.clone();
    case.extend([("id".into(), json!(record.id)), ("expect".into(), json!(label))]);
    if let [policy] = checked.versions.policy_files.as_slice() {
        case.insert("policy".into(), json!(policy));
    }
    Some(case.into())
}
