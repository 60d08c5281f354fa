//! Limits on how often, or how much, in a sliding window.

use std::collections::{HashMap, VecDeque};
use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use humantime_serde::re::humantime::format_duration;
use sayso_effects::words;
use serde_json::Value;

use super::filters::at;
use super::{Context, Decision, Failure, ToolPolicy};
use crate::Error;

/// Amounts are counted in millionths, so that sums are exact.
const UNIT: f64 = 1e6;
/// Keeps a sum of two from overflowing.
const MOST_UNITS: i64 = i64::MAX / 2;
const LONGEST_WINDOW: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

/// Blocks a call that would go past a limit. Only calls that are allowed in the end count, and no approval lifts it.
///
/// The counts are in the gate's journal, where limits with one name and window share them across processes. A gate
/// without a journal keeps its own, in memory.
#[derive(Debug, Clone)]
#[must_use]
pub struct RateLimit {
    name: String,
    /// The settings that it was written in.
    pub(super) file: Option<String>,
    summed: Option<String>,
    most: i64,
    window: Duration,
    keys: Vec<Key>,
    refusal: Arc<str>,
}

#[derive(Debug, Clone)]
enum Key {
    Tool,
    Agent,
    Argument(String),
}

/// What one call takes from one limit.
#[derive(Debug, Clone)]
pub(crate) struct Charge {
    pub key: String,
    pub amount: i64,
    pub most: i64,
    pub window: Duration,
    pub refusal: Arc<str>,
    /// The place of its policy's event.
    pub event: Option<usize>,
}

/// The counts of a gate without a journal.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    accounts: HashMap<String, Account>,
    /// The number of accounts at which the empty ones are next thrown out.
    sweep_at: usize,
}

#[derive(Debug, Default)]
struct Account {
    total: i64,
    charges: VecDeque<(SystemTime, i64)>,
}

fn units(amount: f64) -> i64 {
    ((amount * UNIT).round() as i64).min(MOST_UNITS)
}

impl RateLimit {
    /// At most `most` calls in any `window`.
    pub fn calls(name: &str, most: u32, window: Duration) -> Self {
        Self::new(name, None, most.into(), window, format!("{most} call{}", if most == 1 { "" } else { "s" }))
    }

    /// At most `most` of an argument's sum in any `window`. A call without a number of 0 or more there is blocked.
    pub fn sum(name: &str, argument: &str, most: f64, window: Duration) -> Self {
        Self::new(name, Some(argument), most, window, format!("{most} in `{argument}`"))
    }

    fn new(name: &str, summed: Option<&str>, most: f64, window: Duration, words: String) -> Self {
        Self {
            name: format!("{name:?} {summed:?} {window:?}"),
            file: None,
            summed: summed.map(Into::into),
            most: units(most),
            window: window.min(LONGEST_WINDOW),
            keys: Vec::new(),
            refusal: format!("past the rate limit of {words} per {}", format_duration(window)).into(),
        }
    }

    /// Counts each tool apart.
    pub fn per_tool(self) -> Self {
        self.keyed(Key::Tool)
    }

    /// Counts each agent apart.
    pub fn per_agent(self) -> Self {
        self.keyed(Key::Agent)
    }

    /// Counts each value of an argument apart, whatever its case. Dots go into objects.
    pub fn per_argument(self, argument: impl Into<String>) -> Self {
        self.keyed(Key::Argument(argument.into()))
    }

    /// Counts apart by a key as `sayso.toml` writes it: `tool`, `agent` or `arguments.NAME`.
    pub fn by(self, key: &str) -> Result<Self, Error> {
        match (key, key.strip_prefix("arguments.")) {
            ("tool", _) => Ok(self.per_tool()),
            ("agent", _) => Ok(self.per_agent()),
            (_, Some(argument)) => Ok(self.per_argument(argument)),
            _ => {
                Err(Error::Setting(format!("`by` takes \"tool\", \"agent\" or \"arguments.NAME\", and not \"{key}\"")))
            }
        }
    }

    fn keyed(mut self, key: Key) -> Self {
        let _ = write!(self.name, " {key:?}");
        self.keys.push(key);
        self
    }

    fn key(&self, context: &Context) -> String {
        // Replicas of a server may keep one file in different places.
        let place = context.gate.versions.served_as.as_ref().or(self.file.as_ref());
        let mut whole = format!("{}{}", place.map_or("", String::as_str), self.name);
        for key in &self.keys {
            let part = match key {
                Key::Tool => context.tool().into(),
                Key::Agent => context.agent().unwrap_or_default().into(),
                Key::Argument(name) => at(context.arguments(), name)
                    .map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
                    .unwrap_or_default(),
            };
            let _ = write!(whole, " {:?}", part.trim().to_lowercase());
        }
        whole
    }
}

/// A number, or text such as `$1,200.50`.
fn amount(value: &Value) -> Option<f64> {
    let bare =
        |text: &str| words::number(text.trim_matches(|c: char| c.is_whitespace() || words::currency(c).is_some()));
    value.as_f64().or_else(|| bare(value.as_str()?)).filter(|amount| *amount >= 0.0)
}

impl ToolPolicy for RateLimit {
    fn evaluate(&self, context: &Context) -> Result<Decision, Failure> {
        let refuse = |reason: String| Ok(Decision { is_firm: true, ..Decision::block(reason) });
        let amount = match &self.summed {
            None => 1.0,
            Some(name) => match at(context.arguments(), name).and_then(amount) {
                Some(amount) => amount,
                None => return refuse(format!("a rate limit sums `{name}`, so that must be a number of 0 or more")),
            },
        };
        let (key, window) = (self.key(context), self.window);
        let charge =
            Charge { key, amount: units(amount), most: self.most, window, refusal: self.refusal.clone(), event: None };
        // The gate looks again when it spends, as another call may get there first.
        // On a server with no judge, a look now would spare nothing and cost a round trip.
        let is_cheap = context.gate.versions.served_as.is_some() && context.gate.layers.is_empty();
        match (!is_cheap || context.is_preview()).then(|| context.gate.spent(&charge.key, context.now())) {
            Some(Ok(spent)) if !charge.fits(spent) => return refuse(self.refusal.to_string()),
            _ => context.notes().charges.push(charge),
        }
        Ok(Decision::allow())
    }
}

impl Charge {
    pub fn fits(&self, spent: i64) -> bool {
        spent.saturating_add(self.amount) <= self.most
    }

    /// One for each count, however many limits share it.
    pub fn distinct(charges: &[Self]) -> impl Iterator<Item = &Self> {
        let is_first = |(place, own): &(usize, &Self)| !charges.iter().take(*place).any(|other| other.key == own.key);
        charges.iter().enumerate().filter(is_first).map(|(_, charge)| charge)
    }
}

impl Tally {
    pub fn spent(&mut self, key: &str, now: SystemTime) -> i64 {
        self.accounts.get_mut(key).map_or(0, |account| account.total_at(now))
    }

    /// Spends all of `charges`, or none if one does not fit.
    pub fn spend<'a>(&mut self, charges: &'a [Charge], now: SystemTime) -> Result<(), &'a Charge> {
        charges.iter().find(|charge| !charge.fits(self.spent(&charge.key, now))).map_or(Ok(()), Err)?;
        if self.accounts.len() > self.sweep_at {
            self.accounts.retain(|_, account| account.total_at(now) > 0);
            self.sweep_at = self.accounts.len() * 2 + 64;
        }
        for charge in Charge::distinct(charges) {
            let account = self.accounts.entry(charge.key.clone()).or_default();
            account.total += charge.amount;
            account.charges.push_back((now + charge.window, charge.amount));
        }
        Ok(())
    }
}

impl Account {
    fn total_at(&mut self, now: SystemTime) -> i64 {
        while let Some((_, amount)) = self.charges.pop_front_if(|(expires, _)| *expires <= now) {
            self.total -= amount;
        }
        self.total
    }
}
