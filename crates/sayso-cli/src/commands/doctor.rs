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
use crate::hosts::servers::Listed;
use crate::hosts::{Host, Scope, servers, switches};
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
        let hooks: Vec<Installed> = Host::value_variants().iter().flat_map(|host| host.installed(&project)).collect();
        let mut findings = Vec::new();
        if hooks.is_empty() || !hooks.iter().all(|hook| hook.line.server().is_some()) {
            let journal = options::journal().map(|_| "it opens".into()).map_err(|error| format!("{error:#}"));
            findings.extend([("policy".to_owned(), policy()), ("journal".into(), journal)]);
        }
        let is_sound = findings.iter().all(|(_, finding)| finding.is_ok());
        findings.extend(proxies(&project).into_iter().map(|finding| ("mcp".into(), finding)));
        let mut has_any = findings.iter().any(|(subject, _)| subject == "mcp");
        for host in if self.hosts.is_empty() { Host::value_variants() } else { &self.hosts } {
            let mut own = examine(*host, &project, is_sound);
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

/// The servers of each usual MCP configuration in which any has the proxy.
fn proxies(project: &Path) -> Vec<Finding> {
    let own = [".mcp.json", ".codex/config.toml", ".gemini/settings.json", ".cursor/mcp.json", ".vscode/mcp.json"];
    let users =
        [".claude.json", ".codex/config.toml", ".gemini/settings.json", ".cursor/mcp.json", ".copilot/mcp-config.json"];
    let users = env::home_dir().filter(|home| home != project).map(|home| users.map(|file| home.join(file)));
    let mut findings = Vec::new();
    for path in own.map(|file| project.join(file)).into_iter().chain(users.into_iter().flatten()) {
        let listed = Settings::read(&path).map(|mut own| servers::listed(&mut own.value)).unwrap_or_default();
        let (file, has_any) = (edit::shown(&path), listed.iter().any(|own| own.proxy.is_some()));
        findings.extend(listed.into_iter().filter(|_| has_any).map(
            |Listed { name, proxy, only_watches }| match proxy {
                None => Ok(format!("{file}: `{name}` is NOT gated")),
                Some(own) if which::which(&own).is_err() => {
                    Err(format!("{file}: `{own}` is not found; run `sayso init --mcp {file}`"))
                }
                Some(_) if only_watches => Ok(format!("{file}: `{name}` is only watched: no call is stopped")),
                Some(_) => Ok(format!("{file}: `{name}` is gated")),
            },
        ));
    }
    findings
}

/// A hook is tried only if the gate `is_sound`, as it could not judge otherwise.
fn examine(host: Host, project: &Path, is_sound: bool) -> Vec<Finding> {
    let mut findings = Vec::from_iter(host.doubled(project).map(Err));
    let is_below = env::current_dir().and_then(std::fs::canonicalize).is_ok_and(|here| here != project);
    let scopes = [Scope::User, Scope::Project(project.into())];
    let mut files: Vec<_> =
        scopes.iter().flat_map(|scope| host.hooks_files(scope).into_iter().map(move |file| (scope, file))).collect();
    files.dedup_by(|one, other| one.1 == other.1);
    for (scope, file) in files {
        let settings = match Settings::read(&file) {
            Ok(settings) => settings,
            Err(error) => {
                findings.push(Err(format!("{error:#}; mend it, or {host} runs none of its hooks")));
                continue;
            }
        };
        let Some(hook) = hooks::installed(host, &settings.value) else { continue };
        let (name, user) = (edit::shown(&file), if *scope == Scope::User { " --user" } else { "" });
        let is_loose = !host.reads(&settings);
        let faults = hook.faults.iter().map(ToString::to_string).chain(
            is_sound.then(|| probe(host, &hook, scope, project).err()).flatten().map(|error| format!("{error:#}")),
        );
        let faults: Vec<Finding> = (faults.map(|fault| format!("{name}: {fault}; run `sayso init {host}{user}`")))
            .chain(
                is_loose.then(|| format!("{name}: {host} takes plain JSON; take out its comments and trailing commas")),
            )
            .chain(switches::off(host, scope, project))
            .map(Err)
            .collect();
        let state = match () {
            () if !is_sound => "but cannot judge until the above is mended",
            () if hook.line.only_watches() => "answering, but only watching: it stops no call",
            () if is_below && *scope != Scope::User && matches!(host, Host::Claude | Host::Gemini) => {
                "enabled and answering, but only for an agent that is started in the project's top folder"
            }
            () => "enabled and answering",
        };
        findings.extend(if faults.is_empty() { vec![Ok(format!("{name}: installed, {state}"))] } else { faults });
    }
    findings
}

/// Runs the hook on a call that must be blocked.
fn probe(host: Host, hook: &Installed, scope: &Scope, project: &Path) -> anyhow::Result<()> {
    let (program, arguments) = hook.line.words.split_first().context("it has no command")?;
    let found = which::which_in(program, env::var_os("PATH"), project)
        .ok()
        .with_context(|| format!("`{program}` is not found"))?;
    // A cloned repository must not get its own program run, or its own address called.
    let is_plain = found.canonicalize().ok() == crate::program().canonicalize().ok()
        && arguments.iter().skip(2).all(|word| word == "--watch");
    let is_trusted = *scope == Scope::User || Home::locate()?.trusts(project)?;
    ensure!(is_plain || is_trusted, "it was not tried, as this folder is not trusted");

    // Hosts run a hook through a shell, which may expand some of its words.
    let by_shell = is_trusted && cfg!(unix);
    let mut command = Command::new(if by_shell { "/bin/sh".into() } else { found });
    match by_shell {
        true => command.args(["-c", &format!("{} --probe", hook.line.text())]),
        false => command.args(arguments).arg("--probe"),
    };
    command.current_dir(project).env(host.project_variable(), project);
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
    let failure = answer.split_once("it cannot be judged: ").and_then(|(_, rest)| rest.split(". Do not").next());
    ensure!(answer.contains("Sayso blocked") && failure.is_none(), "it does not judge ({})", failure.unwrap_or(cause));
    Ok(())
}
