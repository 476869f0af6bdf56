//! Opening connections, and the settings that every statement runs under.
//!
//! A direct connection takes the settings once. Behind PgBouncer each transaction may get another of
//! the server's connections, so each takes them anew, and no statement runs outside of one.

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, Row};

use crate::{Error, Result};

pub const CONNECT_PATIENCE: Duration = Duration::from_secs(3);
const PROTOCOL_VIOLATION: &str = "08P01";

/// A statement whose connection we have given up must not go on waiting for a lock, where the server's system can tell.
pub static SESSION_SETTINGS: LazyLock<String> = LazyLock::new(|| {
    format!(
        "SET default_transaction_isolation = 'read committed'; {};
         DO 'BEGIN SET client_connection_check_interval = 2000; EXCEPTION WHEN invalid_parameter_value OR undefined_object THEN END'",
        settings(false)
    )
});
/// Another client of the pooler may have left its own search path, as `pg_dump` does.
pub static TRANSACTION_SETTINGS: LazyLock<String> = LazyLock::new(|| {
    format!("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path TO DEFAULT; {}", settings(true))
});

/// A frozen process must not keep its locks: grouped commits may be waiting behind them.
const BRIEF: &str = "SET LOCAL idle_in_transaction_session_timeout = '3s'";
static BEGIN: LazyLock<String> = LazyLock::new(|| format!("BEGIN; {BRIEF}"));
static BEGIN_POOLED: LazyLock<String> = LazyLock::new(|| format!("BEGIN; {}; {BRIEF}", *TRANSACTION_SETTINGS));

/// Every query here has an index, and plans that are made while a table is small must still use it
/// once the table has grown. Commits must reach the disk and the standby, whatever the server's default.
fn settings(is_local: bool) -> String {
    let set = if is_local { "SET LOCAL" } else { "SET" };
    format!(
        "{set} enable_seqscan = off; {set} enable_hashjoin = off; {set} enable_mergejoin = off;
         {set} enable_bitmapscan = off; {set} enable_sort = off; {set} plan_cache_mode = force_generic_plan;
         {set} jit = off; {set} idle_in_transaction_session_timeout = '60s';
         SELECT set_config('synchronous_commit', 'on', {is_local})
         WHERE current_setting('synchronous_commit') IN ('off', 'local')"
    )
}

/// How the database is reached.
pub struct Route {
    pub options: PgConnectOptions,
    pub is_pooled: bool,
    /// This role may turn `wal_init_zero` off, and the operator has made no choice about it.
    pub may_skip_wal_zeros: AtomicBool,
}

impl Route {
    /// Connects at once, since a pool would try again until its time is up, and then report only that.
    pub async fn find(url: &str) -> Result<Self> {
        let malformed = |cause: &dyn std::fmt::Display| {
            Error::Setting(format!(
                "WRITGATE_DATABASE_URL must look like postgres://USER:PASSWORD@HOST/DATABASE: {cause}"
            ))
        };
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(malformed(&"it has another scheme, or none"));
        }
        let options = url.parse::<PgConnectOptions>().map_err(|error| malformed(&error))?;
        if let Some(name) = unknown_tls_parameter(url) {
            return Err(malformed(&format_args!("`{name}` is not one of sslmode, sslrootcert, sslcert and sslkey")));
        }
        let place = format!("{}:{}", options.get_host(), options.get_port());
        // PgBouncer refuses `extra_float_digits`, which only affects text.
        let found = patiently(Self::probe(options.extra_float_digits(None).disable_statement_logging())).await;
        found.map_err(|error| Error::Setting(format!("cannot connect to WRITGATE_DATABASE_URL ({place}): {error}")))
    }

    async fn probe(options: PgConnectOptions) -> sqlx::Result<Self> {
        let direct = connect_if_direct(&options).await?;
        let is_pooled = direct.is_none();
        let mut connection = match direct {
            Some(connection) => connection,
            None => options.connect().await?,
        };
        let can_prepare = !is_pooled || keeps_prepared_statements(&mut connection).await?;
        let may_skip_wal_zeros = may_skip_wal_zeros(&mut connection).await.into();
        connection.close().await?;
        let options = if can_prepare { options } else { options.statement_cache_capacity(0) };
        Ok(Self { options, is_pooled, may_skip_wal_zeros })
    }

    pub async fn connect(&self) -> Result<PgConnection> {
        patiently(async {
            let mut connection = self.options.connect().await?;
            configure(&mut connection, self.is_pooled).await?;
            Ok(connection)
        })
        .await
    }

    /// For a transaction that waits for nothing but Postgres.
    pub fn begin(&self) -> &'static str {
        if self.is_pooled { &BEGIN_POOLED } else { &BEGIN }
    }
}

/// sqlx passes over what it does not know, so a slip would leave the connection unchecked.
fn unknown_tls_parameter(url: &str) -> Option<String> {
    let known =
        ["sslmode", "sslrootcert", "sslcert", "sslkey", "ssl-mode", "ssl-root-cert", "ssl-ca", "ssl-cert", "ssl-key"];
    let url = url::Url::parse(url).ok()?;
    url.query_pairs()
        .map(|(name, _)| name.into_owned())
        .find(|name| name.to_lowercase().starts_with("ssl") && !known.contains(&&name[..]))
}

pub async fn configure(connection: &mut PgConnection, is_pooled: bool) -> sqlx::Result<()> {
    if is_pooled { Ok(()) } else { connection.execute(SESSION_SETTINGS.as_str()).await.map(drop) }
}

/// PgBouncer refuses a start-up option that it does not know, or is told to drop it.
async fn connect_if_direct(options: &PgConnectOptions) -> sqlx::Result<Option<PgConnection>> {
    let mut connection = match options.clone().options([("writgate.direct", "yes")]).connect().await {
        Err(sqlx::Error::Database(error)) if error.code().is_some_and(|code| code == PROTOCOL_VIOLATION) => {
            return Ok(None);
        }
        connection => connection?,
    };
    let arrived = connection.fetch_one("SELECT current_setting('writgate.direct', true) = 'yes' IS TRUE").await?;
    if arrived.try_get(0)? { Ok(Some(connection)) } else { connection.close().await.map(|()| None) }
}

/// From 1.21 on it can, under names of its own. Otherwise one client's name could run another's statement.
async fn keeps_prepared_statements(connection: &mut PgConnection) -> sqlx::Result<bool> {
    connection.execute("BEGIN").await?;
    let sql = "SELECT name FROM pg_prepared_statements WHERE statement = current_query()";
    let name: String = sqlx::query_scalar(sql).fetch_one(&mut *connection).await?;
    let is_renamed = name.starts_with("PGBOUNCER_");
    connection.execute(if is_renamed { "COMMIT" } else { "DEALLOCATE ALL; COMMIT" }).await?;
    Ok(is_renamed)
}

async fn may_skip_wal_zeros(connection: &mut PgConnection) -> bool {
    let sql =
        "SELECT set_config(name, 'off', true) FROM pg_settings WHERE name = 'wal_init_zero' AND source = 'default'";
    connection.fetch_all(sql).await.is_ok_and(|rows| !rows.is_empty())
}

async fn patiently<T>(connecting: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(CONNECT_PATIENCE, connecting).await;
    Ok(outcome.map_err(|_| Error::unavailable("the database did not answer in time"))??)
}
