//! A change as the columns of `commit.sql`.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use uuid::Uuid;
use writgate_domain::call::{GuardHash, IdempotencyKey, KeyHash, Origin};
use writgate_domain::id::TenantId;
use writgate_domain::json::to_bytes;

use super::{Change, Riders, Spend};
use crate::clock::{date_time, now};

pub struct Row {
    pub tenant: Uuid,
    pub id: Uuid,
    pub revision: i32,
    pub epoch: Option<i64>,
    pub status: &'static str,
    pub outcome: &'static str,
    pub queue: Option<&'static str>,
    /// A span, so that timers and leases run on the database's clock.
    pub due_in_ms: Option<f64>,
    /// Set if the operation is closed.
    pub needed_until: Option<DateTime<Utc>>,
    pub progress: Vec<u8>,
    pub entries: Option<Vec<u8>>,
    pub record_id: Option<String>,
    pub audience: Option<String>,
    pub new: Option<New>,
    /// Set if it is not the stored one.
    pub plan: Option<Vec<u8>>,
    /// Of that plan's request, unless it is the text of the call's arguments.
    pub request_body: Option<Bytes>,
    spends: Vec<Spend>,
    pub riders: Riders,
}

pub struct New {
    pub keeps_key: bool,
    pub tool: String,
    pub subject: String,
    pub agent: Uuid,
    pub key: Option<KeyHash>,
    pub guard: Option<GuardHash>,
    pub call: Vec<u8>,
}

impl Row {
    pub fn of(tenant: TenantId, change: &Change) -> Self {
        let (operation, call) = (&*change.operation, &change.operation.call);
        let new = change.previous.is_none().then(|| {
            let keeps_key = matches!(call.key, IdempotencyKey::Derived(_));
            New {
                keeps_key,
                tool: call.tool.clone(),
                subject: call.subject().to_owned(),
                agent: call.agent.key.0,
                key: call.key.hash(&call.tool, call.subject()),
                guard: change.guard,
                call: to_bytes(call),
            }
        });
        let plan =
            Some(&operation.plan).filter(|plan| change.previous.as_ref().is_none_or(|it| !Arc::ptr_eq(&it.plan, plan)));
        let body = plan.map(|plan| plan.request().map(|request| request.body.clone()).unwrap_or_default());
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
            progress: to_bytes(&operation.progress),
            entries: (!change.entries.is_empty()).then(|| to_bytes(&change.entries)),
            record_id: operation.record_id().map(searchable),
            audience: operation.audience().and_then(|it| serde_json::to_string(&it).ok()),
            new,
            plan: plan.map(to_bytes),
            request_body: body.filter(|body| body != call.arguments.text()),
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
        let (call, plan) = (self.new.as_ref().map(|new| &new.call[..]), self.plan.as_deref());
        self.progress.len()
            + [call, plan, self.request_body.as_deref()].into_iter().flatten().map(<[u8]>::len).sum::<usize>()
    }

    /// Statements that take their rows in one order cannot deadlock. Rivals for a key nearly always
    /// have the same arguments, so ordering by guard orders by key as well.
    pub fn lock_order(&self) -> (Uuid, Option<GuardHash>, Uuid) {
        (self.tenant, self.new.as_ref().and_then(|new| new.guard), self.id)
    }
}

/// A record's id, short enough for an index.
pub fn searchable(id: &str) -> String {
    let id = crate::store::storable(id);
    if id.len() <= 100 { id } else { hex::encode(digest(&SHA256, id.as_bytes())) }
}
