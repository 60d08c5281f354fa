//! Finds the policies and settings that apply, and holds each to the trust that it has.

use std::env;
use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::{Error, Home, STARTER_POLICY, text};

pub(crate) const STARTER: &str = "starter policy";

/// One part of a policy.
#[derive(Debug, Clone)]
pub(crate) enum Part {
    File(PathBuf),
    Text { name: String, markdown: String },
}

/// The settings and the policy that one folder holds.
pub(crate) struct Folder {
    pub path: PathBuf,
    pub config_file: Option<PathBuf>,
    pub config: Config,
    is_trusted: bool,
    may_loosen: bool,
}

/// The user's folder, and then the project's.
pub(crate) fn folders(
    home: Option<&Home>,
    config: Option<&PathBuf>,
    start: Option<&Path>,
) -> Result<Vec<Folder>, Error> {
    let mut folders = Vec::new();
    if let Some(home) = home.filter(|_| start.is_some()) {
        folders.push(Folder::at(home.path(), true)?);
    }
    if let Some(file) = config {
        let path = file.parent().unwrap_or(Path::new("")).into();
        folders.push(Folder {
            path,
            config: Config::read(file)?,
            config_file: Some(file.clone()),
            is_trusted: true,
            may_loosen: true,
        });
    } else if let Some(start) = start {
        folders.extend(projects(home, start)?);
    }
    Ok(folders)
}

fn projects(home: Option<&Home>, start: &Path) -> Result<Vec<Folder>, Error> {
    let is_project = |own: &PathBuf| home.is_none_or(|home| home.path().canonicalize().ok().as_ref() != Some(own));
    let Some(project) = Home::project_of(start)?.filter(is_project) else { return Ok(Vec::new()) };
    let trusted = home.map(|home| home.trusted_around(&project)).transpose()?.flatten();
    // A folder inside a trusted project must not be able to hide that project's policy.
    let outer = trusted.iter().filter(|own| **own != project).map(|outer| Folder::at(outer, true));
    outer.chain([Folder::at(&project, trusted.as_ref() == Some(&project))]).collect()
}

/// Adds the projects around `folder` that are not there yet. Trusted or not, they can only tighten.
pub(crate) fn heed(folders: &mut Vec<Folder>, home: Option<&Home>, folder: &Path) -> Result<(), Error> {
    for own in projects(home, folder)? {
        if folders.iter().all(|other| other.path != own.path) {
            folders.push(Folder { may_loosen: false, ..own });
        }
    }
    Ok(())
}

/// A warning if the files that made a folder trusted are gone, as on a branch that lacks them.
pub(crate) fn lost_policy(home: &Home, start: &Path) -> Result<Option<String>, Error> {
    let Some(trusted) = home.trusted_around(&start.canonicalize().map_err(Error::file(start))?)? else {
        return Ok(None);
    };
    let advice = "is trusted, but has no POLICY.md or sayso.toml; put it back, or run `sayso trust --revoke` there";
    Ok((Home::project_of(&trusted)?.as_ref() != Some(&trusted)).then(|| format!("{} {advice}", trusted.display())))
}

impl Folder {
    fn at(path: &Path, is_trusted: bool) -> Result<Self, Error> {
        let config_file = Some(path.join("sayso.toml")).filter(|file| file.symlink_metadata().is_ok());
        if let Some(file) = config_file.as_deref().filter(|_| !is_trusted) {
            stays_inside(file, path)?;
        }
        let config = config_file.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        Ok(Self { path: path.into(), config_file, config, is_trusted, may_loosen: is_trusted })
    }

    /// Leaves an untrusted folder only what tightens the gate, and says so.
    pub fn restrict(&mut self, gives_policy: bool) -> Option<String> {
        let dropped = (!self.may_loosen).then(|| self.config.keep_only_what_tightens())?;
        let ignored = if dropped.is_empty() { String::new() } else { format!(" (ignored: {})", dropped.join(", ")) };
        (!self.is_trusted && (gives_policy || !dropped.is_empty())).then(|| {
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

pub(crate) fn policies_of(folders: &[Folder]) -> Result<Vec<Vec<Part>>, Error> {
    let (mut policies, mut has_trusted_policy) = (Vec::new(), false);
    for folder in folders {
        let files = folder.config.policy_files(&folder.path);
        if !folder.is_trusted {
            files.iter().try_for_each(|file| stays_inside(file, &folder.path))?;
        }
        if !files.is_empty() {
            has_trusted_policy |= folder.may_loosen;
            policies.insert(0, files.into_iter().map(Part::File).collect());
        }
    }
    if !has_trusted_policy {
        policies.push(vec![Part::Text { name: STARTER.into(), markdown: STARTER_POLICY.into() }]);
    }
    Ok(policies)
}

impl Part {
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => shown(path),
            Self::Text { name, .. } => name.clone(),
        }
    }

    pub fn markdown(&self) -> Result<String, Error> {
        match self {
            Self::File(path) => text::read(path),
            Self::Text { markdown, .. } => Ok(markdown.clone()),
        }
    }
}

/// A path from the working directory, where it lies there.
pub(crate) fn shown(path: &Path) -> String {
    env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).display().to_string()
}
