//! Code policies as `sayso.toml` writes them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::lists::Names;
use super::{All, AllowAll, CallerData, Categories, MaxRisk, RateLimit, Risk, TimeWindow, ToolPolicy};
use crate::Error;
use crate::config::Stop;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Limit {
    tool: Option<Names>,
    calls: Option<u32>,
    sum: Option<String>,
    max: Option<f64>,
    #[serde(with = "humantime_serde")]
    per: Duration,
    by: Option<Names>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Window {
    tool: Option<Names>,
    hours: String,
    days: Option<Names>,
    zone: String,
    otherwise: Option<Stop>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Filter {
    tool: Option<Names>,
    max_risk: Option<Risk>,
    categories: Option<Names>,
    deny_categories: Option<Names>,
    #[serde(default)]
    caller: BTreeMap<String, Value>,
    otherwise: Option<Stop>,
}

/// One table of `sayso.toml`.
pub(crate) trait Written {
    /// Its policy. Limits in different `file`s never share a count.
    fn policy(self, file: &str) -> Result<Arc<dyn ToolPolicy>, Error>;
}

fn wrong<T>(cause: impl Into<String>) -> Result<T, Error> {
    Err(Error::Setting(cause.into()))
}

fn tools(written: Option<Names>) -> Vec<String> {
    written.map_or_else(|| vec!["*".into()], Names::all)
}

fn scoped(policy: impl ToolPolicy + 'static, tools: Vec<String>, otherwise: Option<Stop>) -> Arc<dyn ToolPolicy> {
    let policy = policy.for_tools(tools);
    if otherwise == Some(Stop::Ask) { Arc::new(policy.or_ask()) } else { Arc::new(policy) }
}

impl Written for Limit {
    fn policy(self, file: &str) -> Result<Arc<dyn ToolPolicy>, Error> {
        let tools = tools(self.tool);
        let name = format!("{tools:?}");
        let mut limit = match (self.calls, self.sum, self.max) {
            _ if self.per.is_zero() => return wrong("`per` must be longer than no time"),
            (Some(calls), None, None) => RateLimit::calls(&name, calls, self.per),
            (None, Some(sum), Some(max)) if max >= 0.0 => RateLimit::sum(&name, &sum, max, self.per),
            _ => return wrong("a rate limit needs either `calls`, or `sum` with a `max` of 0 or more"),
        };
        limit.file = Some(file.into());
        for key in self.by.map(Names::all).unwrap_or_default() {
            limit = limit.by(&key)?;
        }
        Ok(scoped(limit, tools, None))
    }
}

impl Written for Window {
    fn policy(self, _: &str) -> Result<Arc<dyn ToolPolicy>, Error> {
        let window = TimeWindow::new(&self.hours, &self.zone)?;
        let window = self.days.into_iter().try_fold(window, |window, days| window.on(&days.all().join(", ")))?;
        Ok(scoped(window, tools(self.tool), self.otherwise))
    }
}

impl Written for Filter {
    fn policy(self, _: &str) -> Result<Arc<dyn ToolPolicy>, Error> {
        let categories = [
            self.categories.map(|names| Categories::only(names.all())),
            self.deny_categories.map(|names| Categories::except(names.all())),
        ];
        if self.max_risk.is_none() && categories.iter().all(Option::is_none) && self.caller.is_empty() {
            return wrong("a filter needs `max_risk`, `categories`, `deny_categories` or `caller`");
        }
        let all = self.max_risk.map(MaxRisk).into_iter().fold(All::of(AllowAll), All::with);
        let all = categories.into_iter().flatten().fold(all, All::with);
        let all = self.caller.into_iter().flat_map(|(key, value)| wanted(key, value)).fold(all, All::with);
        Ok(scoped(all, tools(self.tool), self.otherwise))
    }
}

/// TOML reads `user.tier = ..` as nested tables.
fn wanted(key: String, value: Value) -> Vec<CallerData> {
    match value {
        Value::Object(fields) => {
            fields.into_iter().flat_map(|(inner, value)| wanted(format!("{key}.{inner}"), value)).collect()
        }
        Value::Array(values) => vec![CallerData::one_of(key, values)],
        value => vec![CallerData::one_of(key, [value])],
    }
}
