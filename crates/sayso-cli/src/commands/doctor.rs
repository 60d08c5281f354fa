//! `sayso doctor`.

use std::env;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use sayso::{Gate, Home, Outcome};
use serde_json::json;

use crate::edit::{self, Settings};
use crate::hosts::hooks::{self, Installed};
use crate::hosts::{Host, Scope, switches};
use crate::{options, show};

/// Every gate blocks this, whatever its policy.
const PROBE: &str = "sayso approve PROBE";

/// Check that the policy reads, and that each hook is installed, enabled and answering
#[derive(Args)]
#[command(after_help = "Exit status: 0 if all is well, and 1 if something needs mending.")]
pub struct Doctor {
    /// The agents that must have a hook [default: any that has one]
    #[arg(value_name = "HOST")]
    hosts: Vec<Host>,
}

/// What is well, or else what is wrong and how to mend it.
type Finding = Result<String, String>;

impl Doctor {
    pub fn run(self) -> anyhow::Result<u8> {
        let project = Home::project_of(Path::new("."))?.map_or_else(env::current_dir, Ok)?;
        let journal = options::journal().map(|_| "it opens".into()).map_err(|error| format!("{error:#}"));
        let mut findings = vec![("policy".to_owned(), policy()), ("journal".into(), journal)];
        let mut has_any = false;
        for host in if self.hosts.is_empty() { Host::value_variants() } else { &self.hosts } {
            let mut own = examine(*host, &project);
            has_any |= !own.is_empty();
            if own.is_empty() && !self.hosts.is_empty() {
                own.push(Err(format!("no hook is installed; run `sayso init {host}`")));
            }
            findings.extend(own.into_iter().map(|finding| (host.to_string(), finding)));
        }
        if !has_any && self.hosts.is_empty() {
            let advice = "none is installed; run `sayso init HOST`, with claude, codex, gemini, copilot or cursor";
            findings.push(("hooks".into(), Err(advice.into())));
        }
        for (subject, finding) in &findings {
            let (colour, mark, words) = finding
                .as_ref()
                .map_or_else(|words| (Outcome::Block, "FAIL", words), |words| (Outcome::Allow, "ok  ", words));
            writeln!(
                anstream::stdout(),
                "{} {subject:8} {}",
                show::styled(show::colour(colour), mark),
                show::plain(words)
            )?;
        }
        Ok(findings.iter().any(|(_, finding)| finding.is_err()).into())
    }
}

fn policy() -> Finding {
    let gate = Gate::builder().cached().discover(".").build().map_err(|error| error.to_string())?;
    let rules: usize = gate.sentences().iter().map(|sentence| sentence.rules.len()).sum();
    Ok([&[format!("{rules} rules in {}", gate.sources().join(", "))], gate.notices()].concat().join("; "))
}

fn examine(host: Host, project: &Path) -> Vec<Finding> {
    let (mut findings, mut commands) = (Vec::new(), Vec::new());
    let mut scopes = vec![Scope::User, Scope::Project(project.into())];
    scopes.dedup_by_key(|scope| host.hooks_file(scope).ok());
    for scope in scopes {
        let Ok(file) = host.hooks_file(&scope) else { continue };
        let settings = match Settings::read(&file) {
            Ok(settings) => settings,
            Err(error) => {
                findings.push(Err(format!("{error:#}; mend it, or {host} runs none of its hooks")));
                continue;
            }
        };
        let Some(hook) = hooks::installed(host, &settings.value) else { continue };
        let (name, user) = (edit::shown(&file), if scope == Scope::User { " --user" } else { "" });
        let is_loose = host != Host::Gemini && settings.is_loose();
        let faults = hook
            .faults
            .iter()
            .map(ToString::to_string)
            .chain(probe(&hook, &scope, project).err().map(|error| format!("{error:#}")));
        let faults: Vec<Finding> = (faults.map(|fault| format!("{name}: {fault}; run `sayso init {host}{user}`")))
            .chain(
                is_loose.then(|| format!("{name}: {host} takes plain JSON; take out its comments and trailing commas")),
            )
            .chain(switches::off(host, &scope, project))
            .map(Err)
            .collect();
        let only_watches = hook.words.iter().any(|word| word == "--watch");
        let state =
            if only_watches { "answering, but only watching: it stops no call" } else { "enabled and answering" };
        findings.extend(if faults.is_empty() { vec![Ok(format!("{name}: installed, {state}"))] } else { faults });
        commands.push(hook.words);
    }
    // Claude Code and Gemini run a command once, however often it is listed.
    if let [one, other] = commands.as_slice()
        && (one != other || !matches!(host, Host::Claude | Host::Gemini))
    {
        findings.push(Err(format!("your settings and the project's both have the hook, so an approved call is stopped by the second; run `sayso init {host} --undo`, with or without --user")));
    }
    findings
}

/// Runs the hook on a call that must be blocked.
fn probe(hook: &Installed, scope: &Scope, project: &Path) -> anyhow::Result<()> {
    let (program, arguments) = hook.words.split_first().context("it has no command")?;
    let found = which::which_in(program, env::var_os("PATH"), project)
        .ok()
        .with_context(|| format!("`{program}` is not found"))?;
    // A cloned repository must not get its own program run, or its own address called.
    let is_plain = found.canonicalize().ok() == crate::program().canonicalize().ok()
        && arguments.iter().skip(2).all(|word| word == "--watch");
    ensure!(
        is_plain || *scope == Scope::User || Home::locate()?.trusts(project)?,
        "it was not tried, as this folder is not trusted"
    );

    let mut command = Command::new(found);
    command.args(arguments).arg("--probe").current_dir(project);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("it does not start")?;
    let event = json!({"tool_name": "Bash", "tool_input": {"command": PROBE}, "cwd": project});
    let _ = child.stdin.take().map(|mut input| input.write_all(event.to_string().as_bytes()));
    let output = child.wait_with_output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let cause = errors.lines().next().unwrap_or("it lets through a call that it must block");
    let answer = String::from_utf8_lossy(&output.stdout);
    ensure!(answer.contains("Sayso blocked"), "it does not judge ({cause})");
    Ok(())
}
