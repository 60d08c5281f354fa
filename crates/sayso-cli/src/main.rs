//! The `sayso` command.

mod commands;
mod detail;
mod input;
mod options;
mod plot;
mod show;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use anstream::eprintln;
use clap::{CommandFactory, Parser, Subcommand};

use commands::{approvals, calibrate, check, eval, explain, grants, init, label, log, replay, scan, sweep};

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
  sayso scan calls.jsonl                      Judge a file of calls
  sayso review                                Answer the calls that wait for you
  sayso log --summary                         See which rules stop most";

#[derive(Subcommand)]
enum Command {
    Check(check::Check),
    Scan(scan::Scan),
    Explain(explain::Explain),
    Eval(eval::Eval),
    Init(init::Init),
    Trust(init::Trust),
    Pending(approvals::Pending),
    Approve(approvals::Approve),
    Deny(approvals::Deny),
    Review(approvals::Review),
    Grants(grants::Grants),
    Log(log::Log),
    Label(label::Label),
    Replay(replay::Replay),
    Calibrate(calibrate::Calibrate),
    Sweep(sweep::Sweep),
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
        Command::Pending(pending) => pending.run(),
        Command::Approve(approve) => approve.run(),
        Command::Deny(deny) => deny.run(),
        Command::Review(review) => review.run(),
        Command::Grants(grants) => grants.run(),
        Command::Log(log) => log.run(),
        Command::Label(label) => label.run(),
        Command::Replay(replay) => replay.run(),
        Command::Calibrate(calibrate) => calibrate.run(),
        Command::Sweep(sweep) => sweep.run(),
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
