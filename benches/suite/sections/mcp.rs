//! What MCP costs beside HTTP: a write, and the listing of tools.

use crate::rig::load::{AT_ONCE, small_order, with_cpu, writes};
use crate::rig::*;
use crate::support::{HANDSHAKE, STATELESS, rpc};

const ROUNDS: usize = 3;
const LISTINGS: usize = 21;

pub async fn run() {
    let (stack, upstream) = (gateway().await, Upstream::start().await);
    calls(&stack, &upstream).await;
    heading(&["Listing tools of 14 inputs", "The first time", "Median", "Size"]);
    for size in [10, 1000] {
        listings(&stack, &upstream, size).await;
    }
}

/// The CPU is the gateway's alone. Postgres does the same work for all, which would flatter the ratio.
async fn calls(stack: &Stack, upstream: &Upstream) {
    let org = ordering(stack, upstream, &[]).await;
    let over =
        |revision| (format!("MCP {revision}"), Template::mcp_call(&org, revision, "order", tools::arguments(300)));
    let mut ways = [("HTTP".into(), small_order(&org)), over(HANDSHAKE), over(STATELESS)]
        .map(|(name, call)| (name, [call], Vec::new()));
    for _ in 0..ROUNDS {
        for (_, call, rounds) in &mut ways {
            let (times, [own, _]) = with_cpu(stack, writes(call, upstream, AT_ONCE, lasting(seconds(2.0)))).await;
            rounds.push([times.rate(), own]);
        }
    }
    let figures = ways.map(|(name, _, rounds)| (name, medians(&rounds)));
    let (_, [_, over_http]) = figures[0];
    heading(&["Writes, 64 at once", "A second", "The gateway's CPU", "Times HTTP"]);
    for (name, [rate, own]) in figures {
        row(&name, &[count(rate), format!("{own:.0} µs"), format!("{:.2}", own / over_http)]);
    }
}

async fn listings(stack: &Stack, upstream: &Upstream, size: usize) {
    let org = tenant(stack, json!({})).await;
    upstream.register(&org, tools::catalog(size)).await;
    // Compiling the tools is part of applying them.
    org.get("/v1/tools/order_0").await.is(200, json!({}));
    let list = async || {
        let request = org.mcp_request().body(rpc(HANDSHAKE, "tools/list", json!({})).to_string());
        request.send().await.unwrap().bytes().await.unwrap()
    };
    let first = time(counting(1), async || drop(list().await)).await;
    let (later, body) = (time(counting(LISTINGS), async || drop(list().await)).await, list().await);
    assert!(serde_json::from_slice::<Value>(&body).unwrap()["result"]["tools"][size].is_object());
    row(&count(size as f64), &[ms(first.median()), ms(later.median()), format!("{:.2} MB", body.len() as f64 / 1e6)]);
}
