//! Each organisation's share of this process, so that none can starve another or take all the memory.
//!
//! Small work runs where it arrives, on an async thread. Work on much data, and all work of an
//! organisation whose expressions have lately been slow, runs on other threads, a few pieces at a
//! time. What is waiting for its turn takes memory, so it is counted, and turned away past a bound.

use std::collections::HashSet;
use std::num::NonZero;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use nix::time::{ClockId, clock_gettime};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tracing::Instrument;
use writgate_domain::id::OperationId;
use writgate_domain::json::Json;
use writgate_domain::operation::Operation;
use writgate_domain::refusal::Refusal;

use crate::error::off_thread;
use crate::rate::{Bucket, turn_away};
use crate::{Error, Result};

/// Reading more than this takes over a millisecond.
pub const LARGE_BYTES: usize = 64 << 10;
/// Of an organisation's agents. Most of them are waiting for an upstream or a person.
const MAX_REQUESTS: usize = 4096;
/// Of large bodies and operations. It fits an edit of the largest email, or the largest form.
const TENANT_ROOM_BYTES: usize = 72 << 20;
const PROCESS_ROOM_BYTES: usize = 3 * TENANT_ROOM_BYTES;
/// Twice the largest answer that a tool may allow.
const ANSWER_ROOM_BYTES: usize = 128 << 20;
/// Each holds a connection of the pool, and may need a second.
const MAX_CHANGES: usize = 8;
/// actix starts no more.
const MAX_RUNTIMES: usize = 512;
/// Leaves time to answer a client that gives up after 5 s.
const PATIENCE: Duration = Duration::from_secs(3);
const SLOW: Duration = Duration::from_millis(1);
const TIMED_AFTER_SLOW: u32 = 200;
/// Slow work may take one part in this many of an async thread's time, after an allowance.
const STRAIN_FACTOR: u32 = 200;
const STRAIN_ALLOWED: Duration = Duration::from_secs(4);
const STRAIN_REMEMBERED: Duration = Duration::from_secs(10);

static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
static PROCESS_ROOM: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(PROCESS_ROOM_BYTES)));
static CHANGES: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(MAX_CHANGES)));
static ASIDE: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder
        .worker_threads((*CORES / 2).max(1))
        .thread_name("large")
        .enable_all()
        .build()
        .expect("threads can be started")
});

/// How many should serve requests. Each rests while its commit is flushed, and one more than the cores fills that time.
pub fn runtimes() -> usize {
    (*CORES + 1).min(MAX_RUNTIMES)
}

/// Moves work that reads or writes this many bytes to a runtime that serves no small call. There it cannot be cancelled.
pub fn aside_if_large<T: Send + 'static>(
    bytes: usize,
    work: BoxFuture<'static, Result<T>>,
) -> BoxFuture<'static, Result<T>> {
    if bytes <= LARGE_BYTES {
        return work;
    }
    Box::pin(async { ASIDE.spawn(work.in_current_span()).await.map_err(|error| Error::Internal(error.to_string()))? })
}

pub struct Share {
    requests: Arc<Semaphore>,
    room: Arc<Semaphore>,
    /// Apart from `room`, which the requests that wait for these answers may fill.
    answer_room: Arc<Semaphore>,
    /// Heavy calls between being parsed and being committed, when each has many times its size and a connection.
    admissions: Arc<Semaphore>,
    threads: Arc<Semaphore>,
    strain: Bucket,
    to_be_timed: AtomicU32,
    changing: Arc<Semaphore>,
}

/// What one request, or one piece of due work, has taken. It is given back when this is dropped.
#[derive(Default)]
pub struct Taken {
    permits: Mutex<Vec<OwnedSemaphorePermit>>,
    operations: Mutex<HashSet<OperationId>>,
}

impl Default for Share {
    fn default() -> Self {
        let permits = |count| Arc::new(Semaphore::new(count));
        let threads = (*CORES / 2).max(1);
        Self {
            requests: permits(MAX_REQUESTS),
            room: permits(TENANT_ROOM_BYTES),
            admissions: permits((threads + 1).min(4)),
            threads: permits(threads),
            strain: Bucket::default(),
            to_be_timed: TIMED_AFTER_SLOW.into(),
            changing: permits(1),
            answer_room: permits(ANSWER_ROOM_BYTES),
        }
    }
}

impl Share {
    pub async fn begin_request(&self, taken: &Taken) -> Result<()> {
        let Ok(permit) = Arc::clone(&self.requests).try_acquire_owned() else {
            let detail = format!("This organisation's agents have {MAX_REQUESTS} requests open on this replica.");
            return Err(Box::pin(turn_away(detail)).await.into());
        };
        taken.permits.lock().push(permit);
        Ok(())
    }

    /// Waits for room for what is not yet in memory.
    pub async fn make_room(&self, taken: &Taken, bytes: usize) -> Result<()> {
        if bytes > LARGE_BYTES {
            let wanted = bytes.min(TENANT_ROOM_BYTES) as u32;
            let own = soon(&self.room, wanted).await.ok_or_else(too_much)?;
            let of_all = soon(&PROCESS_ROOM, wanted).await.ok_or_else(|| Error::unavailable("memory is short"))?;
            taken.permits.lock().extend([own, of_all]);
        }
        Ok(())
    }

    /// Counts what is in memory already, if there is room for it now.
    pub fn count(&self, taken: &Taken, bytes: usize) -> Result<(), Refusal> {
        if bytes > LARGE_BYTES {
            let take = |room: &Arc<Semaphore>| {
                Arc::clone(room).try_acquire_many_owned(bytes.min(TENANT_ROOM_BYTES) as u32).ok()
            };
            let both = take(&self.room).zip(take(&PROCESS_ROOM)).ok_or_else(too_much)?;
            taken.permits.lock().extend(<[_; 2]>::from(both));
        }
        Ok(())
    }

    /// One that a request loads again is not counted again, so a page cannot be refused after its decision.
    pub fn count_operation(&self, taken: &Taken, operation: &Operation) -> Result<(), Refusal> {
        let mut counted = taken.operations.lock();
        if !counted.contains(&operation.id) {
            self.count(taken, footprint(operation))?;
            counted.insert(operation.id);
        }
        Ok(())
    }

    pub async fn room_for_answer(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.answer_room).acquire_many_owned(bytes.min(ANSWER_ROOM_BYTES) as u32).await.ok()
    }

    /// Changes take turns here first, so that those waiting hold no connection.
    pub async fn turn_to_change(&self) -> Taken {
        let taken = Taken::default();
        for turns in [&self.changing, &CHANGES] {
            let turn = Arc::clone(turns).acquire_owned().await;
            taken.permits.lock().extend(turn);
        }
        taken
    }

    /// A light call needs no turn.
    pub async fn turn_to_admit(&self, bytes: usize) -> Result<Option<OwnedSemaphorePermit>, Refusal> {
        if self.is_light(bytes) {
            return Ok(None);
        }
        Box::pin(soon(&self.admissions, 1)).await.map(Some).ok_or_else(too_much)
    }

    /// Runs work that neither waits nor does I/O, on about this many bytes, where it holds up no other tenant.
    pub async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        if self.is_light(bytes) {
            return Ok(self.metered(work));
        }
        let share = Arc::clone(self);
        Box::pin(async move {
            let turn = Arc::clone(&share.threads).acquire_owned().await;
            off_thread(move || {
                let _turn = turn;
                // Being large is no strain: that is known beforehand.
                Ok(if bytes > LARGE_BYTES { work() } else { share.metered(work) })
            })
            .await
        })
        .await
    }

    fn is_light(&self, bytes: usize) -> bool {
        bytes <= LARGE_BYTES && self.strain.level(Instant::now()) <= STRAIN_ALLOWED
    }

    /// By the thread's own clock, since on a busy machine anything may take long by the wall's.
    /// Reading that clock is a system call, so it is read only for a while after something has seemed slow.
    fn metered<T>(&self, work: impl FnOnce() -> T) -> T {
        let used = || clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default();
        let is_timed = self.to_be_timed.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        let (began, used_before) = (Instant::now(), is_timed.then(used));
        let outcome = work();
        if began.elapsed() <= SLOW {
            return outcome;
        }
        self.to_be_timed.store(TIMED_AFTER_SLOW, Relaxed);
        if let Some(over) = used_before.and_then(|before| used().checked_sub(before + SLOW)) {
            self.strain.add_up_to((SLOW + over) * STRAIN_FACTOR, STRAIN_REMEMBERED, Instant::now());
        }
        outcome
    }
}

pub async fn soon(permits: &Arc<Semaphore>, count: u32) -> Option<OwnedSemaphorePermit> {
    tokio::time::timeout(PATIENCE, Arc::clone(permits).acquire_many_owned(count)).await.ok()?.ok()
}

fn too_much() -> Refusal {
    Refusal::rate_limited("This organisation has too many large or slow requests in progress.", 1)
}

/// Roughly the memory that it takes while it is being sent.
pub fn sending_footprint(operation: &Operation) -> usize {
    footprint(operation) + operation.attached().map(|file| file.bytes).sum::<usize>()
}

/// Roughly the memory that it takes, less its attachments.
pub fn footprint(operation: &Operation) -> usize {
    let (plan, data) = (&operation.plan, operation.settlement().and_then(|it| it.record.data.as_ref()));
    let looked_up = plan.inputs.resolved.iter().map(|resolved| &resolved.item);
    let others = [operation.call.metadata.as_ref(), plan.preview().map(|preview| &preview.fields), data];
    let texts = others.into_iter().flatten().chain(looked_up).chain([operation.arguments()]).map(Json::text);
    texts.map(str::len).sum::<usize>()
        + plan.request().map_or(0, |request| request.body.len())
        + operation.progress.items.len() * 512
}
