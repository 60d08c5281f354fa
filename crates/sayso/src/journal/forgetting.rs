//! Prunes and erases. Each leaves an entry in the chain that accounts for what is gone.

use std::time::SystemTime;

use rusqlite::OptionalExtension;
use serde_json::json;

use super::chain::Entry;
use super::read::record;
use super::{Journal, millis};
use crate::Error;

/// Pruning goes in steps, so that gates can write in between.
const PRUNED_AT_ONCE: i64 = 2000;

impl Journal {
    /// Removes the entries from before `time`, and says how many.
    pub fn prune(&self, time: SystemTime) -> Result<usize, Error> {
        let last_old =
            "SELECT coalesce((SELECT seq - 1 FROM entries WHERE time >= ? ORDER BY seq LIMIT 1), seq) FROM head";
        let last_old: i64 =
            self.read(|connection| Ok(connection.query_row(last_old, [millis(time)], |row| row.get(0))?))?;
        // Pruning must not hide that something was altered.
        if let super::Verification::Broken { cause, .. } = self.verify()? {
            return Err(Error::Refused(format!(
                "the chain is broken ({cause}), so nothing was pruned; see `sayso log verify`"
            )));
        }
        let mut pruned = 0;
        loop {
            let step = self.write(|connection| {
                let end = "SELECT seq, hash FROM entries WHERE seq <= min(?, (SELECT min(seq) FROM entries) + ?) ORDER BY seq DESC";
                let end = connection.query_row(end, [last_old, PRUNED_AT_ONCE], |row| row.try_into()).optional()?;
                let Some((through, hash)): Option<(i64, String)> = end else { return Ok(0) };
                connection.execute("DELETE FROM requests WHERE id IN (SELECT id FROM entries WHERE seq <= ?)", [through])?;
                Entry::new("pruning", None).append(connection, &json!({"through": through, "hash": hash}))?;
                Ok(connection.execute("DELETE FROM entries WHERE seq <= ?", [through])?)
            })?;
            if step == 0 {
                return self.scrub().map(|()| pruned);
            }
            pruned += step;
        }
    }

    /// Erases one record's content, with its reviews and labels. Its id and time stay.
    pub fn erase(&self, id: &str) -> Result<(), Error> {
        self.write(|connection| {
            let id = record(connection, id)?.id;
            connection.execute("UPDATE entries SET content = NULL WHERE id = ?1 OR about = ?1", [&id])?;
            connection.execute("DELETE FROM requests WHERE id = ?", [&id])?;
            Entry::new("erasure", Some(&id)).append(connection, &json!({}))
        })?;
        self.scrub()
    }

    /// Empties the write-ahead log, which still holds the old pages.
    fn scrub(&self) -> Result<(), Error> {
        let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
        let is_busy = self.connected(|connection| Ok(connection.query_row(checkpoint, [], |row| row.get(0))?))?;
        let cause = "it is gone from the journal, but a copy stays in journal.db-wal until other readers finish";
        if is_busy { Err(Error::Refused(cause.into())) } else { Ok(()) }
    }
}
