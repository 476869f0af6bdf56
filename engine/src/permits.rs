//! The right to have a send in flight. Each takes a socket and about 30 kB for as long as its upstream likes.
//!
//! A send needs a permit of its tenant, and a place in the process: one of the few that are the
//! tenant's alone, or else one of those that all share. So stalled upstreams cannot take all the
//! memory, and cannot stop another tenant either.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::share::soon;

const OWN_PLACES: usize = 8;
/// A large send counts as several, so that their memory is bounded too.
const BYTES_A_PERMIT: usize = 256 << 10;

pub type Permit = [OwnedSemaphorePermit; 2];

#[derive(Clone)]
pub struct Permits {
    free: Arc<Semaphore>,
    total: usize,
    own_places: Arc<Semaphore>,
    shared_places: Arc<Semaphore>,
}

impl Default for Permits {
    fn default() -> Self {
        Self::new(0, Arc::new(Semaphore::new(0)))
    }
}

impl Permits {
    pub fn new(total: usize, shared_places: Arc<Semaphore>) -> Self {
        Self {
            free: Arc::new(Semaphore::new(total)),
            total,
            own_places: Arc::new(Semaphore::new(OWN_PLACES)),
            shared_places,
        }
    }

    pub fn take_now(&self, bytes: usize) -> Option<Permit> {
        let take = |permits: &Arc<Semaphore>, count| Arc::clone(permits).try_acquire_many_owned(count).ok();
        Some([
            take(&self.free, self.needed(bytes))?,
            take(&self.own_places, 1).or_else(|| take(&self.shared_places, 1))?,
        ])
    }

    pub async fn take_soon(&self, bytes: usize) -> Option<Permit> {
        let permit = soon(&self.free, self.needed(bytes)).await?;
        let place = tokio::select! {
            biased;
            own = soon(&self.own_places, 1) => own,
            shared = soon(&self.shared_places, 1) => shared,
        };
        Some([permit, place?])
    }

    fn needed(&self, bytes: usize) -> u32 {
        (1 + bytes / BYTES_A_PERMIT).min(self.total).max(1) as u32
    }
}
