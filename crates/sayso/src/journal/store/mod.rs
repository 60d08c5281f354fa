//! Opens the journal's database, and runs transactions on it.

mod pool;
#[cfg(feature = "postgres")]
mod postgres;
mod sql;
mod sqlite;

use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicI64;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};

use self::pool::{Connect, Pool};
pub(crate) use self::sql::{Access, Connection, Fault, FromRow, Row, Value, values};
use self::sqlite::Sqlite;
use super::batch::Batches;
use super::settle::{Case, Settled};
use super::tokens::Found;
use crate::{Error, Home};

pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(5);
const KEY_BYTES: usize = 32;
const CONNECTIONS: usize = 8;

/// A record of decisions, in SQLite or PostgreSQL. Clones share their connections, and any number of processes may
/// share the database.
#[derive(Clone)]
pub struct Journal(Arc<Store>);

struct Store {
    pool: Pool,
    /// Keeps the writers of this process from contending in the database.
    writer: Mutex<()>,
    cases: Batches<Case, Settled>,
    lookups: Batches<String, Found>,
    last_tidied: AtomicI64,
    #[cfg_attr(not(feature = "postgres"), expect(dead_code, reason = "only a copy to PostgreSQL reads it"))]
    key: Vec<u8>,
    signer: hmac::Key,
    /// What errors call it.
    name: PathBuf,
    folder: Option<PathBuf>,
    /// The process whose connections these are, unless they are only memory.
    process: Option<u32>,
}

/// A transaction.
pub(crate) struct Sql {
    connection: Box<dyn Connection>,
    /// The number and hash of the last entry, once this transaction has added one.
    pub head: Option<(i64, String)>,
}

impl Deref for Sql {
    type Target = dyn Connection;

    fn deref(&self) -> &Self::Target {
        &*self.connection
    }
}

impl DerefMut for Sql {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut *self.connection
    }
}

impl Fault {
    fn at(self, name: &Path) -> Error {
        match self {
            Self::Refused(cause) => Error::Refused(cause),
            fault => Error::Journal { path: name.into(), cause: fault.to_string() },
        }
    }
}

impl Store {
    fn new(first: impl Connection + 'static, key: Vec<u8>, name: PathBuf, connect: Option<Connect>) -> Self {
        let (most, process) = if connect.is_some() { (CONNECTIONS, Some(std::process::id())) } else { (1, None) };
        let connect = connect.unwrap_or_else(|| Box::new(|| Err(Fault::Store("it was lost".into()))));
        let (pool, signer) = (Pool::new(Box::new(first), most, connect), hmac::Key::new(hmac::HMAC_SHA256, &key));
        Self {
            pool,
            writer: Mutex::default(),
            cases: Batches::new(),
            lookups: Batches::new(),
            last_tidied: AtomicI64::new(0),
            key,
            signer,
            name,
            folder: None,
            process,
        }
    }

    fn begin(&self, access: Access) -> Result<Sql, Fault> {
        // A forked child does not hold the connections' locks, and writing through them could damage the file.
        if self.process.is_some_and(|own| own != std::process::id()) {
            return Err(Fault::Store("it was opened before this process was forked; open it afterwards".into()));
        }
        let mut sql = Sql { connection: self.pool.lend(access)?, head: None };
        match sql.begin(access) {
            Ok(()) => Ok(sql),
            Err(fault) => self.end(sql, Err(fault)),
        }
    }

    /// Commits, or undoes everything if `result` is a failure.
    fn end<T>(&self, mut sql: Sql, result: Result<T, Fault>) -> Result<T, Fault> {
        let result = result.and_then(|own| {
            if let Some((seq, hash)) = sql.head.take() {
                sql.execute("UPDATE head SET seq = ?1, hash = ?2", values![seq, hash])?;
            }
            sql.commit().map(|()| own)
        });
        let is_sound = result.is_ok() || sql.roll_back();
        self.pool.give_back(is_sound.then_some(sql.connection));
        result
    }

    fn alone<T>(&self, access: Access, work: impl FnOnce(&mut Sql) -> Result<T, Fault>) -> Result<T, Fault> {
        let mut sql = self.begin(access)?;
        // A panic must not leave the transaction open.
        let result = catch_unwind(AssertUnwindSafe(|| work(&mut sql)))
            .unwrap_or_else(|_| Err(Fault::Store("Sayso failed".into())));
        self.end(sql, result)
    }
}

impl Journal {
    /// The journal in `home`, which is made if there is none. One from a newer Sayso is refused untouched.
    pub fn open(home: &Home) -> Result<Self, Error> {
        let file = home.path().join("journal.db");
        let ((first, key), own) = (Sqlite::open(&file).map_err(|fault| fault.at(&file))?, std::path::absolute(&file));
        let own = own.map_err(Error::file(&file))?;
        let store = Store::new(first, key, file, Some(Box::new(move || Ok(Box::new(Sqlite::connect(&own)?)))));
        Ok(Self(Arc::new(Store { folder: Some(home.path().into()), ..store })))
    }

    /// A journal that ends with this process.
    pub fn in_memory() -> Result<Self, Error> {
        let name = Path::new("in memory");
        let open = || Ok(Store::new(Sqlite::in_memory()?, random::<KEY_BYTES>()?.into(), name.into(), None));
        open().map(|store| Self(Arc::new(store))).map_err(|fault: Fault| fault.at(name))
    }

    /// The journal in a PostgreSQL database, whose tables are made if they are missing. It needs the feature `postgres`.
    #[cfg(feature = "postgres")]
    pub fn connect(url: &str) -> Result<Self, Error> {
        let name = Path::new("in PostgreSQL");
        let open = || {
            let config: tokio_postgres::Config = url.replace("sslmode=verify-full", "sslmode=require").parse()?;
            let (first, key) = postgres::Postgres::open(&config)?;
            Ok(Store::new(
                first,
                key,
                name.into(),
                Some(Box::new(move || Ok(Box::new(postgres::Postgres::connect(&config)?)))),
            ))
        };
        open().map(|store| Self(Arc::new(store))).map_err(|fault: Fault| fault.at(name))
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.0.folder.as_deref()
    }

    #[cfg(feature = "postgres")]
    pub(super) fn key(&self) -> &[u8] {
        &self.0.key
    }

    /// A digest that nobody without the key can test a guess against.
    pub(super) fn sign(&self, text: &str) -> String {
        hex::encode(hmac::sign(&self.0.signer, text.as_bytes()))
    }

    pub(super) fn read<T>(&self, work: impl FnOnce(&mut Sql) -> Result<T, Fault>) -> Result<T, Error> {
        self.try_read(work).map_err(|fault| self.error(fault))
    }

    pub(super) fn try_read<T>(&self, work: impl FnOnce(&mut Sql) -> Result<T, Fault>) -> Result<T, Fault> {
        self.0.alone(Access::Read, work)
    }

    pub(super) fn read_one_moment<T>(&self, work: impl FnOnce(&mut Sql) -> Result<T, Fault>) -> Result<T, Error> {
        self.0.alone(Access::Snapshot, work).map_err(|fault| self.error(fault))
    }

    /// Does all of `work` or none, with no other writer in any process.
    pub(super) fn write<T>(&self, work: impl FnOnce(&mut Sql) -> Result<T, Fault>) -> Result<T, Error> {
        self.try_write(work).map_err(|fault| self.error(fault))
    }

    pub(super) fn try_write<T>(&self, work: impl FnOnce(&mut Sql) -> Result<T, Fault>) -> Result<T, Fault> {
        let _turn = self.0.writer.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.alone(Access::Write, work)
    }

    pub(super) fn cases(&self) -> &Batches<Case, Settled> {
        &self.0.cases
    }

    pub(super) fn lookups(&self) -> &Batches<String, Found> {
        &self.0.lookups
    }

    /// When this process last deleted what had expired.
    pub(super) fn last_tidied(&self) -> &AtomicI64 {
        &self.0.last_tidied
    }

    pub(super) fn error(&self, fault: Fault) -> Error {
        fault.at(&self.0.name)
    }

    /// Clears away what was deleted, and says whether nothing is left of it.
    pub(super) fn scrub(&self) -> Result<bool, Error> {
        let _turn = self.0.writer.lock().unwrap_or_else(PoisonError::into_inner);
        let mut connection = self.0.pool.lend(Access::Write).map_err(|fault| self.error(fault))?;
        let result = connection.scrub();
        self.0.pool.give_back(Some(connection));
        result.map_err(|fault| self.error(fault))
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Journal").field(&self.0.name).finish()
    }
}

pub(super) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("the system gave no random bytes"))?;
    Ok(bytes)
}
