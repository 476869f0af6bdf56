//! Postgres: the only SQL in Writgate.
//!
//! [`Database`] has the few queries that span tenants. Everything else is a method of [`Store`],
//! which carries its tenant, so a query cannot be left unscoped by accident.

mod accounts;
mod audit;
mod catalog;
mod configuration;
mod entities;
mod grants;
mod hosts;
mod ids;
mod ledger;
mod organisations;
mod outbox;
mod patience;
mod recovery;
mod sealed;
mod tallies;

use std::time::Duration;

use sea_orm::{DatabaseConnection, SqlxPostgresConnector};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgConnection, PgPool};
use writgate_domain::id::TenantId;

pub use self::configuration::ConfigChange;
pub use self::entities::{
    api_key::Model as KeyRow, audit::Model as AuditRow, member::Model as MemberRow, outbox::Model as DeliveryRow,
};
pub use self::ids::{IdRange, time_of};
pub use self::ledger::{
    COMMIT_STATEMENT, Change, Committed, Displaced, Filter, Holder, Lane, NewFiles, Riders, Spend, Work,
};
pub use self::organisations::UsageRow;
pub use self::outbox::{DeliveryState, Letter, NewDelivery};
pub use self::recovery::ERA_SHIFT;
pub use self::tallies::hour_of;

use self::patience::{Limited, still_answers};
use crate::{Error, Result};

const CONNECT_PATIENCE: Duration = Duration::from_secs(3);
/// For everything but grouped commits, which have a connection for each runtime.
const POOL_SIZE: u32 = 16;

/// Every query here has an index, and plans that are made while a table is small must still use it
/// once the table has grown. Commits must reach the disk whatever the server's default. A statement
/// whose connection we have given up must not go on waiting for a lock, where the server's system can tell.
pub const SESSION_SETTINGS: &str = "
    SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_bitmapscan = off;
    SET plan_cache_mode = force_generic_plan; SET enable_sort = off; SET jit = off;
    SET default_transaction_isolation = 'read committed'; SET idle_in_transaction_session_timeout = '60s';
    DO 'BEGIN SET client_connection_check_interval = 2000; EXCEPTION WHEN invalid_parameter_value THEN END';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

#[derive(Clone)]
pub struct Database {
    pool: PgPool,
    orm: Limited<DatabaseConnection>,
}

/// One tenant's part of the database.
#[derive(Clone)]
pub struct Store {
    database: Database,
    tenant: TenantId,
}

/// Brings the schema up to date, and does nothing else.
pub async fn migrate(url: &str) -> Result<()> {
    Database::connect(url).await?.migrate().await
}

impl Database {
    pub async fn connect(url: &str) -> Result<Self> {
        let malformed = |cause: &dyn std::fmt::Display| {
            Error::Setting(format!(
                "WRITGATE_DATABASE_URL must look like postgres://USER:PASSWORD@HOST/DATABASE: {cause}"
            ))
        };
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(malformed(&"it has another scheme, or none"));
        }
        let options = url.parse::<PgConnectOptions>().map_err(|error| malformed(&error))?.disable_statement_logging();
        // The pool would try again until its time is up, and then report only that.
        let first = connect_alone(&options).await.map_err(|error| {
            Error::Setting(format!(
                "cannot connect to WRITGATE_DATABASE_URL ({}:{}): {error}",
                options.get_host(),
                options.get_port()
            ))
        })?;
        first.close().await?;
        let pool = PgPoolOptions::new()
            .max_connections(POOL_SIZE)
            .acquire_timeout(CONNECT_PATIENCE)
            .test_before_acquire(false)
            .before_acquire(|connection, about| {
                Box::pin(
                    async move { Ok(about.idle_for < Duration::from_millis(250) || still_answers(connection).await?) },
                )
            })
            .after_release(|connection, _| Box::pin(still_answers(connection)))
            .after_connect(|connection, _| Box::pin(configure(connection)))
            .connect_lazy_with(options);
        Ok(Self { orm: Limited(SqlxPostgresConnector::from_sqlx_postgres_pool(pool.clone())), pool })
    }

    pub async fn migrate(&self) -> Result<()> {
        Ok(writgate_migrations::apply(&self.orm).await?)
    }

    pub async fn ping(&self) -> Result<()> {
        Ok(self.orm.ping().await?)
    }

    pub fn of(&self, tenant: TenantId) -> Store {
        Store { database: self.clone(), tenant }
    }
}

async fn connect_alone(options: &PgConnectOptions) -> Result<PgConnection> {
    let connecting = async {
        let mut connection = options.connect().await?;
        configure(&mut connection).await?;
        Ok(connection)
    };
    tokio::time::timeout(CONNECT_PATIENCE, connecting)
        .await
        .unwrap_or_else(|_| Err(Error::unavailable("the database did not answer in time")))
}

async fn configure(connection: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::Executor::execute(connection, SESSION_SETTINGS).await.map(drop)
}

/// Postgres's text cannot hold U+0000.
fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
