//! Two API replicas and two workers, under load from several tenants, while faults strike.

mod faults;
mod load;
mod verdict;

use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::task::block_in_place;

use self::faults::Saboteur;
pub use self::load::Load;
pub use self::verdict::Verdict;
use crate::support::*;

/// A lease is 10 s longer.
const TIMEOUT: Duration = Duration::from_secs(2);
const API_REPLICAS: usize = 2;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

async fn start_fleet() -> (Stack, Tap) {
    let mut stack = Stack::bare();
    if let Some(binary) = std::env::var_os("CHAOS_BINARY") {
        stack.binary = binary.into();
    }
    let tap = Tap::start(&stack, |_, _| Fate::Passed).await;
    (fleet_on(stack, &tap.url), tap)
}

pub fn fleet_on(stack: Stack, database_url: &str) -> Stack {
    let stack = stack.with("WRITGATE_LOG", "warn").with("WRITGATE_DATABASE_URL", database_url);
    let processes = [&["serve", "--no-worker"][..], &["serve", "--no-worker"], &["worker"], &["worker"]];
    processes.into_iter().fold(stack, Stack::with_replica)
}

/// About one request in 16 goes wrong.
fn mishandle(dice: &mut StdRng) -> Handling {
    match dice.random_range(0..1000) {
        0..20 => Handling::Lose,
        20..30 => Handling::Drop,
        30..40 => Handling::Garble,
        40..50 => Handling::Late(Duration::from_millis(dice.random_range(0..500))),
        50..55 => Handling::Refuse(429),
        55..60 => Handling::Refuse(422),
        60..62 => Handling::Answer(2 * TIMEOUT),
        62..400 => Handling::Answer(Duration::from_millis(dice.random_range(0..30))),
        _ => Handling::Answer(Duration::ZERO),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_while_everything_fails() {
    let (seed, operations, kills) =
        (setting("CHAOS_SEED", 1), setting("CHAOS_OPERATIONS", 300) as usize, setting("CHAOS_KILLS", 3) as usize);
    let is_long = kills >= 20;
    let (began, dice) = (Instant::now(), Arc::new(Mutex::new(StdRng::seed_from_u64(seed))));
    let (mut stack, tap) = start_fleet().await;
    let depot = Depot::start(move |_| mishandle(&mut dice.lock())).await;
    let change = json!({
        "request": {"timeout_ms": TIMEOUT.as_millis(), "retry": {"attempts": 12}, "circuit_breaker": {"reset_ms": 500}},
        "behavior": {"reconcile": {"escalate_after": if is_long { "30s" } else { "3s" }}},
    });
    let load = Load::start(&stack, &depot, change, seed, if is_long { 64 } else { 6 }).await;

    let mut saboteur = Saboteur::new(&mut stack, tap, seed, is_long);
    block_in_place(|| {
        while saboteur.kills() < kills || depot.witness().operation_of_key.len() < operations {
            saboteur.play_round();
            println!(
                "{:.0?}: {} kills, {} keys",
                began.elapsed(),
                saboteur.kills(),
                depot.witness().operation_of_key.len()
            );
            depot.witness().assert_promises_kept(&format!("seed {seed}"));
        }
    });
    let (faults, faults_took) = (block_in_place(|| saboteur.heal()), began.elapsed());

    let verdict = Verdict::reach(&mut stack, &depot, load).await;
    println!("seed {seed}: {faults_took:.0?} of faults, {:.0?} in all\n{faults:?}\n{verdict:#?}", began.elapsed());
    depot.witness().assert_promises_kept(&format!("seed {seed}"));
    assert!(verdict.provable > 0 && verdict.proved * 100 >= verdict.provable * 99);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_loses_nothing_and_leaves_nothing_in_doubt() {
    let (mut stack, _tap) = start_fleet().await;
    // So that each process has sends in flight when it is told to stop.
    let depot = Depot::start(|_| Handling::Answer(Duration::from_millis(100))).await;
    let load = Load::start(&stack, &depot, json!({}), setting("CHAOS_SEED", 1), 6).await;
    for process in 0..stack.replicas.len() {
        let written = depot.witness().records.len();
        eventually("more writes", async || depot.witness().records.len() > written + 50).await;
        block_in_place(|| stack.replicas[process].process.end(Signal::SIGTERM));
        stack.restart(process);
    }
    let verdict = Verdict::reach(&mut stack, &depot, load).await;
    depot.witness().assert_promises_kept("a rolling restart");
    assert!(verdict.ever_in_doubt == 0 && verdict.saved == verdict.effects, "{verdict:#?}");
}
