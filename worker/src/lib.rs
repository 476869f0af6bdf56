//! The loops that keep operations moving when no caller does. Each is a single pass and a timer.

mod due;
mod upkeep;

use tokio_util::sync::CancellationToken;
use writgate_engine::{Engine, Work};

/// Runs until `stop`. Work that is in hand by then goes on, and the engine's drain waits for it.
pub async fn run(engine: Engine, stop: CancellationToken) {
    stop.run_until_cancelled(async {
        tokio::join!(
            due::run(&engine, Work::Operations),
            due::run(&engine, Work::Deliveries),
            upkeep::purge(&engine),
            upkeep::vacuum(&engine)
        )
    })
    .await;
}
