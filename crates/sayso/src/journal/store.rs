//! Opens the journal's database, and runs transactions on it.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use super::chain::hex;
use crate::{Error, Home};

/// Each takes a journal from one format to the next. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("format-1.sql")];
/// "SAYS".
const APPLICATION_ID: u32 = 0x5341_5953;
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const KEY_BYTES: usize = 32;

/// A record of decisions in SQLite. Clones share one connection, and any number of processes may share the file.
#[derive(Debug, Clone)]
pub struct Journal(Arc<Store>);

#[derive(Debug)]
struct Store {
    connection: Mutex<Connection>,
    key: hmac::Key,
    file: Option<PathBuf>,
    process: u32,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("{}{}", .0, advice(.0))]
    Database(#[from] rusqlite::Error),
    #[error("a record cannot be read ({0}); `sayso log verify` finds it")]
    Content(#[from] serde_json::Error),
    #[error(transparent)]
    File(#[from] io::Error),
    #[error("{0}")]
    Refused(String),
}

fn advice(error: &rusqlite::Error) -> &'static str {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => "; another program has held it for 5 seconds",
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => "; see whether the disk is full",
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "; restore it, or move it aside to start a new one"
        }
        _ => "",
    }
}

impl Fault {
    fn in_file(self, file: Option<&Path>) -> Error {
        match self {
            Self::Refused(cause) => Error::Refused(cause),
            fault => Error::Journal { path: file.unwrap_or(Path::new("in memory")).into(), cause: fault.to_string() },
        }
    }
}

impl Journal {
    /// The journal in `home`, which is made if there is none. One from a newer Sayso is refused untouched.
    pub fn open(home: &Home) -> Result<Self, Error> {
        let file = home.path().join("journal.db");
        let open = || {
            let mut folder = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
            folder.recursive(true).create(home.path())?;
            // Made here, as SQLite would let others read it. An existing one is left alone: closing it would drop
            // the locks of any connection in this process.
            if let Err(error) = private().create_new(true).open(&file)
                && error.kind() != io::ErrorKind::AlreadyExists
            {
                return Err(error.into());
            }
            let mut connection = Connection::open(&file)?;
            connection.busy_timeout(LONGEST_WAIT)?;
            let is_current = format(&connection)? == MIGRATIONS.len();
            // Processes that start together take turns to make the key and the tables.
            let mut key_file = private().create(true).open(home.path().join("journal.key"))?;
            key_file.lock()?;
            let key = key_in(&mut key_file)?;
            if !is_current {
                migrate(&mut connection)?;
            }
            Self::new(connection, &key, Some(file.clone()))
        };
        open().map_err(|fault: Fault| fault.in_file(Some(&file)))
    }

    /// A journal that ends with this process.
    pub fn in_memory() -> Result<Self, Error> {
        let open = || {
            let mut connection = Connection::open_in_memory()?;
            migrate(&mut connection)?;
            Self::new(connection, &random::<KEY_BYTES>()?, None)
        };
        open().map_err(|fault: Fault| fault.in_file(None))
    }

    fn new(connection: Connection, key: &[u8], file: Option<PathBuf>) -> Result<Self, Fault> {
        connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")?;
        connection.set_prepared_statement_cache_capacity(32);
        Ok(Self(Arc::new(Store {
            connection: connection.into(),
            key: hmac::Key::new(hmac::HMAC_SHA256, key),
            file,
            process: std::process::id(),
        })))
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.0.file.as_deref()?.parent()
    }

    /// A digest that nobody without the key can test a guess against.
    pub(super) fn sign(&self, text: &str) -> String {
        hex(hmac::sign(&self.0.key, text.as_bytes()).as_ref())
    }

    pub(super) fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, Error> {
        self.transaction(TransactionBehavior::Deferred, work)
    }

    /// Does all of `work` or none, with no other writer in any process.
    pub(super) fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, Error> {
        self.transaction(TransactionBehavior::Immediate, work)
    }

    fn transaction<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        self.connected(|connection| {
            let transaction = connection.transaction_with_behavior(behavior)?;
            // A newer Sayso may have migrated it since it was opened.
            format(&transaction)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
    }

    pub(super) fn connected<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T, Fault>) -> Result<T, Error> {
        // A forked child does not hold the connection's locks, and writing through it could damage the file.
        if self.0.file.is_some() && self.0.process != std::process::id() {
            let cause = io::Error::other("it was opened before this process was forked; open it afterwards");
            return Err(Fault::File(cause).in_file(self.0.file.as_deref()));
        }
        let mut connection = self.0.connection.lock().unwrap_or_else(PoisonError::into_inner);
        work(&mut connection).map_err(|fault| fault.in_file(self.0.file.as_deref()))
    }
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).clone()
}

pub(super) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("the system gave no random bytes"))?;
    Ok(bytes)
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

fn format(connection: &Connection) -> Result<usize, Fault> {
    let query = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    let (application, version, has_tables): (u32, u32, bool) =
        connection.prepare_cached(query)?.query_row([], |row| row.try_into())?;
    let cause = match version as usize {
        _ if has_tables && application != APPLICATION_ID => "it is another program's database".into(),
        version if version > MIGRATIONS.len() => {
            format!(
                "it has format {version}, from a newer Sayso; this one reads up to {}, so upgrade it",
                MIGRATIONS.len()
            )
        }
        version => return Ok(version),
    };
    Err(io::Error::other(cause).into())
}

fn migrate(connection: &mut Connection) -> Result<(), Fault> {
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    MIGRATIONS.iter().skip(format(&transaction)?).try_for_each(|script| transaction.execute_batch(script))?;
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(transaction.commit()?)
}
