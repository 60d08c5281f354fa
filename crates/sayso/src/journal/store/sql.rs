//! The seam between the journal and a database. Its SQL is what SQLite and PostgreSQL share, with parameters as `?1`.

use std::io;
use std::ops::ControlFlow;

/// Each takes a journal from one format to the next. A released one never changes.
pub const MIGRATIONS: [&str; 2] = [include_str!("format-1.sql"), include_str!("format-2.sql")];

#[derive(Debug, Clone, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Store(String),
    #[error("a record cannot be read ({0}); `sayso log verify` finds it")]
    Content(String),
    #[error("{0}")]
    Refused(String),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Store(error.to_string())
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Content(error.to_string())
    }
}

/// Refuses a format that this Sayso does not know.
pub fn known_format(version: i64) -> Result<usize, Fault> {
    usize::try_from(version).ok().filter(|own| *own <= MIGRATIONS.len()).ok_or_else(|| {
        let most = MIGRATIONS.len();
        Fault::Store(format!("it has format {version}, from a newer Sayso; this one reads up to {most}, so upgrade it"))
    })
}

/// A parameter or a cell. A null has a type, as PostgreSQL needs that.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Int(Option<i64>),
    Text(Option<String>),
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Int(None) | Self::Text(None))
    }
}

pub type Row = Vec<Value>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Access {
    /// Each statement sees what is committed.
    Read,
    /// All statements see one moment.
    Snapshot,
    /// There is no other writer, in any process.
    Write,
}

pub trait Connection: Send {
    fn begin(&mut self, access: Access) -> Result<(), Fault>;

    fn commit(&mut self) -> Result<(), Fault>;

    /// Says whether the connection can still be used.
    fn roll_back(&mut self) -> bool;

    /// It may wait until the next query or the commit, and its failure then shows there.
    fn execute(&mut self, sql: &str, values: Row) -> Result<(), Fault>;

    /// Adds a whole row. It may wait too, and go with others for the same table.
    fn insert(&mut self, table: &'static str, row: Row) -> Result<(), Fault>;

    fn scan(&mut self, sql: &str, values: Row, take: &mut dyn FnMut(Row) -> ControlFlow<()>) -> Result<(), Fault>;

    /// The SQL for the text at a dotted path in an entry's `content`.
    fn field(&self, path: &str) -> String;

    /// The SQL that tests a value against the texts of `?1`, which is a JSON array.
    fn among(&self) -> &'static str;

    /// Clears away what was deleted, outside any transaction. Says whether nothing is left.
    fn scrub(&mut self) -> Result<bool, Fault>;
}

impl dyn Connection + '_ {
    pub fn all<T: FromRow>(&mut self, sql: &str, values: Row) -> Result<Vec<T>, Fault> {
        let mut rows = Vec::new();
        self.scan(sql, values, &mut |row| {
            rows.push(row);
            ControlFlow::Continue(())
        })?;
        rows.into_iter().map(T::from_row).collect()
    }

    pub fn first<T: FromRow>(&mut self, sql: &str, values: Row) -> Result<Option<T>, Fault> {
        Ok(self.all(sql, values)?.into_iter().next())
    }

    pub fn exists(&mut self, sql: &str, values: Row) -> Result<bool, Fault> {
        Ok(self.first::<Row>(sql, values)?.is_some())
    }
}

macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::journal::store::Value::from($value)),*] };
}
pub(crate) use values;

macro_rules! into_value {
    ($($kind:ty => $variant:ident),*) => {$(
        impl From<$kind> for Value {
            fn from(own: $kind) -> Self {
                Self::$variant(Some(own.into()))
            }
        }

        impl From<Option<$kind>> for Value {
            fn from(own: Option<$kind>) -> Self {
                Self::$variant(own.map(Into::into))
            }
        }
    )*};
}
into_value!(i64 => Int, bool => Int, String => Text, &String => Text, &str => Text);

pub trait FromValue: Sized {
    fn from_value(value: Value) -> Option<Self>;
}

impl FromValue for i64 {
    fn from_value(value: Value) -> Option<Self> {
        if let Value::Int(own) = value { own } else { None }
    }
}

impl FromValue for bool {
    fn from_value(value: Value) -> Option<Self> {
        i64::from_value(value).map(|own| own != 0)
    }
}

impl FromValue for String {
    fn from_value(value: Value) -> Option<Self> {
        if let Value::Text(own) = value { own } else { None }
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_value(value).map(Some) }
    }
}

pub trait FromRow: Sized {
    fn from_row(row: Row) -> Result<Self, Fault>;
}

impl FromRow for Row {
    fn from_row(row: Row) -> Result<Self, Fault> {
        Ok(row)
    }
}

macro_rules! from_row {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: FromValue, $($rest: FromValue),*> FromRow for ($first, $($rest),*) {
            fn from_row(row: Row) -> Result<Self, Fault> {
                let mut cells = row.into_iter();
                let mut read = || Some(($first::from_value(cells.next()?)?, $($rest::from_value(cells.next()?)?),*));
                read().ok_or_else(|| Fault::Content("a field has the wrong type".into()))
            }
        }
        from_row!($($rest)*);
    };
}
from_row!(A B C D E F G H I);
