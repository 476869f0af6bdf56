//! Writes spread evenly over 1,000 tenants with 50 tools each, against those of one such tenant on a gateway of its own.

use futures_util::{StreamExt, stream};

use crate::rig::load::{AT_ONCE, PATIENT, with_cpu, writes};
use crate::rig::process::Process;
use crate::rig::*;

const TENANTS: usize = 1000;
const TOOLS: usize = 50;
const ROUNDS: usize = 3;
const BAR: f64 = 0.8;

pub async fn run() {
    let upstream = Upstream::start().await;
    let mut sides = Vec::new();
    for tenants in [1, scaled(TENANTS)] {
        let stack = gateway().await;
        let calls = populate(&stack, &upstream, tenants).await;
        writes(&calls, &upstream, AT_ONCE, counting(calls.len())).await;
        sides.push((tenants, stack, calls, Vec::new()));
    }
    for _ in 0..ROUNDS {
        for (_, stack, calls, rounds) in &mut sides {
            let (times, [own, storage]) =
                with_cpu(stack, writes(calls, &upstream, AT_ONCE, lasting(seconds(3.0)))).await;
            rounds.push([times.rate(), own, storage]);
        }
    }

    heading(&["Tenants", "Writes a second", "Of one tenant's", "The gateway's CPU", "Postgres's CPU", "Memory"]);
    let mut alone = None;
    for (tenants, stack, _, rounds) in sides {
        let [rate, own, storage] = medians(&rounds);
        let share = report::share(rate, *alone.get_or_insert(rate), BAR);
        let memory = format!("{} MB", count(Process::gateway(&stack).resident_mb()));
        row(&count(tenants as f64), &[count(rate), share, format!("{own:.0} µs"), format!("{storage:.0} µs"), memory]);
    }
}

/// A call of every tool, in an order in which the next is always another tenant's.
async fn populate(stack: &Stack, upstream: &Upstream, tenants: usize) -> Vec<Template> {
    let id = |tool: usize| format!("order_{tool}");
    let create = async |_| {
        let org = tenant(stack, json!({})).await;
        upstream.register(&org, (0..TOOLS).map(|tool| tools::order(&[json!({"id": id(tool)})]))).await;
        org
    };
    let (orgs, arguments) =
        (stream::iter(0..tenants).map(create).buffered(4).collect::<Vec<_>>().await, tools::arguments(300));
    let call =
        |number: usize| Template::call(&orgs[number % tenants], &id(number / tenants), arguments.clone(), PATIENT);
    Vec::from_iter((0..tenants * TOOLS).map(call))
}
