//! Reading operations. A query's future takes kilobytes, so those that a plain write could reach are boxed.

use std::collections::HashMap;
use std::sync::Arc;

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use sqlx::postgres::PgBindIterExt;
use uuid::Uuid;
use writgate_domain::call::{Call, GuardHash, KeyHash};
use writgate_domain::id::{OperationId, TenantId};
use writgate_domain::operation::trail::Entry;
use writgate_domain::operation::{Operation, Plan, Queue};
use writgate_domain::tool::MAX_ITEMS;

use crate::Result;
use crate::store::entities::event;
use crate::store::entities::ledger::{self, Column};
use crate::store::{Database, Store};

/// What has a key.
pub enum Holder {
    Operation(Arc<Operation>),
    /// Retention has taken all but the key.
    Purged(OperationId),
}

impl Database {
    /// Those of these operations that are past the given revision, with the one that they are at.
    pub async fn moved_on(&self, known: &[(TenantId, OperationId, i32)]) -> Result<Vec<(OperationId, i32)>> {
        if known.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT known.id, stored.revision
                   FROM unnest($1::uuid[], $2::uuid[], $3::int[]) AS known (tenant_id, id, revision),
                   LATERAL (SELECT revision FROM open_work WHERE (tenant_id, id) = (known.tenant_id, known.id)
                            UNION ALL SELECT revision FROM result WHERE (tenant_id, id) = (known.tenant_id, known.id)
                            LIMIT 1) stored
                   WHERE stored.revision > known.revision";
        let moved = sqlx::query_as::<_, (Uuid, i32)>(sql)
            .bind(known.iter().map(|(tenant, ..)| tenant.0).bind_iter())
            .bind(known.iter().map(|(_, id, _)| id.0).bind_iter())
            .bind(known.iter().map(|(.., revision)| revision).bind_iter());
        Ok(moved.fetch_all(&self.pool).await?.into_iter().map(|(id, revision)| (OperationId(id), revision)).collect())
    }
}

impl Store {
    fn ledger(&self) -> Select<ledger::Entity> {
        ledger::Entity::find().filter(Column::TenantId.eq(self.tenant.0))
    }

    pub async fn operation(&self, id: OperationId) -> Result<Option<Arc<Operation>>> {
        Box::pin(self.ledger().filter(Column::Id.eq(id.0)).one(&self.database.orm)).await?.map_or(Ok(None), restore)
    }

    pub async fn key_holder(&self, key: KeyHash) -> Result<Option<Holder>> {
        let Some(row) = self.ledger().filter(Column::KeyHash.eq(&key.0[..])).one(&self.database.orm).await? else {
            return Ok(None);
        };
        let id = OperationId(row.id);
        Ok(Some(restore(row)?.map_or(Holder::Purged(id), Holder::Operation)))
    }

    pub async fn guard_holders(&self, guards: &[GuardHash]) -> Result<HashMap<GuardHash, Arc<Operation>>> {
        let is_wanted = Expr::cust_with_values(
            "guard_hash = ANY ($1)",
            [Vec::from_iter(guards.iter().map(|guard| guard.0.to_vec()))],
        );
        let mut holders = HashMap::new();
        for row in self.ledger().filter(is_wanted).all(&self.database.orm).await? {
            let guard = row.guard_hash.as_deref().and_then(|hash| hash.try_into().ok()).map(GuardHash);
            let holder = match row.stands_for {
                Some(edited) => self.operation(OperationId(edited)).await?,
                None => restore(row)?,
            };
            holders.extend(guard.zip(holder));
        }
        Ok(holders)
    }

    /// Those that are still stored, in the order of their ids.
    pub async fn operations_by_id(&self, ids: impl Iterator<Item = OperationId>) -> Result<Vec<Arc<Operation>>> {
        let ids = Vec::from_iter(ids.map(|id| id.0));
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut rows =
            Box::pin(self.ledger().filter(Expr::cust_with_values("id = ANY ($1)", [ids])).all(&self.database.orm))
                .await?;
        rows.sort_by_key(|row| row.id);
        rows.into_iter().filter_map(|row| restore(row).transpose()).collect()
    }

    /// How many of these, from the first on, it takes to reach `bytes`. Their sizes are known without reading them.
    pub async fn count_fitting(&self, ids: &[OperationId], bytes: i64) -> Result<usize> {
        let sql = "SELECT count(*) FROM (
                       SELECT sum(size) OVER (ORDER BY position) - size AS before
                       FROM unnest($2::uuid[]) WITH ORDINALITY AS wanted (id, position),
                       LATERAL (SELECT coalesce(max(length(call) + length(plan) + coalesce(length(request_body), length(call)) + length(progress)), 0)
                                FROM ledger WHERE (tenant_id, id) = ($1, wanted.id)) AS stored (size)
                   ) running WHERE before < $3";
        let count = sqlx::query_scalar(sql).bind(self.tenant.0).bind(Vec::from_iter(ids.iter().map(|id| id.0)));
        let count: i64 = count.bind(bytes).fetch_one(&self.database.pool).await?;
        Ok(count as usize)
    }

    /// Whether any of a bulk write's own items still goes on by itself.
    pub async fn has_moving_items(&self, parent: OperationId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM open_work WHERE tenant_id = $1 AND id BETWEEN $2 AND $3 AND status IN ('executing', 'reconciling'))";
        let items =
            sqlx::query_scalar(sql).bind(self.tenant.0).bind(parent.of_item(0).0).bind(parent.of_item(MAX_ITEMS - 1).0);
        Ok(items.fetch_one(&self.database.pool).await?)
    }

    pub async fn queue_lengths(&self) -> Result<HashMap<Queue, u64>> {
        let sql = "SELECT queue, count(*) FROM open_work WHERE tenant_id = $1 AND queue IS NOT NULL GROUP BY queue";
        let counts: Vec<(String, i64)> = sqlx::query_as(sql).bind(self.tenant.0).fetch_all(&self.database.pool).await?;
        Ok(counts.into_iter().filter_map(|(queue, count)| Some((queue.parse().ok()?, count.unsigned_abs()))).collect())
    }

    /// The entries that were stored with each revision, up to the operation's own.
    pub async fn stored_entries(&self, operation: &Operation) -> Result<Vec<(i32, Vec<Entry>)>> {
        use event::Column::*;
        let events = event::Entity::find().filter(TenantId.eq(self.tenant.0)).filter(OperationId.eq(operation.id.0));
        let rows =
            events.filter(Revision.lte(operation.revision)).order_by_asc(Revision).all(&self.database.orm).await?;
        rows.into_iter().map(|row| Ok((row.revision, serde_json::from_slice(&row.entries)?))).collect()
    }
}

/// Nothing for a row that retention has emptied.
fn restore(row: ledger::Model) -> Result<Option<Arc<Operation>>> {
    let Some((revision, progress)) = row.revision.zip(row.progress) else { return Ok(None) };
    let (call, mut plan): (Call, Plan) = (serde_json::from_slice(&row.call)?, serde_json::from_slice(&row.plan)?);
    if let Some(request) = plan.prepared.as_mut().and_then(|prepared| prepared.request.as_mut()) {
        request.body = row.request_body.unwrap_or_else(|| call.arguments.text().into()).into();
    }
    let (call, progress) = (Arc::new(call), serde_json::from_slice(&progress)?);
    Ok(Some(Arc::new(Operation { id: OperationId(row.id), revision, call, plan: Arc::new(plan), progress })))
}
