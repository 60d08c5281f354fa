//! The queue, and what people say of records: approvals, denials and labels.

use std::time::SystemTime;

use rusqlite::{Connection, OptionalExtension, params};
use serde_json::json;

use super::chain::Entry;
use super::read::record;
use super::store::Fault;
use super::{Journal, Label, Record, Review, millis};
use crate::mask::masked_text;
use crate::{Error, Outcome};

/// Who answers, and why.
#[derive(Debug, Clone)]
#[must_use]
pub struct Reviewer {
    pub(super) name: String,
    pub(super) note: Option<String>,
}

impl Reviewer {
    /// A person who gives no reason.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), note: None }
    }

    /// Gives the reason. The agent is told it too.
    pub fn because(self, note: impl Into<String>) -> Self {
        Self { note: Some(masked_text(&note.into())), ..self }
    }

    pub(crate) fn review(&self, approved: bool) -> Review {
        Review { approved, by: self.name.clone(), note: self.note.clone(), time: SystemTime::now() }
    }
}

impl Journal {
    /// The calls that wait for a person, the oldest first. A call that was tried several times is there once.
    pub fn pending(&self) -> Result<Vec<Record>, Error> {
        self.read(|connection| {
            let mut first_tries = connection.prepare(
                "SELECT id, min(rowid) AS place FROM requests WHERE state = 'waiting' AND is_queued AND expires > ?
                 GROUP BY binding ORDER BY place",
            )?;
            let ids = first_tries.query_map([millis(SystemTime::now())], |row| row.get::<_, String>(0))?;
            ids.map(|id| record(connection, &id?)).collect()
        })
    }

    /// Lets the call of a verdict run once, if it is tried again before the approval expires. This also overrides a
    /// block by the judge, but never one by a code policy.
    pub fn approve(&self, id: &str, reviewer: &Reviewer) -> Result<(), Error> {
        self.write(|connection| answer(connection, id, reviewer, true).map(drop))
    }

    /// Takes a call off the queue, or takes back its unspent approval. It is blocked for as long as an approval lasts.
    pub fn deny(&self, id: &str, reviewer: &Reviewer) -> Result<(), Error> {
        self.write(|connection| answer(connection, id, reviewer, false).map(drop))
    }

    /// Says what should have happened to a call. The latest label counts.
    pub fn label(&self, id: &str, label: Label, reviewer: &Reviewer) -> Result<(), Error> {
        self.write(|connection| {
            let record = record(connection, id)?;
            record.call().ok_or_else(|| Fault::Refused(format!("{} holds no call to label", record.id)))?;
            let content = json!({"label": label, "by": reviewer.name, "note": reviewer.note});
            Entry::new("label", Some(&record.id)).append(connection, &content)
        })
    }

    pub(crate) fn is_waiting(&self, id: &str, now: SystemTime) -> Result<bool, Error> {
        let query = "SELECT 1 FROM requests WHERE id = ? AND state = 'waiting' AND expires > ?";
        self.read(|connection| Ok(connection.prepare_cached(query)?.exists(params![id, millis(now)])?))
    }
}

/// Answers a request, and closes the other tries of its call, so that one call has one answer. Returns its id.
pub(super) fn answer(connection: &Connection, id: &str, reviewer: &Reviewer, approved: bool) -> Result<String, Fault> {
    let (record, now) = (record(connection, id)?, SystemTime::now());
    let query = "SELECT binding, state FROM requests WHERE id = ? AND expires > ?";
    let request: Option<(String, String)> =
        connection.query_row(query, params![record.id, millis(now)], |row| row.try_into()).optional()?;
    let state = if approved { "approved" } else { "denied" };
    let refuse = |cause: &str| Err(Fault::Refused(format!("{} {cause}", record.id)));
    let binding = match (request, record.call()) {
        (Some((_, own)), _) if own == state => return refuse(&format!("is {state} already")),
        (Some((_, own)), _) if own == "closed" => {
            return refuse("was answered already; `sayso pending` shows what waits");
        }
        (Some((binding, _)), _) => binding,
        (None, None) => return refuse("holds no call"),
        (None, Some(call)) if call.outcome == Outcome::Allow => {
            return refuse("was allowed, so there is nothing to answer");
        }
        (None, Some(call)) if call.watched => return refuse("was only watched, so there is nothing to answer"),
        (None, Some(call)) if call.basis.by_code == Outcome::Block => {
            return refuse(&format!("was blocked by a rule in code, which no answer changes: {}", call.reason));
        }
        (None, Some(_)) => return refuse("has expired; have the agent try the call again"),
    };
    close_all(connection, &binding)?;
    let update = "UPDATE requests SET state = ?, expires = ? + answer_lasts WHERE id = ?";
    connection.execute(update, params![state, millis(now), record.id])?;
    Entry::new("review", Some(&record.id)).append(connection, &reviewer.review(approved))?;
    Ok(record.id)
}

/// Closes every request of one call.
pub(super) fn close_all(connection: &Connection, binding: &str) -> rusqlite::Result<usize> {
    connection.execute("UPDATE requests SET state = 'closed' WHERE binding = ? AND state != 'closed'", [binding])
}
