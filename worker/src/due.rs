//! Claims operations or deliveries whose timers have run out, and gives each tenant a fair share of this worker.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::sleep;
use writgate_domain::id::TenantId;
use writgate_engine::{ClaimLimits, Engine, Result, Work};

/// Bounds this worker's memory and sockets.
const MAX_IN_HAND: usize = 4096;
/// One tenant's stalled upstream can take no more of that than this.
const MAX_IN_HAND_PER_TENANT: usize = 256;
const CLAIMS_PER_TENANT: usize = 32;
/// Lets due work gather, and keeps a row that another worker holds from making this one spin.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
/// How soon to look again for a tenant that had no room.
const PAUSE_WHEN_FULL: Duration = Duration::from_millis(10);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(500);

pub async fn run(engine: &Engine, work: Work) {
    let mut room = Room { total: Arc::new(Semaphore::new(MAX_IN_HAND)), of_tenant: HashMap::new() };
    loop {
        match pass(engine, work, &mut room).await {
            Ok(next_in) => drop(tokio::join!(sleep(SHORTEST_PAUSE), engine.wait_for_work(work, next_in))),
            Err(error) => {
                tracing::warn!(%error, "due work could not be claimed");
                sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}

/// Each piece of work in hand holds one permit of the whole, and one of its tenant's.
struct Room {
    total: Arc<Semaphore>,
    of_tenant: HashMap<TenantId, Arc<Semaphore>>,
}

/// Starts what is due, and says how long the next pass can wait.
async fn pass(engine: &Engine, work: Work, room: &mut Room) -> Result<Duration> {
    room.of_tenant.retain(|_, permits| permits.available_permits() < MAX_IN_HAND_PER_TENANT);
    let full = room.of_tenant.iter().filter(|(_, permits)| permits.available_permits() < CLAIMS_PER_TENANT);
    let limits = ClaimLimits {
        work,
        total: room.total.available_permits(),
        per_tenant: CLAIMS_PER_TENANT,
        except: full.map(|(tenant, _)| *tenant).collect(),
    };
    if limits.total == 0 {
        return Ok(PAUSE_WHEN_FULL);
    }
    let due = engine.claim_due(&limits).await?;
    for claim in due.claims {
        let of_tenant =
            room.of_tenant.entry(claim.tenant()).or_insert_with(|| Arc::new(Semaphore::new(MAX_IN_HAND_PER_TENANT)));
        let (engine, permits) =
            (engine.clone(), [&room.total, of_tenant].map(|permits| Arc::clone(permits).try_acquire_owned()));
        tokio::spawn(async move {
            let operation_id = claim.operation().map(tracing::field::display);
            if let Err(error) = engine.work_on(claim).await {
                tracing::warn!(operation_id, %error, "due work is left for another pass");
            }
            drop(permits);
        });
    }
    Ok(if limits.except.is_empty() { due.next_in } else { due.next_in.min(PAUSE_WHEN_FULL) })
}
