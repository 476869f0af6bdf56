//! The memory of 10,000 calls that all wait for their upstreams, with and without a caller on the line for each.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use crate::rig::load::{AT_ONCE, PATIENT};
use crate::rig::process::{Process, most_sockets};
use crate::rig::*;
use crate::support::eventually;

const CALLS: usize = 10_000;
/// The gateway's defaults.
const SENDS_OF_A_TENANT: usize = 256;
const OWN_SENDS: usize = 8;
const SHARED_SENDS: usize = 1280;
const ARRIVAL_GAP: Duration = Duration::from_micros(500);
/// For all but the calls, each of which takes two.
const SPARE_SOCKETS: usize = 200;
const BAR_MB: f64 = 300.0;

pub async fn run() {
    heading(&["Calls waiting", "Sent", "Memory", "For each call", "Peak, as all are answered at once"]);
    for (tenants, callers_stay) in [(10, false), (50, false), (10, true), (50, true)] {
        measure(tenants, callers_stay).await;
    }
}

async fn measure(tenants: usize, callers_stay: bool) {
    let (stack, upstream, mut templates) = (gateway().await, Upstream::start().await, Vec::new());
    for _ in 0..tenants {
        let changes = [tools::sent_to("/stalled"), json!({"request": {"timeout_ms": 120_000}})];
        let (org, wait) = (ordering(&stack, &upstream, &changes).await, if callers_stay { PATIENT } else { 0 });
        templates.push(Template::call(&org, "order", tools::arguments(300), wait));
    }
    let (total, process) = (scaled(CALLS).min((most_sockets() - SPARE_SOCKETS) / 2), Process::gateway(&stack));
    process.forget_peak();
    let (before, began) = (process.resident_mb(), Instant::now());

    let connections = Connection::many(if callers_stay { total } else { AT_ONCE });
    let calls = repeat(connections, counting(total), async |connection, number| {
        sleep_until(began + ARRIVAL_GAP * number as u32).await;
        let status = connection.send(&templates[number % tenants]).await.status;
        assert_eq!(status, if callers_stay { 200 } else { 202 });
    });
    let sent = total.min(tenants * SENDS_OF_A_TENANT).min(SHARED_SENDS + tenants * OWN_SENDS);
    let release = async {
        sleep(2 * ARRIVAL_GAP * total as u32).await;
        eventually("every send is at its upstream", async || upstream.writes() == sent).await;
        let waiting = process.peak_mb();
        while upstream.writes() < total {
            upstream.release();
            sleep(Duration::from_millis(50)).await;
        }
        sleep(Duration::from_millis(50)).await;
        upstream.release();
        waiting
    };
    let (_, waiting) = tokio::join!(calls, release);

    let cells = [
        count(sent as f64),
        verdict(&format!("{waiting:.0} MB, of at most {BAR_MB}"), waiting < BAR_MB),
        format!("{:.0} kB", (waiting - before) * 1000.0 / total as f64),
        format!("{:.0} MB", process.peak_mb()),
    ];
    let callers = if callers_stay { "each caller waiting" } else { "answered with 202" };
    row(&format!("{} of {tenants} tenants, {callers}", count(total as f64)), &cells);
}
