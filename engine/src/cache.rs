//! Redis, which holds only what may be lost: final results for replay, counts of calls, and hints for other replicas.
//!
//! No error leaves this module. With Redis down, slow or flushed, callers go to Postgres.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::io::tcp::TcpSettings;
use redis::{Client, Cmd, FromRedisValue, IntoConnectionInfo, RedisResult};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use writgate_domain::call::KeyHash;
use writgate_domain::id::{OperationId, TenantId};
use writgate_domain::json::Json;
use writgate_domain::operation::guard::KeyUse;

use crate::hints::Hints;
use crate::{Error, Result, now};

/// Postgres answers in less, so waiting longer gains nothing.
const PATIENCE: Duration = Duration::from_millis(100);
/// After a fault Redis is left alone, so that each call does not wait to find it again.
const REST: Duration = Duration::from_secs(2);
/// Retries come soon after their call. With these two, Redis's memory follows the rate of replays.
const LONGEST_LIFE: Duration = Duration::from_secs(10 * 60);
const MAX_ENTRY_BYTES: usize = 16 << 10;
/// 1 MiB of hashes. A key that has been pushed out is caught by the ledger's unique index.
const SEEN_SLOTS: usize = 1 << 17;
const NEARBY_BYTES: u64 = 4 << 20;
const NEARBY_LIFE: Duration = Duration::from_secs(10);
const HINT_CHANNEL: &str = "writgate:1:hints";

#[derive(Serialize, Deserialize)]
pub struct CachedResult {
    pub key_use: KeyUse,
    pub http_status: u16,
    pub envelope: Json,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ResultName {
    pub tenant: TenantId,
    pub era: i64,
    pub key: KeyHash,
}

impl ResultName {
    fn in_redis(&self) -> Vec<u8> {
        [b"writgate:1:result:", &self.tenant.0.as_bytes()[..], &self.era.to_be_bytes(), &self.key.0].concat()
    }
}

pub struct Cache {
    redis: Option<Arc<Redis>>,
    seen: Box<[AtomicU64]>,
    /// What Redis has lately given, for agents that retry in a loop.
    nearby: moka::sync::Cache<ResultName, Arc<CachedResult>>,
}

impl Cache {
    pub fn start(url: Option<&str>, hints: Arc<Hints>, stopped: CancellationToken) -> Result<Self> {
        let redis = url.map(|url| Redis::start(url, hints, stopped)).transpose();
        Ok(Self {
            redis: redis
                .map_err(|error| Error::Setting(format!("WRITGATE_REDIS_URL is not usable: {error}")))?
                .map(Arc::new),
            seen: (0..SEEN_SLOTS).map(|_| AtomicU64::new(0)).collect(),
            nearby: moka::sync::Cache::builder()
                .weigher(|_, result: &Arc<CachedResult>| result.envelope.text().len() as u32 + 256)
                .max_capacity(NEARBY_BYTES)
                .time_to_live(NEARBY_LIFE)
                .build(),
        })
    }

    /// Notes a key, and says whether this process has probably met it before. A new one skips Redis.
    pub fn has_seen(&self, tenant: TenantId, key: KeyHash) -> bool {
        let mark = u64::from_le_bytes(*key.0.last_chunk().expect("a key hash is longer")) ^ tenant.0.as_u64_pair().1;
        self.seen[mark as usize % SEEN_SLOTS].swap(mark, Relaxed) == mark
    }

    pub async fn result(&self, name: ResultName) -> Option<Arc<CachedResult>> {
        if let Some(result) = self.nearby.get(&name) {
            return Some(result);
        }
        let bytes: Option<Vec<u8>> = Box::pin(self.redis.as_ref()?.run(&Cmd::get(name.in_redis()))).await?;
        let result: Arc<CachedResult> = serde_json::from_slice(&bytes?).ok()?;
        self.nearby.insert(name, Arc::clone(&result));
        Some(result)
    }

    pub fn keep_result(&self, name: ResultName, result: &CachedResult) {
        let life = result.key_use.replay_until.map(|until| until.since(now()).min(LONGEST_LIFE)).unwrap_or_default();
        if self.redis.is_some() && !life.is_zero() && result.envelope.text().len() <= MAX_ENTRY_BYTES {
            self.send(Cmd::pset_ex(name.in_redis(), Json::of(result).text(), life.as_millis() as u64));
        }
    }

    /// Counts one more call in this second, and says how many all replicas have had.
    pub async fn count_call(&self, tenant: TenantId, second: i64) -> Option<u32> {
        let script = "local count = redis.call('INCR', KEYS[1]) redis.call('EXPIRE', KEYS[1], 5) return count";
        self.redis
            .as_ref()?
            .run(redis::cmd("EVAL").arg(script).arg(1).arg(format!("writgate:1:calls:{tenant}:{second}")))
            .await
    }

    /// Tells other replicas that an operation has changed, or that work will soon be due, or both.
    pub fn publish(&self, changed: Option<OperationId>, due_in: Option<Duration>) {
        if let Some(redis) = &self.redis {
            let hint = Hint { from: redis.replica, changed, due_in_ms: due_in.map(|delay| delay.as_millis() as u64) };
            self.send(Cmd::publish(HINT_CHANNEL, Json::of(&hint).text()));
        }
    }

    fn send(&self, command: Cmd) {
        if let Some(redis) = self.redis.clone().filter(|redis| !redis.is_resting()) {
            tokio::spawn(async move { redis.run::<()>(&command).await });
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Hint {
    from: u64,
    changed: Option<OperationId>,
    due_in_ms: Option<u64>,
}

struct Redis {
    connection: ConnectionManager,
    replica: u64,
    resting_until: AtomicI64,
}

impl Redis {
    fn start(url: &str, hints: Arc<Hints>, stopped: CancellationToken) -> RedisResult<Self> {
        let client =
            Client::open(url.into_connection_info()?.set_tcp_settings(TcpSettings::default().set_nodelay(true)))?;
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(Some(REST))
            .set_response_timeout(Some(REST));
        let replica = rand::random();
        let connection = ConnectionManager::new_lazy_with_config(client.clone(), config)?;
        tokio::spawn(stopped.run_until_cancelled_owned(async move {
            loop {
                if let Err(error) = listen(&client, &hints, replica).await {
                    tracing::debug!(%error, "not listening to Redis");
                }
                tokio::time::sleep(REST).await;
            }
        }));
        Ok(Self { connection, replica, resting_until: 0.into() })
    }

    fn is_resting(&self) -> bool {
        now().millis() < self.resting_until.load(Relaxed)
    }

    async fn run<T: FromRedisValue>(&self, command: &Cmd) -> Option<T> {
        if self.is_resting() {
            return None;
        }
        let cause = match timeout(PATIENCE, command.query_async(&mut self.connection.clone())).await {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer in time".into(),
        };
        if self.resting_until.swap((now() + REST).millis(), Relaxed) <= now().millis() {
            tracing::warn!(%cause, "Redis is not answering; going on without it");
        }
        None
    }
}

async fn listen(client: &Client, hints: &Hints, replica: u64) -> RedisResult<()> {
    let mut subscription = client.get_async_pubsub().await?;
    subscription.subscribe(HINT_CHANNEL).await?;
    let mut messages = subscription.into_on_message();
    while let Some(message) = messages.next().await {
        let Some(hint) =
            serde_json::from_slice::<Hint>(message.get_payload_bytes()).ok().filter(|hint| hint.from != replica)
        else {
            continue;
        };
        if let Some(id) = hint.changed {
            hints.operation_changed(id, None);
        }
        if let Some(delay) = hint.due_in_ms {
            hints.operations.ring_in(Duration::from_millis(delay).min(LONGEST_LIFE));
        }
    }
    Ok(())
}
