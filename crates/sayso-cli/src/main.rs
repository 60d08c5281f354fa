//! The `sayso` command.

mod commands;
mod input;
mod options;
mod show;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use anstream::eprintln;
use clap::{CommandFactory, Parser, Subcommand};

use commands::{check, eval, explain, init, scan};

/// The exit status of any error.
const FAILURE: u8 = 2;

/// A gate for AI agents' tool calls: rules in markdown, verdicts offline.
#[derive(Parser)]
#[command(name = "sayso", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  sayso init                                  Write a starter POLICY.md here
  sayso explain                               See how each sentence was read
  sayso check --shell 'git push --force'      Try a command, without running it
  sayso scan calls.jsonl                      Judge a file of calls";

#[derive(Subcommand)]
enum Command {
    Check(check::Check),
    Scan(scan::Scan),
    Explain(explain::Explain),
    Eval(eval::Eval),
    Init(init::Init),
    Trust(init::Trust),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  sayso completions bash > ~/.local/share/bash-completion/completions/sayso")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Check(check) => check.run(),
        Command::Scan(scan) => scan.run(),
        Command::Explain(explain) => explain.run(),
        Command::Eval(eval) => eval.run(),
        Command::Init(init) => init.run(),
        Command::Trust(trust) => trust.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "sayso", &mut script);
            io::Write::write_all(&mut io::stdout(), &script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    // A panic's own status, 101, means nothing to a script that reads ours.
    let result = std::panic::catch_unwind(|| run(command)).unwrap_or_else(|_| Err(anyhow::anyhow!("Sayso failed")));
    result.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) {
            eprintln!("{}", show::error(&format!("{error:#}")));
        }
        ExitCode::from(FAILURE)
    })
}
