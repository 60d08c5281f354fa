//! Leave that goes beyond one call: a rule is set aside for a while, for one agent in one project.

use std::time::{Duration, SystemTime};

use sayso_effects::words::excerpt;
use serde::Serialize;
use serde_json::json;

use super::approvals::answer;
use super::chain::Entry;
use super::store::{Fault, Sql, values};
use super::{A_DAY, Journal, Reviewer, millis, time};
use crate::Error;

/// How far a grant reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Span {
    /// The call's conversation, for at most a day.
    Conversation,
    /// Any conversation, for this long and at most a year.
    For(Duration),
}

/// A rule that is set aside.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Grant {
    /// The id of the verdict that it was given on.
    pub id: String,
    /// The rule's sentence.
    pub rule: String,
    /// Who gave it.
    pub by: String,
    /// Whether it is for one conversation.
    pub for_conversation: bool,
    /// When it ends.
    #[serde(with = "humantime_serde")]
    pub expires: SystemTime,
}

/// A grant, as the gate needs it.
pub(crate) struct Granted {
    pub id: String,
    pub rule: String,
    pub by: String,
}

impl Journal {
    /// [Approves](Self::approve) a call, and sets aside the rule that stopped it. Whatever else would stop a call still does.
    pub fn grant(&self, id: &str, span: Span, reviewer: &Reviewer) -> Result<(), Error> {
        self.write(|sql| {
            let id = answer(sql, id, reviewer, true)?;
            let (scope, session, rule): (String, Option<String>, Option<String>) =
                sql.first("SELECT scope, session, rule FROM requests WHERE id = ?1", values![&id])?.unwrap_or_default();
            let refused = |cause| Fault::Refused(format!("{id} {cause}; approve the one call instead"));
            let rule =
                rule.ok_or_else(|| refused("was not stopped by a sentence of a policy, so there is no rule to grant"))?;
            let (session, length) = match span {
                Span::Conversation => (Some(session.ok_or_else(|| refused("names no conversation"))?), A_DAY),
                Span::For(length) => (None, length.min(A_DAY * 366)),
            };
            let expires = millis(SystemTime::now() + length);
            sql.execute("DELETE FROM grants WHERE id = ?1", values![&id])?;
            let row = values![&id, scope, session.as_ref(), &rule, &reviewer.name, expires];
            sql.execute("INSERT INTO grants VALUES (?1, ?2, ?3, ?4, ?5, ?6)", row)?;
            let content =
                json!({"rule": rule, "by": reviewer.name, "for_conversation": session.is_some(), "expires": expires});
            Entry::new("grant", Some(&id)).append(sql, &content)
        })
    }

    /// The grants in force.
    pub fn grants(&self) -> Result<Vec<Grant>, Error> {
        let query = "SELECT id, rule, granter, session IS NOT NULL, expires FROM grants WHERE expires > ?1 ORDER BY id";
        let grant = |(id, rule, by, for_conversation, expires)| Grant {
            id,
            rule,
            by,
            for_conversation,
            expires: time(expires),
        };
        Ok(self.read(|sql| sql.all(query, values![millis(SystemTime::now())]))?.into_iter().map(grant).collect())
    }

    /// Ends a grant, with the approval that came with it if that is unspent.
    pub fn revoke(&self, id: &str, reviewer: &Reviewer) -> Result<(), Error> {
        let id = id.trim().to_uppercase();
        self.write(|sql| {
            if !end_grant(sql, &id, reviewer)? {
                return Err(Fault::Refused(format!("no grant has the id `{}`", excerpt(&id))));
            }
            sql.execute("UPDATE requests SET state = 'closed' WHERE id = ?1 AND state = 'approved'", values![&id])
        })
    }

    pub(crate) fn grants_for(
        &self,
        scope: &str,
        session: Option<&str>,
        now: SystemTime,
    ) -> Result<Vec<Granted>, Error> {
        let query = "SELECT id, rule, granter FROM grants WHERE scope = ?1 AND (session IS NULL OR session = ?2) AND expires > ?3";
        let values = values![self.sign(scope), session.map(|session| self.sign(session)), millis(now)];
        Ok(self
            .read(|sql| sql.all(query, values))?
            .into_iter()
            .map(|(id, rule, by)| Granted { id, rule, by })
            .collect())
    }
}

/// Says whether there was one.
pub(super) fn end_grant(sql: &mut Sql, id: &str, reviewer: &Reviewer) -> Result<bool, Fault> {
    let was_there = sql.exists("DELETE FROM grants WHERE id = ?1 RETURNING id", values![id])?;
    if was_there {
        Entry::new("revocation", Some(id)).append(sql, &json!({"by": reviewer.name, "note": reviewer.note}))?;
    }
    Ok(was_there)
}
