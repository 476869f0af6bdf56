//! Finding the work that is due, fairly across tenants.

use std::time::Duration;

use sqlx::AssertSqlSafe;
use uuid::Uuid;
use writgate_domain::operation::Queue;

use crate::store::{Database, Store};
use crate::{ClaimLimits, Result};

/// Dead rows slow every claim, and autovacuum comes only once a minute.
const DEAD_ROWS_TO_VACUUM: i64 = 100_000;

/// The two kinds have room of their own in a worker, so that a stalled webhook delays no look-up.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Operations,
    Deliveries,
}

impl Work {
    /// Its table, and the column that rises with each change to a row.
    fn place(self) -> (&'static str, &'static str) {
        match self {
            Self::Operations => ("open_work", "revision"),
            Self::Deliveries => ("outbox", "attempts"),
        }
    }

    /// A claim only keeps other workers from doing the same work; the revision's fence keeps it safe.
    /// If its worker dies, the work is due again after this long.
    fn lease(self) -> Duration {
        Duration::from_secs(match self {
            Self::Operations => 10,
            Self::Deliveries => 30,
        })
    }
}

impl Database {
    /// Each due row with the revision at which it was due. Tenants take turns in random order.
    pub async fn claim(&self, limits: &ClaimLimits) -> Result<Vec<(Uuid, Uuid, i32)>> {
        let (table, revision) = limits.work.place();
        let sql = format!(
            "UPDATE {table} SET due_at = now() + $4 * interval '1 ms'
                   WHERE ctid = ANY (array(
                       SELECT due.ctid
                       FROM (SELECT id FROM organisation WHERE id <> ALL ($1) ORDER BY random()) tenant,
                       LATERAL (SELECT ctid FROM {table} WHERE tenant_id = tenant.id AND due_at <= now()
                                ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED) due
                       LIMIT $3))
                   RETURNING tenant_id, id, {revision}"
        );
        let claim = sqlx::query_as(AssertSqlSafe(sql))
            .bind(Vec::from_iter(limits.except.iter().map(|tenant| tenant.0)))
            .bind(limits.per_tenant as i64)
            .bind(limits.total as i64)
            .bind(limits.work.lease().as_millis() as f64);
        Ok(claim.fetch_all(&self.pool).await?)
    }

    /// How long until more is due, if that is within `horizon`.
    pub async fn next_due(&self, limits: &ClaimLimits, horizon: Duration) -> Result<Option<Duration>> {
        let (table, _) = limits.work.place();
        let sql = format!("SELECT extract(epoch FROM min(next.due_at) - now())::float8
                   FROM organisation tenant,
                   LATERAL (SELECT due_at FROM {table} WHERE tenant_id = tenant.id AND due_at <= now() + $2 * interval '1 ms'
                            ORDER BY due_at LIMIT 1) next
                   WHERE tenant.id <> ALL ($1)");
        let next = sqlx::query_scalar(AssertSqlSafe(sql))
            .bind(Vec::from_iter(limits.except.iter().map(|tenant| tenant.0)))
            .bind(horizon.as_millis() as f64);
        let seconds: Option<f64> = next.fetch_one(&self.pool).await?;
        Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.max(0.0))))
    }

    pub async fn vacuum_open_work(&self) -> Result<()> {
        let dead: i64 =
            sqlx::query_scalar("SELECT pg_stat_get_dead_tuples('open_work'::regclass)").fetch_one(&self.pool).await?;
        if dead >= DEAD_ROWS_TO_VACUUM {
            // On the bare pool, since it cannot run in a transaction.
            sqlx::raw_sql("VACUUM (SKIP_LOCKED) open_work").execute(&*self.pool).await?;
        }
        Ok(())
    }
}

impl Store {
    /// Makes due what waits on the configuration of these tools, or of any. A locked row is being decided anyway.
    pub async fn wake_for_config(&self, tools: Option<Vec<String>>) -> Result<()> {
        let sql = "UPDATE open_work SET due_at = now()
                   WHERE ctid = ANY (array(
                       SELECT ctid FROM open_work w
                       WHERE tenant_id = $1 AND queue = ANY ($2)
                         AND ($3::text[] IS NULL OR (SELECT tool FROM operation o WHERE (o.tenant_id, o.id) = (w.tenant_id, w.id)) = ANY ($3))
                       FOR UPDATE SKIP LOCKED))";
        let queues = Queue::WOKEN_BY_CONFIG.map(<&str>::from);
        sqlx::query(sql).bind(self.tenant.0).bind(queues).bind(tools).execute(&self.database.pool).await?;
        Ok(())
    }
}
