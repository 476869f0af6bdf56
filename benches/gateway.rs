//! Times calls and pages against the real binary, on a private Postgres with fsync on: `cargo bench`.

#![expect(
    clippy::unwrap_used,
    clippy::disallowed_methods,
    reason = "it plays the agent, and stops at the first surprise"
)]

#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/gateway/support/mod.rs"]
mod support;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};

use self::support::*;

/// A key, or an argument, that has not been used before.
fn fresh() -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    NEXT.fetch_add(1, Relaxed).to_string()
}

/// Prints and returns the median of `count` runs, `at_once` at a time.
async fn time(name: &str, count: usize, at_once: usize, work: impl AsyncFn()) -> Duration {
    work().await;
    let began = Instant::now();
    let one = async |_| {
        let began = Instant::now();
        work().await;
        began.elapsed()
    };
    let mut times: Vec<Duration> = stream::iter(0..count).map(one).buffer_unordered(at_once).collect().await;
    let rate = count as f64 / began.elapsed().as_secs_f64();
    times.sort();
    println!("{name:<44} {:>9.2} ms {rate:>9.0} a second", times[count / 2].as_secs_f64() * 1000.0);
    times[count / 2]
}

async fn write(org: &Org, padding: usize) -> Answer {
    let key = fresh();
    org.call(&key, json!({"customer": key.clone() + &"x".repeat(padding), "quantity": 2})).await
}

async fn calls(stack: &Stack) {
    let saved = || json!({"outcome": "saved"});
    let (org, shop) = start_on(stack, &[]).await;
    time("write of 300 bytes", 1000, 1, async || drop(write(&org, 250).await.is(200, saved()))).await;
    time("write of 300 bytes, 64 at once", 20_000, 64, async || drop(write(&org, 250).await.is(200, saved()))).await;

    time("replay", 1000, 1, async || drop(org.call("k", order()).await.is(200, saved()))).await;
    time("list of 50 among 21,000", 50, 1, async || {
        drop(org.get("/v1/operations?outcome=saved").await.is(200, json!({})))
    })
    .await;
    time("finding one by its key", 50, 1, async || {
        drop(org.get("/v1/operations?idempotency_key=k").await.is(200, json!({})))
    })
    .await;
    time("write of 1 MB", 15, 1, async || drop(write(&org, 1_000_000).await.is(200, saved()))).await;
    drop(shop);

    let read = json!({"method": "GET", "url": "/orders/{id}", "map": {"path": {"id": {"source": "operation", "path": "$.record_id"}}}});
    let (org, _shop) = start_on(stack, &[json!({"behavior": {"verify": {"request": read}}})]).await;
    time("write with a read-back", 500, 1, async || drop(write(&org, 250).await.is(200, saved()))).await;

    let (org, shop) = start_on(stack, &[look_up(), json!({"request": {"circuit_breaker": {"threshold": 1000}}})]).await;
    shop.route("POST /orders", |_| Some(Way::Lose));
    time("lost answer, settled by a look-up", 200, 1, async || drop(write(&org, 250).await.is(200, saved()))).await;
}

/// The CPU time for each of 20,000 writes, in µs, on Linux: the gateway's, and with that of Postgres.
async fn cpu_per_write(stack: &Stack, org: &Org, name: &str) -> [f64; 2] {
    let ticks = |pid: i32| -> Option<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        stat.split(' ').skip(13).take(2).map(|field| field.parse::<f64>().ok()).sum()
    };
    let mut database = stack.database().await;
    let mut spent = async || {
        let pids = sqlx::query_scalar("SELECT pid FROM pg_stat_activity").fetch_all(&mut database).await.unwrap();
        let own = ticks(stack.replicas[0].process.id() as i32).unwrap_or(f64::NAN);
        [own, own + pids.into_iter().filter_map(ticks).sum::<f64>()]
    };
    let before = spent().await;
    time(name, 20_000, 64, async || drop(write(org, 250).await.is(200, json!({})))).await;
    let after = spent().await;
    [0, 1].map(|whose| (after[whose] - before[whose]) * 10_000.0 / 20_000.0)
}

async fn policies(stack: &Stack) {
    let (org, _shop) = start_on(stack, &[]).await;
    let thresholds = |n| format!("args.quantity > {} && args.customer != 'c{n}'", 100 + n);
    let functions = |n| format!("args.customer.startsWith('c{n}') || args.quantity * 2 > {}", 100 + n);
    let mixed = |n| match n % 5 {
        0 | 1 => thresholds(n),
        2 => format!("args.customer == 'c{n}'"),
        3 => format!("args.customer in ['a{n}', 'b{n}', 'c{n}']"),
        _ => functions(n),
    };
    let sets = [
        ("no policies", 0, &mixed as &dyn Fn(usize) -> String),
        ("50 thresholds", 50, &thresholds),
        ("50 mixed policies", 50, &mixed),
        ("50 with functions", 50, &functions),
    ];
    let mut means = [[0.0; 2]; 4];
    for (set, (name, count, when)) in sets.iter().enumerate().cycle().take(5 * sets.len()) {
        let list = Vec::from_iter((0..*count).map(|n| json!({"name": format!("p{n}"), "when": when(n), "review": {}})));
        org.put("policies", json!({"policies": list})).await.is(200, json!({}));
        let spent = cpu_per_write(stack, &org, &format!("write under {name}, 64 at once")).await;
        means[set] = [0, 1].map(|whose| means[set][whose] + spent[whose] / 5.0);
    }
    for ((name, ..), [own, all]) in sets.iter().zip(means) {
        println!(
            "  CPU under {name}: {all:.0} µs ({:+.0}%), of which the gateway {own:.0}",
            (all / means[0][1] - 1.0) * 100.0
        );
    }
    let budget = json!({"name": "cap", "budget": {"sum": "args.quantity", "limit": 1_000_000_000, "per": "24h"}});
    org.put("policies", json!({"policies": [budget]})).await.is(200, json!({}));
    cpu_per_write(stack, &org, "budgeted write, 64 at once").await;
}

async fn reviews(stack: &Stack) {
    let (org, _shop) = start_on(stack, &[reviewed()]).await;
    time("call and approval", 300, 1, async || {
        drop(org.confirm(&write(&org, 250).await).await.is(200, json!({"outcome": "saved"})))
    })
    .await;
    time("call held for review, 64 at once", 10_000, 64, async || drop(write(&org, 250).await.is(202, json!({}))))
        .await;
    let one = format!("/operations/{}", write(&org, 250).await.string("/id"));
    for (name, path) in [("page of approvals, 10,000 waiting", "/approvals"), ("review page", &one)] {
        let page = async || {
            Answer::of(org.request("GET", path).header("cookie", format!("writgate_session={}", org.reviewer))).await
        };
        time(name, 50, 1, async || assert_eq!(page().await.status, 200)).await;
    }
}

async fn bulk(stack: &Stack, mode: &str) {
    let settings = json!({"behavior": {"bulk": {"items_path": "$.lines", "key_path": "$.sku", "mode": mode, "review_above": 1000}}});
    let native = json!({"request": {"map": {"body": {"lines": "$.lines"}}}, "behavior": {"bulk": {"results_path": "$.results"}}});
    let each = json!({"request": {"map": {"body": {"sku": {"source": "item", "path": "$.sku"}}}}});
    let (org, shop) = start_on(stack, &[settings, if mode == "each" { each } else { native }]).await;
    shop.route("POST /orders", |request| {
        let results = Vec::from_iter(request.json()["lines"].as_array()?.iter().map(|line| json!({"id": line["sku"]})));
        Some(Way::Say(Reply::new(200, json!({"results": results}))))
    });
    let mut medians = Vec::new();
    for items in [100, 1000] {
        let call = async || {
            org.call(&fresh(), json!({"lines": Vec::from_iter((0..items).map(|_| json!({"sku": fresh()})))})).await
        };
        medians.push(
            time(&format!("bulk of {items}, {mode}"), 9, 1, async || {
                drop(call().await.is(200, json!({"outcome": "saved"})))
            })
            .await,
        );
    }
    println!("{:<44} {:>9.1} times", format!("  1,000 against 100, {mode}"), medians[1].div_duration_f64(medians[0]));
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let stack = Stack::bare().with("WRITGATE_LOG", "warn").with_replica(&["serve"]);
    println!("{:<44} {:>12}", "", "median");
    calls(&stack).await;
    policies(&stack).await;
    reviews(&stack).await;
    bulk(&stack, "each").await;
    bulk(&stack, "native").await;
}
