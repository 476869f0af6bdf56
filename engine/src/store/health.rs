//! What the database says of itself, and of the work that waits in it.

use chrono::{DateTime, Utc};
use sqlx::FromRow;
use uuid::Uuid;

use super::{Database, time_of};
use crate::Result;

#[derive(FromRow)]
pub struct Server {
    pub version: i32,
    pub is_standby: bool,
    pub has_fsync: bool,
    pub has_full_page_writes: bool,
    pub has_autovacuum: bool,
    pub standbys: i64,
    /// All of them, for a role that may not see their states.
    pub synchronous_standbys: i64,
    pub has_synchronous_names: bool,
    pub free_connections: i64,
    /// Over a network, and without TLS.
    pub is_in_the_clear: bool,
    pub clock: DateTime<Utc>,
}

pub struct Waiting {
    pub queue: String,
    pub count: i64,
    pub oldest_seconds: f64,
}

impl Database {
    pub async fn server(&self) -> Result<Server> {
        let sql = "SELECT current_setting('server_version_num')::int / 10000 AS version,
                       pg_is_in_recovery() AS is_standby,
                       current_setting('fsync')::bool AS has_fsync,
                       current_setting('full_page_writes')::bool AS has_full_page_writes,
                       current_setting('autovacuum')::bool AS has_autovacuum,
                       (SELECT count(*) FROM pg_stat_replication) AS standbys,
                       (SELECT count(*) FROM pg_stat_replication
                        WHERE coalesce(sync_state, 'sync') IN ('sync', 'quorum')) AS synchronous_standbys,
                       current_setting('synchronous_standby_names') <> '' AS has_synchronous_names,
                       current_setting('max_connections')::int
                           - (SELECT sum(numbackends) FROM pg_stat_database) AS free_connections,
                       NOT inet_client_addr() <<= ANY ('{127.0.0.0/8, ::1}') IS TRUE
                           AND inet_client_addr() IS NOT NULL
                           AND NOT EXISTS (SELECT FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl) AS is_in_the_clear,
                       clock_timestamp() AS clock";
        Ok(sqlx::query_as(sql).fetch_one(&self.pool).await?)
    }

    /// The names of the migrations that have been applied.
    pub async fn migrations(&self) -> Result<Vec<String>> {
        if !sqlx::query_scalar("SELECT to_regclass('seaql_migrations') IS NOT NULL").fetch_one(&self.pool).await? {
            return Ok(Vec::new());
        }
        Ok(sqlx::query_scalar("SELECT version::text FROM seaql_migrations").fetch_all(&self.pool).await?)
    }

    /// Across all tenants. An operation has waited since its call, and due work since it fell due.
    pub async fn waiting(&self) -> Result<Vec<Waiting>> {
        let sql = "WITH work AS MATERIALIZED (SELECT id, outcome, queue, due_at FROM open_work)
                   SELECT 'unknown', count(*), min(id::text COLLATE \"C\")::uuid, NULL::float8 FROM work WHERE outcome = 'unknown'
                   UNION ALL SELECT 'escalated', count(*), min(id::text COLLATE \"C\")::uuid, NULL FROM work WHERE queue = 'escalation'
                   UNION ALL SELECT 'approval', count(*), min(id::text COLLATE \"C\")::uuid, NULL FROM work WHERE queue = 'review'
                   UNION ALL SELECT 'backlog', count(*), NULL, extract(epoch FROM now() - min(due_at)) FROM work WHERE due_at <= now()
                   UNION ALL SELECT 'notifications', count(*), NULL, extract(epoch FROM now() - min(due_at)) FROM outbox WHERE due_at <= now()";
        let rows: Vec<(String, i64, Option<Uuid>, Option<f64>)> = sqlx::query_as(sql).fetch_all(&self.pool).await?;
        let waiting = rows.into_iter().map(|(queue, count, oldest, overdue)| {
            let age = oldest.map(|id| crate::now().since(time_of(id)).as_secs_f64());
            Waiting { queue, count, oldest_seconds: age.or(overdue).unwrap_or_default() }
        });
        Ok(waiting.collect())
    }
}
