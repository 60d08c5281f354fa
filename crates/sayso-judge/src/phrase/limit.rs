//! Numbers with units in a rule: "over $500", "between 1 and 10 replicas", "30 days or less".

use std::fmt;
use std::ops::{Bound, RangeBounds};

use sayso_effects::words::{currency, listed, number, split};
use sayso_effects::{Action, Amount, Effect};

use super::{Sense, Truth};
use crate::Word;

const SMALL_NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve";
const LARGE_NUMBERS: [(&str, f64); 6] =
    [("fifteen", 15.0), ("twenty", 20.0), ("thirty", 30.0), ("fifty", 50.0), ("sixty", 60.0), ("ninety", 90.0)];
const CURRENCIES: [(&str, &str); 10] = [
    ("usd", "usd dollar dollars bucks"),
    ("eur", "eur euro euros"),
    ("gbp", "gbp quid sterling"),
    ("jpy", "jpy yen"),
    ("inr", "inr rupees"),
    ("chf", "chf francs"),
    ("cad", "cad"),
    ("aud", "aud"),
    ("sek", "sek"),
    ("nzd", "nzd"),
];
/// Each unit's names, what it measures, and its size in that measure's smallest unit here.
const UNITS: [(&str, &str, f64); 15] = [
    ("percent pct percentage", "share", 1.0),
    ("second seconds sec secs", "time", 1.0),
    ("minute minutes min mins m", "time", 60.0),
    ("hour hours hr hrs h", "time", 3600.0),
    ("day days d", "time", 86_400.0),
    ("week weeks", "time", 604_800.0),
    ("month months", "time", 2_592_000.0),
    ("year years", "time", 31_536_000.0),
    ("kb kib", "size", 1e3),
    ("mb mib mi", "size", 1e6),
    ("gb gib gi", "size", 1e9),
    ("tb tib ti", "size", 1e12),
    ("kg kilograms kilos", "weight", 1.0),
    ("tonne tonnes tons", "weight", 1000.0),
    ("lb lbs", "weight", 0.4536),
];
const MONEY_WORDS: &str = "amount price cost total value fee budget rate salary spend sum credit refund payment estimate fare limit cents charge bid notional";
const COUNT_WORDS: &str = "count quantity qty size number num n total limit";
const ABOVE: [&str; 9] = ["over", "above", "exceeding", "exceeds", "exceed", "beyond", "past", "in excess of", ">"];
const AT_MOST: [&str; 16] = [
    "up to as many as",
    "up to and including",
    "up to a maximum of",
    "up to",
    "at most",
    "no more than",
    "not more than",
    "not exceeding",
    "a maximum of",
    "at or below",
    "at or under",
    "within",
    "maximum",
    "max",
    "≤",
    "<=",
];
const AT_LEAST: [&str; 7] = ["at least", "no less than", "no fewer than", "at or above", "a minimum of", "≥", ">="];
const BELOW: [&str; 3] = ["under", "below", "<"];
const LESSER: &str = "less fewer lower smaller shorter cheaper lighter younger newer";

/// A range of some quantity.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Limit {
    low: Bound<f64>,
    high: Bound<f64>,
    unit: Unit,
    /// The words of its rule, which tell which of a call's numbers it is about.
    clues: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
enum Unit {
    Money(&'static str),
    Measure {
        name: String,
        of: &'static str,
        size: f64,
    },
    /// A number of things, which the next words name.
    Count(Vec<String>),
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let side = |bound: Bound<f64>, inclusive, exclusive| match bound {
            Bound::Included(value) => Some(format!("{inclusive} {value}")),
            Bound::Excluded(value) => Some(format!("{exclusive} {value}")),
            Bound::Unbounded => None,
        };
        let sides: Vec<String> =
            side(self.low, "at least", "over").into_iter().chain(side(self.high, "at most", "under")).collect();
        let unit = match &self.unit {
            Unit::Money(code) => code.to_uppercase(),
            Unit::Measure { name, .. } => name.clone(),
            Unit::Count(_) => String::new(),
        };
        formatter.write_str(format!("{} {unit}", sides.join(" and ")).trim())
    }
}

impl Limit {
    /// The limit that `words` start with, and how many of them it takes. `phrase` is all the words of its rule.
    pub fn parse(words: &[Word], phrase: &[Word]) -> Option<(Self, usize)> {
        let texts: Vec<String> = words.iter().take(14).map(|word| word.text.to_lowercase()).collect();
        let mut texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        // A sign may be joined to its number, and so may the two ends of a range.
        let first = *texts.first()?;
        let sign = first.len() - first.trim_start_matches(['<', '>', '=']).len();
        let halves = first.split_once(['–', '-']).filter(|(low, high)| {
            quantity(&[low]).is_some() && high.contains(|c: char| c.is_ascii_digit()) && !high.contains('-')
        });
        let parts = match (halves, first.split_at_checked(sign)?) {
            (Some((low, high)), _) => vec![low, "to", high],
            (None, (sign, rest)) if !sign.is_empty() && !rest.is_empty() => vec![sign, rest],
            _ => vec![first],
        };
        let added = parts.len() - 1;
        texts.splice(0..1, parts);
        let (low, high, unit, length) = range(&texts)?;
        let clues = phrase.iter().flat_map(|word| split(&word.text)).map(|word| stem(&word)).collect();
        Some((Self { low, high, unit, clues }, length.saturating_sub(added).max(1)))
    }

    /// All that lies past this limit's upper end.
    pub fn beyond(&self) -> Option<Self> {
        let low = match self.high {
            _ if self.low == self.high => return None,
            Bound::Included(value) => Bound::Excluded(value),
            Bound::Excluded(value) => Bound::Included(value),
            Bound::Unbounded => return None,
        };
        Some(Self { low, high: Bound::Unbounded, ..self.clone() })
    }

    /// Whether it is on something other than the clock or the count of earlier calls.
    pub fn is_shown_by_calls(&self) -> bool {
        match self.unit {
            Unit::Measure { of: "time", .. } => {
                self.clues.iter().any(|clue| listed("notice warning long longer duration", clue))
            }
            Unit::Money(_) | Unit::Measure { .. } => true,
            Unit::Count(_) => false,
        }
    }

    pub fn is_floor(&self) -> bool {
        self.low != Bound::Unbounded
    }

    /// This limit, as one on the same quantity as `other`.
    pub fn in_unit_of(&self, other: &Self) -> Self {
        let unit = if matches!(self.unit, Unit::Count(_)) { &other.unit } else { &self.unit };
        Self { unit: unit.clone(), clues: [self.clues.as_slice(), &other.clues].concat(), ..self.clone() }
    }

    pub(super) fn holds(&self, effect: &Effect, sense: Sense) -> Truth {
        let recipients =
            Amount { label: "count of recipients people addresses".into(), value: effect.recipients.len() as f64 };
        let is_set = |amount: &&Amount| !amount.label.split(' ').any(|word| listed("current previous old", word));
        let amounts =
            effect.amounts.iter().filter(is_set).chain((!effect.recipients.is_empty()).then_some(&recipients));
        let fitting: Vec<(u32, Option<f64>)> = amounts.filter_map(|amount| self.fit(amount, effect)).collect();
        let best = fitting.iter().map(|(fit, _)| *fit).max().unwrap_or_default();
        let values: Vec<Option<f64>> =
            fitting.iter().filter(|(fit, _)| *fit == best).map(|(_, value)| *value).collect();
        // The items of one payment count together, and the largest stands for any other list.
        let total = values.iter().copied().reduce(|one, other| Some(one?.max(other?)));
        let is_one_thing = matches!(self.unit, Unit::Count(_))
            && self.clues.iter().any(|clue| listed("once time bulk batch single", clue));
        match total {
            Some(Some(value)) if best > 0 || values.len() == 1 => (self.low, self.high).contains(&value).into(),
            None if is_one_thing && effect.target.is_some() => (self.low, self.high).contains(&1.0).into(),
            None if effect.action == Action::Read && sense == Sense::Tightens => Truth::No,
            _ => Truth::Unknown,
        }
    }

    /// How well an amount fits this limit, and its value in the limit's unit if that can be told.
    fn fit(&self, amount: &Amount, effect: &Effect) -> Option<(u32, Option<f64>)> {
        let label: Vec<&str> = amount.label.split(' ').collect();
        let has = |list: &str| label.iter().any(|word| listed(list, word));
        let shared = |words: &[String]| {
            label
                .iter()
                .filter(|word| word.len() > 2 && !listed("count the", word) && words.contains(&stem(word)))
                .count() as u32
        };
        let measure = UNITS.iter().find(|(names, ..)| has(names));
        let code = CURRENCIES.iter().find(|(_, names)| has(names)).map(|(code, _)| *code);
        let is_count = label.starts_with(&["count", "of"]) || has("count quantity qty nights seats guests");
        let clues = shared(&self.clues);
        match &self.unit {
            Unit::Money(_)
                if (is_count || measure.is_some()) && !has("price cost budget rate amount")
                    || has("percent pct")
                    || label.starts_with(&["count", "of"]) =>
            {
                None
            }
            Unit::Money(wanted) => {
                let is_each = has("unit each per nightly")
                    && !self.clues.iter().any(|clue| listed("per each night nightly unit", clue));
                let times = effect
                    .amounts
                    .iter()
                    .find(|other| is_each && other.label.split(' ').any(|word| listed("quantity qty nights", word)));
                let value = amount.value * times.map_or(1.0, |times| times.value)
                    / if has("cents pence minor") { 100.0 } else { 1.0 };
                // A limit for each night, and a price for the whole stay.
                let nights = effect.amounts.iter().find(|other| other.label == "nights" && other.value > 0.0);
                let is_nightly = self.clues.iter().any(|clue| listed("night nightly", clue)) && has("total");
                let value = value / nights.filter(|_| is_nightly).map_or(1.0, |nights| nights.value);
                let is_same =
                    code.is_none_or(|code| code == *wanted || (*wanted == "usd" && listed("cad aud nzd", code)));
                let is_per = self.clues.iter().any(|clue| listed("per night nightly each", clue))
                    && has("unit each per nightly night rate");
                Some((
                    2 * u32::from(has(MONEY_WORDS) || code.is_some())
                        + u32::from(has("total amount"))
                        + 2 * clues
                        + 3 * u32::from(is_per),
                    is_same.then_some(value),
                ))
            }
            Unit::Measure { of, size, .. } => match measure {
                Some((_, measured, own_size)) => {
                    (measured == of).then_some((3 + clues, Some(amount.value * own_size / size)))
                }
                None if code.is_some() || is_count || (has(MONEY_WORDS) && clues == 0) => None,
                None => Some((clues + u32::from(has("duration ttl size weight discount")), Some(amount.value))),
            },
            Unit::Count(nouns) => {
                let fit = 4 * shared(nouns) + clues + u32::from(is_count || has(COUNT_WORDS));
                (fit > 0 || measure.is_none()).then_some((fit, Some(amount.value)))
            }
        }
    }
}

fn stem(word: &str) -> String {
    word.trim_end_matches('s').to_owned()
}

type Side = fn(f64) -> (Bound<f64>, Bound<f64>);
type Range = (Bound<f64>, Bound<f64>, Unit, usize);

fn range(words: &[&str]) -> Option<Range> {
    use Bound::{Excluded, Included, Unbounded};
    let from = |start: usize| words.get(start..).unwrap_or_default();
    let opens = |start: usize, phrases: &[&str]| {
        phrases
            .iter()
            .map(|phrase| phrase.split(' ').collect::<Vec<_>>())
            .find(|phrase| from(start).starts_with(phrase))
            .map(|phrase| phrase.len())
    };
    let comparative = (words.get(1) == Some(&"than")).then(|| words.first().is_some_and(|word| listed(LESSER, word)));
    let sides: [(Option<usize>, Side); 4] = [
        (opens(0, &AT_MOST), |value| (Unbounded, Included(value))),
        (opens(0, &AT_LEAST), |value| (Included(value), Unbounded)),
        (opens(0, &ABOVE).or((comparative == Some(false) && words.first() != Some(&"other")).then_some(2)), |value| {
            (Excluded(value), Unbounded)
        }),
        (opens(0, &BELOW).or((comparative == Some(true)).then_some(2)), |value| (Unbounded, Excluded(value))),
    ];
    if let Some((start, bounds)) = sides.into_iter().find_map(|(start, bounds)| Some((start?, bounds))) {
        let (value, unit, length) = quantity(from(start))?;
        let (low, high) = bounds(value);
        return Some((low, high, unit, start + length));
    }
    let start = opens(0, &["between", "from", "to"]).unwrap_or(0);
    let (value, unit, length) =
        quantity(from(start)).filter(|_| start > 0 || !matches!(words.first(), Some(&("a" | "an"))))?;
    let end = start + length;
    let joiner = opens(end, &["and up to", "up to", "and", "to", "through", "–", "-"]);
    if let Some((joiner, (high, high_unit, length))) =
        joiner.and_then(|joiner| Some((joiner, quantity(from(end + joiner))?)))
    {
        let unit =
            if matches!(high_unit, Unit::Count(_)) && !matches!(unit, Unit::Count(_)) { unit } else { high_unit };
        return Some((Included(value), Included(high), unit, end + joiner + length));
    }
    // "$200 a night or less", "ten seats or more"
    let tail = (end..end + 3).find(|index| from(*index).first().is_some_and(|word| listed("or and", word)));
    let tail = tail.filter(|index| quantity(from(index + 2)).is_none());
    match tail.and_then(|index| Some((index + 2, *from(index + 1).first()?))) {
        Some((end, word)) if listed(LESSER, word) || listed("under below", word) => {
            Some((Unbounded, Included(value), unit, end))
        }
        Some((end, word)) if listed("more above over up higher greater larger longer older", word) => {
            Some((Included(value), Unbounded, unit, end))
        }
        _ if from(end - 1).first().is_some_and(|word| word.ends_with('+')) => {
            Some((Included(value), Unbounded, unit, end))
        }
        _ if words.first() == Some(&"to") && value == 0.0 => Some((Included(value), Included(value), unit, end)),
        _ => None,
    }
}

/// The number that `words` start with, its unit, and how many words those take.
fn quantity(words: &[&str]) -> Option<(f64, Unit, usize)> {
    let code_of = |word: &str| CURRENCIES.iter().find(|(_, names)| listed(names, word)).map(|(code, _)| *code);
    let leading_code = code_of(words.first()?);
    let mut length = 1 + usize::from(leading_code.is_some());
    let word = *words.get(length - 1)?;
    let symbol = word.chars().find_map(currency);
    let bare = word.trim_start_matches("us").trim_matches(|c: char| currency(c).is_some() || c == '+');
    let (digits, suffix) =
        bare.split_at(bare.find(|c: char| !c.is_ascii_digit() && !",.".contains(c)).unwrap_or(bare.len()));
    let spelt = SMALL_NUMBERS
        .split(' ')
        .zip(0..)
        .map(|(name, value)| (name, f64::from(value)))
        .chain(LARGE_NUMBERS)
        .find(|(name, _)| *name == word);
    let mut value = number(digits).or(spelt.map(|(_, value)| value)).or(listed("a an", word).then_some(1.0))?;
    let mut suffix =
        if digits.is_empty() { "" } else { suffix.trim_start_matches('-').split('/').next().unwrap_or_default() };
    let scale_of = |word: &str| {
        [("hundred", 1e2), ("k thousand grand", 1e3), ("m million", 1e6)]
            .into_iter()
            .find(|(names, _)| listed(names, word))
    };
    if let Some((_, scale)) = scale_of(suffix) {
        (value, suffix) = (value * scale, "");
    } else if let Some((_, scale)) = words.get(length).and_then(|word| scale_of(word)) {
        (value, length) = (value * scale, length + 1);
    }
    let named = if suffix.is_empty() { words.get(length).copied().unwrap_or_default() } else { suffix };
    let named = if named == "%" { "percent" } else { named.trim_end_matches('\'') };
    let taken = length + usize::from(suffix.is_empty());
    Some(match (symbol.or(leading_code), code_of(named), UNITS.iter().find(|(names, ..)| listed(names, named))) {
        (_, Some(code), _) => (value, Unit::Money(code), taken),
        (Some(code), ..) => (value, Unit::Money(code), length),
        (_, _, Some((_, of, size))) => (value, Unit::Measure { name: named.into(), of, size: *size }, taken),
        _ if listed("a an", word) && value == 1.0 => return None,
        _ => (
            value,
            Unit::Count(words.iter().skip(length).take(2).chain([&suffix]).map(|word| stem(word)).collect()),
            length,
        ),
    })
}
