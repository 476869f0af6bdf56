//! Every page, list endpoint and kind of search, in a young organisation and in one with a long history.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use sqlx::Executor;

use crate::rig::history::copy_operations;
use crate::rig::*;
use crate::support::{OPERATOR_KEY, Reply, Session, Way, start_on};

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
async fn fill(stack: &Stack, operations: usize, waiting: usize) -> (Org, Vec<String>) {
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
    stream::iter(1000..1000 + waiting.saturating_sub(50))
        .for_each_concurrent(32, async |n| drop(call(n, 2).await.is(202, json!({}))))
        .await;
    let mine = stream::iter(600..650).then(async |n| call(n, 3).await.string("/id")).collect().await;

    org.send("GET", "/v1/overview", &org.admin, json!({})).await.is(200, json!({}));
    let mut database = stack.database().await;
    copy_operations(&mut database, operations, "rare").await;
    database.execute(include_str!("pages.sql")).await.unwrap();
    history::settle(&mut database).await;
    (org, mine)
}

/// Each path, with the 95th percentile of its requests.
async fn measure(operations: usize, waiting: usize) -> Vec<(String, Duration)> {
    let stack = gateway().await;
    let (org, mine) = fill(&stack, operations, waiting).await;
    let (member, operator) = (Session::of(&org, &org.reviewer).await, Session::of_operator(&org).await);
    let escalated = org.get("/v1/operations?status=escalated").await.string("/items/0/id");
    let searches = || SEARCHES.split_whitespace().map(|search| format!("operations?{search}"));

    let mut results = Vec::new();
    let mut get = async |name: &str, path: &str, header: &str, credential: &str| {
        let once = async || {
            let answer = org.request("GET", path).header(header, credential).send().await.unwrap();
            assert!(answer.status().as_u16() < 400, "{path}: {}", answer.text().await.unwrap());
            answer.bytes().await.unwrap();
        };
        results.push((name.to_owned(), time(counting(scaled(RUNS)), once).await.percentile(95)));
    };
    for path in PAGES.split_whitespace().map(str::to_owned).chain(searches().map(|search| format!("/{search}"))) {
        get(&path, &path, "cookie", &member.cookie).await;
    }
    for (name, path, session) in [
        ("/operations/WAITING", format!("/operations/{}", mine[0]), &member),
        ("/operations/ESCALATED", format!("/operations/{escalated}"), &member),
        ("/approvals/together?ids=FIFTY", format!("/approvals/together?ids={}", mine.join(",")), &member),
        ("/operator", "/operator".into(), &operator),
        ("/operator/organisations/SLUG", format!("/operator/organisations/{}", org.slug), &operator),
    ] {
        get(name, &path, "cookie", &session.cookie).await;
    }
    let lists =
        LISTS.split_whitespace().map(str::to_owned).chain(searches()).chain(["operations?status=rejected".into()]);
    for (path, token) in
        lists.map(|path| (path, org.reviewer.as_str())).chain([("operator/organisations".into(), OPERATOR_KEY)])
    {
        let path = format!("/v1/{path}");
        get(&path, &path, "authorization", &format!("Bearer {token}")).await;
    }
    results
}

/// The slowest come first.
pub async fn run() {
    let (operations, waiting) = (scaled(1_000_000), scaled(10_000));
    let mut both = Vec::from_iter(measure(500, 50).await.into_iter().zip(measure(operations, waiting).await));
    both.sort_by_key(|(_, (_, large))| std::cmp::Reverse(*large));
    let large = format!("{} operations, {} waiting", count(operations as f64), count(waiting as f64));
    heading(&["95th percentile", "1,000 operations, 50 waiting", &large]);
    for ((path, small), (_, large)) in both {
        row(&format!("`{path}`"), &[ms(small), ms(large)]);
    }
}
