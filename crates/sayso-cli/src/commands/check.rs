//! `sayso check`.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use anstream::eprintln;
use clap::Args;
use sayso::{Call, Outcome};

use crate::input::Input;
use crate::options::{self, GateOptions, ServerOption};
use crate::show;

/// Judge and record one call, given as JSON on standard input or with --shell
#[derive(Args)]
#[command(after_help = "Exit status: 0 allow, 1 block, 3 ask, 2 error.

Examples:
  sayso check --shell 'rm -rf build/'
  sayso check --wait --timeout 10m --shell 'npm publish'
  echo '{\"tool\": \"send_email\", \"arguments\": {\"to\": \"press@example.org\"}}' | sayso check --json")]
pub struct Check {
    /// Judge this shell command, which is never run
    #[arg(long, value_name = "CMD", allow_hyphen_values = true)]
    shell: Option<String>,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
    /// If the call joins the queue, wait for a person to answer
    #[arg(long)]
    wait: bool,
    /// How long to wait; after that, the call stays stopped
    #[arg(long, value_name = "DURATION", requires = "wait", default_value = "5m", value_parser = humantime::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    gate: GateOptions,
    #[command(flatten)]
    server: ServerOption,
}

impl Check {
    pub fn run(self) -> anyhow::Result<u8> {
        let call = match self.shell {
            Some(command) => Call::shell(command),
            None if io::stdin().is_terminal() => {
                anyhow::bail!("give a call as JSON on standard input, or use --shell 'CMD'")
            }
            None => Input::open(Path::new("-"))?.call()?,
        };
        let gate = options::discovered(self.server.or_journal(self.gate.for_an_agent(Path::new(".")))?.0)?;
        let is_at_server = self.server.url().is_some();
        let mut verdict = gate.try_check(&call)?;
        if verdict.is_queued() && self.wait {
            let timeout = humantime::format_duration(self.timeout);
            eprintln!("waiting up to {timeout} for a person to {}", show::approving(&verdict, is_at_server));
            verdict = gate.wait(&call, verdict, self.timeout)?;
            if verdict.is_queued() {
                eprintln!("{}", show::warning("nobody answered in time"));
            }
        }
        let output = &mut anstream::stdout();
        if self.json { show::json(output, &verdict) } else { show::verdict(output, &verdict) }?;
        if verdict.is_queued() && !self.json {
            writeln!(
                output,
                "       {}",
                show::dim(&format!("to let it run once, {}", show::approving(&verdict, is_at_server)))
            )?;
        }
        Ok(match verdict.outcome() {
            Outcome::Allow => 0,
            Outcome::Block => 1,
            Outcome::Ask => 3,
        })
    }
}
