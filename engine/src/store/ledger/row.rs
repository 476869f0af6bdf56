//! A change as the columns of `commit.sql`.

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::postgres::PgBindIterExt;
use uuid::Uuid;
use writgate_domain::call::{GuardHash, IdempotencyKey, KeyHash, Origin};
use writgate_domain::id::TenantId;
use writgate_domain::operation::Operation;

use super::{Change, Riders, Spend};
use crate::clock::{date_time, now};

pub const COMMIT_STATEMENT: &str = include_str!("commit.sql");

pub struct Row {
    tenant: Uuid,
    id: Uuid,
    revision: i32,
    epoch: Option<i64>,
    status: &'static str,
    outcome: &'static str,
    queue: Option<&'static str>,
    /// A span, so that timers and leases run on the database's clock.
    due_in_ms: Option<f64>,
    /// Set if the operation is closed.
    needed_until: Option<DateTime<Utc>>,
    progress: Vec<u8>,
    entries: Option<Vec<u8>>,
    record_id: Option<String>,
    audience: Option<String>,
    new: Option<New>,
    spends: Vec<Spend>,
    pub riders: Riders,
}

struct New {
    keeps_key: bool,
    tool: String,
    subject: String,
    agent: Uuid,
    key: Option<KeyHash>,
    guard: Option<GuardHash>,
    call: Vec<u8>,
    plan: Vec<u8>,
    request_body: Option<Bytes>,
}

impl Row {
    pub fn of(tenant: TenantId, change: &Change) -> Self {
        let (operation, call) = (&*change.operation, &change.operation.call);
        let new = change.previous.is_none().then(|| {
            let (plan, request_body) = plan_columns(operation);
            let keeps_key = matches!(call.key, IdempotencyKey::Derived(_));
            New {
                keeps_key,
                tool: call.tool.clone(),
                subject: call.subject().to_owned(),
                agent: call.agent.key.0,
                key: call.key.hash(&call.tool, call.subject()),
                guard: change.guard,
                call: json(call),
                plan,
                request_body,
            }
        });
        let needed_until = operation.settlement().filter(|_| operation.is_closed()).map(|settlement| {
            let own = settlement.replay_until.max(settlement.guard_until);
            call.origin.as_ref().and_then(Origin::repeats).map_or(own, |(_, inherited)| own.max(inherited))
        });
        Self {
            tenant: tenant.0,
            id: operation.id.0,
            revision: operation.revision,
            epoch: change.epoch,
            status: operation.status().into(),
            outcome: operation.outcome().into(),
            queue: operation.queue().map(Into::into),
            due_in_ms: operation.due_at().map(|at| at.since(now()).as_millis() as f64),
            needed_until: needed_until.map(date_time),
            progress: json(&operation.progress),
            entries: (!change.entries.is_empty()).then(|| json(&change.entries)),
            record_id: operation.record_id().map(searchable),
            audience: operation.audience().and_then(|it| serde_json::to_string(&it).ok()),
            new,
            spends: change.spends.clone(),
            riders: change.riders.clone(),
        }
    }

    pub fn spender(&self) -> (Uuid, &[Spend]) {
        (self.tenant, &self.spends)
    }

    /// Whether the one statement writes all of it.
    pub fn is_plain(&self) -> bool {
        self.spends.is_empty() && self.riders.is_empty()
    }

    pub fn is_new(&self) -> bool {
        self.new.is_some()
    }

    pub fn size(&self) -> usize {
        self.progress.len()
            + self
                .new
                .as_ref()
                .map_or(0, |new| new.call.len() + new.plan.len() + new.request_body.as_ref().map_or(0, Bytes::len))
    }

    /// Statements that take their rows in one order cannot deadlock. Rivals for a key nearly always
    /// have the same arguments, so ordering by guard orders by key as well.
    pub fn lock_order(&self) -> (Uuid, Option<GuardHash>, Uuid) {
        (self.tenant, self.new.as_ref().and_then(|new| new.guard), self.id)
    }
}

/// The plan, and its request's body unless that is the text of the call's arguments.
pub fn plan_columns(operation: &Operation) -> (Vec<u8>, Option<Bytes>) {
    let body = operation.plan.request().map(|request| request.body.clone()).unwrap_or_default();
    (json(&operation.plan), Some(body).filter(|body| body != operation.call.arguments.text()))
}

/// A record's id, short enough for an index.
pub fn searchable(id: &str) -> String {
    let id = crate::store::storable(id);
    if id.len() <= 100 { id } else { hex::encode(digest(&SHA256, id.as_bytes())) }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1024);
    serde_json::to_writer(&mut bytes, value).expect("maps have string keys");
    bytes
}

/// Whether each row was applied. `rows` are in lock order.
pub async fn commit(connection: &mut PgConnection, rows: &[&Row]) -> sqlx::Result<Vec<bool>> {
    let mut fenced_tenants = Vec::from_iter(rows.iter().filter(|row| row.epoch.is_some()).map(|row| row.tenant));
    fenced_tenants.dedup();
    let new = || rows.iter().map(|row| row.new.as_ref());
    let statement = sqlx::query_scalar(COMMIT_STATEMENT)
        .bind(fenced_tenants)
        .bind(rows.iter().map(|row| row.tenant).bind_iter())
        .bind(rows.iter().map(|row| row.id).bind_iter())
        .bind(rows.iter().map(|row| row.epoch).bind_iter())
        .bind(new().map(|new| new.map(|new| &new.tool[..])).bind_iter())
        .bind(new().map(|new| new.map(|new| &new.subject[..])).bind_iter())
        .bind(new().map(|new| new.map(|new| new.keeps_key)).bind_iter())
        .bind(new().map(|new| new.and_then(|new| new.key.as_ref()).map(|key| &key.0[..])).bind_iter())
        .bind(new().map(|new| new.and_then(|new| new.guard.as_ref()).map(|guard| &guard.0[..])).bind_iter())
        .bind(new().map(|new| new.map(|new| &new.call[..])).bind_iter())
        .bind(new().map(|new| new.map(|new| &new.plan[..])).bind_iter())
        .bind(new().map(|new| new.and_then(|new| new.request_body.as_deref())).bind_iter())
        .bind(new().map(|new| new.map(|new| new.agent)).bind_iter())
        .bind(rows.iter().map(|row| row.revision).bind_iter())
        .bind(rows.iter().map(|row| row.status).bind_iter())
        .bind(rows.iter().map(|row| row.outcome).bind_iter())
        .bind(rows.iter().map(|row| row.queue).bind_iter())
        .bind(rows.iter().map(|row| row.due_in_ms).bind_iter())
        .bind(rows.iter().map(|row| row.needed_until).bind_iter())
        .bind(rows.iter().map(|row| &row.progress[..]).bind_iter())
        .bind(rows.iter().map(|row| row.entries.as_deref()).bind_iter())
        .bind(rows.iter().map(|row| row.record_id.as_deref()).bind_iter())
        .bind(rows.iter().map(|row| row.audience.as_deref()).bind_iter());
    // Postgres sends the row before it commits. Only the end of the whole answer says that it has.
    let positions: Vec<Vec<i32>> = statement.fetch_all(connection).await?;
    let mut is_applied = vec![false; rows.len()];
    positions.into_iter().flatten().for_each(|position| is_applied[position as usize - 1] = true);
    Ok(is_applied)
}

pub async fn commit_all(connection: &mut PgConnection, rows: &[&Row]) -> sqlx::Result<bool> {
    Ok(rows.is_empty() || !commit(connection, rows).await?.contains(&false))
}
