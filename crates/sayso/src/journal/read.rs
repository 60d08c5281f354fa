//! Finds records.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::SystemTime;

use sayso_effects::words::excerpt;

use super::store::{Fault, FromRow, Row, Sql, Value, values};
use super::{Content, Filter, Journal, Label, Record, Review, time};
use crate::Error;
use crate::policies::Event;

const PAGE_RECORDS: usize = 256;
const PAGE_BYTES: usize = 1 << 20;
const FEW_ENTRIES: i64 = 50_000;
const COLUMNS: &str = "seq, id, time, kind, content,
    (SELECT content FROM entries WHERE about = own.id AND kind = 'review' ORDER BY seq DESC LIMIT 1),
    (SELECT content FROM entries WHERE about = own.id AND kind = 'label' ORDER BY seq DESC LIMIT 1)
    FROM entries AS own";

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

impl Journal {
    /// The record with an id.
    pub fn record(&self, id: &str) -> Result<Record, Error> {
        self.read(|sql| record(sql, id))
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
    fn turn_page(&mut self, sql: &mut Sql) -> Result<(), Fault> {
        let (newest,): (i64,) = sql.first("SELECT coalesce(max(seq), 0) FROM entries", values![])?.unwrap_or_default();
        if let Some(since) = self.filter.since.filter(|_| self.seq == 0) {
            self.seq = last_before(sql, since, newest)?;
        }
        if let Some(count) = self.filter.last.take() {
            let (condition, values) = self.filter.condition(sql, values![newest, i64::from(count), self.seq]);
            let query = format!(
                "SELECT seq FROM entries WHERE seq > ?3 AND seq <= ?1 AND {condition} ORDER BY seq DESC LIMIT 1 OFFSET ?2"
            );
            (self.seq,) = sql.first(&query, values)?.unwrap_or((self.seq,));
        }
        let (condition, values) = self.filter.condition(sql, values![self.seq, newest]);
        let query =
            format!("SELECT {COLUMNS} WHERE seq > ?1 AND seq <= ?2 AND {condition} ORDER BY seq LIMIT {PAGE_RECORDS}");
        let (mut bytes, mut is_full) = (0, false);
        sql.scan(&query, values, &mut |row| {
            if let [Value::Int(Some(seq)), _, _, _, content, ..] = row.as_slice() {
                (self.seq, bytes) = (*seq, bytes + if let Value::Text(Some(own)) = content { own.len() } else { 0 });
            }
            self.page.push_back(read(row).map_err(|fault| Error::Damaged(format!("entry {}: {fault}", self.seq))));
            is_full = self.page.len() >= PAGE_RECORDS || bytes >= PAGE_BYTES;
            if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        self.seq = if is_full { self.seq } else { newest };
        Ok(())
    }
}

/// An entry up to which all are older than `since`, so that a search of a quiet day need not read the whole journal.
/// Clocks differ, so entries are not quite in the order of their times.
fn last_before(sql: &mut Sql, since: i64, newest: i64) -> Result<i64, Fault> {
    let query =
        "SELECT min(seq), count(*) FROM (SELECT seq FROM entries WHERE time >= ?1 ORDER BY time LIMIT ?2) AS own";
    let (first, count): (Option<i64>, i64) = sql.first(query, values![since, FEW_ENTRIES])?.unwrap_or_default();
    Ok(if count < FEW_ENTRIES { first.map_or(newest, |own| newest.min(own - 1)) } else { 0 })
}

impl Iterator for Records {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.page.is_empty()
            && !self.has_failed
            && let Err(error) = self.journal.clone().read(|sql| self.turn_page(sql))
        {
            self.has_failed = true;
            self.page.push_back(Err(error));
        }
        self.page.pop_front()
    }
}

pub(super) fn record(sql: &mut Sql, id: &str) -> Result<Record, Fault> {
    let query = format!("SELECT {COLUMNS} WHERE kind IN ('call', 'decision') AND id = ?1");
    let found = sql.first(&query, values![id.trim().to_uppercase()])?;
    read(found.ok_or_else(|| Fault::Refused(format!("no record has the id `{}`", excerpt(id))))?)
}

fn read(row: Row) -> Result<Record, Fault> {
    #[derive(serde::Deserialize)]
    struct Labelling {
        label: Label,
    }
    type Columns = (i64, String, i64, String, Option<String>, Option<String>, Option<String>);
    let (_, id, millis, kind, content, review, label) = Columns::from_row(row)?;
    let content = match content {
        None => Content::Erased,
        Some(content) if kind == "call" => Content::Call(serde_json::from_str(&content)?),
        Some(content) => Content::Decision(serde_json::from_str(&content)?),
    };
    let review: Option<Review> = review.as_deref().map(serde_json::from_str).transpose()?;
    let implied = review.as_ref().map(|review| if review.approved { Label::Allow } else { Label::Stop });
    let label = label.as_deref().map(serde_json::from_str).transpose()?.map(|own: Labelling| own.label).or(implied);
    Ok(Record { id, time: time(millis), content, review, label })
}
