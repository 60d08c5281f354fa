//! The queue, and what people say of records: approvals, denials and labels.

use std::time::SystemTime;

use serde_json::json;

use super::chain::Entry;
use super::grants::end_grant;
use super::read::record;
use super::store::{Fault, Sql, values};
use super::{Journal, Label, Record, Review, millis};
use crate::mask::masked_text;
use crate::{Error, Outcome};

/// Who answers, and why.
#[derive(Debug, Clone)]
#[must_use]
pub struct Reviewer {
    pub(super) name: String,
    pub(super) note: Option<String>,
    pub(crate) heeds_denials: bool,
}

impl Reviewer {
    /// A person who gives no reason.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), note: None, heeds_denials: false }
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
        self.read(|sql| waiting(sql)?.iter().map(|(id, _)| record(sql, id)).collect())
    }

    /// Lets the call of a verdict run once, if it is tried again before the approval expires. This also overrides a
    /// block by the judge, but never one by a code policy.
    pub fn approve(&self, id: &str, reviewer: &Reviewer) -> Result<(), Error> {
        self.write(|sql| answer(sql, id, reviewer, true).map(drop))
    }

    /// Takes a call off the queue, or takes back its unspent approval and any grant with it. It is blocked for as
    /// long as an approval lasts.
    pub fn deny(&self, id: &str, reviewer: &Reviewer) -> Result<(), Error> {
        self.write(|sql| answer(sql, id, reviewer, false).map(drop))
    }

    /// Says what should have happened to a call. The latest label counts.
    pub fn label(&self, id: &str, label: Label, reviewer: &Reviewer) -> Result<(), Error> {
        self.write(|sql| {
            let record = record(sql, id)?;
            record.call().ok_or_else(|| Fault::Refused(format!("{} holds no call to label", record.id)))?;
            let content = json!({"label": label, "by": reviewer.name, "note": reviewer.note});
            Entry::new("label", Some(&record.id)).append(sql, &content)
        })
    }

    pub(crate) fn is_waiting(&self, id: &str, now: SystemTime) -> Result<bool, Error> {
        let query = "SELECT 1 FROM requests WHERE id = ?1 AND state = 'waiting' AND expires > ?2";
        self.read(|sql| sql.exists(query, values![id, millis(now)]))
    }
}

/// The id and the agent of each call in the queue, the oldest first and each by its first try.
pub(super) fn waiting(sql: &mut Sql) -> Result<Vec<(String, Option<String>)>, Fault> {
    let query = format!(
        "SELECT id, {} FROM entries WHERE seq IN (
             SELECT min(seq) FROM requests JOIN entries USING (id)
             WHERE state = 'waiting' AND is_queued = 1 AND expires > ?1 GROUP BY binding)
         ORDER BY seq",
        sql.field("call.context.agent")
    );
    sql.all(&query, values![millis(SystemTime::now())])
}

/// Answers a request, and closes the other tries of its call, so that one call has one answer. Returns its id.
pub(super) fn answer(sql: &mut Sql, id: &str, reviewer: &Reviewer, approved: bool) -> Result<String, Fault> {
    let (record, now) = (record(sql, id)?, SystemTime::now());
    let query = "SELECT binding, state FROM requests WHERE id = ?1 AND expires > ?2";
    let request: Option<(String, String)> = sql.first(query, values![&record.id, millis(now)])?;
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
    if approved && reviewer.heeds_denials {
        let denied = "SELECT id FROM requests WHERE binding = ?1 AND state = 'denied' AND expires > ?2";
        let denied: Option<(String,)> = sql.first(denied, values![&binding, millis(now)])?;
        if let Some(denial) = denied.map(|(id,)| super::read::record(sql, &id)).transpose()?.and_then(|own| own.review)
        {
            return Err(Fault::Refused(format!("it was {denial}")));
        }
    }
    if !approved {
        end_grant(sql, &record.id, reviewer)?;
    }
    close_all(sql, &binding)?;
    let update = "UPDATE requests SET state = ?1, expires = ?2 + answer_lasts WHERE id = ?3";
    sql.execute(update, values![state, millis(now), &record.id])?;
    Entry::new("review", Some(&record.id)).append(sql, &reviewer.review(approved))?;
    Ok(record.id)
}

/// Closes every request of one call.
pub(super) fn close_all(sql: &mut Sql, binding: &str) -> Result<(), Fault> {
    sql.execute("UPDATE requests SET state = 'closed' WHERE binding = ?1 AND state != 'closed'", values![binding])
}
