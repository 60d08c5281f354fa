//! The hash chain. An entry's hash covers the hash before it, its own columns and the digest of its content, so the
//! content can be erased and the chain still checked.

use std::time::SystemTime;

use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::Serialize;
use serde_json::json;

use super::store::{Fault, random};
use super::{Journal, millis};
use crate::Error;

/// The state of the chain.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "chain", rename_all = "lowercase")]
pub enum Verification {
    /// Every entry is as it was written.
    #[non_exhaustive]
    Whole {
        /// How many there are: records, and the reviews, labels and erasures about them.
        entries: u64,
        /// The hash of the last, which covers them all.
        head: String,
    },
    /// Something was changed.
    #[non_exhaustive]
    Broken {
        /// The first entry that is not right. None if the journal is cut short.
        id: Option<String>,
        /// What is wrong with it.
        cause: String,
    },
}

/// An entry, before it has its place in the chain.
pub(super) struct Entry<'a> {
    pub id: String,
    pub time: SystemTime,
    pub kind: &'a str,
    pub about: Option<&'a str>,
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    hex(ring::digest::digest(&ring::digest::SHA256, bytes).as_ref())
}

fn link(previous: &str, seq: i64, id: &str, time: i64, kind: &str, about: Option<&str>, content: &str) -> String {
    digest(json!([previous, seq, id, time, kind, about, content]).to_string().as_bytes())
}

impl<'a> Entry<'a> {
    pub fn new(kind: &'a str, about: Option<&'a str>) -> Self {
        Self { id: ulid::Ulid::new().to_string(), time: SystemTime::now(), kind, about }
    }

    /// Adds it with `content`, which must be an object.
    pub fn append(&self, connection: &Connection, content: &impl Serialize) -> Result<(), Fault> {
        let mut content = serde_json::to_value(content)?;
        // Without it, the digest would confirm a guess at erased content.
        let salt = hex(&random::<16>()?);
        content.as_object_mut().map(|fields| fields.insert("salt".into(), salt.into()));
        let content = content.to_string();
        let (last, previous) = head(connection)?;
        let (seq, time, own) = (last + 1, millis(self.time), digest(content.as_bytes()));
        let hash = link(&previous, seq, &self.id, time, self.kind, self.about, &own);
        connection
            .prepare_cached("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![seq, self.id, time, self.kind, self.about, content, own, hash])?;
        connection.prepare_cached("UPDATE head SET seq = ?, hash = ?")?.execute(params![seq, hash])?;
        Ok(())
    }
}

fn head(connection: &Connection) -> rusqlite::Result<(i64, String)> {
    connection.prepare_cached("SELECT seq, hash FROM head")?.query_row([], |row| row.try_into())
}

impl Journal {
    /// Checks every entry against the chain.
    pub fn verify(&self) -> Result<Verification, Error> {
        self.read(|connection| {
            let pruned = "SELECT content ->> 'through', content ->> 'hash' FROM entries
                          WHERE kind = 'pruning' AND json_valid(content) ORDER BY seq DESC LIMIT 1";
            let start = connection.query_row(pruned, [], |row| Ok(row.try_into().unwrap_or_default())).optional()?;
            let (mut last, mut entries): ((i64, String), u64) = (start.unwrap_or_default(), 0);
            let mut statement = connection.prepare(
                "SELECT seq, id, time, kind, about, digest, hash, CAST(content AS BLOB), content IS NOT NULL OR EXISTS (
                     SELECT 1 FROM entries AS erasure
                     WHERE erasure.about = coalesce(own.about, own.id) AND erasure.kind = 'erasure' AND erasure.seq > own.seq)
                 FROM entries AS own ORDER BY seq",
            )?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                match follow(row, &last).unwrap_or(Err("a field has the wrong type")) {
                    Ok(own) => (last, entries) = (own, entries + 1),
                    Err(cause) => {
                        let id = row.get(1).or_else(|_| row.get(0).map(|seq: i64| format!("number {seq}")))?;
                        return Ok(Verification::Broken { id: Some(id), cause: cause.into() });
                    }
                }
            }
            Ok(if head(connection).ok().as_ref() == Some(&last) {
                Verification::Whole { entries, head: last.1 }
            } else {
                Verification::Broken { id: None, cause: "the latest entries are missing".into() }
            })
        })
    }
}

/// A row's number and hash if it follows from the last, or else what is wrong with it.
fn follow(row: &Row, (last, previous): &(i64, String)) -> rusqlite::Result<Result<(i64, String), &'static str>> {
    type Columns = (i64, String, i64, String, Option<String>, String, String, Option<Vec<u8>>, bool);
    let (seq, id, time, kind, about, own, hash, content, is_accounted_for): Columns = row.try_into()?;
    Ok(match () {
        () if last.checked_add(1) != Some(seq) => Err("entries before it are missing"),
        () if !is_accounted_for => Err("its content was removed"),
        () if content.is_some_and(|content| digest(&content) != own) => Err("its content was altered"),
        () if link(previous, seq, &id, time, &kind, about.as_deref(), &own) != hash => Err("it was altered"),
        () => Ok((seq, hash)),
    })
}
