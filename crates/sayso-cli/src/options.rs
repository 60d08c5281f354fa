//! The flags that several commands share.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use anstream::eprintln;
use clap::{Args, ValueEnum};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use reqwest::Url;
use sayso::journal::{Filter, Reviewer};
use sayso::{Gate, GateBuilder, Home, Journal, Outcome};

use crate::hosts::{Host, Scope};
use crate::show;

/// `--database`, which any command may be given.
pub static DATABASE: OnceLock<Option<String>> = OnceLock::new();

#[derive(Args)]
#[command(next_help_heading = "Gate")]
pub struct GateOptions {
    /// The whole policy; repeat for several files [default: the user's and the project's, or else the starter]
    #[arg(long, value_name = "FILE")]
    pub policy: Vec<PathBuf>,
    /// Settings to use in place of the project's sayso.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The judge: embedded, jev, openrouter, vercel, ollama:MODEL, llama.cpp, a URL, chat:MODEL@URL, or none [default: embedded]
    #[arg(long, value_name = "SPEC")]
    model: Option<String>,
    /// Send the model only the calls that the embedded judge is unsure of
    #[arg(long)]
    escalate: bool,
    /// Use the embedded judge while the model is out of service
    #[arg(long)]
    fallback: bool,
}

impl GateOptions {
    /// A builder with the judge that the flags name.
    pub fn judge(&self) -> GateBuilder {
        let builder = self.model.iter().fold(Gate::builder(), GateBuilder::model_named);
        let builder = if self.escalate { builder.escalate(true) } else { builder };
        if self.fallback { builder.fallback(true) } else { builder }
    }

    /// A builder with all that they name.
    pub fn builder(&self) -> GateBuilder {
        let builder = self.policy.iter().fold(self.judge(), GateBuilder::policy_file);
        self.config.iter().fold(builder, GateBuilder::config_file)
    }

    /// The same for a gate that an agent's calls go through, which guards this program and the hosts' settings too.
    pub fn for_an_agent(&self, project: &Path) -> GateBuilder {
        let files = |scope: Scope| Host::value_variants().iter().flat_map(move |host| host.hooks_files(&scope));
        let settings = files(Scope::User).chain(files(Scope::Project(project.into())).filter(|file| file.exists()));
        settings.fold(self.builder().cached().guard(crate::program()), GateBuilder::guard)
    }

    pub fn names_a_judge(&self) -> bool {
        !self.policy.is_empty() || self.model.is_some()
    }

    /// The gate for the working directory. Says on standard error which files it uses.
    pub fn gate(&self) -> anyhow::Result<Gate> {
        discovered(self.builder())
    }
}

pub fn discovered(builder: GateBuilder) -> anyhow::Result<Gate> {
    built(builder.discover("."))
}

pub fn built(builder: GateBuilder) -> anyhow::Result<Gate> {
    let reading = show::spinner("reading the policy");
    let gate = builder.build()?;
    drop(reading);
    if !gate.sources().is_empty() {
        eprintln!("{}", show::dim(&format!("using {}", gate.sources().join(", "))));
    }
    gate.notices().iter().for_each(|notice| eprintln!("{}", show::warning(notice)));
    Ok(gate)
}

pub fn journal() -> anyhow::Result<Journal> {
    if env::var_os("SAYSO_SERVER").is_some_and(|own| !own.is_empty()) && DATABASE.get().is_none_or(Option::is_none) {
        eprintln!("{}", show::warning("this uses the journal on this machine, and not that of SAYSO_SERVER"));
    }
    Ok(DATABASE.get().and_then(Option::as_deref).map_or_else(|| Journal::open(&Home::locate()?), Journal::connect)?)
}

#[derive(Args)]
#[command(next_help_heading = "Gate")]
pub struct ServerOption {
    /// Leave decisions to a team's server. The token is SAYSO_TOKEN, or the file `token` in SAYSO_HOME
    #[arg(long, value_name = "URL", env = "SAYSO_SERVER")]
    server: Option<String>,
}

impl ServerOption {
    pub fn url(&self) -> Option<&str> {
        self.server.as_deref().filter(|url| !url.is_empty())
    }

    /// The builder with the server, if one is named.
    pub fn or_local(&self, builder: GateBuilder) -> anyhow::Result<GateBuilder> {
        let Some(url) = self.url() else { return Ok(builder) };
        Ok(builder.server(url, Home::locate()?.token()?))
    }

    /// The same, or else with this machine's journal, which is then given too.
    pub fn or_journal(&self, builder: GateBuilder) -> anyhow::Result<(GateBuilder, Option<Journal>)> {
        let journal = self.url().is_none().then(journal).transpose()?;
        Ok((journal.iter().cloned().fold(self.or_local(builder)?, GateBuilder::journal), journal))
    }
}

pub fn url(text: &str) -> Result<Url, &'static str> {
    Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme())).ok_or("expected an http or https URL")
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterOptions {
    /// From this time on: 2h, 7d, 2026-01-31 or 2026-01-31T09:00
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<SystemTime>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<SystemTime>,
    /// Of the tools that match, with * and ?
    #[arg(long, value_name = "PATTERN")]
    tool: Option<String>,
    /// Of this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Of this run
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Of calls that ran in or below this folder
    #[arg(long, value_name = "FOLDER", value_parser = |path: &str| std::fs::canonicalize(path))]
    project: Option<PathBuf>,
    /// With this outcome: allow, ask or block
    #[arg(long, value_parser = word::<Outcome>)]
    outcome: Option<Outcome>,
}

impl FilterOptions {
    pub fn filter(&self) -> Filter {
        let filter = self.since.into_iter().fold(Filter::new(), Filter::since);
        let filter = self.until.into_iter().fold(filter, Filter::until);
        let filter = self.tool.iter().fold(filter, Filter::tool);
        let filter = self.agent.iter().fold(filter, Filter::agent);
        let filter = self.run.iter().fold(filter, Filter::run);
        let filter = self.project.iter().fold(filter, Filter::under);
        self.outcome.into_iter().fold(filter, Filter::outcome)
    }
}

#[derive(Args)]
pub struct ReviewerOptions {
    /// Your name, for the record [default: your user name]
    #[arg(long, value_name = "NAME", global = true)]
    by: Option<String>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", alias = "note", global = true)]
    reason: Option<String>,
}

impl ReviewerOptions {
    pub fn reviewer(&self) -> Reviewer {
        let name = self.by.clone().or_else(|| env::var("USER").or_else(|_| env::var("USERNAME")).ok());
        self.reason.iter().fold(Reviewer::named(name.unwrap_or("the user".into())), Reviewer::because)
    }
}

/// A time ago, or a date with or without a time, which is local unless it has an offset.
pub fn time(text: &str) -> Result<SystemTime, &'static str> {
    let ago = || SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?);
    let local = || Some(text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok()?.timestamp());
    let time = text.parse().ok().or_else(local).and_then(|time| SystemTime::try_from(time).ok()).or_else(ago);
    time.ok_or("expected a time ago, such as 2h or 7d, or a date, such as 2026-01-31 or 2026-01-31T09:00")
}

/// One of an enum's words.
pub fn word<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(text.into())
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|value| (0.0..=100.0).contains(value))
        .ok_or("expected a percentage from 0 to 100")
}
