//! Postgres: the only SQL in Writgate.
//!
//! [`Database`] has the few queries that span tenants. Everything else is a method of [`Store`],
//! which carries its tenant, so a query cannot be left unscoped by accident.

mod accounts;
mod audit;
mod catalog;
mod configuration;
mod connect;
mod entities;
mod grants;
mod health;
mod hosts;
mod ids;
mod ledger;
mod organisations;
mod outbox;
mod patience;
mod pool;
mod recovery;
mod sealed;
mod tallies;

use sea_orm::DatabaseConnection;
use sqlx::PgPool;
use writgate_domain::id::TenantId;

pub use self::configuration::ConfigChange;
pub use self::connect::SESSION_SETTINGS;
pub use self::entities::{
    api_key::Model as KeyRow, audit::Model as AuditRow, member::Model as MemberRow, outbox::Model as DeliveryRow,
};
pub use self::health::Waiting;
pub use self::ids::{IdRange, time_of};
pub use self::ledger::{
    COMMIT_STATEMENTS, Change, Committed, Displaced, Filter, Holder, Lane, NewFiles, Riders, Spend, Work,
};
pub use self::organisations::UsageRow;
pub use self::outbox::{DeliveryState, Letter, NewDelivery};
pub use self::pool::most_connections;
pub use self::recovery::ERA_SHIFT;
pub use self::tallies::hour_of;

use self::connect::Route;
use self::patience::Limited;
use self::pool::Pool;
use crate::Result;

#[derive(Clone)]
pub struct Database {
    pool: Pool<PgPool>,
    orm: Limited<Pool<DatabaseConnection>>,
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
        Ok(Self::on(Pool::open(Route::find(url).await?)))
    }

    fn on(pool: Pool<PgPool>) -> Self {
        Self { orm: Limited(pool.for_orm()), pool }
    }

    pub fn is_pooled(&self) -> bool {
        self.pool.route.is_pooled
    }

    pub async fn migrate(&self) -> Result<()> {
        Ok(writgate_migrations::apply(&self.orm).await?)
    }

    pub async fn ping(&self) -> Result<()> {
        Ok(self.orm.ping().await?)
    }

    pub fn of(&self, tenant: TenantId) -> Store {
        Store { database: Self::on(self.pool.for_a_tenant()), tenant }
    }
}

/// Postgres's text cannot hold U+0000.
fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
