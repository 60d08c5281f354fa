//! The `sayso` binary.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    sayso_cli::main(env::current_exe().unwrap_or("sayso".into()), env::args_os()).into()
}
