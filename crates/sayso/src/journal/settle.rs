//! The one transaction that ends a decision: it rechecks limits, spends an approval, and appends the record.

use std::time::{Duration, SystemTime};

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde_json::json;

use super::approvals::{answer, close_all};
use super::chain::Entry;
use super::read::record;
use super::store::Fault;
use super::{A_DAY, Checked, Granted, Journal, OwnDecision, Reviewer, millis};
use crate::decide::Decided;
use crate::policies::Charge;
use crate::{Error, Outcome, Verdict};

/// What a verdict is wanted for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Manner<'a> {
    Check,
    /// The call runs whatever it says.
    Watch,
    /// A person has approved the call elsewhere.
    Confirm(&'a Reviewer),
}

/// What the journal needs, beside a verdict, to make it final.
pub(crate) struct Settlement<'a> {
    pub manner: Manner<'a>,
    pub now: SystemTime,
    /// All that an approval of this call is bound to. None if no person may answer it.
    pub binding: Option<String>,
    pub is_queued: bool,
    /// How long an answer lasts.
    pub expiry: Duration,
    /// The project and the agent.
    pub scope: String,
    pub session: Option<&'a str>,
    /// The grants that together allow it.
    pub granted: Vec<Granted>,
    pub charges: Vec<Charge>,
    /// The outcomes to remember, by key.
    pub memory: Vec<(String, Outcome)>,
}

impl Journal {
    /// Records a decision of your own under `name`, and returns the record's id.
    pub fn record_decision<O: Serialize>(&self, name: &str, decided: &Decided<O>) -> Result<String, Error> {
        let entry = Entry::new("decision", None);
        self.write(|connection| {
            let own = OwnDecision {
                name: name.into(),
                outcome: serde_json::to_value(&decided.outcome)?,
                path: decided.path.iter().map(serde_json::to_value).collect::<Result<_, _>>()?,
                via: decided.via,
                answers: serde_json::from_value(json!(decided.answers))?,
                model: decided.model.clone(),
                ms: decided.elapsed.as_micros() as f64 / 1000.0,
            };
            entry.append(connection, &own)
        })?;
        Ok(entry.id)
    }

    /// Gives a verdict its last outcome. `content` makes the record from it, and from the id of any approval that it spent.
    pub(crate) fn settle(
        &self,
        mut verdict: Verdict,
        terms: Settlement,
        content: impl FnOnce(&Verdict, Option<String>) -> Checked,
    ) -> Result<Verdict, Error> {
        let (now, binding) = (millis(terms.now), terms.binding.as_ref().map(|binding| self.sign(binding)));
        self.write(|connection| {
            for table in ["requests", "grants", "charges", "outcomes"] {
                connection.prepare_cached(&format!("DELETE FROM {table} WHERE expires <= ?"))?.execute([now])?;
            }
            let mut exceeded = None;
            for charge in terms.charges.iter().filter(|_| verdict.is_allowed() || binding.is_some()) {
                exceeded = exceeded.or((!charge.fits(self.sum(connection, &charge.key, now)?)).then_some(charge));
            }
            let mut approval = None;
            if let Some(charge) = exceeded {
                verdict.ruling = verdict.ruling.clone().overruled(Outcome::Block, &*charge.refusal);
                verdict.ruling.rule = None;
            } else if let Some(binding) = &binding {
                approval = self.hear_people(connection, &mut verdict, binding, &terms)?;
            }
            for charge in Charge::distinct(&terms.charges).filter(|_| verdict.is_allowed()) {
                let values = params![self.sign(&charge.key), millis(terms.now + charge.window), charge.amount];
                connection.prepare_cached("INSERT INTO charges VALUES (?, ?, ?)")?.execute(values)?;
            }
            for (key, outcome) in &terms.memory {
                let values = params![self.sign(key), json!(outcome).to_string(), millis(terms.now + A_DAY)];
                connection.prepare_cached("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)")?.execute(values)?;
            }
            let mut checked = content(&verdict, approval);
            checked.basis.by_code = exceeded.map_or(checked.basis.by_code, |_| Outcome::Block);
            Entry { id: verdict.id().into(), time: terms.now, kind: "call", about: None }
                .append(connection, &checked)?;
            Ok(verdict)
        })
    }

    /// Applies what a person has said of a stopped call, or else opens a request. Returns the approval that it spent.
    fn hear_people(
        &self,
        connection: &Connection,
        verdict: &mut Verdict,
        binding: &str,
        terms: &Settlement,
    ) -> Result<Option<String>, Fault> {
        if let Manner::Confirm(reviewer) = terms.manner {
            let waiting = "SELECT id FROM requests WHERE binding = ? AND state = 'waiting' AND is_queued";
            let waiting: Option<String> = connection.query_row(waiting, [binding], |row| row.get(0)).optional()?;
            waiting.map(|id| answer(connection, &id, reviewer, true)).transpose()?;
        }
        // One who approved a question has not overridden a block that came later.
        let answered = "SELECT id FROM requests WHERE binding = ? AND state IN ('approved', 'denied')
                        AND (state = 'denied' OR is_block >= ?)";
        let is_block = verdict.outcome() == Outcome::Block;
        let answered: Option<String> =
            connection.prepare_cached(answered)?.query_row(params![binding, is_block], |row| row.get(0)).optional()?;
        let review = answered.as_ref().map(|id| record(connection, id)).transpose()?.and_then(|record| record.review);
        let mut stands = connection.prepare_cached("SELECT 1 FROM grants WHERE id = ?")?;
        let all_stand =
            terms.granted.iter().try_fold(true, |all, grant| stands.exists([&grant.id]).map(|own| all && own))?;
        let (outcome, reason) = match (&review, terms.granted.first().filter(|_| all_stand)) {
            (Some(review), _) => (if review.approved { Outcome::Allow } else { Outcome::Block }, review.to_string()),
            (None, Some(grant)) => (Outcome::Allow, format!("granted by {} on {}", grant.by, grant.id)),
            (None, None) => (verdict.outcome(), verdict.reason().into()),
        };
        verdict.ruling = verdict.ruling.clone().overruled(outcome, reason);
        if outcome == Outcome::Allow {
            close_all(connection, binding)?;
            return Ok(answered.filter(|_| review.is_some()));
        }
        verdict.queued = terms.is_queued && review.is_none();
        connection.prepare_cached("INSERT INTO requests VALUES (?, ?, ?, ?, 'waiting', ?, ?, ?, ?, ?)")?.execute(
            params![
                verdict.id(),
                binding,
                is_block,
                verdict.queued,
                millis(terms.now + A_DAY),
                terms.expiry.as_millis() as i64,
                self.sign(&terms.scope),
                terms.session.map(|session| self.sign(session)),
                verdict.rule().map(|rule| rule.text()),
            ],
        )?;
        Ok(None)
    }

    pub(crate) fn spent(&self, key: &str, now: SystemTime) -> Result<i64, Error> {
        self.read(|connection| self.sum(connection, key, millis(now)))
    }

    fn sum(&self, connection: &Connection, key: &str, now: i64) -> Result<i64, Fault> {
        let query = "SELECT coalesce(sum(amount), 0) FROM charges WHERE key = ? AND expires > ?";
        Ok(connection.prepare_cached(query)?.query_row(params![self.sign(key), now], |row| row.get(0))?)
    }

    pub(crate) fn last_outcomes(&self, keys: &[String], now: SystemTime) -> Result<Vec<Option<Outcome>>, Error> {
        let last = |connection: &Connection, key: &str| {
            let mut statement =
                connection.prepare_cached("SELECT outcome FROM outcomes WHERE key = ? AND expires > ?")?;
            let text: Option<String> =
                statement.query_row(params![self.sign(key), millis(now)], |row| row.get(0)).optional()?;
            Ok(text.as_deref().map(serde_json::from_str).transpose()?)
        };
        keys.iter().map(|key| self.read(|connection| last(connection, key))).collect()
    }
}
