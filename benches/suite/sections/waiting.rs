//! The memory of 10,000 calls that all wait for their upstreams, across 50 tenants.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::sleep;

use crate::rig::load::{SAVED, small_order};
use crate::rig::process::{Process, most_sockets};
use crate::rig::*;
use crate::support::eventually;

const CALLS: usize = 10_000;
const TENANTS: usize = 50;
const ARRIVAL_GAP: Duration = Duration::from_micros(500);
/// For all but the calls, each of which takes two.
const SPARE_SOCKETS: usize = 200;
const BAR_MB: f64 = 300.0;

pub async fn run() {
    let (stack, upstream, mut templates) = (gateway().await, Upstream::start().await, Vec::new());
    for _ in 0..TENANTS {
        let changes = [tools::sent_to("/stalled"), json!({"request": {"timeout_ms": 120_000}})];
        templates.push(small_order(&ordering(&stack, &upstream, &changes).await));
    }
    let (total, process) = (scaled(CALLS).min((most_sockets() - SPARE_SOCKETS) / 2), Process::gateway(&stack));
    process.forget_peak();
    let (before, saved) = (process.resident_mb(), Cell::new(0));

    let calls = repeat(Connection::many(total), counting(total), async |connection, number| {
        sleep(ARRIVAL_GAP * number as u32).await;
        let is_saved = connection.send(&templates[number % TENANTS]).await.body.contains(SAVED);
        saved.update(|saved| saved + usize::from(is_saved));
    });
    let release = async {
        eventually("every call is at its upstream", async || upstream.writes() == total).await;
        let waiting = process.peak_mb();
        upstream.release();
        waiting
    };
    let (_, waiting) = tokio::join!(calls, release);
    assert_eq!(upstream.writes(), total);

    heading(&["Calls waiting", "Memory", "For each call", "Peak, as all are answered at once", "Answered `saved`"]);
    let cells = [
        verdict(&format!("{waiting:.0} MB, of at most {BAR_MB}"), waiting < BAR_MB),
        format!("{:.0} kB", (waiting - before) * 1000.0 / total as f64),
        format!("{:.0} MB", process.peak_mb()),
        count(saved.get() as f64),
    ];
    row(&count(total as f64), &cells);
}
