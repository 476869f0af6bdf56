//! Holds an answer back until there is something to say, or the caller's patience has run out.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};
use writgate_domain::envelope::{Action, next_action};
use writgate_domain::operation::Operation;

use crate::Engine;
use crate::error::in_time;
use crate::hints::Watch;
use crate::tenant::Tenant;

/// In case a hint is lost, or there is no Redis to carry it, one query looks this often at all that is watched.
const SWEEP_EVERY: Duration = Duration::from_millis(500);
/// A plain write sends no hint, so a caller at first looks by itself, half as often each time.
const SHORTEST_POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait(Duration);

impl Wait {
    pub const NONE: Self = Self(Duration::ZERO);
    /// Some agents' clients give up after 5 s.
    pub const USUAL: Self = Self(Duration::from_secs(4));

    /// At most 50 s, since proxies and clients commonly give up at 60.
    pub fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds.min(50)))
    }

    /// The part in which a quick upstream answers, so that its caller need be woken only once.
    pub(super) fn first_moment(self) -> Duration {
        self.0.min(Duration::from_millis(25))
    }
}

/// An operation, watched from this revision on.
pub struct Watched {
    operation: Arc<Operation>,
    watch: Watch,
    poll: Duration,
}

impl Watched {
    pub fn revision(&self) -> i32 {
        self.operation.revision
    }
}

impl Engine {
    /// For an operation that this process is about to move on, and will say so itself.
    pub(super) fn watch_own(&self, tenant: &Tenant, operation: Arc<Operation>) -> Watched {
        Watched { watch: self.shared.hints.watch(tenant.id, &operation), operation, poll: SWEEP_EVERY }
    }

    /// For one that was read from the ledger, and may have moved since.
    pub(super) fn watch_stored(&self, tenant: &Tenant, operation: Arc<Operation>) -> Watched {
        Watched { poll: SHORTEST_POLL, ..self.watch_own(tenant, operation) }
    }

    /// Waits while the next action is one of `actions`.
    pub(super) async fn wait_while(
        &self,
        tenant: &Tenant,
        watched: Watched,
        actions: &[Action],
        wait: Wait,
    ) -> Arc<Operation> {
        self.wait_until(tenant, watched, wait, |operation| !actions.contains(&next_action(operation))).await
    }

    /// If the database is away, the last known revision is still a true answer.
    pub(super) async fn wait_until(
        &self,
        tenant: &Tenant,
        watched: Watched,
        wait: Wait,
        is_done: impl Fn(&Operation) -> bool,
    ) -> Arc<Operation> {
        let Watched { mut operation, mut watch, mut poll } = watched;
        let deadline = Instant::now() + wait.0;
        let is_stopped = || self.shared.stopped.is_cancelled();
        while !is_done(&operation) && Instant::now() < deadline && !is_stopped() {
            let looks_itself = poll < SWEEP_EVERY;
            let wake_at = if looks_itself { deadline.min(Instant::now() + poll) } else { deadline };
            let told = match timeout_at(wake_at, watch.changed()).await {
                Err(_) if !looks_itself => break,
                news => news.ok().flatten(),
            };
            let latest = match told {
                None if !is_stopped() => {
                    let read = timeout_at(deadline + SWEEP_EVERY, Box::pin(tenant.store.operation(operation.id)));
                    read.await.ok().and_then(Result::ok).flatten()
                }
                told => told,
            };
            // The sweep tells of a revision once, so a read that failed is made again.
            poll = if latest.is_some() { SWEEP_EVERY.min(poll * 2) } else { SWEEP_EVERY - SHORTEST_POLL };
            operation = latest.filter(|latest| latest.revision > operation.revision).unwrap_or(operation);
        }
        operation
    }

    pub(crate) fn keep_sweeping(&self) {
        let (hints, database) = (Arc::clone(&self.shared.hints), self.shared.database.clone());
        let stopped = self.shared.stopped.clone();
        tokio::spawn(async move {
            while stopped.run_until_cancelled(sleep(SWEEP_EVERY)).await.is_some() {
                let moved = stopped.run_until_cancelled(in_time(database.moved_on(&hints.watched()))).await;
                for (id, revision) in moved.and_then(Result::ok).unwrap_or_default() {
                    hints.operation_changed(id, Some(revision), None);
                }
            }
            hints.wake_all();
        });
    }
}
