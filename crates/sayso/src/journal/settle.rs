//! The one transaction that ends a decision: it rechecks limits, spends an approval, and appends the record.

use std::collections::HashMap;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use serde::Serialize;
use serde_json::json;

use super::approvals::{answer, close_all};
use super::chain::{Entry, Sealed};
use super::counts::Counts;
use super::read::record;
use super::store::{Fault, LONGEST_WAIT, Sql, values};
use super::{A_DAY, Checked, Granted, Journal, OwnDecision, Reviewer, millis};
use crate::decide::Decided;
use crate::mask::masked_text;
use crate::policies::{Charge, Event};
use crate::{Error, Outcome, Verdict};

const RETRIES_LAST: Duration = Duration::from_secs(3600);
/// How often expired rows are deleted. Each time, PostgreSQL walks past all that its vacuum has yet to clear.
const TIDYING_MILLIS: u64 = 1000;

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
pub(crate) struct Settlement {
    pub now: SystemTime,
    /// All that an approval of this call is bound to. None if no person may answer it.
    pub binding: Option<String>,
    pub is_queued: bool,
    /// Who has approved it elsewhere.
    pub confirmer: Option<Reviewer>,
    /// How long an answer lasts.
    pub expiry: Duration,
    /// The project and the agent.
    pub scope: String,
    pub session: Option<String>,
    /// The grants that together allow it.
    pub granted: Vec<Granted>,
    pub charges: Vec<Charge>,
    /// The outcomes to remember, by key.
    pub memory: Vec<(String, Outcome)>,
    pub retry: Option<Retry>,
}

/// What marks a request to a server as the same as an earlier one.
#[derive(Debug, Clone)]
pub(crate) struct Retry {
    pub key: String,
    /// A digest of the request, which must be the same too.
    pub request: String,
}

/// A decision, with all done that can be before the chain is held: its terms signed, and its record sealed.
pub(super) struct Case {
    verdict: Verdict,
    terms: Settlement,
    checked: Checked,
    sealed: Sealed,
    since: Instant,
}

pub(super) type Settled = Result<End, Fault>;

pub(super) enum End {
    Decided(Box<Verdict>),
    /// Its idempotency key had been used.
    Repeated(Reply),
}

#[derive(Clone)]
pub(super) struct Reply {
    request: String,
    id: String,
    is_queued: bool,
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

    /// Gives a verdict its last outcome. `checked` is its record as it stands so far.
    pub(crate) fn settle(&self, verdict: Verdict, mut terms: Settlement, checked: Checked) -> Result<Verdict, Error> {
        let keys = terms.charges.iter_mut().map(|own| &mut own.key).chain(terms.memory.iter_mut().map(|(key, _)| key));
        let retry = terms.retry.iter_mut().flat_map(|own| [&mut own.key, &mut own.request]);
        let others = terms.binding.iter_mut().chain(&mut terms.session).chain([&mut terms.scope]);
        keys.chain(retry).chain(others).for_each(|text| *text = self.sign(text));
        let (sealed, retry) = (Sealed::new(&checked).map_err(|fault| self.error(fault))?, terms.retry.clone());

        let case = Case { verdict, terms, checked, sealed, since: Instant::now() };
        let settled = self.cases().run(case, |cases| self.settle_together(cases));
        match settled.unwrap_or(Err(Fault::Store("Sayso failed".into()))).map_err(|fault| self.error(fault))? {
            End::Decided(verdict) => Ok(*verdict),
            End::Repeated(Reply { request, id, is_queued }) => {
                let refused = |cause: &str| Error::Refused(format!("this idempotency key {cause}"));
                retry.filter(|own| own.request == request).ok_or_else(|| refused("was used for another request"))?;
                let record = self.record(&id)?;
                Ok(Verdict::on_record(
                    id,
                    record.call().ok_or_else(|| refused("has had its record erased"))?,
                    is_queued,
                ))
            }
        }
    }

    /// All are recorded, or none is.
    fn settle_together(&self, cases: Vec<Case>) -> Vec<Settled> {
        let count = cases.len();
        let ends = match cases.iter().all(|case| case.since.elapsed() > LONGEST_WAIT) {
            // When the database is stuck, those in line must not each wait for it in turn.
            true => Err(Fault::Store("it has been busy for 5 seconds".into())),
            false => self.try_write(|sql| settle_all(sql, cases, self.last_tidied())),
        };
        ends.map_or_else(
            |fault| (0..count).map(|_| Err(fault.clone())).collect(),
            |ends| ends.into_iter().map(Ok).collect(),
        )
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

fn settle_all(sql: &mut Sql, cases: Vec<Case>, last_tidied: &AtomicI64) -> Result<Vec<End>, Fault> {
    let now = cases.iter().map(|case| millis(case.terms.now)).min().unwrap_or_default();
    if last_tidied.load(Relaxed).abs_diff(now) >= TIDYING_MILLIS {
        last_tidied.store(now, Relaxed);
        for table in ["requests", "grants", "outcomes", "replies"] {
            sql.execute(&format!("DELETE FROM {table} WHERE expires <= ?1"), values![now])?;
        }
        Counts::expire(sql, now)?;
    }
    let charges: Vec<&Charge> = cases.iter().flat_map(|case| &case.terms.charges).collect();
    let mut counts = Counts::read(sql, &charges, now)?;
    let keys: Vec<&String> = cases.iter().flat_map(|case| &case.terms.retry).map(|own| &own.key).collect();
    let query = format!("SELECT key, request, id, is_queued FROM replies WHERE key {}", sql.among());
    let rows = if keys.is_empty() { Vec::new() } else { sql.all(&query, values![json!(keys).to_string()])? };
    let mut replies: HashMap<String, Reply> =
        rows.into_iter().map(|(key, request, id, is_queued)| (key, Reply { request, id, is_queued })).collect();

    let mut ends = Vec::new();
    for mut case in cases {
        let (retry, expires) = (case.terms.retry.take(), millis(case.terms.now + RETRIES_LAST));
        if let Some(reply) = retry.as_ref().and_then(|own| replies.get(&own.key)) {
            ends.push(End::Repeated(reply.clone()));
            continue;
        }
        let verdict = settle_one(sql, case, &mut counts)?;
        if let Some(Retry { key, request }) = retry {
            sql.insert("replies", values![&key, &request, verdict.id(), verdict.queued, expires])?;
            replies.insert(key, Reply { request, id: verdict.id().into(), is_queued: verdict.queued });
        }
        ends.push(End::Decided(verdict.into()));
    }
    counts.save(sql).map(|()| ends)
}

fn settle_one(sql: &mut Sql, case: Case, counts: &mut Counts) -> Result<Verdict, Fault> {
    let Case { mut verdict, terms, mut checked, mut sealed, .. } = case;
    let (reason, may_run) = (verdict.reason().to_owned(), verdict.is_allowed() || terms.binding.is_some());
    if let Some(charge) = terms.charges.iter().find(|charge| may_run && !counts.fits(charge)) {
        verdict.exceed(charge);
        checked.basis.by_code = Outcome::Block;
    } else if let Some(binding) = &terms.binding {
        checked.approval = hear_people(sql, &mut verdict, binding, &terms)?;
    }
    if verdict.is_allowed() {
        counts.spend(sql, &terms.charges, terms.now)?;
    }
    for (key, outcome) in &terms.memory {
        let keep =
            "INSERT INTO outcomes VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE SET outcome = ?2, expires = ?3";
        sql.execute(keep, values![key, json!(outcome).to_string(), millis(terms.now + A_DAY)])?;
    }
    if verdict.outcome() != checked.outcome || verdict.reason() != reason {
        let (outcome, reason, rule) = (verdict.outcome(), masked_text(verdict.reason()), verdict.rule().cloned());
        sealed = Sealed::new(&Checked {
            outcome,
            reason,
            rule,
            events: verdict.events().iter().map(Event::masked).collect(),
            ..checked
        })?;
    }
    Entry { id: verdict.id().into(), time: terms.now, kind: "call", about: None }.append_sealed(sql, sealed)?;
    Ok(verdict)
}

/// Applies what a person has said of a stopped call, or else opens a request. Returns the approval that it spent.
fn hear_people(
    sql: &mut Sql,
    verdict: &mut Verdict,
    binding: &str,
    terms: &Settlement,
) -> Result<Option<String>, Fault> {
    let now = millis(terms.now);
    let waiting =
        "SELECT id FROM requests WHERE binding = ?1 AND state = 'waiting' AND is_queued = 1 AND expires > ?2 LIMIT 1";
    let waiting: Option<(String,)> = sql.first(waiting, values![binding, now])?;
    if let (Some(reviewer), Some((id,))) = (&terms.confirmer, &waiting) {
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
        &terms.scope,
        terms.session.as_ref(),
        verdict.rule().map(|rule| rule.text()),
    ];
    sql.execute("INSERT INTO requests VALUES (?1, ?2, ?3, ?4, 'waiting', ?5, ?6, ?7, ?8, ?9)", row).map(|()| None)
}
