//! The hash chain. An entry's hash covers the hash before it, its own columns and the digest of its content, so the
//! content can be erased and the chain still checked.

use std::ops::ControlFlow;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::json;

use super::store::{Fault, FromRow, Row, Sql, Value, random, values};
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

pub(crate) fn digest(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

fn link(previous: &str, seq: i64, id: &str, time: i64, kind: &str, about: Option<&str>, content: &str) -> String {
    digest(json!([previous, seq, id, time, kind, about, content]).to_string().as_bytes())
}

/// An entry's content and its digest, which can be made before the chain is held.
pub(super) struct Sealed {
    content: String,
    digest: String,
}

impl Sealed {
    pub fn new(fields: &impl Serialize) -> Result<Self, Fault> {
        #[derive(Serialize)]
        struct Salted<T> {
            #[serde(flatten)]
            fields: T,
            /// Without it, the digest would confirm a guess at erased content.
            salt: String,
        }
        let content = serde_json::to_string(&Salted { fields, salt: hex::encode(random::<16>()?) })?;
        Ok(Self { digest: digest(content.as_bytes()), content })
    }
}

impl<'a> Entry<'a> {
    pub fn new(kind: &'a str, about: Option<&'a str>) -> Self {
        Self { id: ulid::Ulid::new().to_string(), time: SystemTime::now(), kind, about }
    }

    /// Adds it with `content`, which must be an object.
    pub fn append(&self, sql: &mut Sql, content: &impl Serialize) -> Result<(), Fault> {
        self.append_sealed(sql, Sealed::new(content)?)
    }

    pub fn append_sealed(&self, sql: &mut Sql, Sealed { content, digest: own }: Sealed) -> Result<(), Fault> {
        let (last, previous) = head(sql)?.ok_or_else(|| Fault::Store("its head is missing".into()))?;
        let (seq, time) = (last + 1, millis(self.time));
        let hash = link(&previous, seq, &self.id, time, self.kind, self.about, &own);
        let row = values![seq, &self.id, time, self.kind, self.about, content, own, &hash];
        sql.head = Some((seq, hash));
        sql.insert("entries", row)
    }
}

/// The number and hash of the last entry.
pub(super) fn head(sql: &mut Sql) -> Result<Option<(i64, String)>, Fault> {
    sql.head.clone().map_or_else(|| sql.first("SELECT seq, hash FROM head", values![]), |own| Ok(Some(own)))
}

impl Journal {
    /// Checks every entry against the chain.
    pub fn verify(&self) -> Result<Verification, Error> {
        self.read_one_moment(verify)
    }
}

pub(super) fn verify(sql: &mut Sql) -> Result<Verification, Fault> {
    #[derive(Default, serde::Deserialize)]
    struct Pruning {
        through: i64,
        hash: String,
    }
    let prunings: Vec<(Option<String>,)> =
        sql.all("SELECT content FROM entries WHERE kind = 'pruning' ORDER BY seq DESC", values![])?;
    let start: Pruning =
        prunings.into_iter().find_map(|(content,)| serde_json::from_str(&content?).ok()).unwrap_or_default();
    let (mut last, mut entries, mut broken) = ((start.through, start.hash), 0, None);
    let query = "SELECT seq, id, time, kind, about, digest, hash, content, content IS NOT NULL OR EXISTS (
                     SELECT 1 FROM entries AS erasure
                     WHERE erasure.about = coalesce(own.about, own.id) AND erasure.kind = 'erasure' AND erasure.seq > own.seq)
                 FROM entries AS own ORDER BY seq";
    sql.scan(query, values![], &mut |row| {
        let id = match row.as_slice() {
            [_, Value::Text(Some(id)), ..] => id.clone(),
            _ => format!("number {}", last.0.saturating_add(1)),
        };
        match follow(row, &last) {
            Ok(own) => (last, entries) = (own, entries + 1),
            Err(cause) => broken = Some(Verification::Broken { id: Some(id), cause: cause.into() }),
        }
        if broken.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(match broken {
        Some(broken) => broken,
        None if head(sql)?.as_ref() == Some(&last) => Verification::Whole { entries, head: last.1 },
        None => Verification::Broken { id: None, cause: "the latest entries are missing".into() },
    })
}

/// A row's number and hash if it follows from the last, or else what is wrong with it.
fn follow(row: Row, (last, previous): &(i64, String)) -> Result<(i64, String), &'static str> {
    type Columns = (i64, String, i64, String, Option<String>, String, String, Option<String>, bool);
    let (seq, id, time, kind, about, own, hash, content, is_accounted_for) =
        Columns::from_row(row).map_err(|_| "a field has the wrong type")?;
    match () {
        () if last.checked_add(1) != Some(seq) => Err("entries before it are missing"),
        () if !is_accounted_for => Err("its content was removed"),
        () if content.is_some_and(|content| digest(content.as_bytes()) != own) => Err("its content was altered"),
        () if link(previous, seq, &id, time, &kind, about.as_deref(), &own) != hash => Err("it was altered"),
        () => Ok((seq, hash)),
    }
}
