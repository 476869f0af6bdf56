//! Tells a bulk write that its items have stopped moving. It has a timer too.
//!
//! A parent reads all of its items, and hundreds of them can stop in one commit. So one task looks
//! for all of them, and looks again only if another has stopped since it began.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use writgate_domain::id::OperationId;
use writgate_domain::operation::machine::Event;

use crate::error::in_time;
use crate::tenant::Tenant;
use crate::{Engine, Result};

/// The parents that have a task, and whether an item has stopped since its last look began.
#[derive(Default)]
pub struct Parents(Mutex<HashMap<OperationId, bool>>);

impl Parents {
    /// Whether the parent has no task yet, so that the caller must start one.
    fn ask_for_look(&self, parent: OperationId) -> bool {
        self.0.lock().insert(parent, true).is_none()
    }

    /// If not, its task must end.
    fn needs_look(&self, parent: OperationId) -> bool {
        let mut parents = self.0.lock();
        let is_asked = parents.remove(&parent) == Some(true);
        if is_asked {
            parents.insert(parent, false);
        }
        is_asked
    }
}

impl Engine {
    pub(super) fn item_stopped(&self, tenant: &Arc<Tenant>, parent: OperationId) {
        if self.shared.parents.ask_for_look(parent) {
            self.shared.tasks.spawn(self.clone().keep_looking(Arc::clone(tenant), parent));
        }
    }

    fn keep_looking(self, tenant: Arc<Tenant>, parent: OperationId) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            while self.shared.parents.needs_look(parent) {
                if let Err(error) = self.tell_if_all_stopped(&tenant, parent).await {
                    tracing::debug!(operation_id = %parent, %error, "a bulk write is left to its timer");
                }
            }
        })
    }

    async fn tell_if_all_stopped(&self, tenant: &Arc<Tenant>, parent: OperationId) -> Result<()> {
        if !in_time(tenant.store.has_moving_items(parent)).await?
            && let Some(parent) = in_time(tenant.store.operation(parent)).await?
        {
            self.record(tenant, parent, Event::ItemMoved).await;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    #[test]
    fn items_that_stop_together_share_a_look_and_a_later_one_gets_another() {
        let (parents, [parent, other]) = (Parents::default(), [1, 2].map(|n| OperationId(Uuid::from_u128(n))));
        assert_eq!([(); 3].map(|()| parents.ask_for_look(parent)), [true, false, false]);
        assert!(parents.ask_for_look(other));
        assert!(parents.needs_look(parent));

        assert!(!parents.ask_for_look(parent), "the task that is looking takes it up");
        assert_eq!([(); 2].map(|()| parents.needs_look(parent)), [true, false]);
        assert!(parents.ask_for_look(parent), "that task has ended");
    }
}
