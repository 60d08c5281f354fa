//! What a server shows of the queue and the journal, at a cost that does not grow with them.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::approvals::waiting;
use super::store::values;
use super::{Filter, Journal, millis, time};
use crate::Error;

/// A summary looks at no more entries than the latest so many.
const SUMMARISED: i64 = 50_000;
const TOP_RULES: i64 = 8;

#[derive(Debug, Serialize)]
pub struct Summary {
    /// The periods in which anything was decided, in order.
    pub periods: Vec<Period>,
    /// The sentences that ask most.
    pub rules: Vec<Asking>,
    /// Whether older entries were left out.
    pub partial: bool,
}

#[derive(Debug, Serialize)]
pub struct Period {
    #[serde(with = "humantime_serde")]
    pub start: SystemTime,
    pub allow: i64,
    pub ask: i64,
    pub block: i64,
}

#[derive(Debug, Serialize)]
pub struct Asking {
    pub rule: String,
    pub asks: i64,
}

#[doc(hidden)]
impl Journal {
    /// The id and the agent of each call that waits, the oldest first.
    pub fn queue(&self) -> Result<Vec<(String, Option<String>)>, Error> {
        self.read(waiting)
    }

    /// Fails unless a decision could be recorded now.
    pub fn probe(&self) -> Result<(), Error> {
        // The first try may find a connection that died while idle.
        self.write(|_| Ok(())).or_else(|_| self.write(|_| Ok(())))
    }

    /// The ids of every try that waits in the queue.
    pub fn waiting_ids(&self) -> Result<HashSet<String>, Error> {
        let query = "SELECT id FROM requests WHERE state = 'waiting' AND is_queued = 1 AND expires > ?1";
        Ok(self.read(|sql| sql.all(query, values![millis(SystemTime::now())]))?.into_iter().map(|(id,)| id).collect())
    }

    /// Where the call of a verdict stands: `waiting`, `approved`, `denied`, `overridable` for a block that
    /// is not queued, or else `closed`.
    pub fn standing(&self, id: &str) -> Result<String, Error> {
        // An answer to one try of a call closes the others.
        let query =
            "SELECT CASE WHEN other.state = 'waiting' AND other.is_queued = 0 THEN 'overridable' ELSE other.state END
                     FROM requests AS own JOIN requests AS other USING (binding)
                     WHERE own.id = ?1 AND other.expires > ?2 AND (other.state = 'denied'
                         OR (other.state = 'approved' AND other.is_block >= own.is_block)
                         OR (other.id = own.id AND other.state = 'waiting'))
                         AND (other.id = own.id OR NOT EXISTS (SELECT 1 FROM entries WHERE about = ?1 AND kind = 'review'))
                     ORDER BY other.state = 'waiting' LIMIT 1";
        Ok(self
            .read(|sql| sql.first(query, values![id, millis(SystemTime::now())]))?
            .map_or("closed".into(), |(state,)| state))
    }

    /// Counts the calls that match, in periods of `step`.
    pub fn summary(&self, filter: &Filter, step: Duration) -> Result<Summary, Error> {
        self.read(|sql| {
            let (oldest, newest): (i64, i64) = sql.first("SELECT coalesce((SELECT min(seq) FROM entries), 0), seq FROM head", values![])?.unwrap_or_default();
            let (first, step) = (newest - SUMMARISED, i64::try_from(step.as_millis()).unwrap_or(i64::MAX).max(1));
            let (outcome, rule) = (sql.field("outcome"), sql.field("rule.text"));
            let (condition, values) = filter.condition(sql, values![first, step]);
            let query = format!("SELECT time / ?2, {outcome}, count(*) FROM entries WHERE seq > ?1 AND kind = 'call' AND {condition} GROUP BY 1, 2 ORDER BY 1");
            let counts: Vec<(i64, Option<String>, i64)> = sql.all(&query, values)?;
            let periods = counts.chunk_by(|one, other| one.0 == other.0).map(|own| {
                let count = |word| own.iter().find(|(_, outcome, _)| outcome.as_deref() == Some(word)).map_or(0, |own| own.2);
                let start = time(own.first().map_or(0, |own| own.0 * step));
                Period { start, allow: count("allow"), ask: count("ask"), block: count("block") }
            });

            let (condition, values) = filter.condition(sql, values![first, TOP_RULES]);
            let query = format!(
                "SELECT {rule}, count(*) FROM entries WHERE seq > ?1 AND {condition} AND {outcome} = 'ask' AND {rule} IS NOT NULL
                 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?2"
            );
            let rules = sql.all(&query, values)?.into_iter().map(|(rule, asks)| Asking { rule, asks }).collect();
            Ok(Summary { periods: periods.collect(), rules, partial: first >= oldest })
        })
    }
}
