//! Connections and processes that fall silent, and give no error.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::future::join_all;

use crate::support::*;

/// While the switch is on, each statement that `is_hit` picks silences its connection.
async fn behind_tap(stack: Stack, is_hit: fn(&str) -> bool) -> (Stack, Arc<AtomicBool>) {
    let switch = Arc::<AtomicBool>::default();
    let is_on = Arc::clone(&switch);
    let rule =
        move |sql: &str, _: &[u8]| if is_on.load(Relaxed) && is_hit(sql) { Fate::Silenced } else { Fate::Passed };
    let url = Tap::start(&stack, rule).await.url;
    (stack.with("WRITGATE_DATABASE_URL", url).with_replica(&["serve", "--no-worker"]), switch)
}

async fn until_saved(org: &Org, key: &str, arguments: Value) {
    eventually("the write", async || org.call(key, arguments.clone()).await["outcome"] == "saved").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_replaces_pooled_connections_that_have_fallen_silent() {
    let (stack, switch) = behind_tap(Stack::bare(), |sql| sql.contains("\"ledger\"")).await;
    let (org, shop) = start_on(&stack, &[]).await;
    let saved = org.call("k", order()).await;
    switch.store(true, Relaxed);
    // More than the pool has connections.
    assert!(join_all((0..40).map(|_| org.read(&saved))).await.iter().all(|answer| answer.status == 503));
    switch.store(false, Relaxed);
    until_saved(&org, "k", order()).await;
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silent_check_of_the_configuration_does_not_shut_its_tenant_out() {
    let (stack, switch) = behind_tap(Stack::bare(), |sql| sql.contains("epoch")).await;
    let (org, shop) = start_on(&stack, &[]).await;
    switch.store(true, Relaxed);
    // A call is refused only after a check, which is made in a task that no caller can end.
    org.call("k", json!({"quantity": "two"})).await.refused(503, "UNAVAILABLE");
    switch.store(false, Relaxed);
    until_saved(&org, "k", order()).await;
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_that_falls_silent_in_mid_change_holds_up_no_commit() {
    let (stack, switch) = behind_tap(Stack::bare().with_replica(&["serve"]), |sql| sql.contains("COMMIT")).await;
    let (org, shop) = start_on(&stack, &[]).await;
    switch.store(true, Relaxed);
    let (doomed, mut database) = (org.via(&stack.replicas[1]), stack.database().await);
    let change = tokio::spawn(async move { doomed.put("pause", json!({"paused": true})).await });
    let idle = "SELECT EXISTS (SELECT FROM pg_stat_activity
                               WHERE state = 'idle in transaction' AND state_change < now() - interval '300 ms')";
    eventually("the silence", async || sqlx::query_scalar(idle).fetch_one(&mut database).await.unwrap()).await;
    org.call("k", order()).await.is(200, json!({"outcome": "saved"}));
    change.await.unwrap().refused(503, "UNAVAILABLE");
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test]
async fn a_stalled_database_does_not_open_the_circuit_of_an_upstream() {
    let stack = Stack::bare().with_replica(&["serve"]);
    let breaker = json!({"request": {"circuit_breaker": {"threshold": 1, "reset_ms": 3_600_000}}});
    let ((org, shop), mut database) = (start_on(&stack, &[breaker]).await, stack.database().await);
    sqlx::raw_sql("BEGIN; LOCK operation").execute(&mut database).await.unwrap();
    org.call("k", order()).await.refused(503, "UNAVAILABLE");
    // Until the attempt is too old to begin.
    sqlx::raw_sql("SELECT pg_sleep(1); COMMIT").execute(&mut database).await.unwrap();
    let saved = org.call("k", order()).await.is(200, json!({"outcome": "saved"}));
    assert!(org.trail(&saved).await.contains("not_applied") && shop.writes().len() == 1);
}
