//! The journal in PostgreSQL. Statements without a result travel with the next query, to save round trips.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::poll_immediate;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::runtime::Runtime;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, NoTls, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::sql::{MIGRATIONS, known_format, values};
use super::{Access, Connection, Fault, KEY_BYTES, LONGEST_WAIT, Row, Value, random};

/// A replica that stalls must not hold the chain. Every hot query has an index, which a plan made while a table was
/// small would pass over.
const SESSION: &str = "SET lock_timeout = '5s'; SET idle_in_transaction_session_timeout = '10s';
                       SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off";
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// "SAYS".
const MIGRATION_LOCK: u32 = 0x5341_5953;

pub struct Postgres {
    client: Client,
    /// None only while it is dropped.
    runtime: Option<Runtime>,
    statements: HashMap<String, Statement>,
    waiting: Vec<(Statement, Parameters)>,
    /// New rows, by their table.
    rows: BTreeMap<&'static str, Vec<Row>>,
    is_in_transaction: bool,
    has_failed: bool,
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        let cause = error
            .as_db_error()
            .map(|own| own.message().into())
            .or(error.source().map(|cause| format!("{error}: {cause}")));
        Self::Store(cause.unwrap_or_else(|| error.to_string()))
    }
}

type Parameters = Vec<(Box<dyn ToSql + Send + Sync>, Type)>;

fn lent(parameters: &Parameters) -> impl ExactSizeIterator<Item = &(dyn ToSql + Sync)> {
    parameters.iter().map(|(own, _)| &**own as &(dyn ToSql + Sync))
}

/// PostgreSQL's text cannot hold a NUL. In an entry's content, JSON has escaped it already.
fn storable(text: String) -> String {
    if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text }
}

fn parameters(values: Row) -> Parameters {
    let typed = |value| match value {
        Value::Int(own) => (Box::new(own) as Box<_>, Type::INT8),
        Value::Text(own) => (Box::new(own.map(storable)) as Box<_>, Type::TEXT),
    };
    values.into_iter().map(typed).collect()
}

/// An array for each column.
fn columns(rows: Vec<Row>) -> Parameters {
    let mut columns = vec![(Vec::new(), Vec::new()); rows.first().map_or(0, Vec::len)];
    for row in rows {
        for (value, (numbers, texts)) in row.into_iter().zip(&mut columns) {
            match value {
                Value::Int(own) => numbers.push(own),
                Value::Text(own) => texts.push(own.map(storable)),
            }
        }
    }
    let typed = |(numbers, texts): (Vec<_>, Vec<_>)| match texts.is_empty() {
        true => (Box::new(numbers) as Box<_>, Type::INT8_ARRAY),
        false => (Box::new(texts) as Box<_>, Type::TEXT_ARRAY),
    };
    columns.into_iter().map(typed).collect()
}

async fn within<T>(time: Duration, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T, Fault> {
    Ok(tokio::time::timeout(time, work).await.map_err(|_| Fault::Store("it did not answer in time".into()))??)
}

fn tls() -> Result<MakeRustlsConnect, rustls::Error> {
    let builder = rustls::ClientConfig::builder_with_provider(Arc::new(crate::http::crypto()))
        .with_safe_default_protocol_versions()?;
    Ok(MakeRustlsConnect::new(builder.with_platform_verifier()?.with_no_client_auth()))
}

impl Postgres {
    /// Connects, brings the tables up to date, and reads the journal's key.
    pub fn open(config: &Config) -> Result<(Self, Vec<u8>), Fault> {
        let mut own = Self::connect(config)?;
        // Replicas that start together take turns.
        own.script(&format!("BEGIN; SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"))?;
        let sql: &mut dyn Connection = &mut own;
        if !sql.exists("SELECT 1 WHERE getdatabaseencoding() = 'UTF8'", values![])? {
            return Err(Fault::Store("its database must have the encoding UTF8".into()));
        }
        if !sql.exists("SELECT 1 WHERE to_regclass('sayso') IS NOT NULL", values![])? {
            let key = hex::encode(random::<KEY_BYTES>()?);
            own.script(&format!(
                "CREATE TABLE sayso (format BIGINT NOT NULL, key TEXT NOT NULL); INSERT INTO sayso VALUES (0, '{key}')"
            ))?;
        }
        let sql: &mut dyn Connection = &mut own;
        let (version, key): (i64, String) =
            sql.first("SELECT format, key FROM sayso", values![])?.unwrap_or((-1, String::new()));
        for (script, format) in MIGRATIONS.iter().zip(1..).skip(known_format(version)?) {
            own.script(&format!("{} UPDATE sayso SET format = {format}", script.replace(" INTEGER", " BIGINT")))?;
        }
        own.script("COMMIT")?;
        Ok((own, hex::decode(key).map_err(|_| Fault::Store("its key is damaged".into()))?))
    }

    pub fn connect(config: &Config) -> Result<Self, Fault> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let tls = (config.get_ssl_mode() == SslMode::Require)
            .then(tls)
            .transpose()
            .map_err(|error| Fault::Store(error.to_string()))?;
        let client = runtime.block_on(within(LONGEST_WAIT, async {
            match tls {
                Some(tls) => config.connect(tls).await.map(|(client, link)| (client, drop(tokio::spawn(link)))),
                None => config.connect(NoTls).await.map(|(client, link)| (client, drop(tokio::spawn(link)))),
            }
        }));
        let (statements, waiting, rows) = Default::default();
        let mut own = Self {
            client: client?.0,
            runtime: Some(runtime),
            statements,
            waiting,
            rows,
            is_in_transaction: false,
            has_failed: false,
        };
        own.script(SESSION).map(|()| own)
    }

    /// Sends what waits, and then does `work` without pausing for the answers.
    fn run<T>(&mut self, work: impl AsyncFnOnce(&Client) -> Result<T, Fault>) -> Result<T, Fault> {
        let (waiting, client) = (std::mem::take(&mut self.waiting), &self.client);
        let runtime = self.runtime.as_ref().ok_or_else(|| Fault::Store("it is closed".into()))?;
        let result = runtime.block_on(async {
            let mut sent = Vec::new();
            for (statement, values) in &waiting {
                // A statement goes out when it is first polled.
                let mut answer = Box::pin(client.execute_raw(statement, lent(values)));
                match poll_immediate(&mut answer).await {
                    Some(result) => drop(result?),
                    None => sent.push(answer),
                }
            }
            let (earlier, own) =
                tokio::join!(within(LONGEST_SILENCE, futures_util::future::try_join_all(sent)), work(client));
            earlier.and(own)
        });
        self.has_failed |= result.is_err();
        result
    }

    fn script(&mut self, sql: &str) -> Result<(), Fault> {
        self.run(async |client| within(LONGEST_SILENCE, client.batch_execute(sql)).await)
    }

    fn statement(&mut self, sql: &str, values: &Parameters) -> Result<Statement, Fault> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let types: Vec<Type> = values.iter().map(|(_, kind)| kind.clone()).collect();
        let statement = self
            .run(async |client| within(LONGEST_SILENCE, client.prepare_typed(&sql.replace('?', "$"), &types)).await)?;
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }

    fn queue(&mut self, sql: &str, values: Parameters) -> Result<(), Fault> {
        let statement = self.statement(sql, &values)?;
        self.waiting.push((statement, values));
        Ok(())
    }

    /// Whatever comes next must see the new rows.
    fn queue_rows(&mut self) -> Result<(), Fault> {
        for (table, rows) in std::mem::take(&mut self.rows) {
            let columns = columns(rows);
            let places: Vec<String> = (1..=columns.len()).map(|place| format!("?{place}")).collect();
            self.queue(&format!("INSERT INTO {table} SELECT * FROM unnest({})", places.join(", ")), columns)?;
        }
        Ok(())
    }
}

fn cells(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let cell = |(place, column): (usize, &tokio_postgres::Column)| match *column.type_() {
        Type::INT8 => row.try_get(place).map(Value::Int),
        Type::INT4 => row.try_get::<_, Option<i32>>(place).map(|own| Value::Int(own.map(Into::into))),
        Type::BOOL => row.try_get::<_, Option<bool>>(place).map(Value::from),
        _ => row.try_get(place).map(Value::Text),
    };
    row.columns().iter().enumerate().map(cell).collect()
}

impl Connection for Postgres {
    fn begin(&mut self, access: Access) -> Result<(), Fault> {
        self.is_in_transaction = access != Access::Read;
        match access {
            Access::Read => Ok(()),
            Access::Snapshot => self.script(
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0",
            ),
            Access::Write => {
                self.execute("BEGIN ISOLATION LEVEL READ COMMITTED", values![])?;
                let sql: &mut dyn Connection = self;
                known_format(sql.first("SELECT format FROM sayso FOR UPDATE", values![])?.map_or(-1, |(own,)| own))
                    .map(drop)
            }
        }
    }

    fn commit(&mut self) -> Result<(), Fault> {
        self.queue_rows()?;
        if std::mem::take(&mut self.is_in_transaction) { self.script("COMMIT") } else { Ok(()) }
    }

    fn roll_back(&mut self) -> bool {
        self.waiting.clear();
        self.rows.clear();
        !self.has_failed && (!std::mem::take(&mut self.is_in_transaction) || self.script("ROLLBACK").is_ok())
    }

    fn execute(&mut self, sql: &str, values: Row) -> Result<(), Fault> {
        self.queue_rows().and_then(|()| self.queue(sql, parameters(values)))
    }

    fn insert(&mut self, table: &'static str, row: Row) -> Result<(), Fault> {
        self.rows.entry(table).or_default().push(row);
        Ok(())
    }

    fn scan(&mut self, sql: &str, values: Row, take: &mut dyn FnMut(Row) -> ControlFlow<()>) -> Result<(), Fault> {
        self.queue_rows()?;
        let values = parameters(values);
        let statement = self.statement(sql, &values)?;
        self.run(async |client| {
            let mut rows = pin!(within(LONGEST_SILENCE, client.query_raw(&statement, lent(&values))).await?);
            while let Some(row) = within(LONGEST_SILENCE, rows.try_next()).await?
                && take(cells(&row)?).is_continue()
            {}
            Ok(())
        })
    }

    /// Its JSON cannot give a text with a NUL either.
    fn field(&self, path: &str) -> String {
        format!(r"(replace(content, '\u0000', '\ufffd')::json #>> '{{{}}}')", path.replace('.', ","))
    }

    fn among(&self) -> &'static str {
        "= ANY (ARRAY(SELECT json_array_elements_text(?1::json)))"
    }

    /// That is left to PostgreSQL's own vacuum.
    fn scrub(&mut self) -> Result<bool, Fault> {
        Ok(true)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // A plain drop would panic on an async caller's thread.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
