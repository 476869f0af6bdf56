//! How every change to an organisation's configuration begins and ends.

use std::time::Duration;

use crate::access::Principal;
use crate::error::in_time;
use crate::store::{AuditRow, ConfigChange};
use crate::tenant::Tenant;
use crate::{Engine, Result};

/// Whose waiting operations a change may affect.
pub(crate) enum Affects {
    Nothing,
    Tools(Vec<String>),
    Everything,
}

impl Principal {
    pub(crate) fn did(&self, action: &str, target: impl ToString, detail: &str) -> AuditRow {
        // Two keys can have one name.
        let id = self.key().map(|key| format!(" ({})", key.id)).unwrap_or_default();
        AuditRow::new(self.tenant.id, format_args!("{}{id}", self.actor()), action, target, detail)
    }
}

impl Tenant {
    pub(crate) async fn begin_change(&self) -> Result<ConfigChange> {
        in_time(async { self.store.begin_change(self.share.turn_to_change().await).await }).await
    }
}

impl Engine {
    /// Commits the change, and wakes what waits on it.
    pub(crate) async fn finish(
        &self,
        tenant: &Tenant,
        change: ConfigChange,
        audit: impl Into<Vec<AuditRow>>,
        affects: Affects,
    ) -> Result<()> {
        change.commit(audit.into()).await?;
        let tools = match affects {
            Affects::Nothing => Some(Vec::new()),
            Affects::Tools(tools) => Some(tools),
            Affects::Everything => None,
        };
        // The change holds without these. They only spare others from finding it out for themselves.
        let follow_up = async {
            if tools.as_ref().is_none_or(|tools| !tools.is_empty()) {
                tenant.store.wake_for_config(tools).await?;
                self.announce(None, Some(Duration::ZERO));
            }
            tenant.current_snapshot().await
        };
        if let Err(error) = in_time(follow_up).await {
            tracing::warn!(%error, "a change is committed, but what waits on it was not woken");
        }
        Ok(())
    }
}
