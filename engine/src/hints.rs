//! Wakes waiting callers and the worker in this process. Both also poll, so a lost hint costs only time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};
use writgate_domain::id::OperationId;
use writgate_domain::operation::Operation;

/// The new revision, or nothing if it was made elsewhere and must be read.
type News = Option<Arc<Operation>>;

#[derive(Default)]
pub struct Hints {
    watched: Mutex<HashMap<OperationId, watch::Sender<News>>>,
    pub operations: Alarm,
    pub deliveries: Alarm,
}

/// Wakes one sleeper, at the earliest time that it has been set to.
#[derive(Default)]
pub struct Alarm {
    next: Mutex<Option<Instant>>,
    is_sooner: Notify,
}

impl Hints {
    pub fn watch(self: &Arc<Self>, id: OperationId) -> Watch {
        let news = self.watched.lock().entry(id).or_insert_with(|| watch::Sender::new(None)).subscribe();
        Watch { hints: Arc::clone(self), id, news: Some(news) }
    }

    pub fn operation_changed(&self, id: OperationId, news: News) {
        if let Some(watchers) = self.watched.lock().get(&id) {
            watchers.send_replace(news);
        }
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
        if watched.get(&self.id).is_some_and(watch::Sender::is_closed) {
            watched.remove(&self.id);
        }
    }
}
