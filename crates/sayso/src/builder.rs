//! Puts a gate together.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sayso_judge::Cache;

use crate::config::{Chosen, Config, NO_JUDGE};
use crate::decide::Model;
use crate::gate::{Clock, Named};
use crate::guard::Guard;
use crate::journal::Versions;
use crate::judging::Layer;
use crate::policies::{Patterns, ToolMetadata, ToolPolicy};
use crate::policy::Text;
use crate::remote::Server;
use crate::sources::{self, Folder, Part, policies_of, shown};
use crate::tuning::Thresholds;
use crate::{Error, Gate, Home, Journal};

const LONGEST_DEADLINE: Duration = Duration::from_secs(24 * 3600);
const DEFAULT_DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_EXPIRY: Duration = Duration::from_secs(366 * 24 * 3600);
const DEFAULT_EXPIRY: Duration = Duration::from_secs(3600);

/// Builds a [`Gate`]. With nothing set, the gate has the starter policy and reads no file.
#[derive(Clone, Default)]
#[must_use]
pub struct GateBuilder {
    pub(crate) parts: Vec<Part>,
    config: Option<PathBuf>,
    start: Option<PathBuf>,
    entered: Option<PathBuf>,
    home: Option<Home>,
    model: Option<Chosen>,
    escalate: Option<bool>,
    fallback: Option<bool>,
    thresholds: Thresholds,
    policies: Vec<Named>,
    metadata: Vec<(String, ToolMetadata)>,
    journal: Option<Journal>,
    clock: Clock,
    is_cached: bool,
    guarded: Vec<PathBuf>,
    server: Option<(String, String)>,
    pub(crate) served_as: Option<String>,
}

impl GateBuilder {
    /// Adds a markdown file. What is added this way is the whole policy: no other is looked for.
    pub fn policy_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.parts.push(Part::File(path.into()));
        self
    }

    /// Adds markdown to the policy, as [`policy_file`](Self::policy_file) does. Verdicts quote it under `name`.
    pub fn policy_text(mut self, name: impl Into<String>, markdown: impl Into<String>) -> Self {
        self.parts.push(Part::Text { name: name.into(), markdown: markdown.into() });
        self
    }

    /// Takes settings from a `sayso.toml`, which is trusted and stands in for the project's own.
    pub fn config_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.config = Some(path.into());
        self
    }

    /// Also uses the user's files and the project's: the nearest `sayso.toml` or `POLICY.md` from `folder` upward.
    pub fn discover(mut self, folder: impl Into<PathBuf>) -> Self {
        self.start = Some(folder.into());
        self
    }

    /// Lets the project around another folder tighten the gate too, as where an agent has changed directory.
    #[doc(hidden)]
    pub fn also_heed(mut self, folder: impl Into<PathBuf>) -> Self {
        self.entered = Some(folder.into());
        self
    }

    /// Sets where the user's files are. The default is [`Home::locate`].
    pub fn home(mut self, home: Home) -> Self {
        self.home = Some(home);
        self
    }

    /// Has `model` judge, in place of the embedded judge or the one that the settings name.
    pub fn model(self, model: Arc<dyn Model>) -> Self {
        Self { model: Some(Chosen::Model(model)), ..self }
    }

    /// The same, for a model by [its spec](crate::models::named).
    pub fn model_named(self, spec: impl Into<String>) -> Self {
        Self { model: Some(Chosen::Spec(spec.into())), ..self }
    }

    /// Lets the embedded judge settle the clear calls, so that only the others go to the model.
    pub fn escalate(self, escalates: bool) -> Self {
        Self { escalate: Some(escalates), ..self }
    }

    /// Lets the embedded judge stand in while the model is out of service.
    pub fn fallback(self, falls_back: bool) -> Self {
        Self { fallback: Some(falls_back), ..self }
    }

    /// Leaves calls to the code policies: no markdown is read, and no model is loaded. The spec for this is `none`.
    pub fn without_judge(self) -> Self {
        self.model_named(NO_JUDGE)
    }

    /// Adds a rule in code. Its events go under `name`. Policies are consulted in order, until one blocks.
    pub fn tool_policy(mut self, name: impl Into<String>, policy: impl ToolPolicy + 'static) -> Self {
        self.policies.push(Named { name: name.into(), policy: Arc::new(policy) });
        self
    }

    /// Gives metadata to the tools that match `pattern`.
    pub fn tool_metadata(mut self, pattern: impl Into<String>, metadata: ToolMetadata) -> Self {
        self.metadata.push((pattern.into(), metadata));
        self
    }

    /// Records every verdict in `journal`, which also holds the approvals and the counts of rate limits.
    pub fn journal(self, journal: Journal) -> Self {
        Self { journal: Some(journal), ..self }
    }

    /// Sets thresholds over those of the settings.
    pub fn thresholds(self, thresholds: Thresholds) -> Self {
        Self { thresholds, ..self }
    }

    /// Tells the time by `clock`, for tests of time windows, rate limits and expiry.
    pub fn clock(self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Clock(Some(Arc::new(clock))), ..self }
    }

    /// Keeps the embedded judge's work in the [home](Self::home), for processes that live for one call.
    pub fn cached(self) -> Self {
        Self { is_cached: true, ..self }
    }

    /// Treats a file or folder as part of the gate, so that a call that would change it asks.
    pub fn guard(mut self, path: impl Into<PathBuf>) -> Self {
        self.guarded.push(path.into());
        self
    }

    /// Leaves every decision to a team's server, which knows this agent and its policy by `token`. No file is
    /// discovered, and to give a policy, settings, a model or a journal as well is an error.
    pub fn server(self, url: impl Into<String>, token: impl Into<String>) -> Self {
        Self { server: Some((url.into(), token.into())), ..self }
    }

    fn build_remote(self, server: Server) -> Result<Gate, Error> {
        let has_own = self.config.is_some() || self.model.is_some() || self.journal.is_some();
        if has_own || !self.parts.is_empty() || !self.policies.is_empty() || !self.metadata.is_empty() {
            let cause = "a server has its own policy, settings, model and journal, so none can be given beside it";
            return Err(Error::Setting(cause.into()));
        }
        let home = self.home.or_else(|| Home::locate().ok()).map(|home| home.path().into());
        let guard = Some(Guard::new(&[self.guarded, Vec::from_iter(home)].concat()));
        let files = vec![format!("the server at {}", server.host())];
        Ok(Gate { server: Some(server), guard, files, ..Gate::builder().without_judge().build()? })
    }

    /// Reads every file, and has the judge read the policies.
    pub fn build(mut self) -> Result<Gate, Error> {
        if let Some((url, token)) = self.server.take() {
            return self.build_remote(Server::new(&url, &token)?);
        }
        let home = self.home.clone().or_else(|| Home::locate().ok());
        let mut folders = sources::folders(home.as_ref(), self.config.as_ref(), self.start.as_deref())?;
        if let Some(folder) = self.entered.as_deref().filter(|_| self.config.is_none()) {
            sources::heed(&mut folders, home.as_ref(), folder)?;
        }
        let mut notices: Vec<_> =
            folders.iter_mut().filter_map(|folder| folder.restrict(self.parts.is_empty())).collect();
        if let (Some(home), Some(start), true) = (&home, &self.start, self.parts.is_empty() && self.config.is_none()) {
            notices.extend(sources::lost_policy(home, start)?);
        }
        let named = || folders.iter().rev().find_map(|folder| folder.config.model.clone()).map(Chosen::Spec);
        let is_told_to_ignore = self.model.is_some();
        let model = self.model.or_else(named);
        let mut found = folders.iter().flat_map(|folder| folder.config.policy_files(&folder.path));
        if let Some(file) = found.next().filter(|_| !is_told_to_ignore && model.as_ref().is_some_and(Chosen::is_none)) {
            let cause = "the settings have `model = \"none\"`, so nothing would enforce this policy".into();
            return Err(Error::Policy { name: shown(&file), cause });
        }
        let policies = match (model.as_ref().is_some_and(Chosen::is_none), self.parts.is_empty()) {
            (true, true) => Vec::new(),
            (true, false) => {
                return Err(Error::Setting(
                    "a policy was given, but the model is `none`: nothing would read it".into(),
                ));
            }
            (false, true) => policies_of(&folders)?,
            (false, false) => vec![self.parts],
        };

        let config_files = || folders.iter().filter_map(|folder| folder.config_file.clone());
        let policy_files = policies
            .iter()
            .flatten()
            .filter_map(|part| if let Part::File(path) = part { Some(path.clone()) } else { None });
        let policy_files: Vec<PathBuf> = policy_files.collect();
        let journal_folder = self.journal.as_ref().and_then(Journal::folder).map(Into::into);
        let paths: Vec<PathBuf> = policy_files.iter().cloned().chain(config_files()).collect();
        let guarded: Vec<PathBuf> = paths.iter().cloned().chain(journal_folder).chain(self.guarded).collect();
        let cache = home
            .as_ref()
            .filter(|_| self.is_cached)
            .map(|home| Cache::at(home.path().join("cache")))
            .unwrap_or_default();
        // A gate of code alone, with nothing on the disk, need not parse a call to protect itself.
        let guard = (!guarded.is_empty() || !policies.is_empty())
            .then(|| Guard::new(&[guarded, Vec::from_iter(home.map(|home| home.path().into()))].concat()));
        let files = policies.iter().flatten().map(Part::name).chain(config_files().map(|path| shown(&path))).collect();

        let (mut settings, mut lists, mut metadata) = (Config::default(), Vec::new(), Vec::new());
        for Folder { mut config, .. } in folders {
            lists.push(std::mem::take(&mut config.tools));
            metadata.extend(std::mem::take(&mut config.metadata));
            settings.merge(config);
        }
        (settings.escalate, settings.fallback) =
            (self.escalate.or(settings.escalate), self.fallback.or(settings.fallback));
        settings.thresholds = Some(settings.thresholds.unwrap_or_default().under(self.thresholds));
        let judges = settings.judges(model)?;
        let needs_reading = judges.remote.as_ref().is_none_or(|remote| remote.escalates || remote.falls_back);
        let layer = |parts: &Vec<Part>| {
            let text =
                Text::new(parts.iter().map(|part| Ok((part.name(), part.markdown()?))).collect::<Result<_, Error>>()?)?;
            Ok(Layer { read: needs_reading.then(|| text.read(&cache)).transpose()?, text })
        };
        let layers: Vec<Layer> = policies.iter().map(layer).collect::<Result<_, Error>>()?;
        Ok(Gate {
            versions: Versions { served_as: self.served_as, ..crate::recording::versions(&layers, &policy_files) },
            server: None,
            layers,
            policies: [settings.policies, self.policies].concat(),
            metadata: metadata
                .into_iter()
                .chain(self.metadata)
                .map(|(tools, own)| (Patterns::new([tools]), own))
                .collect(),
            journal: self.journal,
            approval_expiry: settings.approval_expiry.unwrap_or(DEFAULT_EXPIRY).min(LONGEST_EXPIRY),
            tally: Default::default(),
            clock: self.clock,
            files,
            paths,
            notices,
            lists,
            descriptions: settings.describe,
            guard,
            deadline: settings.deadline.unwrap_or(DEFAULT_DEADLINE).min(LONGEST_DEADLINE),
            judges,
            keys: Default::default(),
        })
    }
}
