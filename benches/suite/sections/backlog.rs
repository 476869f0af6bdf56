//! A worker that starts to find 100,000 writes in doubt, and settles each by a look-up.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use crate::rig::history::number;
use crate::rig::load::leave_in_doubt;
use crate::rig::process::{Process, cpu};
use crate::rig::*;

const LOOK_UPS: usize = 100_000;
/// Each has an upstream of its own.
const TENANTS: usize = 4;
const BAR: f64 = 2000.0;
/// The default of `WRITGATE_MAX_SENDS_IN_FLIGHT`.
const MOST_AT_ONCE: usize = 256;
const PATIENCE: Duration = Duration::from_secs(600);

pub async fn run() {
    let (total, upstreams) = (scaled(LOOK_UPS), join_all((0..TENANTS).map(|_| Upstream::start())).await);
    let sum = |of: fn(&Upstream) -> usize| upstreams.iter().map(of).sum::<usize>();
    let mut stack = storage().await.with_replica(&["serve", "--no-worker"]);
    leave_in_doubt(&stack, &upstreams, total).await;
    stack.replicas.clear();
    upstreams.iter().for_each(|upstream| upstream.show_orders(true));

    let (mut database, earlier, began) = (stack.database().await, sum(Upstream::look_ups), Instant::now());
    let stack = stack.with_replica(&["worker"]);
    let before = cpu(&stack);
    // Counting rows is work for Postgres, so it begins only when the upstreams have seen enough.
    while sum(Upstream::look_ups) - earlier < total
        || number(&mut database, "SELECT count(*) FROM result WHERE outcome = 'saved'").await < total as f64
    {
        assert!(began.elapsed() < PATIENCE, "the backlog was not cleared");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let rate = total as f64 / began.elapsed().as_secs_f64();
    let spent = cpu(&stack).iter().sum::<Duration>() - before.iter().sum::<Duration>();
    assert_eq!(sum(Upstream::writes), total);

    let most = upstreams.iter().map(Upstream::most_look_ups_at_once).max().unwrap();
    heading(&[
        "Backlog",
        "Settled a second",
        "Most at once at one upstream",
        "Look-ups made",
        "CPU for each",
        "Peak memory",
    ]);
    let cells = [
        verdict(&format!("{}, of at least {}", count(rate), count(BAR)), rate >= BAR),
        verdict(&format!("{most}, of at most {MOST_AT_ONCE}"), most <= MOST_AT_ONCE),
        count((sum(Upstream::look_ups) - earlier) as f64),
        format!("{} µs", spent.as_micros() / total as u128),
        format!("{:.0} MB", Process::gateway(&stack).peak_mb()),
    ];
    row(&count(total as f64), &cells);
}
