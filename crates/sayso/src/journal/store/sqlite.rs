//! The journal in SQLite.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, Params, params_from_iter};

use super::sql::{MIGRATIONS, known_format};
use super::{Access, Connection, Fault, KEY_BYTES, LONGEST_WAIT, Row, Value, random};

/// "SAYS".
const APPLICATION_ID: u32 = 0x5341_5953;

pub struct Sqlite(rusqlite::Connection);

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        let advice = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => "; another program has held it for 5 seconds",
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => "; see whether the disk is full",
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                "; restore it, or move it aside to start a new one"
            }
            _ => "",
        };
        Self::Store(format!("{error}{advice}"))
    }
}

fn parameters(values: Row) -> impl Params {
    params_from_iter(values.into_iter().map(|value| match value {
        Value::Int(own) => rusqlite::types::Value::from(own),
        Value::Text(own) => own.into(),
    }))
}

impl Sqlite {
    /// Opens the journal in `file` and reads its key, making both if they are missing.
    pub fn open(file: &Path) -> Result<(Self, Vec<u8>), Fault> {
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(file.parent().unwrap_or(file))?;
        // Made here, as SQLite would let others read it. An existing one is left alone: closing it would drop
        // the locks of any connection in this process.
        if let Err(error) = private().create_new(true).open(file)
            && error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(error.into());
        }
        let mut own = Self::connect(file)?;
        let is_current = own.format()? == MIGRATIONS.len();
        // Processes that start together take turns to make the key and the tables.
        let mut key_file = private().create(true).open(file.with_extension("key"))?;
        key_file.lock()?;
        let key = key_in(&mut key_file)?;
        if !is_current {
            own.migrate()?;
        }
        Ok((own, key))
    }

    pub fn in_memory() -> Result<Self, Fault> {
        let mut own = Self::connect(Path::new(":memory:"))?;
        own.migrate().map(|()| own)
    }

    pub fn connect(file: &Path) -> Result<Self, Fault> {
        let connection = rusqlite::Connection::open_with_flags(file, rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(LONGEST_WAIT)?;
        connection
            .execute_batch("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA case_sensitive_like = ON")?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self(connection))
    }

    fn format(&self) -> Result<usize, Fault> {
        let query = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
                     FROM pragma_application_id, pragma_user_version";
        let (application, version, has_tables): (u32, i64, bool) =
            self.0.prepare_cached(query)?.query_row([], |row| row.try_into())?;
        if has_tables && application != APPLICATION_ID {
            return Err(Fault::Store("it is another program's database".into()));
        }
        known_format(version)
    }

    fn migrate(&mut self) -> Result<(), Fault> {
        self.0.pragma_update(None, "journal_mode", "WAL")?;
        self.begin(Access::Write)?;
        MIGRATIONS.iter().skip(self.format()?).try_for_each(|script| self.0.execute_batch(script))?;
        self.0.pragma_update(None, "application_id", APPLICATION_ID)?;
        self.0.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        self.commit()
    }
}

impl Connection for Sqlite {
    fn begin(&mut self, access: Access) -> Result<(), Fault> {
        self.execute(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" }, Vec::new())?;
        // A newer Sayso may have migrated it since it was opened.
        known_format(self.0.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?).map(drop)
    }

    fn commit(&mut self) -> Result<(), Fault> {
        self.execute("COMMIT", Vec::new())
    }

    fn roll_back(&mut self) -> bool {
        self.0.is_autocommit() || self.execute("ROLLBACK", Vec::new()).is_ok()
    }

    fn execute(&mut self, sql: &str, values: Row) -> Result<(), Fault> {
        Ok(self.0.prepare_cached(sql)?.execute(parameters(values)).map(drop)?)
    }

    fn insert(&mut self, table: &'static str, row: Row) -> Result<(), Fault> {
        self.execute(&format!("INSERT INTO {table} VALUES (?{})", ", ?".repeat(row.len().saturating_sub(1))), row)
    }

    fn scan(&mut self, sql: &str, values: Row, take: &mut dyn FnMut(Row) -> ControlFlow<()>) -> Result<(), Fault> {
        let mut statement = self.0.prepare_cached(sql)?;
        let columns = statement.column_count();
        let mut rows = statement.query(parameters(values))?;
        while let Some(row) = rows.next()? {
            let cell = |column| {
                Ok(match row.get_ref(column)? {
                    ValueRef::Integer(own) => own.into(),
                    ValueRef::Text(own) | ValueRef::Blob(own) => String::from_utf8_lossy(own).into_owned().into(),
                    ValueRef::Real(own) => own.to_string().into(),
                    ValueRef::Null => Value::Text(None),
                })
            };
            if take((0..columns).map(cell).collect::<Result<_, Fault>>()?).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn field(&self, path: &str) -> String {
        format!("(content ->> '$.{path}')")
    }

    fn among(&self) -> &'static str {
        "IN (SELECT value FROM json_each(?1))"
    }

    /// The write-ahead log still holds the old pages.
    fn scrub(&mut self) -> Result<bool, Fault> {
        Ok(!self.0.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))?)
    }
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).clone()
}

fn key_in(file: &mut File) -> io::Result<Vec<u8>> {
    let mut key = Vec::new();
    if file.read_to_end(&mut key)? < KEY_BYTES {
        let more = random::<KEY_BYTES>()?;
        file.write_all(&more)?;
        file.sync_all()?;
        key.extend(more);
    }
    Ok(key)
}
