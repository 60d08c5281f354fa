//! Sorts a tool's arguments into particulars, free text, recipients, hosts and amounts.

use serde_json::{Map, Value};

use crate::words::{self, listed};
use crate::{Effect, MAX_NESTING, http};

const PROSE_KEYS: &str = "body text message content subject note notes comment description reason summary title memo \
    prompt caption reply justification html query";
const NOT_RECIPIENTS: &str = "from sender author owner organizer";
const IDENTIFIERS: &str = "id ids uuid number no ref code phone zip year version sku token pin";

const LEADING_KEYS: &str = "action operation method table collection resource entity object type kind";

/// Arguments in an order of our own, so that a caller's cannot change a verdict. Those that say what is acted on lead.
pub(super) fn ordered(fields: &Map<String, Value>) -> Vec<(&String, &Value)> {
    let mut all: Vec<_> = fields.iter().collect();
    all.sort_by_cached_key(|(key, _)| (!words::split(key).iter().any(|word| listed(LEADING_KEYS, word)), *key));
    all
}

/// Adds one argument to an effect. `key` holds the names that lead to it.
pub(super) fn add(effect: &mut Effect, key: &str, value: &Value) {
    add_within(effect, &words::spaced(key), value, 0);
}

/// Adds the body of a request, which may be JSON.
pub(crate) fn add_body(effect: &mut Effect, body: &str) {
    match crate::parse_strict(body) {
        Ok(value) => add(effect, "", &value),
        Err(_) => body.split('&').for_each(|field| {
            let (key, value) = field.split_once('=').unwrap_or(("body", field));
            add(effect, key, &value.into());
        }),
    }
}

fn add_within(effect: &mut Effect, label: &str, value: &Value, depth: usize) {
    let last_word = label.rsplit(' ').next().unwrap_or_default();
    match value {
        _ if depth > MAX_NESTING => {}
        Value::Null => {}
        Value::Object(fields) => {
            let outer = if listed("set fields data params updates changes properties values", last_word) {
                ""
            } else {
                last_word
            };
            for (key, value) in ordered(fields) {
                effect.names.push(key.clone());
                add_within(effect, format!("{outer} {}", words::spaced(key)).trim(), value, depth + 1);
            }
        }
        Value::Array(items) => {
            effect.amounts.push(crate::Amount { label: format!("count of {label}"), value: items.len() as f64 });
            if items.len() > 5 {
                effect.details.push(format!("many {label} in bulk"));
            }
            items.iter().for_each(|item| add_within(effect, label, item, depth + 1));
        }
        Value::Bool(true) => effect.details.push(label.into()),
        Value::Bool(false) => effect.details.push(format!("not {label}")),
        Value::Number(_) | Value::String(_) => add_text(effect, label, last_word, &words::plain(value)),
    }
}

fn add_text(effect: &mut Effect, label: &str, last_word: &str, text: &str) {
    let is_identifier = listed(IDENTIFIERS, last_word);
    let is_prose = listed(PROSE_KEYS, last_word) || text.split_whitespace().nth(5).is_some();
    let addresses: Vec<String> = words::addresses(text).collect();
    let is_address_list = !addresses.is_empty() && !listed(PROSE_KEYS, last_word) && !text.contains("://");
    if is_prose && !is_address_list {
        return effect.prose.push(text.into());
    }
    effect.names.push(text.into());
    let is_date = text.len() >= 10
        && text
            .bytes()
            .take(10)
            .zip("0000-00-00".bytes())
            .all(|(own, form)| own == form || (form == b'0' && own.is_ascii_digit()));
    let mut shown = match text.parse::<f64>() {
        _ if is_date => "date".into(),
        Ok(number) if number.abs() < 1e9 && !is_identifier => number.to_string(),
        _ => words::readable(text),
    };
    if is_address_list {
        if !label.split(' ').any(|word| listed(NOT_RECIPIENTS, word)) && label != "reply to" {
            effect.recipients.extend(addresses);
        }
    } else if text.contains("://") || (listed("host hostname domain url server", last_word) && text.contains('.')) {
        effect.hosts.extend(http::host(text));
    } else if let Some(amount) = words::amount(label, text).filter(|_| !is_identifier) {
        effect.amounts.push(amount);
    } else if is_identifier && text.contains(|c: char| c.is_ascii_digit()) {
        shown = shown
            .split(' ')
            .filter(|word| word.len() > 3 && word.chars().all(char::is_alphabetic))
            .collect::<Vec<_>>()
            .join(" ");
    }
    if text == "*" {
        shown = "all".into();
    }
    let label = label.strip_suffix(" id").unwrap_or(label);
    let detail = format!("{label} {shown}").trim().to_owned();
    if effect.details.last() != Some(&detail) && detail != "id" {
        effect.details.push(detail);
    }
}
