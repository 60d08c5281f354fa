//! `sayso pending`, `approve`, `deny` and `review`.

use std::io::{self, Write};
use std::time::Duration;

use anstream::eprintln;
use clap::Args;
use sayso::journal::{Reviewer, Span};
use sayso::{Error, Journal};

use crate::options::{self, ReviewerOptions};
use crate::{detail, show};

const NOTHING_WAITS: &str = "Nothing waits for you.";
const PROMPT: &str = "[a]pprove once, allow this rule for the [c]onversation or an [h]our, [d]eny, [s]kip, [q]uit";

/// Show the calls that wait for a person
#[derive(Args)]
#[command(after_help = "Example:\n  sayso pending")]
pub struct Pending {
    /// Print each as a line of JSON
    #[arg(long)]
    json: bool,
}

/// Let a stopped call run once, when the agent tries it again
#[derive(Args)]
#[command(
    after_help = "This also overrides a block by the judge, but not one by a deny list, a rate limit or a filter.

Examples:
  sayso approve ID --reason 'agreed with the customer'
  sayso approve ID --for 1h"
)]
pub struct Approve {
    /// The verdict's id
    id: String,
    /// Also set its rule aside, for this agent in this project: `conversation`, or a time such as 1h
    #[arg(long = "for", value_name = "SPAN", value_parser = span)]
    span: Option<Span>,
    #[command(flatten)]
    reviewer: ReviewerOptions,
}

/// Refuse a stopped call; the agent is told your reason if it tries again
#[derive(Args)]
#[command(after_help = "Example:\n  sayso deny ID --reason 'use the staging database'")]
pub struct Deny {
    /// The verdict's id
    id: String,
    #[command(flatten)]
    reviewer: ReviewerOptions,
}

/// Work through the calls that wait, one at a time
#[derive(Args)]
#[command(after_help = "Words after your answer are its reason: `d use the staging database`.")]
pub struct Review {
    #[command(flatten)]
    reviewer: ReviewerOptions,
}

fn span(text: &str) -> Result<Span, &'static str> {
    let length = || humantime::parse_duration(text).ok().map(Span::For);
    (text == "conversation")
        .then_some(Span::Conversation)
        .or_else(length)
        .ok_or("expected `conversation`, or a time such as 1h")
}

fn approve(journal: &Journal, id: &str, span: Option<Span>, reviewer: &Reviewer) -> Result<&'static str, Error> {
    match span {
        None => journal.approve(id, reviewer).map(|()| "Approved: the same call may now run once."),
        Some(span) => {
            journal.grant(id, span, reviewer).map(|()| "Approved, and its rule is set aside: see `sayso grants`.")
        }
    }
}

impl Pending {
    pub fn run(self) -> anyhow::Result<u8> {
        let (pending, output) = (options::journal()?.pending()?, &mut anstream::stdout().lock());
        for record in &pending {
            if self.json {
                show::json(output, record)
            } else {
                detail::whole(output, record).and_then(|()| writeln!(output))
            }?;
        }
        let hint =
            format!("{} waiting. Answer with `sayso approve ID`, `sayso deny ID` or `sayso review`.", pending.len());
        eprintln!("{}", show::dim(if pending.is_empty() { NOTHING_WAITS } else { &hint }));
        Ok(crate::SUCCESS)
    }
}

impl Approve {
    pub fn run(self) -> anyhow::Result<u8> {
        let done = approve(&options::journal()?, &self.id, self.span, &self.reviewer.reviewer())?;
        writeln!(anstream::stdout(), "{done}")?;
        Ok(crate::SUCCESS)
    }
}

impl Deny {
    pub fn run(self) -> anyhow::Result<u8> {
        options::journal()?.deny(&self.id, &self.reviewer.reviewer())?;
        writeln!(anstream::stdout(), "Denied.")?;
        Ok(crate::SUCCESS)
    }
}

impl Review {
    pub fn run(self) -> anyhow::Result<u8> {
        let (journal, output) = (options::journal()?, &mut anstream::stdout());
        let mut seen = Vec::new();
        while let Some(record) = journal.pending()?.into_iter().find(|record| !seen.contains(&record.id)) {
            detail::whole(output, &record)?;
            if !self.ask(&journal, &record.id, output)? {
                return Ok(crate::SUCCESS);
            }
            seen.push(record.id);
        }
        writeln!(output, "{}", if seen.is_empty() { NOTHING_WAITS } else { "That was the last." })?;
        Ok(crate::SUCCESS)
    }

    /// Asks until there is an answer, and says whether to go on.
    fn ask(&self, journal: &Journal, id: &str, output: &mut impl Write) -> anyhow::Result<bool> {
        loop {
            write!(output, "\n{PROMPT}\n> ").and_then(|()| output.flush())?;
            let Some(line) = io::stdin().lines().next().transpose()? else { return Ok(false) };
            let (word, note) =
                line.trim().split_once(' ').map_or((line.trim(), None), |(word, note)| (word, Some(note.trim())));
            let reviewer = note.into_iter().fold(self.reviewer.reviewer(), Reviewer::because);
            let done = match word.to_lowercase().as_str() {
                "a" | "approve" => approve(journal, id, None, &reviewer),
                "c" | "conversation" => approve(journal, id, Some(Span::Conversation), &reviewer),
                "h" | "hour" => approve(journal, id, Some(Span::For(Duration::from_secs(3600))), &reviewer),
                "d" | "deny" => journal.deny(id, &reviewer).map(|()| "Denied."),
                "s" | "skip" => Ok("Skipped."),
                "q" | "quit" => return Ok(false),
                _ => continue,
            };
            match done {
                Err(Error::Refused(cause)) => writeln!(output, "{}", show::warning(&cause))?,
                done => return Ok(writeln!(output, "{}\n", done?).map(|()| true)?),
            }
        }
    }
}
