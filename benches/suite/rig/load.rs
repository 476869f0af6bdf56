//! Calls from many connections, each of which waits for its answer before it asks again.

use std::time::Duration;

use super::process::cpu;
use super::{Connection, Org, Stack, Template, Times, Upstream, counting, ordering, repeat, tools};

pub const SAVED: &str = r#""outcome":"saved""#;
/// In the upstream's answer, and so in any true answer to a write.
pub const PLACED: &str = r#""status":"placed""#;
pub const AT_ONCE: usize = 64;
/// The longest that a call may wait.
pub const PATIENT: u32 = 50;

/// An order of 300 bytes.
pub fn small_order(org: &Org) -> Template {
    Template::call(org, "order", tools::arguments(300), PATIENT)
}

/// Sends the templates in turn, under new keys. Every answer must have `wanted` in it.
async fn calls(templates: &[Template], at_once: usize, goes_on: impl Fn(usize) -> bool, wanted: &str) -> Times {
    repeat(Connection::many(at_once), goes_on, async |connection, number| {
        connection.send(&templates[number % templates.len()]).await.must_have(wanted);
    })
    .await
}

/// Calls that must each get the answer of one write to the upstream.
pub async fn writes(
    templates: &[Template],
    upstream: &Upstream,
    at_once: usize,
    goes_on: impl Fn(usize) -> bool,
) -> Times {
    let before = upstream.writes();
    let times = calls(templates, at_once, goes_on, PLACED).await;
    assert_eq!(upstream.writes() - before, times.count());
    times
}

/// With the CPU time of each, in µs: the gateway's, and that of Postgres and Redis.
pub async fn with_cpu(stack: &Stack, work: impl Future<Output = Times>) -> (Times, [f64; 2]) {
    let before = cpu(stack);
    let times = work.await;
    let after = cpu(stack);
    let each = |whose: usize| after[whose].saturating_sub(before[whose]).as_secs_f64() * 1e6 / times.count() as f64;
    let spent = [each(0), each(1)];
    (times, spent)
}

/// Leaves `total` writes in doubt, with their look-ups due. The stack must have no worker yet.
pub async fn leave_in_doubt(stack: &Stack, upstreams: &[Upstream], total: usize) {
    let mut templates = Vec::new();
    for upstream in upstreams {
        upstream.show_orders(false);
        let org = ordering(stack, upstream, &[tools::looked_up("/failing")]).await;
        templates.push(Template::call(&org, "order", tools::arguments(300), 0));
    }
    calls(&templates, AT_ONCE, counting(total), r#""id":"op_"#).await;
    tokio::time::sleep(2 * tools::LOOK_EVERY + Duration::from_millis(500)).await;
}
