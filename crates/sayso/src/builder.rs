//! Gathers the policies and settings that make a gate, and holds each to the trust that it has.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sayso_effects::Descriptions;
use sayso_judge::{Policy, Source};

use crate::config::Config;
use crate::guard::Guard;
use crate::{Error, Gate, Home, Outcome, STARTER_POLICY, text};

const DEFAULT_DEADLINE: Duration = Duration::from_secs(10);

/// Builds a [`Gate`]. With nothing set, the gate has the starter policy and reads no file.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct GateBuilder {
    parts: Vec<Part>,
    config: Option<PathBuf>,
    start: Option<PathBuf>,
    home: Option<Home>,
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
        let mut gate = Gate {
            policies: policies.iter().map(|parts| read(parts)).collect::<Result<_, _>>()?,
            files: policies.iter().flatten().map(Part::name).chain(config_files().map(|path| shown(&path))).collect(),
            notices,
            lists: Vec::new(),
            descriptions: Descriptions::default(),
            guard: Guard::new(&guarded),
            deadline: DEFAULT_DEADLINE,
            on_doubt: Outcome::Ask,
        };
        for Folder { config, .. } in folders {
            gate.deadline = config.deadline.unwrap_or(gate.deadline);
            gate.on_doubt = gate.on_doubt.max(config.on_doubt.map_or(Outcome::Ask, Outcome::from));
            gate.descriptions.extend(config.describe);
            gate.lists.push(config.tools);
        }
        Ok(gate)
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
            folders.push(Folder::at(&project, home.map_or(Ok(false), |home| home.trusts(&project))?)?);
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
        let markdown = match self {
            Self::File(path) => text::read(path)?,
            Self::Text { markdown, .. } => markdown.clone(),
        };
        if markdown.trim().is_empty() {
            return Err(Error::Policy { name: self.name(), cause: "the policy is empty".into() });
        }
        Ok(markdown)
    }
}

fn read(parts: &[Part]) -> Result<Policy, Error> {
    let texts = parts.iter().map(|part| Ok((part.name(), part.markdown()?))).collect::<Result<Vec<_>, Error>>()?;
    let refused = |cause: &str| Error::Policy {
        name: parts.iter().map(Part::name).collect::<Vec<_>>().join(", "),
        cause: cause.into(),
    };
    if texts.iter().map(|(_, text)| text.len()).sum::<usize>() > text::MAX_BYTES {
        return Err(refused("the policy is past the limit of 1 MiB"));
    }
    let sources: Vec<Source> = texts.iter().map(|(name, text)| Source { name, text }).collect();
    let policy = Policy::read(&sources).map_err(Error::judge)?;
    if policy.rules.is_empty() {
        let warned = policy
            .sentences
            .iter()
            .find_map(|sentence| Some(format!(" (line {}: {})", sentence.line, sentence.warnings.first()?)));
        return Err(refused(&format!(
            "no rule was found{}; write one in English, such as \"Never force-push.\"",
            warned.unwrap_or_default()
        )));
    }
    Ok(policy)
}

/// A path from the working directory, where it lies there.
fn shown(path: &Path) -> String {
    env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).display().to_string()
}
