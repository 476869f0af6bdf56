//! `writgate recover`, after a real restore.

use std::time::Instant;

use futures_util::{StreamExt, stream};
use nix::sys::signal::Signal;

use super::scene::{Scene, open_for_reads, tally};
use super::{postgres_tool, run};
use crate::bulk::{each, lines, native};
use crate::support::*;

struct Backup(tempfile::NamedTempFile);

impl Backup {
    async fn of(stack: &Stack) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        postgres_tool(stack, "pg_dump", &["--format=custom", "--file", file.path().to_str().unwrap()]).await;
        Self(file)
    }

    async fn restore(&self, stack: &Stack) {
        let file = self.0.path().to_str().unwrap();
        let other = stack.postgres.url().replace("/postgres?", "/template1?");
        let mut other = <sqlx::PgConnection as sqlx::Connection>::connect(&other).await.unwrap();
        for statement in ["DROP DATABASE postgres WITH (FORCE)", "CREATE DATABASE postgres TEMPLATE template0"] {
            sqlx::raw_sql(statement).execute(&mut other).await.unwrap();
        }
        postgres_tool(stack, "pg_restore", &["--single-transaction", file]).await;
    }
}

#[tokio::test]
async fn whatever_became_of_an_operation_after_the_backup_it_is_not_sent_again_or_called_failed() {
    let mut stack = Stack::bare().with_replica(&["serve", "--no-worker"]);
    let (shop, smtp) = (Shop::start(None).await, Smtp::start().await);
    let mut scene = Scene::set(&stack, &shop, &smtp).await;
    let backup = Backup::of(&stack).await;

    // What the restore will forget.
    stack.replicas.clear();
    stack = stack.with_replica(&["serve"]);
    scene.org = scene.org.via(&stack.replicas[0]);
    open_for_reads(&shop);
    let expire_leases = sqlx::query("UPDATE open_work SET due_at = now() WHERE due_at IS NOT NULL AND queue IS NULL");
    expire_leases.execute(&mut stack.database().await).await.unwrap();
    scene.carry_on().await;
    scene.until_carried_out().await;
    let sent = (shop.writes().len(), smtp.accepted().len());

    stack.replicas[0].process.end(Signal::SIGTERM);
    backup.restore(&stack).await;
    let recovered = run(&stack, "recover").await.is(0, json!({"data": {"organisations": [{"unknown": 17}]}}));
    assert_eq!(run(&stack, "recover").await.body, recovered.body);

    stack = stack.with_replica(&["serve", "--no-worker"]);
    scene.org = scene.org.via(&stack.replicas[1]);
    scene.org.send("GET", "/v1/confirmations", &scene.org.reviewer, json!({})).await.refused(401, "AUTH_REQUIRED");
    scene.org.reviewer = scene.org.login(PASSWORD).await.string("/token");
    let org = &scene.org;
    org.call("new", order()).await.refused(423, "PAUSED");
    for (key, call) in &scene.calls {
        let (before, now) = (&call.envelope, scene.replay(key).await);
        let outcome = if before["outcome"] == "pending" { json!("unknown") } else { before["outcome"].clone() };
        assert!(now.has(&json!({"id": before["id"], "outcome": outcome, "replayed": true})), "{key}: {}", now.text);
        if before["confirmation"].is_object() {
            org.confirm(&Answer { body: before.clone(), ..now }).await.refused(409, "CONFIRMATION_STALE");
        }
    }
    scene.check_pages().await;

    let _stack = stack.with_replica(&["worker"]);
    for pause in [json!({"paused": false}), json!({"paused": false, "tool": "paused"})] {
        org.put("pause", pause).await.is(200, json!({}));
    }
    for key in ["review", "selecting", "bulk", "paused", "queued", "sending", "accepted", "verifying", "unverified"] {
        scene.until(key, json!({"outcome": "saved"})).await;
    }
    // The edit went out under a marker that the backup never had, so the tool's `absence` would be wrong.
    for key in ["edited", "unreviewed", "in_doubt", "escalated", "preparing", "hosted", "letter", "draft"] {
        scene.until(key, json!({"status": "escalated"})).await;
        org.act(&scene.read(key).await, "recheck", json!({})).await.is(200, json!({"status": "escalated"}));
    }
    assert_eq!((shop.writes().len(), smtp.accepted().len()), sent);

    let never_sent = json!({"outcome": "failed", "note": "The shop does not have it.", "resubmit": true});
    org.act(&scene.read("unreviewed").await, "resolve", never_sent).await.is(200, json!({}));
    let again = org.send("GET", "/v1/confirmations", &org.reviewer, json!({})).await.item(0);
    org.confirm(&again).await.is(200, json!({"outcome": "saved"}));
    assert!(tally(&shop).values().all(|count| *count == 1) && tally(&shop).contains_key("unreviewed"));
}

#[tokio::test]
async fn a_process_that_outlives_the_restore_keeps_nothing_that_the_ledger_has_forgotten() {
    let stack = Stack::bare().with_replica(&["serve", "--no-worker"]).with_replica(&["serve", "--no-worker"]);
    let (org, shop) = start_on(&stack, &[]).await;
    let (other, backup) = (org.via(&stack.replicas[1]), Backup::of(&stack).await);
    let labelled =
        |label: &str| json!({"request": {"map": {"body": {"label": {"source": "constant", "value": label}}}}});
    org.register(&shop, &[labelled("forgotten")]).await.is(200, json!({}));
    // The first replay puts the result in Redis.
    for _ in 0..3 {
        org.call("forgotten", order()).await.is(200, json!({}));
    }

    backup.restore(&stack).await;
    run(&stack, "recover").await.is(0, json!({}));
    // Unseen by the first replica, the tool's version comes to have the number that it remembers.
    other.register(&shop, &[labelled("current")]).await.is(200, json!({}));
    org.call("new", json!({})).await.refused(423, "PAUSED");
    org.call("forgotten", order()).await.refused(423, "PAUSED");
    other.put("pause", json!({"paused": false})).await.is(200, json!({}));
    org.call("new", json!({})).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(Vec::from_iter(shop.orders().iter().map(|order| order["label"].clone())), ["forgotten", "current"]);
}

#[tokio::test]
async fn every_operation_of_every_organisation_is_reached() {
    let count = std::env::var("RECOVER_OPERATIONS").map_or(210, |count| count.parse().unwrap());
    let stack = Stack::bare().with_replica(&["serve", "--no-worker"]);
    let (mut orgs, mut wanted) = (Vec::new(), Vec::new());
    for count in [count, 1] {
        let (org, _) = start_on(&stack, &[reviewed()]).await;
        let call = async |n: u32| drop(org.begin(&n.to_string(), json!({"quantity": n})).await);
        stream::iter(0..count).for_each_concurrent(16, call).await;
        wanted.push(json!({"org": org.slug, "unknown": count, "escalated": count}));
        orgs.push(org);
    }
    wanted.sort_by_key(|it| it["org"].to_string());
    let began = Instant::now();
    run(&stack, "recover").await.is(0, json!({"data": {"organisations": wanted}}));
    println!("recovered {count} operations in {:.1?}", began.elapsed());
    for org in orgs {
        org.get("/v1/operations?outcome=pending").await.is(200, json!({"items": []}));
        org.admin_get("settings").await.is(200, json!({"paused": true}));
        org.admin_get("audit?limit=1").await.is(200, json!({"items": [{"action": "organisation.recovered"}]}));
    }
}

#[tokio::test]
async fn bulk_writes_that_were_under_way_are_doubted_item_by_item() {
    let stack = Stack::bare().with_replica(&["serve", "--no-worker"]);
    let (org, shop) = start_on(&stack, &[each()]).await;
    let queued = org.begin("each", lines("ab")).await;
    org.register(&shop, &[native(), with_key()]).await.is(200, json!({}));
    shop.script([Way::Hold]);
    let in_flight = org.begin("native", lines("cd")).await;
    eventually("the write", async || shop.writes().len() == 1).await;

    run(&stack, "recover").await.is(0, json!({"data": {"organisations": [{"unknown": 4, "escalated": 4}]}}));
    for bulk in [&queued, &in_flight] {
        let unknown = json!({"outcome": "unknown"});
        org.read(bulk).await.is(200, json!({"status": "escalated", "items": [unknown, unknown]}));
    }
    assert_eq!(shop.writes().len(), 1);
}
