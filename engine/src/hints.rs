//! Wakes waiting callers and the worker in this process. Both also poll, so a lost hint costs only time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use writgate_domain::id::{OperationId, TenantId};
use writgate_domain::operation::Operation;

/// The new revision, or nothing if it was made elsewhere and must be read.
type News = Option<Arc<Operation>>;

#[derive(Default)]
pub struct Hints {
    watched: Mutex<HashMap<OperationId, Watchers>>,
    pub operations: Alarm,
    pub deliveries: Alarm,
}

struct Watchers {
    news: News,
    /// How often it has rung, so that a watcher can tell whether it has missed any.
    rings: u64,
    /// Each watcher holds it too.
    bell: Arc<Notify>,
    tenant: TenantId,
    /// The oldest that one of them may have.
    revision: i32,
}

/// Wakes one sleeper, at the earliest time that it has been set to.
#[derive(Default)]
pub struct Alarm {
    next: Mutex<Option<Instant>>,
    is_sooner: Notify,
}

impl Hints {
    pub fn watch(self: &Arc<Self>, tenant: TenantId, operation: &Operation) -> Watch {
        let (mut watched, Operation { id, revision, .. }) = (self.watched.lock(), operation);
        let watchers = watched.entry(*id).or_insert_with(|| Watchers {
            news: None,
            rings: 0,
            bell: Arc::default(),
            tenant,
            revision: *revision,
        });
        watchers.revision = watchers.revision.min(*revision);
        Watch { hints: Arc::clone(self), id: *id, heard: watchers.rings, bell: Some(Arc::clone(&watchers.bell)) }
    }

    pub fn operation_changed(&self, id: OperationId, revision: Option<i32>, news: News) {
        if let Some(watchers) = self.watched.lock().get_mut(&id) {
            watchers.revision = revision.unwrap_or(watchers.revision);
            watchers.news = news;
            watchers.ring();
        }
    }

    pub fn watched(&self) -> Vec<(TenantId, OperationId, i32)> {
        self.watched.lock().iter().map(|(id, watchers)| (watchers.tenant, *id, watchers.revision)).collect()
    }

    pub fn wake_all(&self) {
        self.watched.lock().values_mut().for_each(Watchers::ring);
    }
}

impl Watchers {
    fn ring(&mut self) {
        self.rings += 1;
        self.bell.notify_waiters();
    }
}

impl Alarm {
    pub fn ring_in(&self, delay: Duration) {
        let (at, mut next) = (Instant::now() + delay, self.next.lock());
        if next.is_none_or(|next| at < next) {
            *next = Some(at);
            self.is_sooner.notify_one();
        }
    }

    /// Sleeps for `longest`, or until it rings.
    pub async fn sleep(&self, longest: Duration) {
        self.ring_in(longest);
        loop {
            let next = self.next.lock().unwrap_or_else(Instant::now);
            tokio::select! {
                () = sleep_until(next) => break,
                () = self.is_sooner.notified() => {}
            }
        }
        self.next.lock().take();
    }
}

pub struct Watch {
    hints: Arc<Hints>,
    id: OperationId,
    heard: u64,
    bell: Option<Arc<Notify>>,
}

impl Watch {
    pub async fn changed(&mut self) -> News {
        loop {
            // Made before the look, so that it hears a ring that comes just after.
            let ring = self.bell.as_ref()?.notified();
            if let Some(watchers) = self.hints.watched.lock().get(&self.id).filter(|it| it.rings != self.heard) {
                self.heard = watchers.rings;
                return watchers.news.clone();
            }
            ring.await;
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut watched = self.hints.watched.lock();
        // Under the lock, so that exactly one of several watchers finds that it was the last.
        self.bell = None;
        if watched.get(&self.id).is_some_and(|watchers| Arc::strong_count(&watchers.bell) == 1) {
            watched.remove(&self.id);
        }
    }
}
