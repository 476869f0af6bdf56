//! Redis, which holds only what may be lost: final results for replay, counts of calls, and hints for other replicas.
//!
//! No error leaves this module. With Redis down, slow or flushed, callers go to Postgres.

mod address;
mod link;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use redis::Cmd;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use writgate_domain::call::KeyHash;
use writgate_domain::id::{OperationId, TenantId};
use writgate_domain::json::Json;
use writgate_domain::operation::guard::KeyUse;

pub use self::address::RedisAddress;

use self::link::Link;
use crate::hints::Hints;
use crate::now;

/// Retries come soon after their call. With these two, Redis's memory follows the rate of replays.
const LONGEST_LIFE: Duration = Duration::from_mins(10);
const MAX_ENTRY_BYTES: usize = 16 << 10;
/// 1 MiB of hashes. A key that has been pushed out is caught by the ledger's unique index.
const SEEN_SLOTS: usize = 1 << 17;
const NEARBY_BYTES: u64 = 4 << 20;
const NEARBY_LIFE: Duration = Duration::from_secs(10);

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
    redis: Option<Arc<Link>>,
    seen: Box<[AtomicU64]>,
    /// What Redis has lately given, for agents that retry in a loop.
    nearby: moka::sync::Cache<ResultName, Arc<CachedResult>>,
}

impl Cache {
    pub fn start(address: Option<RedisAddress>, hints: Arc<Hints>, stopped: CancellationToken) -> Self {
        Self {
            redis: address.map(|address| Link::start(address, hints, stopped)),
            seen: (0..SEEN_SLOTS).map(|_| AtomicU64::new(0)).collect(),
            nearby: moka::sync::Cache::builder()
                .weigher(|_, result: &Arc<CachedResult>| result.envelope.text().len() as u32 + 256)
                .max_capacity(NEARBY_BYTES)
                .time_to_live(NEARBY_LIFE)
                .build(),
        }
    }

    /// Nothing if there is no Redis.
    pub fn is_up(&self) -> Option<bool> {
        self.redis.as_ref().map(|redis| redis.is_up())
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
        if let Some(redis) = &self.redis
            && !life.is_zero()
            && result.envelope.text().len() <= MAX_ENTRY_BYTES
        {
            redis.send(Cmd::pset_ex(name.in_redis(), Json::of(result).text(), life.as_millis() as u64));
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
            redis.publish(changed, due_in);
        }
    }
}
