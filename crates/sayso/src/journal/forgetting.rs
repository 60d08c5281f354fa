//! Prunes and erases. Each leaves an entry in the chain that accounts for what is gone.

use std::time::SystemTime;

use serde_json::json;

use super::chain::Entry;
use super::read::record;
use super::store::values;
use super::{Journal, millis};
use crate::Error;

/// Pruning goes in steps, so that gates can write in between.
const PRUNED_AT_ONCE: i64 = 2000;

impl Journal {
    /// Removes the entries from before `time`, and says how many.
    pub fn prune(&self, time: SystemTime) -> Result<usize, Error> {
        let last_old =
            "SELECT coalesce((SELECT seq - 1 FROM entries WHERE time >= ?1 ORDER BY seq LIMIT 1), seq) FROM head";
        let (last_old,): (i64,) = self.read(|sql| sql.first(last_old, values![millis(time)]))?.unwrap_or_default();
        // Pruning must not hide that something was altered.
        if let super::Verification::Broken { cause, .. } = self.verify()? {
            return Err(Error::Refused(format!(
                "the chain is broken ({cause}), so nothing was pruned; see `sayso log verify`"
            )));
        }
        let mut pruned = 0;
        loop {
            let step = self.write(|sql| {
                let step = "SELECT seq, hash FROM entries WHERE seq <= ?1 ORDER BY seq LIMIT ?2";
                let step: Vec<(i64, String)> = sql.all(step, values![last_old, PRUNED_AT_ONCE])?;
                let Some((through, hash)) = step.last() else { return Ok(0) };
                sql.execute(
                    "DELETE FROM requests WHERE id IN (SELECT id FROM entries WHERE seq <= ?1)",
                    values![*through],
                )?;
                Entry::new("pruning", None).append(sql, &json!({"through": through, "hash": hash}))?;
                sql.execute("DELETE FROM entries WHERE seq <= ?1", values![*through]).map(|()| step.len())
            })?;
            if step == 0 {
                return self.leave_no_copy().map(|()| pruned);
            }
            pruned += step;
        }
    }

    /// Erases one record's content, with its reviews and labels. Its id and time stay.
    pub fn erase(&self, id: &str) -> Result<(), Error> {
        self.write(|sql| {
            let id = record(sql, id)?.id;
            sql.execute("UPDATE entries SET content = NULL WHERE id = ?1 OR about = ?1", values![&id])?;
            sql.execute("DELETE FROM requests WHERE id = ?1", values![&id])?;
            Entry::new("erasure", Some(&id)).append(sql, &json!({}))
        })?;
        self.leave_no_copy()
    }

    fn leave_no_copy(&self) -> Result<(), Error> {
        let cause = "it is gone from the journal, but a copy stays in journal.db-wal until other readers finish";
        if self.scrub()? { Ok(()) } else { Err(Error::Refused(cause.into())) }
    }
}
