//! Keeps the ledger's tables small.

use std::time::Duration;

use tokio::time::sleep;
use writgate_engine::Engine;

const PURGE_EVERY: Duration = Duration::from_mins(1);
/// Between batches, so that calls keep most of the database's time.
const PURGE_PAUSE: Duration = Duration::from_millis(50);
const VACUUM_EVERY: Duration = Duration::from_secs(15);

pub async fn purge(engine: &Engine) {
    loop {
        let purged =
            engine.purge().await.inspect_err(|error| tracing::warn!(%error, "old operations could not be purged"));
        sleep(if purged.is_ok_and(|count| count > 0) { PURGE_PAUSE } else { PURGE_EVERY }).await;
    }
}

pub async fn vacuum(engine: &Engine) {
    loop {
        sleep(VACUUM_EVERY).await;
        if let Err(error) = engine.vacuum().await {
            tracing::warn!(%error, "open work could not be vacuumed");
        }
    }
}
