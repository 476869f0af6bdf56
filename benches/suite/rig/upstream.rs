//! An upstream on a thread of its own, which counts and keeps nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::threads::serve_apart;
use super::{Org, Priority, Value, json};
use crate::support::{Authority, Reply, Request, serve};

/// A look-up takes a moment, or no two would ever be seen at once.
const LOOK_UP_TIME: Duration = Duration::from_millis(5);

pub struct Upstream {
    pub url: String,
    /// The certificate to trust, if it speaks TLS.
    authority: Option<String>,
    counts: Arc<Counts>,
    _running: oneshot::Sender<()>,
}

#[derive(Default)]
struct Counts {
    writes: AtomicUsize,
    last_write: Mutex<Option<Instant>>,
    look_ups: AtomicUsize,
    looking: AtomicUsize,
    most_looking: AtomicUsize,
    hides_orders: AtomicBool,
    released: Notify,
}

impl Upstream {
    pub async fn start() -> Self {
        Self::with(Priority::Normal, None).await
    }

    pub async fn with(priority: Priority, authority: Option<Authority>) -> Self {
        let (counts, tls) = (Arc::<Counts>::default(), authority.as_ref().map(|it| it.acceptor(false)));
        let shared = Arc::clone(&counts);
        let start = async move || serve(tls, move |request| Arc::clone(&shared).answer(request)).await;
        let (url, _running) = serve_apart(priority, start).await;
        Self { url, authority: authority.map(|it| it.pem()), counts, _running }
    }

    /// As the upstream `shop` of these tools.
    pub async fn register(&self, org: &Org, tools: impl IntoIterator<Item = Value>) {
        let mut shop = json!({"base_url": self.url});
        if let Some(authority) = &self.authority {
            org.put_secret("CA", authority).await;
            shop["tls"] = json!({"ca_secret": "CA"});
        }
        org.put("tools", json!({"upstreams": {"shop": shop}, "tools": Value::from_iter(tools)}))
            .await
            .is(200, json!({}));
    }

    pub fn writes(&self) -> usize {
        self.counts.writes.load(Relaxed)
    }

    pub fn last_write(&self) -> Instant {
        self.counts.last_write.lock().unwrap()
    }

    pub fn look_ups(&self) -> usize {
        self.counts.look_ups.load(Relaxed)
    }

    /// Since [`Self::show_orders`].
    pub fn most_look_ups_at_once(&self) -> usize {
        self.counts.most_looking.load(Relaxed)
    }

    /// Whether look-ups find what they look for.
    pub fn show_orders(&self, are_shown: bool) {
        self.counts.hides_orders.store(!are_shown, Relaxed);
        self.counts.most_looking.store(0, Relaxed);
    }

    /// Answers the writes that are waiting at `/stalled`.
    pub fn release(&self) {
        self.counts.released.notify_waiters();
    }
}

impl Counts {
    async fn answer(self: Arc<Self>, request: Request) -> Option<Reply> {
        if request.method == "GET" {
            return Some(Reply::new(200, self.read(&request.target).await));
        }
        let released = self.released.notified();
        *self.last_write.lock() = Some(Instant::now());
        let id = self.writes.fetch_add(1, Relaxed) + 1;
        match request.target.as_str() {
            "/lost" => return None,
            "/failing" => return Some(Reply::new(500, json!({}))),
            "/stalled" => released.await,
            "/batches" => {
                let results =
                    Value::from_iter(request.json()["lines"].as_array()?.iter().map(|it| json!({"id": it["sku"]})));
                return Some(Reply::new(200, json!({"results": results})));
            }
            _ => {}
        }
        Some(Reply { status: 201, headers: Vec::new(), body: format!(r#"{{"id":"{id}","status":"placed"}}"#).into() })
    }

    async fn read(&self, target: &str) -> Value {
        if let Some(reference) = target.strip_prefix("/orders?reference=") {
            self.most_looking.fetch_max(self.looking.fetch_add(1, Relaxed) + 1, Relaxed);
            tokio::time::sleep(LOOK_UP_TIME).await;
            self.looking.fetch_sub(1, Relaxed);
            self.look_ups.fetch_add(1, Relaxed);
            let found = (!self.hides_orders.load(Relaxed)).then(|| json!({"id": reference, "reference": reference}));
            json!({"orders": Value::from_iter(found)})
        } else if let Some(count) = target.strip_prefix("/slots/") {
            let slot = |n| json!({"id": format!("s{n}"), "label": format!("Slot {n}"), "token": format!("t{n}")});
            json!({"slots": Value::from_iter((0..count.parse::<usize>().unwrap()).map(slot))})
        } else {
            json!({"id": target.strip_prefix("/orders/"), "quantity": 2})
        }
    }
}
