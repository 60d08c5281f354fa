//! `sayso trust`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use sayso::Home;

use crate::show;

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

impl Trust {
    pub fn run(self) -> anyhow::Result<u8> {
        let home = Home::locate()?;
        let found = Home::project_of(&self.folder)?;
        // A trusted folder may have lost its policy.
        let is_meant = self.revoke && (found.is_none() || home.trusts(&self.folder)?);
        let project = if is_meant { Some(self.folder.clone()) } else { found };
        let project =
            project.context("there is no POLICY.md or sayso.toml here or above; `sayso init` writes a policy")?;
        if self.revoke { home.distrust(&project) } else { home.trust(&project) }?;
        let standing = if self.revoke { "no longer trusted" } else { "trusted" };
        writeln!(anstream::stdout(), "{} is {standing}.", show::plain(&project.display().to_string()))?;
        Ok(crate::SUCCESS)
    }
}
