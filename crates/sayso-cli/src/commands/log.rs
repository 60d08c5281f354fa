//! `sayso log`.

use std::io::{BufWriter, Write};
use std::thread;
use std::time::{Duration, SystemTime};

use anstream::eprintln;
use clap::{Args, Subcommand};
use sayso::Journal;
use sayso::journal::{Filter, Record, Verification};

use super::export;
use super::summary::Summary;
use crate::options::{self, FilterOptions};
use crate::{detail, show};

/// How many a person is shown, unless they ask for more.
const SHOWN: u32 = 50;
const POLL: Duration = Duration::from_millis(200);

/// List decisions, the oldest first
#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  sayso log --since 2h --outcome block
  sayso log ID                            One decision in full
  sayso log --summary --since 7d          Which rules stop most
  sayso log --cases > cases.jsonl         The labelled calls, for `sayso eval`"
)]
pub struct Log {
    #[command(subcommand)]
    action: Option<Action>,
    /// Show this decision in full
    #[arg(conflicts_with_all = ["limit", "follow", "summary", "csv", "cases", "FilterOptions"])]
    id: Option<String>,
    /// Only the latest N [default: 50 for a person, and all for an export]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u32>,
    /// Keep printing new decisions
    #[arg(long, short, conflicts_with = "summary")]
    follow: bool,
    /// Count the outcomes, and the stops of each rule and tool
    #[arg(long, conflicts_with_all = ["csv", "cases"])]
    summary: bool,
    /// Print each as a line of JSON
    #[arg(long, group = "format")]
    json: bool,
    /// Print CSV for a spreadsheet
    #[arg(long, group = "format")]
    csv: bool,
    /// Print the labelled calls as cases
    #[arg(long, group = "format")]
    cases: bool,
    #[command(flatten)]
    filter: FilterOptions,
}

#[derive(Subcommand)]
enum Action {
    /// Check the hash chain; exits 1 if it is broken
    Verify {
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove old records, leaving the chain valid
    Prune {
        /// Those from before this time: 90d, or 2026-01-31
        #[arg(long, value_name = "TIME", value_parser = options::time)]
        before: SystemTime,
    },
    /// Copy the whole journal into an empty PostgreSQL database; stop whatever uses it first
    Move {
        /// The database
        #[arg(long, value_name = "URL")]
        to: String,
    },
    /// Erase one record's content, leaving the chain valid
    Erase {
        /// The record's id
        id: String,
    },
}

impl Log {
    pub fn run(self) -> anyhow::Result<u8> {
        let journal = options::journal()?;
        let output = &mut BufWriter::new(anstream::stdout().lock());
        let filter = self.limit.into_iter().fold(self.filter.filter(), Filter::last);
        let mut status = crate::SUCCESS;
        match (&self.action, &self.id) {
            (Some(action), _) => status = action.run(&journal, output)?,
            (_, Some(id)) if self.json => show::json(output, &journal.record(id)?)?,
            (_, Some(id)) => {
                let record = journal.record(id)?;
                detail::whole(output, &record).and_then(|()| detail::grounds(output, &record))?;
            }
            _ if self.summary => Summary::of(journal.records(filter))?.print(output, self.json)?,
            _ => status = self.list(&journal, filter, output)?,
        }
        output.flush()?;
        Ok(status)
    }

    fn list(&self, journal: &Journal, filter: Filter, output: &mut impl Write) -> anyhow::Result<u8> {
        let is_cut = self.limit.is_none() && !(self.json || self.csv || self.cases);
        let mut records = journal.records(if is_cut { filter.last(SHOWN) } else { filter });
        let (mut count, mut status) = (0, crate::SUCCESS);
        if self.csv {
            export::csv_header(output)?;
        }
        loop {
            for record in records.by_ref() {
                match record {
                    Ok(record) => self.print(output, &record)?,
                    // One damaged record must not hide the rest.
                    Err(sayso::Error::Damaged(cause)) => {
                        eprintln!("{}", show::error(&cause));
                        status = crate::FAILURE;
                    }
                    Err(error) => return Err(error.into()),
                }
                count += 1;
            }
            output.flush()?;
            if !self.follow {
                break;
            }
            thread::sleep(POLL);
        }
        if count == 0 || (is_cut && count == SHOWN) {
            eprintln!(
                "{}",
                show::dim(if count == 0 {
                    "No decision is on record."
                } else {
                    "These are the latest; --limit shows more."
                })
            );
        }
        Ok(status)
    }

    fn print(&self, output: &mut impl Write, record: &Record) -> std::io::Result<()> {
        match () {
            () if self.json => show::json(output, record),
            () if self.csv => export::csv(output, record),
            () if self.cases => export::case(record).iter().try_for_each(|case| {
                if record.call().is_some_and(|call| call.versions.policy_files.len() > 1) {
                    eprintln!(
                        "{}",
                        show::warning(&format!("{} had several policies: give `eval` a --policy", record.id))
                    );
                }
                show::json(output, case)
            }),
            () => detail::line(output, record),
        }
    }
}

impl Action {
    fn run(&self, journal: &Journal, output: &mut impl Write) -> anyhow::Result<u8> {
        let _working = show::spinner("reading the journal");
        match self {
            Self::Prune { before } => writeln!(output, "Entries removed: {}.", journal.prune(*before)?)?,
            Self::Move { to } => {
                let entries = journal.copy_to(to)?;
                writeln!(
                    output,
                    "Copied and verified {entries} entries. Use --database from now on; the old file is as it was."
                )?;
            }
            Self::Erase { id } => journal.erase(id).map(|()| writeln!(output, "Erased."))??,
            Self::Verify { json } => {
                let found = journal.verify()?;
                match &found {
                    _ if *json => show::json(output, &found),
                    Verification::Whole { entries, head, .. } => {
                        writeln!(output, "The chain is whole. Entries: {entries}. Last hash: {}", show::plain(head))
                    }
                    Verification::Broken { id, cause, .. } => {
                        writeln!(
                            output,
                            "The chain is broken at {}: {cause}.",
                            show::plain(id.as_deref().unwrap_or("its end"))
                        )
                    }
                }?;
                return Ok(u8::from(matches!(found, Verification::Broken { .. })));
            }
        }
        Ok(crate::SUCCESS)
    }
}
