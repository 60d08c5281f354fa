//! `sayso.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sayso_effects::Descriptions;
use sayso_effects::words::excerpt;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::clauses::{Clauses, OwnClause, Thresholds};
use crate::decide::{self, Model, Question};
use crate::judging::{Judges, Remote};
use crate::models::{self, EMBEDDED};
use crate::{Error, Outcome, text};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    policy: Option<Files>,
    #[serde(with = "humantime_serde")]
    pub deadline: Option<Duration>,
    pub on_doubt: Option<Stop>,
    pub tools: ToolLists,
    pub describe: Descriptions,
    pub thresholds: Option<Thresholds>,
    pub model: Option<String>,
    pub escalate: Option<bool>,
    pub fallback: Option<bool>,
    pub question: BTreeMap<String, Question>,
    pub clause: Vec<OwnClause>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "`policy` must be a file's name, or a list of them")]
enum Files {
    One(PathBuf),
    Several(Vec<PathBuf>),
}

/// A model that the caller chose.
#[derive(Clone)]
pub(crate) enum Chosen {
    Spec(String),
    Model(Arc<dyn Model>),
}

/// An outcome other than allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stop {
    Ask,
    Block,
}

/// Patterns of tool names.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ToolLists {
    deny: Vec<String>,
    only: Option<Vec<String>>,
    ask: Vec<String>,
    allow: Vec<String>,
}

impl From<Stop> for Outcome {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Ask => Self::Ask,
            Stop::Block => Self::Block,
        }
    }
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = text::read(path)?;
        toml::from_str(&text).map_err(|error| Error::Config {
            path: path.into(),
            line: text::line_at(text.as_bytes(), error.span().map_or(0, |span| span.start)),
            cause: error.message().replace("unknown field", "unknown key"),
        })
    }

    /// Takes the settings of a later file over these. The tool lists and the policy are not merged.
    pub fn merge(&mut self, later: Self) {
        self.deadline = later.deadline.or(self.deadline);
        self.on_doubt = later.on_doubt.max(self.on_doubt);
        self.describe.extend(later.describe);
        self.thresholds = self.thresholds.into_iter().chain(later.thresholds).reduce(Thresholds::under);
        self.model = later.model.or(self.model.take());
        self.escalate = later.escalate.or(self.escalate);
        self.fallback = later.fallback.or(self.fallback);
        self.question.extend(later.question);
        self.clause.extend(later.clause);
    }

    /// The judges that these settings ask for. `chosen` stands in for the model that they name.
    pub fn judges(&self, chosen: Option<Chosen>) -> Result<Judges, Error> {
        let model = match chosen.or_else(|| self.model.clone().map(Chosen::Spec)) {
            Some(Chosen::Model(model)) => Some(model),
            Some(Chosen::Spec(spec)) if spec != EMBEDDED => Some(models::named(&spec)?),
            _ => None,
        };
        let (escalates, falls_back) = (self.escalate == Some(true), self.fallback == Some(true));
        if !self.question.is_empty() && (model.is_none() || escalates) {
            let cause =
                "the embedded judge cannot answer a `question` of your own: set a remote `model`, without `escalate`";
            return Err(decide::Error::Setup(cause.into()).into());
        }
        let thresholds = self.thresholds.unwrap_or_default();
        let with_own =
            (!self.question.is_empty()).then(|| Clauses::new(thresholds, &self.question, &self.clause)).transpose()?;
        let standard: Vec<OwnClause> =
            self.clause.iter().filter(|own| !self.question.contains_key(&own.question)).cloned().collect();
        Ok(Judges {
            clauses: Clauses::new(thresholds, &BTreeMap::new(), &standard)?,
            remote: model.map(|model| Remote { model, clauses: with_own, escalates, falls_back }),
            on_doubt: self.on_doubt.map_or(Outcome::Ask, Outcome::from),
        })
    }

    /// The policy's files, for a configuration that lies in `folder`.
    pub fn policy_files(&self, folder: &Path) -> Vec<PathBuf> {
        match &self.policy {
            Some(Files::One(file)) => vec![folder.join(file)],
            Some(Files::Several(files)) => files.iter().map(|file| folder.join(file)).collect(),
            None => Vec::from_iter(Some(folder.join("POLICY.md")).filter(|file| file.symlink_metadata().is_ok())),
        }
    }

    /// Drops what could loosen the gate, and returns the keys that were dropped.
    pub fn keep_only_what_tightens(&mut self) -> Vec<&'static str> {
        let dropped = [
            ("tools.allow", !std::mem::take(&mut self.tools.allow).is_empty()),
            ("describe", !std::mem::take(&mut self.describe).is_empty()),
            // A long deadline would let the host's own timeout run the call.
            ("deadline", self.deadline.take().is_some()),
            ("thresholds", self.thresholds.take().is_some()),
            ("model", self.model.take().is_some()),
            ("escalate", self.escalate.take().is_some()),
            ("fallback", self.fallback.take().is_some()),
            ("question", !std::mem::take(&mut self.question).is_empty()),
            ("clause", !std::mem::take(&mut self.clause).is_empty()),
        ];
        dropped.into_iter().filter_map(|(key, was_set)| was_set.then_some(key)).collect()
    }
}

impl ToolLists {
    /// What the lists say of a tool, and why.
    pub fn decide(&self, tool: &str) -> Option<(Outcome, String)> {
        // A stop also holds under another case, or behind an MCP server's prefix. Leave must be exact.
        let names = [tool, tool.rsplit("__").next().unwrap_or(tool)];
        let stops = |list: &[String]| {
            list.iter().any(|pattern| names.iter().any(|name| WildMatch::new_case_insensitive(pattern).matches(name)))
        };
        let admits = |list: &[String]| list.iter().any(|pattern| WildMatch::new(pattern).matches(tool));
        let (outcome, standing) = match &self.only {
            _ if stops(&self.deny) => (Outcome::Block, "is on the `deny` list"),
            Some(only) if !admits(only) => (Outcome::Block, "is not on the `only` list"),
            _ if stops(&self.ask) => (Outcome::Ask, "is on the `ask` list"),
            _ if admits(&self.allow) => (Outcome::Allow, "is on the `allow` list"),
            _ => return None,
        };
        Some((outcome, format!("the tool `{}` {standing}", excerpt(tool))))
    }
}
