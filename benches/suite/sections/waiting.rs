//! The memory of 10,000 calls that all wait for their upstreams, across 10 tenants and across 50.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::sleep;

use crate::rig::load::{SAVED, small_order};
use crate::rig::process::{Process, most_sockets};
use crate::rig::*;
use crate::support::eventually;

const CALLS: usize = 10_000;
const SENDS_OF_A_TENANT: usize = 256;
const ARRIVAL_GAP: Duration = Duration::from_micros(500);
/// For all but the calls, each of which takes two.
const SPARE_SOCKETS: usize = 200;
const BAR_MB: f64 = 300.0;

pub async fn run() {
    heading(&["Calls waiting", "Sent", "Memory", "For each call", "Peak, as all are answered at once", "`saved`"]);
    for tenants in [10, 50] {
        measure(tenants).await;
    }
}

async fn measure(tenants: usize) {
    let (stack, upstream, mut templates) = (gateway().await, Upstream::start().await, Vec::new());
    for _ in 0..tenants {
        let changes = [tools::sent_to("/stalled"), json!({"request": {"timeout_ms": 120_000}})];
        templates.push(small_order(&ordering(&stack, &upstream, &changes).await));
    }
    let (total, process) = (scaled(CALLS).min((most_sockets() - SPARE_SOCKETS) / 2), Process::gateway(&stack));
    process.forget_peak();
    let (before, saved) = (process.resident_mb(), Cell::new(0));

    let calls = repeat(Connection::many(total), counting(total), async |connection, number| {
        sleep(ARRIVAL_GAP * number as u32).await;
        let is_saved = connection.send(&templates[number % tenants]).await.body.contains(SAVED);
        saved.update(|saved| saved + usize::from(is_saved));
    });
    let sent = total.min(tenants * SENDS_OF_A_TENANT);
    let release = async {
        sleep(2 * ARRIVAL_GAP * total as u32).await;
        eventually("every send is at its upstream", async || upstream.writes() == sent).await;
        let waiting = process.peak_mb();
        upstream.release();
        waiting
    };
    let (_, waiting) = tokio::join!(calls, release);
    assert_eq!(upstream.writes(), total);

    let cells = [
        count(sent as f64),
        verdict(&format!("{waiting:.0} MB, of at most {BAR_MB}"), waiting < BAR_MB),
        format!("{:.0} kB", (waiting - before) * 1000.0 / total as f64),
        format!("{:.0} MB", process.peak_mb()),
        count(saved.get() as f64),
    ];
    row(&format!("{} of {tenants} tenants", count(total as f64)), &cells);
}
