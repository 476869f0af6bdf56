//! What MCP costs beside HTTP, on the real binary: `cargo bench --bench mcp`. It reads CPU times as Linux gives them.

#![expect(
    clippy::unwrap_used,
    clippy::disallowed_methods,
    reason = "it plays the agent, and stops at the first surprise"
)]

#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/gateway/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};

use self::support::*;

const WRITES: usize = if cfg!(debug_assertions) { 500 } else { 20_000 };
const AT_ONCE: usize = 64;
const ROUNDS: usize = 3;
const TOOLS: usize = 1000;
const LISTINGS: usize = 21;
const MICROSECONDS_A_TICK: f64 = 10_000.0;

/// The user and system time of the gateway alone. Postgres does the same work for both, which would flatter the ratio.
fn cpu_microseconds(stack: &Stack) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", stack.replicas[0].process.id())).unwrap();
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() * MICROSECONDS_A_TICK
}

/// Over HTTP if there is no revision.
async fn write(org: &Org, revision: Option<&str>) {
    let key = rand::random::<u64>().to_string();
    let mut arguments = json!({"customer": key.clone() + &"x".repeat(250), "quantity": 2});
    let answer = match revision {
        None => org.call(&key, arguments).await,
        Some(revision) => {
            arguments["idempotency_key"] = key.into();
            org.mcp(revision, "tools/call", json!({"name": "order", "arguments": arguments})).await.structured()
        }
    };
    answer.is(200, json!({"outcome": "saved"}));
}

async fn calls(stack: &Stack) {
    let (org, _shop) = start_on(stack, &[]).await;
    let mut ways = [None, Some(HANDSHAKE), Some(STATELESS)].map(|revision| (revision, 0.0));
    // The first round only warms up. Taking turns spreads the ledger's growth over all three.
    for round in 0..=ROUNDS {
        for (revision, spent) in &mut ways {
            let before = cpu_microseconds(stack);
            stream::iter(0..WRITES).for_each_concurrent(AT_ONCE, |_| write(&org, *revision)).await;
            if round > 0 {
                *spent += (cpu_microseconds(stack) - before) / (WRITES * ROUNDS) as f64;
            }
        }
    }
    for (revision, spent) in ways {
        let name = format!("CPU of a write, {}", revision.map_or("HTTP".into(), |revision| format!("MCP {revision}")));
        println!("{name:<44} {spent:>7.0} µs {:>6.2} times HTTP", spent / ways[0].1);
    }
}

async fn listing(stack: &Stack) {
    let (org, shop) = (Org::create(stack).await, Shop::start(None).await);
    let input =
        |n| (format!("field_{n}"), json!({"type": "string", "description": "One of the order's optional details."}));
    let inputs = json!({"tool": {"input_schema": {"properties": Value::from_iter((0..10).map(input))}}});
    let tools = Value::from_iter((0..TOOLS).map(|n| shop.tool(&[inputs.clone(), json!({"id": format!("order_{n}")})])));
    org.put("tools", json!({"upstreams": {"shop": {"base_url": shop.url}}, "tools": tools})).await.is(200, json!({}));
    // Compiling the tools is part of applying them.
    org.get("/v1/tools/order_0").await.is(200, json!({}));

    let (mut times, mut body) = (Vec::<Duration>::new(), Vec::new());
    for _ in 0..LISTINGS {
        let (request, began) =
            (org.mcp_request().body(rpc(HANDSHAKE, "tools/list", json!({})).to_string()), Instant::now());
        let bytes = request.send().await.unwrap().bytes().await.unwrap();
        times.push(began.elapsed());
        body = bytes.into();
    }
    assert!(serde_json::from_slice::<Value>(&body).unwrap()["result"]["tools"][TOOLS].is_object());
    let first = times[0];
    times.sort();
    println!(
        "{:<44} {:>7.1} ms median, {:.1} ms the first time, {:.1} MB",
        "listing 1,000 tools of 14 inputs",
        times[LISTINGS / 2].as_secs_f64() * 1000.0,
        first.as_secs_f64() * 1000.0,
        body.len() as f64 / 1e6
    );
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let stack = Stack::bare().with("WRITGATE_LOG", "warn").with_replica(&["serve"]);
    calls(&stack).await;
    listing(&stack).await;
}
