//! `sayso.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sayso_effects::Descriptions;
use serde::Deserialize;
use toml::Spanned;

use crate::clauses::{Clauses, OwnClause};
use crate::decide::{self, Model, Question};
use crate::gate::Named;
use crate::judging::{Judges, Remote};
use crate::models::{self, EMBEDDED};
use crate::policies::written::{Filter, Limit, Window, Written};
use crate::policies::{ToolLists, ToolMetadata};
use crate::tuning::Thresholds;
use crate::{Error, Outcome, text};

/// The model spec of a gate with code policies alone.
pub(crate) const NO_JUDGE: &str = "none";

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
    #[serde(with = "humantime_serde")]
    pub approval_expiry: Option<Duration>,
    pub metadata: BTreeMap<String, ToolMetadata>,
    filter: Vec<Spanned<Filter>>,
    time_window: Vec<Spanned<Window>>,
    rate_limit: Vec<Spanned<Limit>>,
    /// What the last three make.
    #[serde(skip)]
    pub policies: Vec<Named>,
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

impl Chosen {
    pub fn is_none(&self) -> bool {
        matches!(self, Self::Spec(spec) if spec == NO_JUDGE)
    }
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
        let mut config: Self = toml::from_str(&text).map_err(|error| Error::Config {
            path: path.into(),
            line: text::line_at(text.as_bytes(), error.span().map_or(0, |span| span.start)),
            cause: error.message().replace("unknown field", "unknown key"),
        })?;
        config.policies.extend(policies(&mut config.filter, "filter", path, &text)?);
        config.policies.extend(policies(&mut config.time_window, "time_window", path, &text)?);
        config.policies.extend(policies(&mut config.rate_limit, "rate_limit", path, &text)?);
        Ok(config)
    }

    /// Takes the settings of a later file over these. The tool lists, the metadata, the model and the policy are not merged.
    pub fn merge(&mut self, later: Self) {
        self.deadline = later.deadline.or(self.deadline);
        self.on_doubt = later.on_doubt.max(self.on_doubt);
        self.describe.extend(later.describe);
        self.thresholds = self.thresholds.into_iter().chain(later.thresholds).reduce(Thresholds::under);
        self.escalate = later.escalate.or(self.escalate);
        self.fallback = later.fallback.or(self.fallback);
        self.question.extend(later.question);
        self.clause.extend(later.clause);
        self.approval_expiry = later.approval_expiry.or(self.approval_expiry);
        self.policies.extend(later.policies);
    }

    /// The judges that these settings ask for, with the model that was chosen.
    pub fn judges(&self, chosen: Option<Chosen>) -> Result<Judges, Error> {
        let is_unjudged = chosen.as_ref().is_some_and(Chosen::is_none);
        let model = match chosen.filter(|_| !is_unjudged) {
            Some(Chosen::Model(model)) => Some(model),
            Some(Chosen::Spec(spec)) if spec != EMBEDDED => Some(models::named(&spec)?),
            _ => None,
        };
        let (escalates, falls_back) = (self.escalate == Some(true), self.fallback == Some(true));
        if !self.question.is_empty() && !is_unjudged && (model.is_none() || escalates) {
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
            ("tools.allow", self.tools.drop_leave()),
            ("metadata", !std::mem::take(&mut self.metadata).is_empty()),
            ("approval_expiry", self.approval_expiry.take().is_some()),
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

/// The code policies of one kind of table, each named for its place.
fn policies<W: Written>(
    tables: &mut Vec<Spanned<W>>,
    kind: &str,
    path: &Path,
    text: &str,
) -> Result<Vec<Named>, Error> {
    let file = path.canonicalize().map_err(Error::file(path))?.display().to_string();
    let named = |table: Spanned<W>| {
        let line = text::line_at(text.as_bytes(), table.span().start);
        let policy = table.into_inner().policy(&file);
        let policy = policy.map_err(|cause| Error::Config { path: path.into(), line, cause: cause.to_string() })?;
        Ok(Named { name: format!("{kind} at {}:{line}", crate::sources::shown(path)), policy })
    };
    tables.drain(..).map(named).collect()
}
