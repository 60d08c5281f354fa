//! Finds records.

use std::collections::VecDeque;
use std::path::Path;
use std::time::SystemTime;

use rusqlite::{Connection, OptionalExtension, Row, ToSql};
use sayso_effects::words::excerpt;

use super::store::Fault;
use super::{Content, Journal, Label, Record, Review, millis, time};
use crate::policies::Event;
use crate::{Error, Outcome};

const PAGE_RECORDS: usize = 256;
const PAGE_BYTES: usize = 1 << 20;
const COLUMNS: &str = "seq, id, time, kind, content,
    (SELECT content FROM entries WHERE about = own.id AND kind = 'review' ORDER BY seq DESC),
    (SELECT content -> 'label' FROM entries WHERE about = own.id AND kind = 'label' ORDER BY seq DESC)
    FROM entries AS own WHERE kind IN ('call', 'decision')";
const FILTERED: &str = "time >= ?2 AND time < ?3
    AND (?4 IS NULL OR coalesce(content ->> 'tool', content ->> 'name') GLOB ?4)
    AND (?5 IS NULL OR content ->> '$.call.context.agent' = ?5)
    AND (?6 IS NULL OR content ->> '$.call.context.run' = ?6)
    AND (?7 IS NULL OR content ->> 'outcome' = ?7)
    AND (?8 IS NULL OR instr((content ->> '$.facts.cwd') || '/', ?8) = 1)";

/// Which records to list. A new one takes all.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Filter {
    since: Option<i64>,
    until: Option<i64>,
    tool: Option<String>,
    agent: Option<String>,
    run: Option<String>,
    outcome: Option<String>,
    folder: Option<String>,
    last: Option<u32>,
}

/// Records from the oldest on, read a page at a time. After its end, it goes on with any that have been added since.
#[derive(Debug)]
pub struct Records {
    journal: Journal,
    filter: Filter,
    /// The last entry that was looked at.
    seq: i64,
    page: VecDeque<Result<Record, Error>>,
    has_failed: bool,
}

/// A code policy's event, with the call that it was about.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct RunEvent {
    /// The id of the call's record.
    pub id: String,
    /// Its time.
    pub time: SystemTime,
    /// Its tool.
    pub tool: String,
    /// What the policy said.
    pub event: Event,
}

impl Filter {
    /// Every record.
    pub fn new() -> Self {
        Self::default()
    }

    /// From this time on.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(millis(time)), ..self }
    }

    /// Before this time.
    pub fn until(self, time: SystemTime) -> Self {
        Self { until: Some(millis(time)), ..self }
    }

    /// Of the tools, or your own decisions, whose name matches a pattern with `*` and `?`.
    pub fn tool(self, pattern: impl Into<String>) -> Self {
        Self { tool: Some(pattern.into().replace('[', "[[]")), ..self }
    }

    /// Of one agent.
    pub fn agent(self, agent: impl Into<String>) -> Self {
        Self { agent: Some(agent.into()), ..self }
    }

    /// Of one run.
    pub fn run(self, run: impl Into<String>) -> Self {
        Self { run: Some(run.into()), ..self }
    }

    /// With one outcome.
    pub fn outcome(self, outcome: Outcome) -> Self {
        Self { outcome: Some(outcome.to_string()), ..self }
    }

    /// Of calls that ran in or below a folder, given as an absolute path without links.
    pub fn under(self, folder: impl AsRef<Path>) -> Self {
        Self { folder: Some(format!("{}/", folder.as_ref().to_string_lossy().trim_end_matches('/'))), ..self }
    }

    /// Only the latest `count` of those that match.
    pub fn last(self, count: u32) -> Self {
        Self { last: Some(count), ..self }
    }

    fn query<T>(&self, first: i64, run: impl FnOnce(&[&dyn ToSql]) -> T) -> T {
        let (since, until) = (self.since.unwrap_or(i64::MIN), self.until.unwrap_or(i64::MAX));
        run(&[&first, &since, &until, &self.tool, &self.agent, &self.run, &self.outcome, &self.folder])
    }
}

impl Journal {
    /// The record with an id.
    pub fn record(&self, id: &str) -> Result<Record, Error> {
        self.read(|connection| record(connection, id))
    }

    /// The records that match.
    pub fn records(&self, filter: Filter) -> Records {
        Records { journal: self.clone(), filter, seq: 0, page: VecDeque::new(), has_failed: false }
    }

    /// What the code policies said of one run's calls.
    pub fn events(&self, run: &str) -> Result<Vec<RunEvent>, Error> {
        let mut events = Vec::new();
        for record in self.records(Filter::new().run(run)) {
            let Record { id, time, content: Content::Call(call), .. } = record? else { continue };
            let own = |event| RunEvent { id: id.clone(), time, tool: call.tool.clone(), event };
            events.extend(call.events.iter().cloned().map(own));
        }
        Ok(events)
    }
}

impl Records {
    fn turn_page(&mut self, connection: &Connection) -> Result<(), Fault> {
        if let Some(count) = self.filter.last.take() {
            let mut before =
                connection.prepare(&format!("SELECT {COLUMNS} AND {FILTERED} ORDER BY seq DESC LIMIT 1 OFFSET ?1"))?;
            let before = self.filter.query(count.into(), |values| before.query_row(values, |row| row.get(0)));
            self.seq = before.optional()?.unwrap_or(0);
        }
        let mut statement =
            connection.prepare_cached(&format!("SELECT {COLUMNS} AND seq > ?1 AND {FILTERED} ORDER BY seq"))?;
        let (mut rows, mut bytes) = (self.filter.query(self.seq, |values| statement.query(values))?, 0);
        while let Some(row) = rows.next()? {
            self.seq = row.get(0)?;
            bytes += row.get_ref(4)?.as_bytes().map_or(0, <[u8]>::len);
            let unreadable = |fault| Error::Damaged(format!("entry {}: {fault}", self.seq));
            self.page.push_back(read(row).map_err(unreadable));
            if self.page.len() >= PAGE_RECORDS || bytes >= PAGE_BYTES {
                return Ok(());
            }
        }
        self.seq = connection.query_row("SELECT coalesce(max(seq), 0) FROM entries", [], |row| row.get(0))?;
        Ok(())
    }
}

impl Iterator for Records {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.page.is_empty()
            && !self.has_failed
            && let Err(error) = self.journal.clone().read(|connection| self.turn_page(connection))
        {
            self.has_failed = true;
            self.page.push_back(Err(error));
        }
        self.page.pop_front()
    }
}

pub(super) fn record(connection: &Connection, id: &str) -> Result<Record, Fault> {
    let mut statement = connection.prepare_cached(&format!("SELECT {COLUMNS} AND id = ?"))?;
    let found = statement.query_row([id.trim().to_uppercase()], |row| Ok(read(row))).optional()?;
    found.unwrap_or_else(|| Err(Fault::Refused(format!("no record has the id `{}`", excerpt(id)))))
}

fn read(row: &Row) -> Result<Record, Fault> {
    type Columns = (i64, String, i64, String, Option<String>, Option<String>, Option<String>);
    let (_, id, millis, kind, content, review, label): Columns = row.try_into()?;
    let content = match content {
        None => Content::Erased,
        Some(content) if kind == "call" => Content::Call(serde_json::from_str(&content)?),
        Some(content) => Content::Decision(serde_json::from_str(&content)?),
    };
    let review: Option<Review> = review.as_deref().map(serde_json::from_str).transpose()?;
    let implied = review.as_ref().map(|review| if review.approved { Label::Allow } else { Label::Stop });
    let label = label.as_deref().map(serde_json::from_str).transpose()?.or(implied);
    Ok(Record { id, time: time(millis), content, review, label })
}
