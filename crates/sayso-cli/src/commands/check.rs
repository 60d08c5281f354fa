//! `sayso check`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use clap::Args;
use sayso::{Call, Outcome};

use crate::input::Input;
use crate::options::GateOptions;
use crate::show;

/// Judge one call, given as JSON on standard input or with --shell
#[derive(Args)]
#[command(after_help = "Exit status: 0 allow, 1 block, 3 ask, 2 error.

Examples:
  sayso check --shell 'rm -rf build/'
  echo '{\"tool\": \"send_email\", \"arguments\": {\"to\": \"press@example.org\"}}' | sayso check --json")]
pub struct Check {
    /// Judge this shell command, which is never run
    #[arg(long, value_name = "CMD", allow_hyphen_values = true)]
    shell: Option<String>,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gate: GateOptions,
}

impl Check {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let call = match self.shell {
            Some(command) => Call::shell(command),
            None if io::stdin().is_terminal() => {
                anyhow::bail!("give a call as JSON on standard input, or use --shell 'CMD'")
            }
            None => Input::open(Path::new("-"))?.call()?,
        };
        let verdict = self.gate.gate()?.check(&call);
        let output = &mut anstream::stdout();
        if self.json { show::json(output, &verdict) } else { show::verdict(output, &verdict) }?;
        Ok(ExitCode::from(match verdict.outcome() {
            Outcome::Allow => 0,
            Outcome::Block => 1,
            Outcome::Ask => 3,
        }))
    }
}
