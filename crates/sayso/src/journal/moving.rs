//! Copies a journal into PostgreSQL.

use std::ops::ControlFlow;

use super::chain::{head, verify};
use super::store::{Fault, Sql, Value, values};
use super::{Journal, Verification};
use crate::Error;

const TABLES: [&str; 8] = ["entries", "requests", "grants", "charges", "totals", "outcomes", "replies", "tokens"];
/// How many rows are sent before their answers are heard.
const ROWS_AT_ONCE: usize = 200;

impl Journal {
    /// Copies all of this journal, with its queue, counts, tokens and key, into a PostgreSQL database whose journal is
    /// empty, and says how many entries that was. The copy is whole or not made, and this one is left as it is.
    pub fn copy_to(&self, url: &str) -> Result<u64, Error> {
        let target = Self::connect(url)?;
        self.read_one_moment(|source| {
            let whole = verify(source)?;
            let Verification::Whole { entries, .. } = whole else {
                return Err(Fault::Refused(
                    "the chain is broken, so nothing was copied; see `sayso log verify`".into(),
                ));
            };
            Ok(target.write(|target| {
                if head(target)?.is_none_or(|(seq, _)| seq != 0) {
                    return Err(Fault::Refused("that database has a journal already, so nothing was copied".into()));
                }
                TABLES.iter().try_for_each(|table| copy(table, source, target))?;
                target.execute("UPDATE sayso SET key = ?1", values![hex::encode(self.key())])?;
                target.head = head(source)?;
                if verify(target)? == whole {
                    Ok(entries)
                } else {
                    Err(Fault::Store("the copy differs, and was undone".into()))
                }
            }))
        })?
    }
}

fn copy(table: &str, source: &mut Sql, target: &mut Sql) -> Result<(), Fault> {
    let (mut result, mut count) = (Ok(()), 0_usize);
    source.scan(&format!("SELECT * FROM {table}"), values![], &mut |row| {
        // A null that was read has no type to give a parameter.
        let (mut places, mut values) = (Vec::new(), Vec::<Value>::new());
        for value in row {
            places.push(if value.is_null() { "NULL".into() } else { format!("?{}", values.len() + 1) });
            values.extend(Some(value).filter(|own| !own.is_null()));
        }
        count += 1;
        result = target.execute(&format!("INSERT INTO {table} VALUES ({})", places.join(", ")), values);
        if result.is_ok() && count.is_multiple_of(ROWS_AT_ONCE) {
            result = target.exists("SELECT 1", values![]).map(drop);
        }
        if result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    result
}
