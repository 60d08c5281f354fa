//! Turning names and values into words.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use heck::ToSnakeCase;
use serde_json::Value;

use crate::{Action, Amount, UNKNOWN};

/// The lower-case words of an identifier: `sendMail` and `send_mail` both give `send mail`.
pub fn split(identifier: &str) -> Vec<String> {
    identifier.to_snake_case().split('_').filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The words of an identifier, joined by spaces.
pub fn spaced(identifier: &str) -> String {
    split(identifier).join(" ")
}

/// A value as the judge's model should see it: its words, without the digits and hashes that carry no meaning.
pub fn readable(value: &str) -> String {
    let is_noise =
        |word: &String| word.len() > 24 || (word.len() > 5 && word.chars().filter(char::is_ascii_digit).count() > 2);
    split(without_scheme(value)).into_iter().filter(|word| !is_noise(word)).collect::<Vec<_>>().join(" ")
}

/// A URL without its own scheme. One in its path or query is only data.
pub fn without_scheme(url: &str) -> &str {
    url.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?', '#', '@'])).map_or(url, |(_, rest)| rest)
}

/// The action of a verb in its base form.
pub(crate) fn action_of(verb: &str) -> Option<Action> {
    #[expect(clippy::expect_used, reason = "the table is compiled in, and every test of a tool reads it")]
    static VERBS: LazyLock<HashMap<String, Action>> = LazyLock::new(|| {
        let table: BTreeMap<Action, String> =
            toml::from_str(include_str!("../data/verbs.toml")).expect("data/verbs.toml is valid");
        table
            .iter()
            .flat_map(|(action, verbs)| verbs.split_whitespace().map(|verb| (verb.to_owned(), *action)))
            .collect()
    });
    VERBS.get(verb).copied()
}

/// The action of a verb in any regular form: `deletes`, `deleting`, `deleted`, `deletion`.
pub fn action_of_form(word: &str) -> Option<Action> {
    let word = word.to_lowercase();
    ["", "s", "es", "ing", "ed", "ion", "ions"].iter().filter_map(|ending| word.strip_suffix(ending)).find_map(|stem| {
        let is_bare = stem.len() + 1 >= word.len();
        let undoubled =
            stem.get(..stem.len().saturating_sub(1)).filter(|start| start.chars().last() == stem.chars().last());
        action_of(stem)
            .or_else(|| action_of(&format!("{stem}e")).or_else(|| action_of(undoubled?)).filter(|_| !is_bare))
    })
}

/// Whether `word` is in a list of words separated by white space.
pub fn listed(list: &str, word: &str) -> bool {
    !word.is_empty() && list.as_bytes().split(u8::is_ascii_whitespace).any(|entry| entry == word.as_bytes())
}

/// A text with its run-time parts shown as `…`.
pub fn shown(text: &str) -> String {
    text.replace(UNKNOWN, "…").replace([crate::shell::DOWNLOADED, crate::shell::SECRET], "")
}

/// The start of a text, short enough for a message.
pub fn excerpt(text: &str) -> String {
    const LENGTH: usize = 80;
    let mut start: String = text.chars().take(LENGTH).collect();
    if start.len() < text.len() {
        start.push('…');
    }
    shown(&start)
}

/// Whether a terminal would act on a character, hide it, or turn the text around it.
pub fn is_unseen(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// A text on one line, with nothing in it that a terminal obeys.
pub fn visible(text: &str) -> String {
    text.chars().map(|c| if is_unseen(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// A JSON value as text, without quotes around a string.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The mail addresses in a text, in lower case.
pub fn addresses(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| c.is_whitespace() || ",;<>()\"'".contains(c))
        .map(|word| word.trim_start_matches("mailto:").trim_end_matches('.'))
        .filter(|word| word.rsplit_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.')))
        .map(str::to_lowercase)
}

/// The currency that a symbol stands for.
pub fn currency(symbol: char) -> Option<&'static str> {
    [('$', "usd"), ('€', "eur"), ('£', "gbp"), ('¥', "jpy"), ('₹', "inr")]
        .iter()
        .find_map(|(known, code)| (*known == symbol).then_some(*code))
}

/// Reads digits with thousands separators: `1,200.50`, `1.200,50` or `1 200`.
pub fn number(digits: &str) -> Option<f64> {
    let digits = digits.replace([' ', '_', '\'', '\u{a0}', '\u{202f}'], "");
    let decimal_comma = digits.rsplit_once(',').is_some_and(|(before, after)| {
        !after.contains('.') && (after.len() != 3 || before.contains('.')) && !before.contains(',')
    });
    let plain = if decimal_comma { digits.replace('.', "").replace(',', ".") } else { digits.replace(',', "") };
    plain.parse().ok().filter(|value: &f64| value.is_finite())
}

/// The amount in a value such as `12`, `$1,200`, `40 kg` or `gpu:4`.
pub(crate) fn amount(name: &str, value: &str) -> Option<Amount> {
    let start = value.find(|c: char| c.is_ascii_digit())?;
    let end = value.rfind(|c: char| c.is_ascii_digit())? + 1;
    let (before, after) = (value.get(..start)?.trim(), value.get(end..)?.trim());
    let is_code = before.len() == 3 && before.chars().all(|c| c.is_ascii_uppercase()) && value.contains(' ');
    let is_prefix = before.is_empty() || before == "-" || before.ends_with(':') || is_code;
    let symbol = before.chars().chain(after.chars()).find_map(currency);
    if !(is_prefix || symbol.is_some()) || after.split_whitespace().count() > 2 {
        return None;
    }
    let unit = symbol.unwrap_or(if after == "%" { "percent" } else { "" });
    Some(Amount { label: spaced(&format!("{name} {before} {after} {unit}")), value: number(value.get(start..end)?)? })
}
