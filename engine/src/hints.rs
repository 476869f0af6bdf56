//! Wakes waiting callers and the worker in this process. Both also poll, so a lost hint costs only time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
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
    news: watch::Sender<News>,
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
            news: watch::Sender::new(None),
            tenant,
            revision: *revision,
        });
        watchers.revision = watchers.revision.min(*revision);
        Watch { hints: Arc::clone(self), id: *id, news: Some(watchers.news.subscribe()) }
    }

    pub fn operation_changed(&self, id: OperationId, revision: Option<i32>, news: News) {
        if let Some(watchers) = self.watched.lock().get_mut(&id) {
            watchers.revision = revision.unwrap_or(watchers.revision);
            watchers.news.send_replace(news);
        }
    }

    pub fn watched(&self) -> Vec<(TenantId, OperationId, i32)> {
        self.watched.lock().iter().map(|(id, watchers)| (watchers.tenant, *id, watchers.revision)).collect()
    }

    pub fn wake_all(&self) {
        self.watched.lock().values().for_each(|watchers| watchers.news.send_modify(|_| {}));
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
    news: Option<watch::Receiver<News>>,
}

impl Watch {
    pub async fn changed(&mut self) -> News {
        let news = self.news.as_mut()?;
        news.changed().await.ok()?;
        news.borrow_and_update().clone()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut watched = self.hints.watched.lock();
        // Under the lock, so that exactly one of several watchers finds that it was the last.
        self.news = None;
        if watched.get(&self.id).is_some_and(|watchers| watchers.news.is_closed()) {
            watched.remove(&self.id);
        }
    }
}
