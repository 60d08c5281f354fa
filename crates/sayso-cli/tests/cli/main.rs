//! The commands, through the real binary. The shell commands in calls are text, and never run.
#![cfg(test)]

mod commands;
mod faults;
mod hooks;
mod init;
mod journal;
#[cfg(unix)]
mod mcp;
mod scratch;
#[path = "../../../sayso/tests/remote/server.rs"]
mod server;
