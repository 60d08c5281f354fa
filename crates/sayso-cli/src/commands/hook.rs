//! `sayso hook`.

use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anstream::eprintln;
use anyhow::anyhow;
use clap::Args;
use sayso::journal::{Record, Reviewer};
use sayso::{Call, Journal, Outcome};

use crate::hosts::{Answer, Event, Host};
use crate::input::Input;
use crate::options::{GateOptions, ServerOption};
use crate::show;

/// Answer one event of a coding agent, given on standard input
#[derive(Args)]
#[command(
    after_help = "`sayso init HOST` has the agent run this before each tool call. Whatever goes wrong stops the call."
)]
pub struct Hook {
    /// The agent
    host: Host,
    /// Record what would have happened, and stop no call
    #[arg(long)]
    watch: bool,
    /// The call has run: if it asked, record that the person approved it at the agent's prompt
    #[arg(long)]
    ran: bool,
    /// When to give up and stop the call; keep it under the agent's own timeout
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Record nothing, as `sayso doctor` asks
    #[arg(long, hide = true)]
    probe: bool,
    #[command(flatten)]
    gate: GateOptions,
    #[command(flatten)]
    server: ServerOption,
}

enum Progress {
    /// The event shows which host sent it.
    Sender(Host),
    Done(anyhow::Result<Answer>),
}

impl Hook {
    pub fn run(self) -> anyhow::Result<u8> {
        let (host, timeout, stops_nothing) = (self.host, self.timeout, self.stops_nothing());
        let (host, result) = supervised(host, timeout, move |progress| self.answer(progress));
        let answer = result.unwrap_or_else(|error| {
            eprintln!("{}", show::error(&format!("{error:#}")));
            if stops_nothing { Answer::NoOpinion } else { Answer::Deny(show::failure(&error)) }
        });
        show::json(&mut io::stdout(), &answer.for_host(host)).and_then(|()| io::stdout().flush())?;
        Ok(crate::SUCCESS)
    }

    /// A probe gets the real answer, so that a hook that only watches can be checked too.
    fn stops_nothing(&self) -> bool {
        self.ran || (self.watch && !self.probe)
    }

    fn answer(&self, progress: &Sender<Progress>) -> anyhow::Result<Answer> {
        let event = Event(Input::open(Path::new("-"))?.value()?);
        let host = event.sender(self.host);
        let _ = progress.send(Progress::Sender(host));
        let start = event.start(host)?;
        // A second judging would find the approval spent.
        let has_own_hook = host != self.host
            && host.installed(&start).iter().any(|hook| hook.faults.is_empty() && !hook.line.only_watches());
        if has_own_hook || (event.needs_no_verdict() && !self.ran) {
            return Ok(Answer::NoOpinion);
        }
        let call = event.call(host)?;
        let (builder, journal) = self.server.or_journal(self.gate.for_an_agent(&start))?;
        let gate = || anyhow::Ok(event.discover(host, builder)?.build()?);
        let pending =
            journal.iter().filter(|_| self.ran).map(Journal::pending).collect::<Result<Vec<_>, _>>()?.concat();
        let verdict = match () {
            () if self.ran && !pending.iter().any(|record| is_of(record, &call)) => return Ok(Answer::NoOpinion),
            () if self.probe => gate()?.preview(&call),
            () if self.ran => gate()?.confirm(&call, &Reviewer::named(format!("the user, at the prompt of {host}")))?,
            () if self.watch => gate()?.watch(&call)?,
            () => gate()?.try_check(&call)?,
        };
        Ok(match verdict.outcome() {
            _ if self.stops_nothing() => Answer::NoOpinion,
            Outcome::Allow => Answer::NoOpinion,
            // With a server, the person at this terminal may not be one who can approve.
            Outcome::Ask if host.can_ask() && journal.is_some() => Answer::Ask(format!(
                "{} If no prompt shows, a person can run `sayso approve {}`.",
                show::question(&verdict),
                verdict.id()
            )),
            _ => Answer::Deny(show::stop(&verdict, journal.is_none())),
        })
    }
}

/// Runs `work` where it can fail or be abandoned, as a host runs the call of a hook that dies or keeps it waiting.
fn supervised(
    mut host: Host,
    timeout: Duration,
    work: impl FnOnce(&Sender<Progress>) -> anyhow::Result<Answer> + Send + 'static,
) -> (Host, anyhow::Result<Answer>) {
    let ((sender, progress), start) = (mpsc::channel(), Instant::now());
    if let Err(error) =
        thread::Builder::new().stack_size(8 << 20).spawn(move || sender.send(Progress::Done(work(&sender))))
    {
        return (host, Err(error.into()));
    }
    let result = loop {
        match progress.recv_timeout(timeout.saturating_sub(start.elapsed())) {
            Ok(Progress::Sender(own)) => host = own,
            Ok(Progress::Done(result)) => break result,
            Err(RecvTimeoutError::Timeout) => {
                break Err(anyhow!("no verdict came in {}", humantime::format_duration(timeout)));
            }
            Err(RecvTimeoutError::Disconnected) => break Err(anyhow!("it failed")),
        }
    };
    (host, result)
}

fn is_of(record: &Record, call: &Call) -> bool {
    record.call().filter(|own| own.tool == call.tool() && own.context("session") == call.session()).is_some_and(|own| {
        own.call.get("arguments") == Some(call.arguments())
            || (call.id().is_some() && own.call_id.as_deref() == call.id())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_failure_that_goes_to_the_events_sender() {
        let (host, result) = supervised(Host::Claude, Duration::from_secs(3600), |progress| {
            progress.send(Progress::Sender(Host::Cursor)).unwrap();
            panic!("a fault");
        });
        assert_eq!((host, result.unwrap_err().to_string()), (Host::Cursor, "it failed".into()));
    }
}
