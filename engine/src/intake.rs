//! Reads a request's body, within a size, a time and its organisation's room.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, timeout_at};
use writgate_domain::refusal::Refusal;

use crate::Result;
use crate::access::Principal;
use crate::share::LARGE_BYTES;

/// A client is cut off once it is this far behind the slowest rate.
const GRACE: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_A_SECOND: usize = 128 << 10;

/// A body that has not been read yet.
pub struct Incoming<S> {
    chunks: S,
    pub declared_length: Option<usize>,
}

impl<S: Stream<Item = Result<Bytes, E>>, E> Incoming<S> {
    pub fn new(chunks: S, content_length: Option<&[u8]>) -> Self {
        Self { chunks, declared_length: content_length.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok()) }
    }

    /// Needs no room, so it is all that someone unknown can send.
    pub async fn small(self) -> Result<Bytes> {
        self.read(LARGE_BYTES, None).await
    }

    pub async fn up_to(self, limit: usize, sender: &Principal) -> Result<Bytes> {
        self.read(limit, Some(sender)).await
    }

    async fn read(self, limit: usize, mut sender: Option<&Principal>) -> Result<Bytes> {
        let most = self.declared_length.unwrap_or(limit);
        if most > limit {
            return Err(Refusal::too_large(limit).into());
        }
        let (mut chunks, mut body) = (pin!(self.chunks), Vec::new());
        let mut deadline = Instant::now() + GRACE;
        let cut_short = || Refusal::invalid_input("The body did not arrive whole, or came too slowly.");
        while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(|_| cut_short())? {
            let chunk = chunk.map_err(|_| cut_short())?;
            let length = body.len() + chunk.len();
            if length > limit {
                return Err(Refusal::too_large(limit).into());
            }
            if body.is_empty() && self.declared_length == Some(length) && length <= LARGE_BYTES {
                return Ok(chunk);
            }
            if let Some(sender) = sender.take_if(|_| length > LARGE_BYTES) {
                let began = Instant::now();
                Box::pin(sender.tenant.share.make_room(&sender.taken, most)).await?;
                let is_declared = self.declared_length.is_some();
                body = Box::pin(sender.compute(most, move || Ok(enlarged(&body, most, is_declared)))).await?;
                deadline += began.elapsed();
            }
            body.extend_from_slice(&chunk);
            deadline += Duration::from_secs_f64(chunk.len() as f64 / SLOWEST_BYTES_A_SECOND as f64);
        }
        Ok(body.into())
    }
}

/// Growing by steps would copy it on an async thread, and the first touch of each page costs more than a copy.
fn enlarged(start: &[u8], capacity: usize, will_fill: bool) -> Vec<u8> {
    let mut body = if will_fill { vec![b' '; capacity] } else { Vec::with_capacity(capacity) };
    body.clear();
    body.extend_from_slice(start);
    body
}
