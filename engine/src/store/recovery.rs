//! What a recovery does to a restored database, apart from moving its operations.

use sea_orm::ConnectionTrait;
use uuid::Uuid;
use writgate_domain::id::OperationId;
use writgate_domain::time::Timestamp;

use super::{ConfigChange, Database, Store, time_of};
use crate::Result;

/// The bits of an epoch above these are its era.
pub const ERA_SHIFT: u32 = 20;
/// More than an operation gains between a backup and its restore, which may be months.
const REVISION_LEAP: i32 = 100_000;

impl ConfigChange {
    /// A process may remember epochs and revisions that the ledger has forgotten. Both leap, so that no
    /// number is ever given out twice. An era is a second of the clock, which no restore turns back.
    pub async fn leap_past_what_was_forgotten(&self) -> Result<()> {
        self.run_each([
            "SELECT raise_epoch($1)",
            &format!(
                "UPDATE organisation SET epoch = (greatest(epoch >> {ERA_SHIFT}, extract(epoch FROM now())::bigint) + 1) << {ERA_SHIFT}
                 WHERE id = $1"
            ),
            &format!("UPDATE open_work SET revision = revision + {REVISION_LEAP} WHERE tenant_id = $1"),
        ])
        .await
    }

    /// Any of them may have been ended or used since the backup.
    pub async fn end_sessions_and_invitations(&self) -> Result<()> {
        self.run_each([
            "DELETE FROM session WHERE tenant_id = $1",
            "UPDATE member SET invited_by = gen_random_uuid()::text WHERE tenant_id = $1",
        ])
        .await
    }

    async fn run_each(&self, statements: impl IntoIterator<Item = &str>) -> Result<()> {
        for sql in statements {
            self.transaction.execute_raw(self.statement(sql)).await?;
        }
        Ok(())
    }
}

impl Database {
    pub async fn end_operator_sessions(&self) -> Result<()> {
        Ok(sqlx::query("DELETE FROM operator_session").execute(&self.pool).await.map(drop)?)
    }
}

impl Store {
    /// In order.
    pub async fn open_operations(&self, after: OperationId, limit: u32) -> Result<Vec<OperationId>> {
        let sql = "SELECT id FROM open_work WHERE tenant_id = $1 AND id > $2 ORDER BY id LIMIT $3";
        let ids = sqlx::query_scalar(sql).bind(self.tenant.0).bind(after.0).bind(i64::from(limit));
        Ok(ids.fetch_all(&self.database.pool).await?.into_iter().map(OperationId).collect())
    }

    pub async fn last_call_at(&self) -> Result<Option<Timestamp>> {
        let sql = "SELECT id FROM operation WHERE tenant_id = $1 ORDER BY id DESC LIMIT 1";
        let last: Option<Uuid> =
            sqlx::query_scalar(sql).bind(self.tenant.0).fetch_optional(&self.database.pool).await?;
        Ok(last.map(time_of))
    }
}
