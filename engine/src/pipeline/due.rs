//! The work that timers bring: single passes, which the worker repeats.

use std::time::Duration;

use uuid::Uuid;
use writgate_domain::id::{OperationId, TenantId};
use writgate_domain::operation::Phase;
use writgate_domain::operation::machine::Event;

use crate::error::in_time;
use crate::organisation::Preferences;
use crate::share::{Taken, footprint, sending_footprint};
use crate::store::IdRange;
use crate::{Engine, Error, Result, Work, now};

/// The worker looks at least this often, so work that is due later needs no hint.
pub const LONGEST_IDLE: Duration = Duration::from_secs(1);
/// Small enough to hold its locks for a moment only.
const PURGE_BATCH: u32 = 1000;
/// Only so that a connection which falls silent does not end all vacuuming.
const VACUUM_PATIENCE: Duration = Duration::from_secs(300);
const LOG_RETENTION: Duration = Duration::from_hours(30 * 24);

pub struct ClaimLimits {
    pub work: Work,
    pub total: usize,
    pub per_tenant: usize,
    /// Tenants that have enough work in hand.
    pub except: Vec<TenantId>,
}

/// An operation or a delivery that was due at this revision. Only the ledger hands these out.
pub struct Claim {
    work: Work,
    tenant: TenantId,
    id: Uuid,
    revision: i32,
}

impl Claim {
    pub fn tenant(&self) -> TenantId {
        self.tenant
    }

    pub fn operation(&self) -> Option<OperationId> {
        (self.work == Work::Operations).then_some(OperationId(self.id))
    }
}

pub struct DueWork {
    pub claims: Vec<Claim>,
    /// How long the worker may sleep, unless it is woken.
    pub next_in: Duration,
}

impl Engine {
    pub async fn claim_due(&self, limits: &ClaimLimits) -> Result<DueWork> {
        self.refuse_if_draining()?;
        let database = &self.shared.database;
        let next_in = in_time(database.next_due(limits, LONGEST_IDLE)).await?.unwrap_or(LONGEST_IDLE);
        let claimed = if next_in.is_zero() { in_time(database.claim(limits)).await? } else { Vec::new() };
        Ok(DueWork {
            claims: claimed
                .into_iter()
                .map(|(tenant, id, revision)| Claim { work: limits.work, tenant: TenantId(tenant), id, revision })
                .collect(),
            next_in,
        })
    }

    /// Sleeps for `longest`, or until this or another replica says that work is due.
    pub async fn wait_for_work(&self, work: Work, longest: Duration) {
        let hints = &self.shared.hints;
        if work == Work::Operations { &hints.operations } else { &hints.deliveries }.sleep(longest).await;
    }

    /// Takes the operation as far as it can go without waiting. If it fails, the claim lapses and the work is due again.
    pub async fn work_on(&self, claim: Claim) -> Result<()> {
        let _in_flight = self.shared.tasks.token();
        let Some(tenant) = in_time(self.tenant(claim.tenant)).await? else { return Ok(()) };
        if claim.work == Work::Deliveries {
            return Box::pin(self.deliver(&tenant, claim.id, claim.revision)).await;
        }
        let snapshot = in_time(tenant.recent_snapshot()).await?;
        let load = || Box::pin(in_time(tenant.store.operation(OperationId(claim.id))));
        let Some(mut operation) = load().await? else { return Ok(()) };
        let (bytes, room) = (footprint(&operation), Taken::default());
        let to_send = matches!(operation.progress.phase, Phase::Queued { .. }).then(|| sending_footprint(&operation));
        let has_room = tenant.share.count(&room, bytes).is_ok();
        let mut permit = to_send.filter(|_| has_room).and_then(|bytes| snapshot.send_permits.take_now(bytes));
        if !has_room || (to_send.is_some() && permit.is_none()) {
            // It is not kept in memory while it waits.
            drop(operation);
            if !has_room {
                tenant.share.make_room(&room, bytes).await?;
            }
            if let Some(bytes) = to_send {
                permit = snapshot.send_permits.take_soon(bytes).await;
            }
            let Some(again) = load().await? else { return Ok(()) };
            operation = again;
        }
        self.refuse_if_draining()?;
        // Boxed, so that the thousands which may wait for a permit do not hold their memory.
        let event = Event::Due { revision: claim.revision }.into();
        let advanced = Box::pin(self.advance(&tenant, operation, event, permit)).await?;
        Box::pin(self.run(advanced.job)).await;
        Ok(())
    }

    /// Purges one batch of what each tenant no longer keeps, and says how many rows in all.
    pub async fn purge(&self) -> Result<u64> {
        let mut purged = 0;
        for (tenant, is_deleted, preferences) in in_time(self.shared.database.tenants()).await? {
            let store = self.shared.database.of(tenant);
            if is_deleted {
                purged += in_time(store.remove_remains(PURGE_BATCH)).await?;
                continue;
            }
            let retention =
                serde_json::from_str::<Preferences>(&preferences)?.retention.unwrap_or(self.shared.settings.retention);
            in_time(store.purge_sessions_and_buckets()).await?;
            in_time(store.purge_tallies(now() - 2 * LOG_RETENTION)).await?;
            purged += in_time(store.purge(now() - retention, PURGE_BATCH)).await?;
            purged += in_time(
                store.purge_deliveries(IdRange::of(None, Some(now() - retention.min(LOG_RETENTION))), PURGE_BATCH),
            )
            .await?;
        }
        Ok(purged)
    }

    pub async fn vacuum(&self) -> Result<()> {
        let vacuum = tokio::time::timeout(VACUUM_PATIENCE, self.shared.database.vacuum_open_work());
        vacuum.await.unwrap_or_else(|_| Err(Error::unavailable("the database did not answer in time")))
    }
}
