//! The coding agents that Sayso can hook into: where each keeps its settings, what it sends, and what it obeys.

mod answer;
mod event;
pub mod hooks;
mod line;
pub mod servers;
pub mod switches;

use std::path::{Path, PathBuf};
use std::{env, fmt};

use anyhow::Context;
use clap::ValueEnum;

use crate::edit::Settings;

pub use answer::Answer;
pub use event::Event;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Copilot,
    Cursor,
}

/// Whose settings are meant.
#[derive(Clone, PartialEq)]
pub enum Scope {
    User,
    Project(PathBuf),
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}

impl Host {
    /// The folder of its settings.
    pub fn folder(self, scope: &Scope) -> anyhow::Result<PathBuf> {
        let own = format!(".{self}");
        let moved = match (scope, self) {
            (Scope::Project(project), Self::Copilot) => Some(project.join(".github")),
            (Scope::Project(project), _) => Some(project.join(&own)),
            (_, Self::Claude) => variable("CLAUDE_CONFIG_DIR"),
            (_, Self::Codex) => variable("CODEX_HOME"),
            (_, Self::Gemini) => variable("GEMINI_CLI_HOME").map(|home| home.join(&own)),
            (_, Self::Copilot) => variable("COPILOT_HOME"),
            (_, Self::Cursor) => None,
        };
        moved.or_else(|| Some(env::home_dir()?.join(&own))).context("there is no home folder: set HOME")
    }

    /// The variable in which it may tell a hook where it was started.
    pub fn project_variable(self) -> String {
        format!("{self}_PROJECT_DIR").to_uppercase()
    }

    pub fn hooks_file(self, scope: &Scope) -> anyhow::Result<PathBuf> {
        Ok(self.folder(scope)?.join(match self {
            Self::Claude | Self::Gemini => "settings.json",
            Self::Codex | Self::Cursor => "hooks.json",
            Self::Copilot => "hooks/sayso.json",
        }))
    }

    /// Whether its own prompt can be relied on. Codex and Cursor would run the call. Gemini would wait for ever where
    /// there is no terminal, and let an ask replace a denial of its own.
    pub fn can_ask(self) -> bool {
        matches!(self, Self::Claude | Self::Copilot)
    }

    /// The same, and any other file of that scope from which it takes hooks.
    pub fn hooks_files(self, scope: &Scope) -> Vec<PathBuf> {
        let file = self.hooks_file(scope).ok();
        let local = file.as_ref().filter(|_| self == Self::Claude && *scope != Scope::User);
        let local = local.map(|file| file.with_file_name("settings.local.json"));
        file.into_iter().chain(local).collect()
    }

    /// Sayso's hooks for this host, in the user's settings and the project's.
    pub fn installed(self, project: &Path) -> Vec<hooks::Installed> {
        let mut files = [Scope::User, Scope::Project(project.into())].map(|scope| self.hooks_files(&scope)).concat();
        files.dedup();
        let read = files.iter().filter_map(|file| Settings::read(file).ok()).filter(|own| self.reads(own));
        read.filter_map(|own| hooks::installed(self, &own.value)).collect()
    }

    /// Only Gemini takes comments and trailing commas. The others pass over such a file.
    pub fn reads(self, settings: &Settings) -> bool {
        self == Self::Gemini || !settings.is_loose()
    }

    /// A warning if it would run Sayso twice for one call. Claude Code and Gemini run equal commands once.
    pub fn doubled(self, project: &Path) -> Option<String> {
        let mut commands: Vec<_> = self.installed(project).into_iter().map(|hook| hook.line.words).collect();
        commands.dedup_by(|one, other| one == other && matches!(self, Self::Claude | Self::Gemini));
        let advice = format!("run `sayso init {self} --undo`, with or without --user");
        (commands.len() > 1)
            .then(|| format!("the hook is there twice, so an approved call is stopped by the second; {advice}"))
    }
}
