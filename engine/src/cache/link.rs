//! The connections to Redis: one for commands, and one that hears other replicas' hints and notices a failure.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::RwLock;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Cmd, FromRedisValue, RedisResult};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use writgate_domain::id::OperationId;
use writgate_domain::json::Json;

use super::address::{RedisAddress, patiently};
use crate::hints::Hints;
use crate::now;

/// Postgres answers in less, so waiting longer gains nothing.
const PATIENCE: Duration = Duration::from_millis(100);
/// After a fault Redis is left alone, so that each call does not wait to find it again.
const REST: Duration = Duration::from_secs(2);
const HINT_CHANNEL: &str = "writgate:1:hints";
const LONGEST_HINTED_DELAY: Duration = Duration::from_mins(1);

#[derive(Serialize, Deserialize)]
struct Hint {
    from: u64,
    changed: Option<OperationId>,
    due_in_ms: Option<u64>,
}

pub struct Link {
    /// Nothing while no server is known to answer.
    connection: RwLock<Option<ConnectionManager>>,
    replica: u64,
    resting_until: AtomicI64,
}

impl Link {
    pub fn start(address: RedisAddress, hints: Arc<Hints>, stopped: CancellationToken) -> Arc<Self> {
        let link = Arc::new(Self { connection: RwLock::default(), replica: rand::random(), resting_until: 0.into() });
        let kept = Arc::clone(&link);
        tokio::spawn(stopped.run_until_cancelled_owned(async move {
            let mut is_first = true;
            loop {
                let cause = kept.follow(&address, &hints).await.err().map_or("it hung up".into(), |it| it.to_string());
                if kept.connection.write().take().is_some() || is_first {
                    tracing::warn!(%cause, "Redis is not answering; going on without it");
                }
                is_first = false;
                sleep(REST).await;
            }
        }));
        link
    }

    /// Uses one server for as long as it answers. Sentinels cut off the subscribers of a master that they demote.
    async fn follow(&self, address: &RedisAddress, hints: &Hints) -> RedisResult<()> {
        let client = patiently(address.find()).await?;
        let (mut requests, mut messages) = patiently(client.get_async_pubsub()).await?.split();
        patiently(requests.subscribe(HINT_CHANNEL)).await?;
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(Some(REST))
            .set_response_timeout(Some(REST));
        *self.connection.write() = Some(ConnectionManager::new_lazy_with_config(client, config)?);
        loop {
            match timeout(REST, messages.next()).await {
                Ok(Some(message)) => self.pass_on(message.get_payload_bytes(), hints),
                Ok(None) => return Ok(()),
                Err(_) => drop(patiently(requests.ping::<redis::Value>()).await?),
            }
        }
    }

    fn pass_on(&self, message: &[u8], hints: &Hints) {
        let Some(hint) = serde_json::from_slice::<Hint>(message).ok().filter(|hint| hint.from != self.replica) else {
            return;
        };
        if let Some(id) = hint.changed {
            hints.operation_changed(id, None, None);
        }
        if let Some(delay) = hint.due_in_ms {
            hints.operations.ring_in(Duration::from_millis(delay).min(LONGEST_HINTED_DELAY));
        }
    }

    pub fn is_up(&self) -> bool {
        now().millis() >= self.resting_until.load(Relaxed) && self.connection.read().is_some()
    }

    pub async fn run<T: FromRedisValue>(&self, command: &Cmd) -> Option<T> {
        let mut connection = self.is_up().then(|| self.connection.read().clone())??;
        let cause = match timeout(PATIENCE, command.query_async(&mut connection)).await {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer in time".into(),
        };
        if self.resting_until.swap((now() + REST).millis(), Relaxed) <= now().millis() {
            tracing::warn!(%cause, "Redis is not answering; going on without it");
        }
        None
    }

    /// Nobody waits for its answer.
    pub fn send(self: &Arc<Self>, command: Cmd) {
        if self.is_up() {
            let link = Arc::clone(self);
            tokio::spawn(async move { link.run::<()>(&command).await });
        }
    }

    pub fn publish(self: &Arc<Self>, changed: Option<OperationId>, due_in: Option<Duration>) {
        let hint = Hint { from: self.replica, changed, due_in_ms: due_in.map(|delay| delay.as_millis() as u64) };
        self.send(Cmd::publish(HINT_CHANNEL, Json::of(&hint).text()));
    }
}
