//! The CPU that policies add to a write. All of them cover the tool, and none applies.

use crate::rig::load::{AT_ONCE, small_order, with_cpu, writes};
use crate::rig::*;

const ROUNDS: usize = 5;

type Condition = fn(usize) -> String;

const SETS: [(&str, usize, Condition); 5] = [
    ("None", 0, mixed),
    ("1 threshold", 1, threshold),
    ("50 thresholds", 50, threshold),
    ("20 thresholds, 10 equalities, 10 lists, 10 with a function", 50, mixed),
    ("50 with a function and arithmetic", 50, function),
];

fn threshold(n: usize) -> String {
    format!("args.quantity > {} && args.customer != 'c{n}'", 100 + n)
}

fn function(n: usize) -> String {
    format!("args.customer.startsWith('x{n}') || args.quantity * 2 > {}", 100 + n)
}

pub fn mixed(n: usize) -> String {
    match n % 5 {
        0 | 1 => threshold(n),
        2 => format!("args.customer == 'c{n}'"),
        3 => format!("args.customer in ['a{n}', 'b{n}', 'c{n}']"),
        _ => function(n),
    }
}

pub fn list(size: usize, when: Condition) -> Value {
    Value::from_iter((0..size).map(|n| json!({"name": format!("p{n}"), "when": when(n), "review": {}})))
}

pub async fn run() {
    let (stack, upstream) = (gateway().await, Upstream::start().await);
    let org = ordering(&stack, &upstream, &[]).await;
    let (call, mut spent) = ([small_order(&org)], SETS.map(|_| Vec::new()));
    // Taking turns spreads the ledger's growth over all the sets.
    for _ in 0..ROUNDS {
        for ((_, size, when), spent) in SETS.into_iter().zip(&mut spent) {
            org.put("policies", json!({"policies": list(size, when)})).await.is(200, json!({}));
            let (_, [own, storage]) = with_cpu(&stack, writes(&call, &upstream, AT_ONCE, lasting(seconds(1.5)))).await;
            spent.push([own + storage, own]);
        }
    }
    let figures = spent.map(|rounds| medians(&rounds));
    heading(&["Policies", "CPU for a write", "The gateway's share"]);
    for ((name, ..), [all, own]) in SETS.into_iter().zip(figures) {
        row(name, &[format!("{all:.0} µs ({:+.0}%)", (all / figures[0][0] - 1.0) * 100.0), format!("{own:.0} µs")]);
    }
}
