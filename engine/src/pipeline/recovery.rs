//! After a restore: stops every organisation, and doubts whatever it had not settled.

use std::sync::Arc;

use futures_util::future::try_join_all;
use serde::Serialize;
use uuid::Uuid;
use writgate_domain::config::Pause;
use writgate_domain::envelope::AsText;
use writgate_domain::id::OperationId;
use writgate_domain::operation::machine::Event;
use writgate_domain::operation::{Operation, Outcome, Phase, Status};
use writgate_domain::time::Timestamp;

use crate::operator::OPERATOR;
use crate::store::AuditRow;
use crate::tenant::Tenant;
use crate::{Engine, Result};

/// They share a commit. Each can hold megabytes.
const AT_ONCE: u32 = 100;
const FOR_ADMINISTRATORS: &str = "The database was restored from a backup. Writes are paused, and those that had not \
    settled are unknown. Writes made since the backup are forgotten, and so are changes to keys, members, secrets, \
    tools and policies: make those again before resuming.";

/// One organisation after a recovery. A bulk write is counted by its items.
#[derive(Serialize)]
pub struct Recovered {
    pub org: String,
    /// The last that the ledger remembers.
    pub last_call_at: Option<AsText<Timestamp>>,
    pub unknown: u64,
    /// Those of the unknown that are before a person already. The rest are being looked up.
    pub escalated: u64,
}

impl Engine {
    /// It sends nothing, and can be stopped and run again. Every organisation is paused before anything else.
    pub async fn recover(&self) -> Result<Vec<Recovered>> {
        let (database, mut tenants) = (&self.shared.database, Vec::new());
        for (id, ..) in database.tenants().await? {
            if let Some(tenant) = self.tenant(id).await? {
                halt(&tenant).await?;
                tenants.push(tenant);
            }
        }
        database.end_operator_sessions().await?;
        tenants.sort_by(|a, b| a.slug.cmp(&b.slug));
        let mut recovered = Vec::new();
        for tenant in &tenants {
            recovered.push(self.doubt_all(tenant).await?);
        }
        Ok(recovered)
    }

    async fn doubt_all(&self, tenant: &Arc<Tenant>) -> Result<Recovered> {
        let (store, mut after, mut parents) = (&tenant.store, OperationId(Uuid::nil()), Vec::new());
        let last_call_at = store.last_call_at().await?.map(AsText);
        let mut recovered = Recovered { org: tenant.slug.clone(), last_call_at, unknown: 0, escalated: 0 };
        tenant.current_snapshot().await?;
        loop {
            let ids = store.open_operations(after, AT_ONCE).await?;
            let Some(last) = ids.last() else { break };
            after = *last;
            let operations = store.operations_by_id(ids.into_iter()).await?;
            // A bulk write can have a thousand items, so each is taken alone.
            let (bulk, single): (Vec<_>, Vec<_>) = operations.into_iter().partition(|it| it.is_parent());
            for parent in bulk {
                parents.push(self.doubt(tenant, parent).await?.id);
            }
            for operation in try_join_all(single.into_iter().map(|it| self.doubt(tenant, it))).await? {
                recovered.unknown += u64::from(operation.outcome() == Outcome::Unknown);
                recovered.escalated += u64::from(operation.status() == Status::Escalated);
            }
        }
        // Each bulk write sums up what its items have become.
        for id in parents {
            if let Some(parent) = store.operation(id).await? {
                self.doubt(tenant, parent).await?;
            }
        }
        Ok(recovered)
    }

    async fn doubt(&self, tenant: &Arc<Tenant>, mut operation: Arc<Operation>) -> Result<Arc<Operation>> {
        if operation.progress.phase == Phase::Held {
            // Its parent comes first, and has moved it since it was read.
            operation = tenant.store.operation(operation.id).await?.unwrap_or(operation);
        }
        Ok(self.advance(tenant, operation, Event::Restored.into(), None).await?.operation)
    }
}

async fn halt(tenant: &Tenant) -> Result<()> {
    let change = tenant.begin_change().await?;
    change.set_pause(&Pause { everything: true, ..change.pause()? }).await?;
    change.end_sessions_and_invitations().await?;
    change.leap_past_what_was_forgotten().await?;
    change
        .commit(vec![AuditRow::new(tenant.id, OPERATOR, "organisation.recovered", &tenant.slug, FOR_ADMINISTRATORS)])
        .await
}
