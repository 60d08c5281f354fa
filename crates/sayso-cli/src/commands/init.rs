//! `sayso init` and `sayso trust`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use sayso::{Home, STARTER_POLICY};

use crate::show;

/// Write the starter POLICY.md if there is none, and trust this folder
#[derive(Args)]
#[command(after_help = "Examples:
  sayso init           A policy for this project
  sayso init --user    A policy for all your projects")]
pub struct Init {
    /// Write the user's own policy, which applies in every project
    #[arg(long)]
    user: bool,
}

/// Let a project's files loosen the gate, and not only tighten it
#[derive(Args)]
#[command(after_help = "Read the project's POLICY.md and sayso.toml first.

Examples:
  sayso trust
  sayso trust --revoke ~/src/fork")]
pub struct Trust {
    /// A folder of the project
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

impl Init {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let home = Home::locate()?;
        let folder = if self.user { home.path() } else { Path::new("") };
        let policy = folder.join("POLICY.md");
        let name = show::plain(&policy.display().to_string());
        let mut output = anstream::stdout();
        match std::fs::create_dir_all(folder).and_then(|()| File::create_new(&policy)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => writeln!(output, "Kept {name} as it is.")?,
            file => {
                file.and_then(|mut file| file.write_all(STARTER_POLICY.as_bytes())).context(name.clone())?;
                writeln!(output, "Wrote the starter policy to {name}. Edit it in your own words.")?;
            }
        }
        if !self.user {
            home.trust(Path::new("."))?;
            writeln!(output, "This folder is now trusted.")?;
        }
        writeln!(output, "Next: `sayso explain`, or `sayso check --shell 'git push --force'`.")?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Trust {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let home = Home::locate()?;
        let project = Home::project_of(&self.folder)?.or_else(|| self.revoke.then(|| self.folder.clone()));
        let project =
            project.context("there is no POLICY.md or sayso.toml here or above; `sayso init` writes a policy")?;
        if self.revoke { home.distrust(&project) } else { home.trust(&project) }?;
        let standing = if self.revoke { "no longer trusted" } else { "trusted" };
        writeln!(anstream::stdout(), "{} is {standing}.", show::plain(&project.display().to_string()))?;
        Ok(ExitCode::SUCCESS)
    }
}
