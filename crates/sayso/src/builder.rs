//! Gathers the policies and settings that make a gate, and holds each to the trust that it has.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::config::{Chosen, Config};
use crate::decide::Model;
use crate::guard::Guard;
use crate::judging::Layer;
use crate::policy::Text;
use crate::{Error, Gate, Home, STARTER_POLICY, text};

const LONGEST_DEADLINE: Duration = Duration::from_secs(24 * 3600);
const DEFAULT_DEADLINE: Duration = Duration::from_secs(10);

/// Builds a [`Gate`]. With nothing set, the gate has the starter policy and reads no file.
#[derive(Clone, Default)]
#[must_use]
pub struct GateBuilder {
    parts: Vec<Part>,
    config: Option<PathBuf>,
    start: Option<PathBuf>,
    home: Option<Home>,
    model: Option<Chosen>,
    escalate: Option<bool>,
    fallback: Option<bool>,
}

/// One part of a policy.
#[derive(Debug, Clone)]
enum Part {
    File(PathBuf),
    Text { name: String, markdown: String },
}

/// The settings and the policy that one folder holds.
struct Folder {
    path: PathBuf,
    config_file: Option<PathBuf>,
    config: Config,
    is_trusted: bool,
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

    /// Reads every file, and has the judge read the policies.
    pub fn build(self) -> Result<Gate, Error> {
        let home = self.home.clone().or_else(|| Home::locate().ok());
        let mut folders = self.folders(home.as_ref())?;
        let notices = folders.iter_mut().filter_map(|folder| folder.restrict(self.parts.is_empty())).collect();
        let policies = if self.parts.is_empty() { policies_of(&folders)? } else { vec![self.parts] };

        let config_files = || folders.iter().filter_map(|folder| folder.config_file.clone());
        let policy_files = policies
            .iter()
            .flatten()
            .filter_map(|part| if let Part::File(path) = part { Some(path.clone()) } else { None });
        let guarded: Vec<PathBuf> =
            policy_files.chain(config_files()).chain(home.map(|home| home.path().into())).collect();
        let files = policies.iter().flatten().map(Part::name).chain(config_files().map(|path| shown(&path))).collect();

        let (mut settings, mut lists) = (Config::default(), Vec::new());
        for Folder { mut config, .. } in folders {
            lists.push(std::mem::take(&mut config.tools));
            settings.merge(config);
        }
        (settings.escalate, settings.fallback) =
            (self.escalate.or(settings.escalate), self.fallback.or(settings.fallback));
        let judges = settings.judges(self.model)?;
        let needs_reading = judges.remote.as_ref().is_none_or(|remote| remote.escalates || remote.falls_back);
        let layer = |parts: &Vec<Part>| {
            let text =
                Text::new(parts.iter().map(|part| Ok((part.name(), part.markdown()?))).collect::<Result<_, Error>>()?)?;
            Ok(Layer { read: needs_reading.then(|| text.read()).transpose()?, text })
        };
        Ok(Gate {
            layers: policies.iter().map(layer).collect::<Result<_, Error>>()?,
            files,
            notices,
            lists,
            descriptions: settings.describe,
            guard: Guard::new(&guarded),
            deadline: settings.deadline.unwrap_or(DEFAULT_DEADLINE).min(LONGEST_DEADLINE),
            judges,
            keys: Default::default(),
        })
    }

    /// The user's folder, and then the project's.
    fn folders(&self, home: Option<&Home>) -> Result<Vec<Folder>, Error> {
        let mut folders = Vec::new();
        if let Some(home) = home.filter(|_| self.start.is_some()) {
            folders.push(Folder::at(home.path(), true)?);
        }
        if let Some(file) = &self.config {
            let path = file.parent().unwrap_or(Path::new("")).into();
            folders.push(Folder {
                path,
                config: Config::read(file)?,
                config_file: Some(file.clone()),
                is_trusted: true,
            });
        } else if let Some(project) = self.start.as_deref().map(Home::project_of).transpose()?.flatten()
            && home.is_none_or(|home| home.path().canonicalize().ok().as_ref() != Some(&project))
        {
            let trusts = |folder: &Path| home.map_or(Ok(false), |home| home.trusts(folder));
            let is_trusted = trusts(&project)?;
            // A folder inside a trusted project must not be able to hide that project's policy.
            for outer in project.ancestors().skip(1).filter(|_| !is_trusted) {
                if trusts(outer)? {
                    folders.push(Folder::at(outer, true)?);
                    break;
                }
            }
            folders.push(Folder::at(&project, is_trusted)?);
        }
        Ok(folders)
    }
}

impl Folder {
    fn at(path: &Path, is_trusted: bool) -> Result<Self, Error> {
        let config_file = Some(path.join("sayso.toml")).filter(|file| file.symlink_metadata().is_ok());
        if let Some(file) = config_file.as_deref().filter(|_| !is_trusted) {
            stays_inside(file, path)?;
        }
        let config = config_file.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        Ok(Self { path: path.into(), config_file, config, is_trusted })
    }

    /// Leaves an untrusted folder only what tightens the gate, and says so.
    fn restrict(&mut self, gives_policy: bool) -> Option<String> {
        let dropped = (!self.is_trusted).then(|| self.config.keep_only_what_tightens())?;
        let ignored = if dropped.is_empty() { String::new() } else { format!(" (ignored: {})", dropped.join(", ")) };
        (gives_policy || !dropped.is_empty()).then(|| {
            format!(
                "{} is not trusted, so its files can only tighten the gate{ignored}; `sayso trust` changes that",
                self.path.display()
            )
        })
    }
}

/// An untrusted project could otherwise have any file read, and quoted in a verdict.
fn stays_inside(file: &Path, project: &Path) -> Result<(), Error> {
    let real = file.canonicalize().map_err(Error::file(file))?;
    if real.starts_with(project) && real.is_file() {
        return Ok(());
    }
    let cause = "an untrusted project may name only files of its own; run `sayso trust` if this one is meant".into();
    Err(Error::Policy { name: shown(file), cause })
}

fn policies_of(folders: &[Folder]) -> Result<Vec<Vec<Part>>, Error> {
    let (mut policies, mut has_trusted_policy) = (Vec::new(), false);
    for folder in folders {
        let files = folder.config.policy_files(&folder.path);
        if !folder.is_trusted {
            files.iter().try_for_each(|file| stays_inside(file, &folder.path))?;
        }
        if !files.is_empty() {
            has_trusted_policy |= folder.is_trusted;
            policies.insert(0, files.into_iter().map(Part::File).collect());
        }
    }
    if !has_trusted_policy {
        policies.push(vec![Part::Text { name: "starter policy".into(), markdown: STARTER_POLICY.into() }]);
    }
    Ok(policies)
}

impl Part {
    fn name(&self) -> String {
        match self {
            Self::File(path) => shown(path),
            Self::Text { name, .. } => name.clone(),
        }
    }

    fn markdown(&self) -> Result<String, Error> {
        match self {
            Self::File(path) => text::read(path),
            Self::Text { markdown, .. } => Ok(markdown.clone()),
        }
    }
}

/// A path from the working directory, where it lies there.
fn shown(path: &Path) -> String {
    env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).display().to_string()
}
