//! The `sayso` command. This library is internal to Sayso: it lets the Python package have the same command.

mod commands;
mod detail;
mod edit;
mod hosts;
mod input;
mod mcp;
mod options;
mod plot;
mod show;
mod signals;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anstream::eprintln;
use clap::{CommandFactory, Parser, Subcommand};

use commands::{
    approvals, calibrate, check, doctor, eval, explain, grants, hook, init, label, log, replay, scan, serve, sweep,
    token, trust,
};

const SUCCESS: u8 = 0;
/// The exit status of any error.
const FAILURE: u8 = 2;

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// A gate for AI agents' tool calls: rules in markdown, verdicts offline.
#[derive(Parser)]
#[command(name = "sayso", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Keep the journal in PostgreSQL, and not in SAYSO_HOME
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "SAYSO_DATABASE",
        hide_env_values = true,
        help_heading = "Journal"
    )]
    database: Option<String>,
}

const EXAMPLES: &str = "Examples:
  sayso init claude                           Write a starter POLICY.md here, and gate Claude Code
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
    Doctor(doctor::Doctor),
    Hook(hook::Hook),
    Mcp(commands::mcp::Mcp),
    Serve(serve::Serve),
    Token(token::Token),
    Trust(trust::Trust),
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

fn run(command: Command) -> anyhow::Result<u8> {
    match command {
        Command::Check(check) => check.run(),
        Command::Scan(scan) => scan.run(),
        Command::Explain(explain) => explain.run(),
        Command::Eval(eval) => eval.run(),
        Command::Init(init) => init.run(),
        Command::Doctor(doctor) => doctor.run(),
        Command::Hook(hook) => hook.run(),
        Command::Mcp(mcp) => mcp.run(),
        Command::Serve(serve) => serve.run(),
        Command::Token(token) => token.run(),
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
            Ok(SUCCESS)
        }
    }
}

/// Runs the command with `arguments`, the first of which is its own name, and gives its exit status. `program` is the
/// file that starts it, for hooks to name.
pub fn main(program: PathBuf, arguments: impl IntoIterator<Item = OsString>) -> u8 {
    PROGRAM.get_or_init(|| program);
    let command = match Arguments::try_parse_from(arguments) {
        Ok(Arguments { command, database }) => {
            options::DATABASE.get_or_init(|| database.filter(|url| !url.is_empty()));
            command
        }
        Err(error) => return if error.print().is_err() || error.use_stderr() { FAILURE } else { SUCCESS },
    };
    // A panic's own status, 101, means nothing to a script that reads ours.
    let result = std::panic::catch_unwind(|| run(command)).unwrap_or_else(|_| Err(anyhow::anyhow!("Sayso failed")));
    result.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) {
            eprintln!("{}", show::error(&format!("{error:#}")));
        }
        FAILURE
    })
}

fn program() -> &'static Path {
    PROGRAM.get().map_or(Path::new("sayso"), PathBuf::as_path)
}
