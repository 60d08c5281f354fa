//! A server that the proxy starts, and speaks to over its standard input and output.

use std::ffi::OsString;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::client::Client;
use crate::FAILURE;

/// How long a server gets after each request to end.
const GRACE: Duration = Duration::from_secs(1);

pub struct Process {
    child: Child,
    /// Its id, which is its group's too.
    group: Option<u32>,
    /// None once its output has ended.
    relay: Option<JoinHandle<()>>,
}

/// Lines on their way to its standard input, which None closes. A server that does not read holds up nothing else.
pub struct Input(UnboundedSender<Option<String>>);

impl Input {
    fn to(mut input: ChildStdin) -> Self {
        let (sender, mut lines) = unbounded_channel::<Option<String>>();
        tokio::spawn(async move {
            // A failure is left to show as the server's end.
            while let Some(Some(line)) = lines.recv().await
                && input.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        Self(sender)
    }

    pub fn send(&self, text: String) {
        let _ = self.0.send(Some(text + "\n"));
    }

    pub fn close(&self) {
        let _ = self.0.send(None);
    }
}

impl Process {
    pub fn start(words: &[OsString], client: Arc<Client>) -> anyhow::Result<(Self, Input)> {
        let (program, arguments) = words.split_first().context("give the server's command after `--`")?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        // A launcher such as npx has children, which must end with it.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        let mut output = BufReader::new(child.stdout.take().context("the server has no output")?);
        let relay = tokio::spawn(async move {
            let mut line = Vec::new();
            while output.read_until(b'\n', &mut line).await.is_ok_and(|count| count > 0) {
                client.relay(std::mem::take(&mut line)).await;
            }
        });
        let input = Input::to(child.stdin.take().context("the server has no input")?);
        Ok((Self { group: child.id(), child, relay: Some(relay) }, input))
    }

    /// Waits until it exits or closes its output.
    pub async fn ended(&mut self) {
        let Some(relay) = &mut self.relay else { return };
        tokio::select! {
            _ = relay => self.relay = None,
            _ = self.child.wait() => {}
        }
    }

    /// Ends it and all that it started, ever less politely, and gives its exit status.
    pub async fn end(mut self) -> u8 {
        for is_forced in [false, true] {
            let _ = timeout(GRACE, self.child.wait()).await;
            self.signal(is_forced);
        }
        let _ = self.child.start_kill();
        let status = self.child.wait().await;
        if let Some(relay) = self.relay {
            let _ = timeout(GRACE * 5, relay).await;
        }
        status.ok().and_then(code).unwrap_or(FAILURE)
    }

    #[cfg(unix)]
    fn signal(&self, is_forced: bool) {
        use rustix::process::{Pid, Signal, kill_process_group};
        if let Some(group) = self.group.and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(group, if is_forced { Signal::KILL } else { Signal::TERM });
        }
    }

    #[cfg(not(unix))]
    fn signal(&self, _: bool) {}
}

fn code(status: ExitStatus) -> Option<u8> {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return (128 + signal).try_into().ok();
    }
    status.code()?.try_into().ok()
}
