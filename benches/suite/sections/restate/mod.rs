//! Writgate and Restate under the same load, in alternating rounds on empty storage. `benches/restate/compare` runs it.

mod peers;

use std::path::Path;
use std::time::Duration;

use self::peers::Peer;
use crate::rig::load::{AT_ONCE, writes};
use crate::rig::*;

const ROUNDS: usize = 3;
const REPLAYED_KEYS: usize = 1000;

/// Each with its decimal places, and whether more is better.
const FIGURES: [(&str, usize, bool); 8] = [
    ("Writes a second, 64 connections", 0, true),
    ("Writes a second, 256 connections", 0, true),
    ("Median of a write, 1 connection, in ms", 2, false),
    ("99th percentile, 64 connections, in ms", 1, false),
    ("Replays a second, 64 connections", 0, true),
    ("CPU for a write, with storage, in µs", 0, false),
    ("Memory without Postgres, in MB", 0, false),
    ("Memory with Postgres, in MB", 0, false),
];

pub async fn run(folder: &str) {
    assert!(!folder.is_empty(), "run benches/restate/compare, which installs Restate");
    let (upstream, mut ours, mut theirs) = (Upstream::start().await, Vec::new(), Vec::new());
    for round in 1..=ROUNDS {
        eprintln!("Round {round} of {ROUNDS}");
        ours.push(measure(Peer::writgate(&upstream).await, &upstream).await);
        theirs.push(measure(Peer::restate(Path::new(folder), &upstream).await, &upstream).await);
    }
    heading(&["", "Writgate", "Restate", "Times better"]);
    for (((name, places, is_more_better), ours), theirs) in
        FIGURES.into_iter().zip(medians(&ours)).zip(medians(&theirs))
    {
        let shown = |figure: f64| if places == 0 { count(figure) } else { format!("{figure:.places$}") };
        let ratio = if is_more_better { ours / theirs } else { theirs / ours };
        row(name, &[shown(ours), shown(theirs), format!("{ratio:.1}")]);
    }
}

/// In the order of [`FIGURES`].
async fn measure(peer: Peer, upstream: &Upstream) -> [f64; FIGURES.len()] {
    let write =
        async |at_once, time| writes(std::slice::from_ref(&peer.call), upstream, at_once, lasting(seconds(time))).await;
    write(AT_ONCE, 3.0).await;
    let before = peer.cpu();
    let usual = write(AT_ONCE, 8.0).await;
    let (spent, [own_mb, postgres_mb]) = (peer.cpu() - before, peer.memory_mb());
    let (crowded, alone) = (write(256, 8.0).await, write(1, 4.0).await);
    let in_ms = |time: Duration| time.as_secs_f64() * 1000.0;
    [
        usual.rate(),
        crowded.rate(),
        in_ms(alone.median()),
        in_ms(usual.percentile(99)),
        replays(&peer, upstream).await.rate(),
        in_ms(spent) * 1000.0 / usual.count() as f64,
        own_mb,
        own_mb + postgres_mb,
    ]
}

async fn replays(peer: &Peer, upstream: &Upstream) -> Times {
    let call = async |connection: &mut Connection, number: usize| {
        connection.try_send(&peer.call, (number % REPLAYED_KEYS) as u128).await.unwrap().must_have(load::PLACED);
    };
    let before = upstream.writes();
    repeat(Connection::many(AT_ONCE), counting(REPLAYED_KEYS), call).await;
    repeat(Connection::many(AT_ONCE), lasting(seconds(1.0)), call).await;
    let times = repeat(Connection::many(AT_ONCE), lasting(seconds(8.0)), call).await;
    assert_eq!(upstream.writes() - before, REPLAYED_KEYS);
    times
}
