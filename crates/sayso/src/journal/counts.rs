//! How much of each rate limit is used.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde_json::json;

use super::store::{Fault, Sql, values};
use super::{Journal, millis};
use crate::Error;
use crate::policies::Charge;

/// The totals that a transaction needs, by their signed keys, each with whether it has changed.
pub(super) struct Counts(BTreeMap<String, (i64, bool)>);

impl Counts {
    /// Reads the totals that `charges` go to. One may still hold what has left its window, but only if they all fit anyway.
    pub fn read(sql: &mut Sql, charges: &[&Charge], now: i64) -> Result<Self, Fault> {
        let (stored, wanted) =
            (Self::stored(sql, charges)?, charges.iter().fold(0, |sum: i64, own| sum.saturating_add(own.amount)));
        if charges.iter().all(|own| stored.total(own).saturating_add(wanted) <= own.most) {
            return Ok(stored);
        }
        Self::expire(sql, now).and_then(|()| Self::stored(sql, charges))
    }

    /// Takes off what has left its window.
    pub fn expire(sql: &mut Sql, now: i64) -> Result<(), Fault> {
        const EXPIRY: [&str; 3] = [
            "UPDATE totals SET amount = amount - (SELECT sum(amount) FROM charges WHERE key = totals.key AND expires <= ?1)
             WHERE key IN (SELECT key FROM charges WHERE expires <= ?1)",
            "DELETE FROM totals WHERE amount = 0 AND key IN (SELECT key FROM charges WHERE expires <= ?1)",
            "DELETE FROM charges WHERE expires <= ?1",
        ];
        EXPIRY.iter().try_for_each(|step| sql.execute(step, values![now]))
    }

    fn stored(sql: &mut Sql, charges: &[&Charge]) -> Result<Self, Fault> {
        if charges.is_empty() {
            return Ok(Self(BTreeMap::new()));
        }
        let keys: Vec<&String> = charges.iter().map(|own| &own.key).collect();
        let query = format!("SELECT key, amount FROM totals WHERE key {}", sql.among());
        let totals: Vec<(String, i64)> = sql.all(&query, values![json!(keys).to_string()])?;
        Ok(Self(totals.into_iter().map(|(key, amount)| (key, (amount, false))).collect()))
    }

    pub fn fits(&self, charge: &Charge) -> bool {
        charge.fits(self.total(charge))
    }

    fn total(&self, charge: &Charge) -> i64 {
        self.0.get(&charge.key).map_or(0, |(amount, _)| *amount)
    }

    pub fn spend(&mut self, sql: &mut Sql, charges: &[Charge], now: SystemTime) -> Result<(), Fault> {
        for charge in Charge::distinct(charges).filter(|own| own.amount > 0) {
            let total = self.0.entry(charge.key.clone()).or_default();
            *total = (total.0 + charge.amount, true);
            sql.insert("charges", values![&charge.key, millis(now + charge.window), charge.amount])?;
        }
        Ok(())
    }

    pub fn save(self, sql: &mut Sql) -> Result<(), Fault> {
        let keep = "INSERT INTO totals VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET amount = ?2";
        let mut changed = self.0.into_iter().filter(|(_, (_, has_changed))| *has_changed);
        changed.try_for_each(|(key, (amount, _))| sql.execute(keep, values![key, amount]))
    }
}

impl Journal {
    pub(crate) fn spent(&self, key: &str, now: SystemTime) -> Result<i64, Error> {
        let query = "SELECT CAST(amount - (SELECT coalesce(sum(amount), 0) FROM charges WHERE key = ?1 AND expires <= ?2) AS BIGINT)
                     FROM totals WHERE key = ?1";
        Ok(self.read(|sql| sql.first(query, values![self.sign(key), millis(now)]))?.map_or(0, |(sum,)| sum))
    }
}
