//! One suite for both stores. It runs on SQLite, or on the PostgreSQL that `SAYSO_TEST_POSTGRES` names.
#![cfg(test)]

mod approvals;
mod records;
mod sharing;

use std::process::Command;
use std::{env, fs};

use sayso::journal::{Filter, Record, Verification};
use sayso::policies::DenyList;
use sayso::{Call, Gate, GateBuilder, Home, Journal};
use serde_json::json;
use tempfile::TempDir;

fn psql(url: &str, sql: &str) -> String {
    let result = Command::new("psql").args([url, "--no-psqlrc", "--command", sql]).output().unwrap();
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    String::from_utf8(result.stdout).unwrap()
}

/// The URL of an empty schema, if the suite runs on PostgreSQL.
fn database() -> Option<String> {
    let (url, name) = (env::var("SAYSO_TEST_POSTGRES").ok()?, format!("test_{}", fastrand::u64(..)));
    psql(&url, &format!("CREATE SCHEMA {name}"));
    Some(format!("{url}?options=-csearch_path%3D{name}"))
}

#[cfg(feature = "postgres")]
fn connect(url: &str) -> Journal {
    Journal::connect(url).unwrap()
}

#[cfg(not(feature = "postgres"))]
fn connect(_: &str) -> Journal {
    panic!("SAYSO_TEST_POSTGRES needs the feature `postgres`")
}

/// A journal, and the URL of its database if it is not in the folder.
struct Stored(TempDir, Journal, Option<String>);

impl Stored {
    fn new() -> Self {
        database().map_or_else(Self::in_file, |url| Self(tempfile::tempdir().unwrap(), connect(&url), Some(url)))
    }

    fn in_file() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::open(&Home::at(folder.path())).unwrap();
        Self(folder, journal, None)
    }

    /// The same journal, as another process would have it.
    fn again(&self) -> Journal {
        self.2.as_deref().map_or_else(|| Journal::open(&Home::at(self.0.path())).unwrap(), connect)
    }

    fn tamper(&self, sql: &str) {
        match &self.2 {
            Some(url) => drop(psql(url, sql)),
            None => rusqlite::Connection::open(self.0.path().join("journal.db")).unwrap().execute_batch(sql).unwrap(),
        }
    }

    fn gate(&self, builder: GateBuilder) -> Gate {
        builder.journal(self.1.clone()).build().unwrap()
    }

    /// Records five calls, and returns their ids.
    fn five(&self) -> [String; 5] {
        let gate = self.gate(Gate::builder().without_judge().tool_policy("deny", DenyList::new(["drop"])));
        let calls = [("get", "a"), ("drop", "a"), ("get", "b"), ("put", "b"), ("get", "b")].into_iter().zip(0..);
        let call = |((tool, run), number)| {
            Call::new(tool, json!({"note": format!("marker-{number}")}))
                .with_cwd(format!("/srv/{run}"))
                .with_run(run)
                .with_agent(run)
        };
        calls.map(|own| gate.check(&call(own)).id().to_owned()).collect::<Vec<_>>().try_into().unwrap()
    }

    fn all(&self, filter: Filter) -> Vec<Record> {
        self.1.records(filter).map(Result::unwrap).collect()
    }

    fn holds(&self, text: &str) -> bool {
        if let Some(url) = &self.2 {
            return psql(url, "SELECT * FROM entries").contains(text);
        }
        let files = fs::read_dir(self.0.path()).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
        files.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).to_lowercase().contains(text))
    }

    fn is_whole(&self) -> bool {
        matches!(self.1.verify().unwrap(), Verification::Whole { .. })
    }
}
