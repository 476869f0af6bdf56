//! The client commands, each as a whole process, in an organisation with few tools and operations and in one with many.

use crate::rig::agent::command;
use crate::rig::load::{AT_ONCE, PATIENT, writes};
use crate::rig::*;

pub async fn run() {
    let (stack, upstream) = (gateway().await, Upstream::start().await);
    let (small, large) = (measure(&stack, &upstream, 10).await, measure(&stack, &upstream, 1000).await);
    heading(&["Median", "10 tools and operations", "1,000"]);
    for ((name, small), (_, large)) in small.into_iter().zip(large) {
        row(&name, &[ms(small.median()), ms(large.median())]);
    }
}

async fn measure(stack: &Stack, upstream: &Upstream, size: usize) -> Vec<(String, Times)> {
    let org = tenant(stack, json!({})).await;
    upstream.register(&org, tools::catalog(size)).await;
    let call = [Template::call(&org, "order_0", tools::arguments(300), PATIENT)];
    writes(&call, upstream, AT_ONCE, counting(size)).await;
    let id = org.get("/v1/operations").await.string("/items/0/id");
    let file =
        json!({"upstreams": {"shop": {"base_url": upstream.url}}, "tools": Value::from_iter(tools::catalog(size))});
    let (file, mut rows) = (file.to_string(), Vec::new());

    for (name, words, input) in [
        ("op get", ["op", "get", &id].as_slice(), ""),
        ("op list", &["op", "list"], ""),
        ("tools list", &["tools", "list"], ""),
        ("tools check", &["tools", "check", "-"], &file),
        ("tools apply", &["tools", "apply", "-"], &file),
    ] {
        let times = time(lasting(seconds(1.0)), async || drop(command(&org, &org.admin, words, input).await)).await;
        rows.push((format!("`{name}`"), times));
    }
    for (name, interface) in [("`call`", Interface::Cli), ("The same call on a kept connection", Interface::Http)] {
        let agent = Agent::new(&org, interface, "order_0", tools::arguments(300));
        let call = async |agent: &mut Agent, _| assert_eq!(agent.call(rand::random()).await["outcome"], "saved");
        rows.push((name.into(), repeat([agent], lasting(seconds(2.0)), call).await));
    }
    rows
}
