//! The outbox: what is to be told, and the log of having told it.

use std::time::Duration;

use schemars::JsonSchema;
use sea_orm::sea_query::OnConflict;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::postgres::PgBindIterExt;
use strum::{EnumString, IntoStaticStr};
use uuid::Uuid;
use writgate_domain::fingerprint::{Digest, Hasher};
use writgate_domain::id::{DeliveryId, MemberId, OperationId, TenantId};
use writgate_domain::notification::{Notice, Topic};
use writgate_domain::time::Timestamp;

use super::audit::newest_first;
use super::entities::outbox::{self, Column};
use super::{ConfigChange, DeliveryRow, IdRange, Store, storable};
use crate::Result;
use crate::clock::{date_time, now, random};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Letter {
    /// For the subscription that its destination names.
    Notice(Notice),
    Mail(MemberId, Notice),
    /// An invitation or a reset. Its link is made as it is sent, and is never stored.
    PasswordLink(MemberId),
    /// Of an escalation that was open at `since`. Its notice is made as it is sent.
    Reminder {
        operation: OperationId,
        number: u32,
        since: Timestamp,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, EnumString, IntoStaticStr, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeliveryState {
    /// A reminder, which may turn out not to be needed.
    #[serde(skip)]
    Scheduled,
    Waiting,
    Delivered,
    Failed,
    /// Nobody wants it any more.
    Dropped,
}

#[derive(Clone)]
pub struct NewDelivery {
    pub tenant: TenantId,
    /// The same news is put in the outbox once for each destination.
    pub news: Digest,
    pub destination: String,
    pub letter: Letter,
    /// Set for a reminder.
    pub delay: Option<Duration>,
}

impl NewDelivery {
    fn row(&self) -> DeliveryRow {
        let (topic, operation) = match &self.letter {
            Letter::Notice(notice) | Letter::Mail(_, notice) => (notice.topic.into(), Some(notice.data.operation_id.0)),
            Letter::Reminder { operation, .. } => (Topic::Escalated.into(), Some(operation.0)),
            Letter::PasswordLink(_) => ("member.password_link", None),
        };
        let (due_at, state) = (
            now() + self.delay.unwrap_or_default(),
            if self.delay.is_some() { DeliveryState::Scheduled } else { DeliveryState::Waiting },
        );
        DeliveryRow {
            tenant_id: self.tenant.0,
            id: DeliveryId::new(due_at, &random).0,
            mark: Hasher::new("delivery").bytes(self.news.0).bytes(&self.destination).finish().0.into(),
            destination: self.destination.clone(),
            topic: topic.to_owned(),
            operation_id: operation,
            letter: serde_json::to_vec(&self.letter).expect("maps have string keys"),
            state: <&str>::from(state).to_owned(),
            attempts: 0,
            due_at: Some(date_time(due_at)),
            tried_at: None,
            answer: String::new(),
        }
    }
}

impl ConfigChange {
    pub async fn open_escalations(&self) -> Result<Vec<OperationId>> {
        let rows = self
            .transaction
            .query_all_raw(self.statement("SELECT id FROM open_work WHERE tenant_id = $1 AND queue = 'escalation'"))
            .await?;
        rows.iter().map(|row| Ok(OperationId(row.try_get("", "id")?))).collect()
    }

    pub async fn replace_reminders(&self, reminders: impl Iterator<Item = NewDelivery>) -> Result<()> {
        self.transaction
            .execute_raw(
                self.statement(
                    "DELETE FROM outbox WHERE tenant_id = $1 AND due_at IS NOT NULL AND state = 'scheduled'",
                ),
            )
            .await?;
        self.insert_all(Vec::from_iter(reminders.map(|reminder| reminder.row())), OnConflict::new().do_nothing()).await
    }
}

pub(super) async fn insert(connection: &mut PgConnection, rows: &[&NewDelivery]) -> sqlx::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let sql = "INSERT INTO outbox (tenant_id, id, mark, destination, topic, operation_id, letter, state, due_at, attempts, answer)
        SELECT *, 0, ''
        FROM unnest($1::uuid[], $2::uuid[], $3::bytea[], $4::text[], $5::text[], $6::uuid[], $7::bytea[], $8::text[], $9::timestamptz[])
        ON CONFLICT DO NOTHING";
    let rows = Vec::from_iter(rows.iter().map(|new| new.row()));
    sqlx::query(sql)
        .bind(rows.iter().map(|row| row.tenant_id).bind_iter())
        .bind(rows.iter().map(|row| row.id).bind_iter())
        .bind(rows.iter().map(|row| &row.mark[..]).bind_iter())
        .bind(rows.iter().map(|row| &row.destination).bind_iter())
        .bind(rows.iter().map(|row| &row.topic).bind_iter())
        .bind(rows.iter().map(|row| row.operation_id).bind_iter())
        .bind(rows.iter().map(|row| &row.letter[..]).bind_iter())
        .bind(rows.iter().map(|row| &row.state).bind_iter())
        .bind(rows.iter().map(|row| row.due_at).bind_iter())
        .execute(connection)
        .await
        .map(drop)
}

impl Store {
    pub async fn post(&self, deliveries: &[NewDelivery]) -> Result<()> {
        let (mut transaction, _turn) = self.database.pool.begin().await?;
        insert(&mut transaction, &Vec::from_iter(deliveries)).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn delivery(&self, id: Uuid) -> Result<Option<DeliveryRow>> {
        Ok(outbox::Entity::find_by_id((self.tenant.0, id)).one(&self.database.orm).await?)
    }

    /// Records one try, unless another worker has recorded it. With `again_in`, it is due again then.
    pub async fn record_try(
        &self,
        row: &DeliveryRow,
        state: DeliveryState,
        again_in: Option<Duration>,
        answer: &str,
    ) -> Result<()> {
        let sql = "UPDATE outbox SET attempts = attempts + 1, tried_at = now(), state = $4, due_at = now() + $5 * interval '1 ms', answer = $6
            WHERE (tenant_id, id, attempts) = ($1, $2, $3)";
        let record = sqlx::query(sql).bind(self.tenant.0).bind(row.id).bind(row.attempts).bind(<&str>::from(state));
        record
            .bind(again_in.map(|pause| pause.as_millis() as f64))
            .bind(storable(answer))
            .execute(&self.database.pool)
            .await?;
        Ok(())
    }

    pub async fn forget_delivery(&self, id: Uuid) -> Result<()> {
        Ok(outbox::Entity::delete_by_id((self.tenant.0, id)).exec(&self.database.orm).await.map(drop)?)
    }

    /// Returns false unless it is waiting or has failed.
    pub async fn retry_delivery(&self, id: DeliveryId) -> Result<bool> {
        let sql = "UPDATE outbox SET state = 'waiting', due_at = now()
            WHERE (tenant_id, id) = ($1, $2) AND (state IN ('waiting', 'failed')) IS TRUE";
        Ok(sqlx::query(sql).bind(self.tenant.0).bind(id.0).execute(&self.database.pool).await?.rows_affected() == 1)
    }

    /// Newest first.
    pub async fn deliveries(
        &self,
        state: Option<DeliveryState>,
        range: IdRange,
        limit: usize,
    ) -> Result<Vec<DeliveryRow>> {
        let rows = outbox::Entity::find()
            .filter(Column::TenantId.eq(self.tenant.0))
            .filter(sea_orm::sea_query::Expr::cust("state <> 'scheduled'"))
            .apply_if(state, |rows, state| rows.filter(Column::State.eq(<&str>::from(state))));
        Ok(newest_first(rows, range, state.is_some()).limit(limit as u64).all(&self.database.orm).await?)
    }

    /// Forgets up to `limit` finished deliveries in the range, and says how many.
    pub async fn purge_deliveries(&self, IdRange(_, before): IdRange, limit: u32) -> Result<u64> {
        let sql = "DELETE FROM outbox WHERE ctid = ANY (array(
            SELECT ctid FROM outbox WHERE tenant_id = $1 AND id < $2 AND due_at IS NULL ORDER BY id LIMIT $3))";
        let purge = sqlx::query(sql).bind(self.tenant.0).bind(before).bind(i64::from(limit));
        Ok(purge.execute(&self.database.pool).await?.rows_affected())
    }
}
