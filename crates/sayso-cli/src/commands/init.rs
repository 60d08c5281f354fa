//! `sayso init`.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anstream::eprintln;
use anyhow::{Context, bail, ensure};
use clap::{ArgGroup, Args};
use sayso::{Gate, Home, STARTER_POLICY};
use serde_json::{Value, json};

use crate::edit::{self, Change, Settings};
use crate::hosts::servers::Project;
use crate::hosts::{Host, Scope, hooks, servers, switches};
use crate::show;

/// Files in which a project already tells agents how to behave.
const INSTRUCTIONS: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

/// Write the starter POLICY.md if there is none, trust this folder, and hook into coding agents
#[derive(Args)]
#[command(group = ArgGroup::new("doors").multiple(true), after_help = "Examples:
  sayso init claude codex          Gate both agents in this project
  sayso init claude --user         Gate one in all your projects
  sayso init claude --watch        Try the policy out, stopping nothing
  sayso init --mcp .mcp.json       Gate the MCP servers that a client lists
  sayso init claude --undo         Take the hook away")]
pub struct Init {
    /// The agents to hook into
    #[arg(value_name = "HOST", group = "doors")]
    hosts: Vec<Host>,
    /// Put the proxy in front of the servers in this MCP configuration
    #[arg(long, value_name = "FILE", group = "doors")]
    mcp: Vec<PathBuf>,
    /// Use the user's own policy and settings, which apply in every project
    #[arg(long)]
    user: bool,
    /// Record what would have happened, and stop no call
    #[arg(long, requires = "doors")]
    watch: bool,
    /// Leave decisions to a team's server, and write no policy
    #[arg(long, value_name = "URL", requires = "doors", conflicts_with = "enforce", value_parser = crate::options::url)]
    server: Option<reqwest::Url>,
    /// Enforce this file beside POLICY.md, such as AGENTS.md
    #[arg(long, value_name = "FILE", conflicts_with = "user")]
    enforce: Vec<String>,
    /// Take the hooks and the proxy away; the policy stays
    #[arg(long, requires = "doors", conflicts_with_all = ["watch", "enforce"])]
    undo: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

impl Init {
    pub fn run(self) -> anyhow::Result<u8> {
        let (home, output) = (Home::locate()?, &mut anstream::stdout());
        let scope = if self.user { Scope::User } else { Scope::Project(std::env::current_dir()?) };
        // Every file is read before any is written, so that a fault in one leaves all as they were.
        let mut changes = Vec::new();
        for host in &self.hosts {
            let has_hook =
                |file: &PathBuf| Settings::read(file).is_ok_and(|own| hooks::installed(*host, &own.value).is_some());
            let mut files = host.hooks_files(&scope);
            // A hook is renewed where it stands.
            files.retain(|file| if self.undo { file.exists() } else { has_hook(file) });
            for file in if files.is_empty() { vec![host.hooks_file(&scope)?] } else { files } {
                changes.push(self.hook(*host, &file, &changes)?);
            }
        }
        for file in &self.mcp {
            changes.push(self.proxy(file, &changes)?);
        }
        let outer = self.outer_project(&home)?;
        if let Some((outer, file)) = outer.as_ref().zip(self.enforce.first()) {
            bail!("this folder is part of the project in {}; enforce {file} from there", outer.display());
        }
        if !self.user && !self.undo && self.server.is_none() && outer.is_none() {
            changes.extend(self.instructions(output)?);
        }
        for change in &changes {
            change.show(output)?;
            if !self.dry_run {
                change.apply()?;
            }
        }
        if self.dry_run {
            writeln!(output, "Nothing was changed.")?;
        } else if !self.undo {
            match (&self.server, home.token()) {
                (None, _) => self.policy(&home, outer.as_deref(), output)?,
                (_, Err(error)) => writeln!(output, "{}", show::warning(&error.to_string()))?,
                _ => {}
            }
            if self.server.is_some() && !self.user {
                home.trust(Path::new("."))?;
            }
            self.advise(&scope, output)?;
        }
        Ok(crate::SUCCESS)
    }

    fn flags(&self) -> Vec<String> {
        self.server.iter().map(|url| format!("--server={url}")).chain(self.watch.then(|| "--watch".into())).collect()
    }

    fn hook(&self, host: Host, file: &Path, earlier: &[Change]) -> anyhow::Result<Change> {
        let settings = Settings::after(file, earlier)?;
        ensure!(
            self.undo || host.reads(&settings),
            "{} cannot be read, and was left alone: {host} takes plain JSON, with no comments or trailing commas",
            edit::shown(file)
        );
        settings.change(|settings| match self.undo {
            true => {
                hooks::uninstall(host, settings);
                Ok(())
            }
            false => hooks::install(host, settings, &program(!self.user)?, &self.flags()),
        })
    }

    fn proxy(&self, file: &Path, earlier: &[Change]) -> anyhow::Result<Change> {
        let (real, here) = (fs::canonicalize(file).with_context(|| edit::shown(file))?, fs::canonicalize(".")?);
        // A client whose settings lie elsewhere will not start the proxy here.
        let project = match () {
            () if self.user => Project::Any,
            () if real.starts_with(&here) => Project::AsItWas,
            () => Project::Named(here.to_str().context("this folder's path is not UTF-8")?),
        };
        Settings::after(file, earlier)?.change(|settings| {
            if self.undo {
                servers::unwrap(settings);
                return Ok(());
            }
            let warnings = servers::wrap(settings, &program(false)?, &self.flags(), &project)?;
            warnings.iter().for_each(|warning| eprintln!("{}", show::warning(warning)));
            Ok(())
        })
    }

    /// The change to `sayso.toml` that enforces the files which the user names or accepts.
    fn instructions(&self, output: &mut impl Write) -> anyhow::Result<Option<Change>> {
        let found = INSTRUCTIONS.into_iter().filter(|name| self.enforce.is_empty() && Path::new(name).is_file());
        let candidates: Vec<&str> = self.enforce.iter().map(String::as_str).chain(found).collect();
        if candidates.is_empty() {
            return Ok(None);
        }
        let settings = Settings::read(Path::new("sayso.toml"))?;
        let mut files = match settings.value.get("policy") {
            Some(Value::Array(files)) => files.clone(),
            one => vec![one.cloned().unwrap_or(json!("POLICY.md"))],
        };
        let before = files.len();
        let real = |name: &str| fs::canonicalize(name).ok();
        let mut seen: Vec<_> = files.iter().filter_map(|file| real(file.as_str()?)).collect();
        for name in candidates {
            // One of the two is often a link to the other.
            if real(name).is_some_and(|path| seen.contains(&path)) {
                continue;
            }
            seen.extend(real(name));
            match show_rules(name, output) {
                Err(error) if self.enforce.is_empty() => eprintln!("{}", show::dim(&format!("{error:#}"))),
                shown => files.extend(shown.and_then(|()| self.accepts(name, output))?.then(|| json!(name))),
            }
        }
        let is_longer = files.len() > before;
        let edit = |settings: &mut Value| {
            settings.as_object_mut().context("it is not a table")?.insert("policy".into(), json!(files));
            Ok(())
        };
        is_longer.then(|| settings.change(edit)).transpose()
    }

    fn accepts(&self, name: &str, output: &mut impl Write) -> anyhow::Result<bool> {
        if !self.enforce.is_empty() {
            return Ok(true);
        }
        if !io::stdin().is_terminal() || self.dry_run {
            writeln!(output, "To enforce them beside POLICY.md, run `sayso init --enforce {name}`.\n")?;
            return Ok(false);
        }
        write!(output, "Enforce them beside POLICY.md? [y/N] ").and_then(|()| output.flush())?;
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
    }

    /// The project that this folder is a part of. A new policy here would take the place of that project's.
    fn outer_project(&self, home: &Home) -> anyhow::Result<Option<PathBuf>> {
        let here = fs::canonicalize(".")?;
        let Some(outer) = Home::project_of(&here)?.filter(|outer| !self.user && *outer != here) else {
            return Ok(None);
        };
        let repository = here.ancestors().find(|own| own.join(".git").exists());
        Ok((home.trusts(&outer)? || repository.is_some_and(|own| outer.starts_with(own))).then_some(outer))
    }

    fn policy(&self, home: &Home, outer: Option<&Path>, output: &mut impl Write) -> anyhow::Result<()> {
        let folder = if self.user { home.path() } else { Path::new("") };
        if let Some(outer) = outer {
            let caveat = if home.trusts(outer)? { "" } else { " It only tightens the starter until `sayso trust`." };
            return Ok(writeln!(output, "The policy of {} applies here.{caveat}", edit::shown(outer))?);
        }
        let named = Settings::read(&folder.join("sayso.toml")).ok().and_then(|settings| {
            let files = settings.value.get("policy")?;
            Some(files.get(0).unwrap_or(files).as_str()?.to_owned())
        });
        // Only a plain name, as the folder was not trusted until now.
        let policy = folder.join(
            named
                .filter(|name| !name.contains(['/', '\\']) || folder.join(name).exists())
                .unwrap_or("POLICY.md".into()),
        );
        let name = show::plain(&policy.display().to_string());
        match fs::create_dir_all(folder).and_then(|()| File::create_new(&policy)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => writeln!(output, "Kept {name} as it is.")?,
            file => {
                file.and_then(|mut file| file.write_all(STARTER_POLICY.as_bytes())).context(name.clone())?;
                writeln!(output, "Wrote the starter policy to {name}. Edit it in your own words.")?;
            }
        }
        if self.user {
            writeln!(output, "It applies in every project, beside the project's own.")?;
        } else {
            home.trust(Path::new("."))?;
            writeln!(output, "This folder is now trusted.")?;
        }
        Ok(())
    }

    fn advise(&self, scope: &Scope, output: &mut impl Write) -> anyhow::Result<()> {
        let here = std::env::current_dir()?;
        for host in &self.hosts {
            let servers = host.installed(&here).into_iter().filter_map(|hook| {
                let url = hook.line.server().filter(|_| self.server.is_none())?;
                Some(format!("the hook still leaves decisions to {url}; run this with --undo first to end that"))
            });
            for advice in switches::off(*host, scope, &here).into_iter().chain(host.doubled(&here)).chain(servers) {
                writeln!(output, "{}", show::warning(&format!("{host}: {advice}")))?;
            }
        }
        let next = match () {
            () if self.watch => {
                "no call is stopped. See `sayso log --summary`, and run this again without --watch to enforce"
            }
            () if !self.hosts.is_empty() => {
                "restart the agent. `sayso doctor` checks the hook, and `sayso explain` the policy"
            }
            () if !self.mcp.is_empty() => "restart the client. `sayso explain` checks the policy",
            () => {
                "`sayso init claude` hooks into an agent, and `sayso check --shell 'git push --force'` tries a command"
            }
        };
        Ok(writeln!(output, "Next: {next}.")?)
    }
}

/// How settings name this program. Those that a team shares get its bare name, if that finds it.
fn program(is_shared: bool) -> anyhow::Result<String> {
    let own = crate::program();
    let on_path = which::which("sayso").ok().filter(|found| found.canonicalize().ok() == own.canonicalize().ok());
    // A package manager's link outlives the version that it points to.
    let path = on_path.map_or(own.into(), |found| if is_shared { "sayso".into() } else { found });
    Ok(path.to_str().context("this program's path is not UTF-8")?.into())
}

fn show_rules(name: &str, output: &mut impl Write) -> anyhow::Result<()> {
    let reading = show::spinner("reading the rules");
    let sentences = Gate::builder().policy_file(name).cached().build()?.sentences();
    drop(reading);
    writeln!(output, "{} has these rules:", show::bold(name))?;
    for sentence in sentences.iter().filter(|sentence| !sentence.rules.is_empty()) {
        super::explain::sentence(output, sentence)?;
    }
    Ok(())
}
