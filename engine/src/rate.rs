//! Limits on how often something may happen, counted in fixed windows of time.

use parking_lot::Mutex;
use writgate_domain::refusal::Refusal;

use crate::access::Principal;
use crate::tally::Metric;
use crate::{Engine, now};

/// The number of the present window, and the count in it.
#[derive(Default)]
pub struct Window(Mutex<(i64, u32)>);

impl Window {
    /// Counts one more in the window with this number, and says how many that makes.
    pub fn count(&self, number: i64) -> u32 {
        let mut window = self.0.lock();
        *window = (number, if window.0 == number { window.1.saturating_add(1) } else { 1 });
        window.1
    }
}

impl Engine {
    /// Replicas share the count through Redis. Without it, and against a flood, each has its own.
    pub(crate) async fn admit_call(&self, caller: &Principal) -> Result<(), Refusal> {
        let tenant = &caller.tenant;
        if let Some(limit) = caller.snapshot.limits.calls_per_second.map(u32::from) {
            let second = now().millis() / 1000;
            if tenant.calls.count(second) > limit
                || Box::pin(self.shared.cache.count_call(tenant.id, second)).await > Some(limit)
            {
                tenant.tally.add(Metric::Call, "limited", 1);
                return Err(Refusal::rate_limited(format!("This organisation may make {limit} calls a second."), 1));
            }
        }
        tenant.tally.add(Metric::Call, "taken", 1);
        Ok(())
    }
}
