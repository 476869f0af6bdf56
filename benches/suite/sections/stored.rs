//! Writes beside 5 million stored operations, and while they are being purged, against writes to an empty database.

use std::time::{Duration, Instant};

use crate::rig::history::{copy_operations, number, settle};
use crate::rig::load::{AT_ONCE, small_order, writes};
use crate::rig::*;

const STORED: usize = 5_000_000;
const ROUNDS: usize = 3;
const BAR: f64 = 0.8;
/// The history is 30 days long, so the shorter retention leaves two thirds of it to purge.
const RETENTIONS: [&str; 2] = ["90d", "10d"];

pub async fn run() {
    let (upstream, mut full) = (Upstream::start().await, gateway().await);
    let org = ordering(&full, &upstream, &[]).await;
    writes(&[small_order(&org)], &upstream, AT_ONCE, counting(500)).await;
    full.replicas.clear();
    let mut database = full.database().await;
    copy_operations(&mut database, scaled(STORED), "").await;
    settle(&mut database).await;
    let bytes = number(&mut database, "SELECT pg_database_size(current_database())").await;

    let mut rounds = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        let empty = gateway().await;
        rounds[0].push(measure(&empty, &ordering(&empty, &upstream, &[]).await, &upstream).await);
        drop(empty);
        for (retention, rounds) in RETENTIONS.into_iter().zip(&mut rounds[1..]) {
            // A worker purges as soon as it starts.
            full = full.with("WRITGATE_RETENTION", retention).with_replica(&["serve"]);
            rounds.push(measure(&full, &org.via(&full.replicas[0]), &upstream).await);
            full.replicas.clear();
        }
    }

    let stored = count(scaled(STORED) as f64);
    let names = ["None".into(), format!("{stored}, in {:.1} GB", bytes / 1e9), format!("{stored}, while purging")];
    let figures = rounds.map(|rounds| medians(&rounds));
    heading(&["Stored operations", "Writes a second", "Of an empty database's", "99th percentile", "Purged a second"]);
    for (name, [rate, tail, purged]) in names.iter().zip(figures) {
        let share = report::share(rate, figures[0][0], BAR);
        row(name, &[count(rate), share, ms(Duration::from_secs_f64(tail)), count(purged)]);
    }
}

/// Writes a second, their 99th percentile, and operations purged a second.
async fn measure(stack: &Stack, org: &Org, upstream: &Upstream) -> [f64; 3] {
    // Postgres reports this about a second late, at both ends.
    const PURGED: &str = "SELECT pg_stat_get_tuples_deleted('result'::regclass)";
    let (call, mut database) = ([small_order(org)], stack.database().await);
    writes(&call, upstream, AT_ONCE, lasting(seconds(2.0))).await;
    let (before, began) = (number(&mut database, PURGED).await, Instant::now());
    let times = writes(&call, upstream, AT_ONCE, lasting(seconds(5.0))).await;
    let purged = number(&mut database, PURGED).await - before;
    [times.rate(), times.percentile(99).as_secs_f64(), purged / began.elapsed().as_secs_f64()]
}
