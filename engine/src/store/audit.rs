//! The audit trail. A row is written in the transaction of what it records, and is never changed.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, EntityTrait, Order, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use sqlx::PgConnection;
use sqlx::postgres::PgBindIterExt;
use uuid::Uuid;
use writgate_domain::id::TenantId;

use super::entities::audit::{self, Column};
use super::{AuditRow, IdRange, Store, storable};
use crate::Result;
use crate::clock::{now, random};

const IS_ACTOR: &str = "left(split_part(actor, ' (key_', 1), 300) = left(split_part($1, ' (key_', 1), 300)
    AND $1 IN (actor, split_part(actor, ' (key_', 1))";

impl AuditRow {
    pub fn new(tenant: TenantId, actor: impl ToString, action: &str, target: impl ToString, detail: &str) -> Self {
        // The count keeps in order the rows that one process makes in one millisecond.
        static COUNT: AtomicU16 = AtomicU16::new(0);
        let id = (now().millis() as u128) << 80 | u128::from(COUNT.fetch_add(1, Relaxed)) << 64 | random() >> 64;
        Self {
            tenant_id: tenant.0,
            id: Uuid::from_u128(id),
            actor: storable(&actor.to_string()),
            action: action.to_owned(),
            target: storable(&target.to_string()),
            detail: storable(detail),
        }
    }
}

pub(super) async fn insert(connection: &mut PgConnection, rows: &[&AuditRow]) -> sqlx::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    sqlx::query("INSERT INTO audit SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::text[], $6::text[])")
        .bind(rows.iter().map(|row| row.tenant_id).bind_iter())
        .bind(rows.iter().map(|row| row.id).bind_iter())
        .bind(rows.iter().map(|row| &row.actor).bind_iter())
        .bind(rows.iter().map(|row| &row.action).bind_iter())
        .bind(rows.iter().map(|row| &row.target).bind_iter())
        .bind(rows.iter().map(|row| &row.detail).bind_iter())
        .execute(connection)
        .await
        .map(drop)
}

impl Store {
    /// For what changes nothing else.
    pub async fn add_to_audit(&self, row: &AuditRow) -> Result<()> {
        let (mut transaction, _turn) = self.database.pool.begin().await?;
        insert(&mut transaction, &[row]).await?;
        Ok(transaction.commit().await?)
    }

    /// Newest first.
    pub async fn audit(
        &self,
        actor: Option<&str>,
        action: Option<&str>,
        range: IdRange,
        limit: usize,
    ) -> Result<Vec<AuditRow>> {
        let rows = audit::Entity::find()
            .filter(Column::TenantId.eq(self.tenant.0))
            .apply_if(actor, |rows, it| rows.filter(Expr::cust_with_values(IS_ACTOR, [storable(it)])))
            .apply_if(action, |rows, it| rows.filter(Column::Action.eq(storable(it))));
        Ok(newest_first(rows, range, actor.or(action).is_some()).limit(limit as u64).all(&self.database.orm).await?)
    }
}

/// `by_index` asks for the order that only a search's own index has.
pub(super) fn newest_first<Q: QueryFilter + QueryOrder>(rows: Q, IdRange(after, before): IdRange, by_index: bool) -> Q {
    let id = || Expr::cust(if by_index { "uuid_send(id)" } else { "id" });
    let bound = |id: Uuid| if by_index { Expr::val(id.as_bytes().to_vec()) } else { Expr::val(id) };
    rows.filter(id().gt(bound(after))).filter(id().lt(bound(before))).order_by(id(), Order::Desc)
}
