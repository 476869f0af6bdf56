//! Limits on how often something may happen.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use writgate_domain::refusal::Refusal;

use crate::access::Principal;
use crate::tally::Metric;
use crate::{Engine, now};

const SECOND: Duration = Duration::from_secs(1);
/// A client that tries again at once is slowed by this much, and so costs the others little.
const TURNING_AWAY_MS: std::ops::Range<u64> = 100..300;

/// A bucket of time, which leaks as time passes. It keeps the moment at which it will be empty.
#[derive(Default)]
pub struct Bucket(Mutex<Option<Instant>>);

impl Bucket {
    pub fn level(&self, now: Instant) -> Duration {
        level(*self.0.lock(), now)
    }

    pub fn add_up_to(&self, amount: Duration, capacity: Duration, now: Instant) {
        let mut empty_at = self.0.lock();
        *empty_at = Some(now + capacity.min(level(*empty_at, now) + amount));
    }

    /// Whether there is room for one more of `count` in each `period`. They may come all at once.
    /// Under a flood they come evenly, where a counter that is reset would let them through in bursts.
    pub fn allows(&self, count: u32, period: Duration, now: Instant) -> bool {
        let mut empty_at = self.0.lock();
        let raised = level(*empty_at, now) + period / count;
        if raised <= period {
            *empty_at = Some(now + raised);
        }
        raised <= period
    }
}

fn level(empty_at: Option<Instant>, now: Instant) -> Duration {
    empty_at.map_or(Duration::ZERO, |at| at.saturating_duration_since(now))
}

pub async fn turn_away(detail: String) -> Refusal {
    tokio::time::sleep(Duration::from_millis(rand::random_range(TURNING_AWAY_MS))).await;
    Refusal::rate_limited(detail, 1)
}

impl Engine {
    /// Replicas share the count through Redis. Without it, and against a flood, each has its own.
    pub(crate) async fn admit_call(&self, caller: &Principal) -> Result<(), Refusal> {
        let tenant = &caller.tenant;
        if let Some(limit) = caller.snapshot.limits.calls_per_second.map(u32::from)
            && (!tenant.calls.allows(limit, SECOND, Instant::now())
                || Box::pin(self.shared.cache.count_call(tenant.id, now().millis() / 1000)).await > Some(limit))
        {
            tenant.tally.add(Metric::Call, "limited", 1);
            return Err(Box::pin(turn_away(format!("This organisation may make {limit} calls a second."))).await);
        }
        tenant.tally.add(Metric::Call, "taken", 1);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_allowed_and_a_flood_then_comes_evenly() {
        let (bucket, start) = (Bucket::default(), Instant::now());
        let allowed_at = |ms| (0..50).filter(|_| bucket.allows(10, SECOND, start + Duration::from_millis(ms))).count();
        assert_eq!([0, 99, 100, 250, 300, 60_000].map(allowed_at), [10, 0, 1, 1, 1, 10]);
    }
}
