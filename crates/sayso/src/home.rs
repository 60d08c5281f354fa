//! The user's own folder: their policy, their settings, and the projects that they trust.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{env, io};

use crate::Error;

const TRUSTED: &str = "trusted";

/// The folder that holds a user's policy, settings and state.
#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    /// `SAYSO_HOME`, or else `sayso` in the platform's folder for configuration.
    pub fn locate() -> Result<Self, Error> {
        let named = env::var_os("SAYSO_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        named.or_else(|| Some(dirs::config_local_dir()?.join("sayso"))).map(Self).ok_or(Error::NoHome)
    }

    /// A home in `folder`, which need not exist yet.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The token for a team's server: `SAYSO_TOKEN`, or else the file `token` in this folder.
    pub fn token(&self) -> Result<String, Error> {
        let file = self.0.join("token");
        match env::var("SAYSO_TOKEN").ok().filter(|own| !own.is_empty()) {
            None if !file.exists() => Err(Error::Server(format!(
                "the server needs a token: set SAYSO_TOKEN, or put it in {}",
                file.display()
            ))),
            own => own.map_or_else(|| crate::text::read(&file), Ok),
        }
    }

    /// The nearest folder, from `start` upward, that holds a `sayso.toml` or a `POLICY.md`.
    pub fn project_of(start: &Path) -> Result<Option<PathBuf>, Error> {
        let start = start.canonicalize().map_err(Error::file(start))?;
        let is_project = |folder: &&Path| {
            ["sayso.toml", "POLICY.md"].iter().any(|name| folder.join(name).symlink_metadata().is_ok())
        };
        Ok(start.ancestors().find(is_project).map(Path::to_path_buf))
    }

    /// Lets the files in `project` loosen the gate as well as tighten it.
    pub fn trust(&self, project: &Path) -> Result<(), Error> {
        if self.trusts(project)? {
            return Ok(());
        }
        let (list, line) = (self.0.join(TRUSTED), entry(project)?);
        let append = || {
            fs::create_dir_all(&self.0)?;
            OpenOptions::new().create(true).append(true).open(&list)?.write_all(format!("{line}\n").as_bytes())
        };
        append().map_err(Error::file(&list))
    }

    /// Takes back [`trust`](Self::trust).
    pub fn distrust(&self, project: &Path) -> Result<(), Error> {
        let (list, own, trusted) = (self.0.join(TRUSTED), entry(project)?, self.trusted()?);
        let rest: String = trusted.lines().filter(|line| *line != own).flat_map(|line| [line, "\n"]).collect();
        if rest == trusted { Ok(()) } else { fs::write(&list, rest).map_err(Error::file(&list)) }
    }

    /// Whether this very folder is trusted. A repository cloned inside it is not.
    pub fn trusts(&self, project: &Path) -> Result<bool, Error> {
        let (trusted, own) = (self.trusted()?, entry(project).ok());
        Ok(trusted.lines().any(|line| Some(line) == own.as_deref()))
    }

    /// The nearest trusted folder, from a path without links upward.
    pub(crate) fn trusted_around(&self, path: &Path) -> Result<Option<PathBuf>, Error> {
        let trusted = self.trusted()?;
        Ok(path.ancestors().find(|own| trusted.lines().any(|line| Some(line) == own.to_str())).map(Into::into))
    }

    fn trusted(&self) -> Result<String, Error> {
        let list = self.0.join(TRUSTED);
        match fs::read_to_string(&list) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            result => result.map_err(Error::file(&list)),
        }
    }
}

fn entry(project: &Path) -> Result<String, Error> {
    let path = project.canonicalize().map_err(Error::file(project))?;
    let line = path.to_str().filter(|line| !line.contains(['\n', '\r'])).map(str::to_owned);
    line.ok_or_else(|| Error::file(project)(io::Error::other("a trusted folder's path must be one line of UTF-8")))
}
