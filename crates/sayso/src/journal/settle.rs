//! The one transaction that ends a decision: it rechecks limits, spends an approval, and appends the record.

use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde_json::json;

use super::approvals::{answer, close_all};
use super::chain::Entry;
use super::read::record;
use super::store::{Fault, Sql, values};
use super::{A_DAY, Checked, Granted, Journal, OwnDecision, Reviewer, millis};
use crate::decide::Decided;
use crate::policies::Charge;
use crate::{Error, Outcome, Verdict};

const RETRIES_LAST: Duration = Duration::from_secs(3600);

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
    pub retry: Option<&'a Retry>,
}

/// What marks a request to a server as the same as an earlier one.
#[derive(Debug, Clone)]
pub(crate) struct Retry {
    pub key: String,
    /// A digest of the request, which must be the same too.
    pub request: String,
}

impl Journal {
    /// Records a decision of your own under `name`, and returns the record's id.
    pub fn record_decision<O: Serialize>(&self, name: &str, decided: &Decided<O>) -> Result<String, Error> {
        let entry = Entry::new("decision", None);
        self.write(|sql| {
            let own = OwnDecision {
                name: name.into(),
                outcome: serde_json::to_value(&decided.outcome)?,
                path: decided.path.iter().map(serde_json::to_value).collect::<Result<_, _>>()?,
                via: decided.via,
                answers: serde_json::from_value(json!(decided.answers))?,
                model: decided.model.clone(),
                ms: decided.elapsed.as_micros() as f64 / 1000.0,
            };
            entry.append(sql, &own)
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
        let retry = terms.retry.map(|retry| (self.sign(&retry.key), self.sign(&retry.request)));
        let settled = self.write_together(|sql| {
            sweep(sql, now)?;
            if let Some((key, request)) = &retry
                && let Some((earlier, id, is_queued)) = sql.first::<(String, String, bool)>("SELECT request, id, is_queued FROM replies WHERE key = ?1", values![key])?
            {
                return Ok(Err((earlier == *request).then_some((id, is_queued))));
            }
            let mut exceeded = None;
            for charge in terms.charges.iter().filter(|_| verdict.is_allowed() || binding.is_some()) {
                exceeded = exceeded.or((!charge.fits(self.sum(sql, &charge.key, now)?)).then_some(charge));
            }
            let mut approval = None;
            if let Some(charge) = exceeded {
                verdict.ruling = verdict.ruling.clone().overruled(Outcome::Block, &*charge.refusal);
                verdict.ruling.rule = None;
            } else if let Some(binding) = &binding {
                approval = self.hear_people(sql, &mut verdict, binding, &terms)?;
            }
            for charge in Charge::distinct(&terms.charges).filter(|own| verdict.is_allowed() && own.amount > 0) {
                let key = self.sign(&charge.key);
                sql.execute("INSERT INTO charges VALUES (?1, ?2, ?3)", values![&key, millis(terms.now + charge.window), charge.amount])?;
                let add = "INSERT INTO totals VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET amount = totals.amount + ?2";
                sql.execute(add, values![key, charge.amount])?;
            }
            for (key, outcome) in &terms.memory {
                let keep = "INSERT INTO outcomes VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE SET outcome = ?2, expires = ?3";
                sql.execute(keep, values![self.sign(key), json!(outcome).to_string(), millis(terms.now + A_DAY)])?;
            }
            if let Some((key, request)) = &retry {
                let row = values![key, request, verdict.id(), verdict.queued, millis(terms.now + RETRIES_LAST)];
                sql.execute("INSERT INTO replies VALUES (?1, ?2, ?3, ?4, ?5)", row)?;
            }
            let mut checked = content(&verdict, approval);
            checked.basis.by_code = exceeded.map_or(checked.basis.by_code, |_| Outcome::Block);
            Entry { id: verdict.id().into(), time: terms.now, kind: "call", about: None }
                .append(sql, &checked)?;
            Ok(Ok(verdict))
        })?;
        settled.or_else(|earlier| {
            let refused = |cause: &str| Error::Refused(format!("this idempotency key {cause}"));
            let (id, is_queued) = earlier.ok_or_else(|| refused("was used for another request"))?;
            let record = self.record(&id)?;
            Ok(Verdict::on_record(id, record.call().ok_or_else(|| refused("has had its record erased"))?, is_queued))
        })
    }

    /// Applies what a person has said of a stopped call, or else opens a request. Returns the approval that it spent.
    fn hear_people(
        &self,
        sql: &mut Sql,
        verdict: &mut Verdict,
        binding: &str,
        terms: &Settlement,
    ) -> Result<Option<String>, Fault> {
        let now = millis(terms.now);
        let waiting = "SELECT id FROM requests WHERE binding = ?1 AND state = 'waiting' AND is_queued = 1 AND expires > ?2 LIMIT 1";
        let waiting: Option<(String,)> = sql.first(waiting, values![binding, now])?;
        if let (Manner::Confirm(reviewer), Some((id,))) = (terms.manner, &waiting) {
            answer(sql, id, reviewer, true)?;
        }
        // One who approved a question has not overridden a block that came later.
        let answered = "SELECT id FROM requests WHERE binding = ?1 AND state IN ('approved', 'denied')
                        AND (state = 'denied' OR is_block >= ?2) AND expires > ?3";
        let is_block = verdict.outcome() == Outcome::Block;
        let answered: Option<String> = sql.first(answered, values![binding, is_block, now])?.map(|(id,)| id);
        let review = answered.as_ref().map(|id| record(sql, id)).transpose()?.and_then(|record| record.review);
        let mut all_stand = true;
        for grant in &terms.granted {
            all_stand &= sql.exists("SELECT 1 FROM grants WHERE id = ?1", values![&grant.id])?;
        }
        let (outcome, reason) = match (&review, terms.granted.first().filter(|_| all_stand)) {
            (Some(review), _) => (if review.approved { Outcome::Allow } else { Outcome::Block }, review.to_string()),
            (None, Some(grant)) => (Outcome::Allow, format!("granted by {} on {}", grant.by, grant.id)),
            (None, None) => (verdict.outcome(), verdict.reason().into()),
        };
        verdict.ruling = verdict.ruling.clone().overruled(outcome, reason);
        if outcome == Outcome::Allow {
            close_all(sql, binding)?;
            return Ok(answered.filter(|_| review.is_some()));
        }
        verdict.queued = terms.is_queued && review.is_none();
        verdict.is_news = verdict.queued && waiting.is_none();
        let row = values![
            verdict.id(),
            binding,
            is_block,
            verdict.queued,
            millis(terms.now + A_DAY),
            terms.expiry.as_millis() as i64,
            self.sign(&terms.scope),
            terms.session.map(|session| self.sign(session)),
            verdict.rule().map(|rule| rule.text()),
        ];
        sql.execute("INSERT INTO requests VALUES (?1, ?2, ?3, ?4, 'waiting', ?5, ?6, ?7, ?8, ?9)", row).map(|()| None)
    }

    pub(crate) fn spent(&self, key: &str, now: SystemTime) -> Result<i64, Error> {
        self.read(|sql| self.sum(sql, key, millis(now)))
    }

    fn sum(&self, sql: &mut Sql, key: &str, now: i64) -> Result<i64, Fault> {
        let query = "SELECT CAST(amount - (SELECT coalesce(sum(amount), 0) FROM charges WHERE key = ?1 AND expires <= ?2) AS BIGINT)
                     FROM totals WHERE key = ?1";
        Ok(sql.first(query, values![self.sign(key), now])?.map_or(0, |(sum,)| sum))
    }

    pub(crate) fn last_outcomes(&self, keys: &[String], now: SystemTime) -> Result<Vec<Option<Outcome>>, Error> {
        let last = |sql: &mut Sql, key: &str| {
            let query = "SELECT outcome FROM outcomes WHERE key = ?1 AND expires > ?2";
            let text: Option<(String,)> = sql.first(query, values![self.sign(key), millis(now)])?;
            Ok(text.map(|(own,)| serde_json::from_str(&own)).transpose()?)
        };
        keys.iter().map(|key| self.read(|sql| last(sql, key))).collect()
    }
}

/// Clears away what has expired, once in a transaction.
fn sweep(sql: &mut Sql, now: i64) -> Result<(), Fault> {
    const STEPS: [&str; 7] = [
        "UPDATE totals SET amount = amount - (SELECT sum(amount) FROM charges WHERE key = totals.key AND expires <= ?1)
         WHERE key IN (SELECT key FROM charges WHERE expires <= ?1)",
        "DELETE FROM totals WHERE amount = 0 AND key IN (SELECT key FROM charges WHERE expires <= ?1)",
        "DELETE FROM charges WHERE expires <= ?1",
        "DELETE FROM requests WHERE expires <= ?1",
        "DELETE FROM grants WHERE expires <= ?1",
        "DELETE FROM outcomes WHERE expires <= ?1",
        "DELETE FROM replies WHERE expires <= ?1",
    ];
    if std::mem::replace(&mut sql.is_swept, true) {
        return Ok(());
    }
    STEPS.iter().try_for_each(|step| sql.execute(step, values![now]))
}
