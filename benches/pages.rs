//! Times every page and list endpoint with 1,000,000 operations and 10,000 waiting approvals: `cargo bench --bench pages`.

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
use sqlx::Executor;

use self::support::*;

const RUNS: usize = 60;
const TOOLS: usize = 50;

const PAGES: &str =
    "/approvals /approvals?others=yes /approvals/next /unknown /escalations /operations /overview /overview?period=30d
    /account /start /tools /tools/t1 /editor?tool=t1 /import /policies /upstreams /secrets /keys /members /notifications
    /notifications?state=failed /audit /audit?action=key.created /audit?actor=owner@northwind.test /settings";
const LISTS: &str =
    "tools operations confirmations confirmations?mine=true overview?period=30d admin/tools admin/tools/t1/versions
    admin/upstreams admin/secrets admin/keys admin/members admin/groups admin/audit admin/deliveries";
const SEARCHES: &str = "idempotency_key=k7 record_id=r5 record_id=none tool=t1 tool=rare agent=a1 agent=rare tool=t1&agent=a2
    outcome=failed outcome=saved outcome=unknown outcome=pending outcome=partial outcome=failed&tool=rare outcome=saved&agent=rare
    until=2001-01-01";

/// 50 tools and 10 agents, with one write in 25 failed. Every waiting approval is for a group that the owner is not in, but the last 50.
async fn fill(stack: &Stack) -> (Org, Vec<String>) {
    let (org, shop) = start_on(stack, &[]).await;
    let summary = json!({"behavior": {"confirmation": {"summary": {"expr": "'Order for ' + args.customer"}}}, "request": {"circuit_breaker": {"threshold": 1000}}});
    let ids = (0..TOOLS).map(|n| format!("t{n}")).chain(["rare".into()]);
    org.put("tools", json!({"tools": Vec::from_iter(ids.map(|id| shop.tool(&[summary.clone(), json!({"id": id})])))}))
        .await
        .is(200, json!({}));
    let policies = json!([{"name": "large", "when": "args.quantity == 2", "review": {"group": "finance"}}, {"name": "any", "when": "args.quantity == 3", "review": {}}]);
    org.put("policies", json!({"policies": policies})).await.is(200, json!({}));
    let mut agents = Vec::new();
    for name in (0..10).map(|n| format!("a{n}")).chain(["rare".into()]) {
        agents.push(org.as_agent(&org.new_key(json!({"name": name, "role": "agent"})).await.string("/key")));
    }
    let arguments = |n: usize, quantity: u32| json!({"arguments": {"customer": format!("{n} {}", "x".repeat(100)), "quantity": quantity}});
    let call = async |n: usize, quantity| {
        agents[n / TOOLS % 10].call_with(&format!("t{}", n % TOOLS), &format!("k{n}"), arguments(n, quantity)).await
    };
    agents[10].call_with("rare", "rare", arguments(0, 1)).await.is(200, json!({}));
    for n in 0..560 {
        shop.script(match n {
            500.. => Some(Way::Drop),
            _ => (n % 25 == 7).then(|| Way::Say(Reply::new(422, json!({})))),
        });
        call(n, 1).await;
    }
    stream::iter(1000..10_950).for_each_concurrent(32, async |n| drop(call(n, 2).await.is(202, json!({})))).await;
    let mine = stream::iter(11_000..11_050).then(async |n| call(n, 3).await.string("/id")).collect().await;

    org.send("GET", "/v1/overview", &org.admin, json!({})).await.is(200, json!({}));
    let mut database = stack.database().await;
    database.execute(include_str!("pages.sql")).await.unwrap();
    database.execute("VACUUM ANALYZE").await.unwrap();
    database.execute("CHECKPOINT").await.unwrap();
    (org, mine)
}

async fn time(path: &str, get: impl AsyncFn() -> Answer) -> (Duration, String) {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let began = Instant::now();
        let answer = get().await;
        times.push(began.elapsed());
        assert!(answer.status < 400, "{path}: {}", answer.text);
    }
    times.sort();
    (times[RUNS * 95 / 100], format!("{path:.60}"))
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let stack = Stack::bare().with("WRITGATE_LOG", "warn").with_replica(&["serve"]);
    let (org, mine) = fill(&stack).await;
    let (member, operator) = (Session::of(&org, &org.reviewer).await, Session::of_operator(&org).await);
    let escalated = org.get("/v1/operations?status=escalated").await.string("/items/0/id");
    let searches = || SEARCHES.split_whitespace().map(|search| format!("operations?{search}"));

    let mut results = Vec::new();
    let particular = [
        format!("/operations/{}", mine[0]),
        format!("/operations/{escalated}"),
        format!("/approvals/together?ids={}", mine.join(",")),
    ];
    for path in
        PAGES.split_whitespace().map(str::to_owned).chain(particular).chain(searches().map(|it| format!("/{it}")))
    {
        results.push(time(&path, async || member.send("GET", &path, "").await).await);
    }
    for path in ["/operator".into(), format!("/operator/organisations/{}", org.slug)] {
        results.push(time(&path, async || operator.send("GET", &path, "").await).await);
    }
    let lists =
        LISTS.split_whitespace().map(str::to_owned).chain(searches()).chain(["operations?status=rejected".into()]);
    for (path, token) in
        lists.map(|path| (path, org.reviewer.as_str())).chain([("operator/organisations".into(), OPERATOR_KEY)])
    {
        let path = format!("/v1/{path}");
        results.push(time(&path, async || Answer::of(org.request("GET", &path).bearer_auth(token)).await).await);
    }

    results.sort();
    println!("The 95th percentile of {RUNS} requests, slowest last");
    for (time, path) in results {
        println!("{:>8.1} ms  {path}", time.as_secs_f64() * 1000.0);
    }
}
