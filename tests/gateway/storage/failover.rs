//! A synchronous standby takes over.

use std::process::Command;
use std::time::Duration;

use nix::sys::signal::Signal;
use sqlx::{Connection, Executor, PgConnection};
use writgate::local::Postgres;

use super::*;
use crate::chaos::{Load, Verdict, fleet_on};

/// A copy of the stopped cluster, which then follows it.
async fn add_standby(stack: &mut Stack) -> Postgres {
    stack.postgres.process.end(Signal::SIGINT);
    let copy = stack.folder().join("standby");
    assert!(Command::new("cp").arg("-pR").args([&postgres_data(stack), &copy]).status().unwrap().success());
    std::fs::write(copy.join("standby.signal"), "").unwrap();
    let source = format!("primary_conninfo = 'host={} user=writgate'", stack.postgres.socket_folder().display());
    std::fs::write(copy.join("postgresql.auto.conf"), source).unwrap();
    // `local` would not wait for the standby, if Writgate took the server's default.
    let settings = ["--synchronous_standby_names=*", "--synchronous_commit=local"];
    stack.postgres.restart_with(&settings.map(String::from)).unwrap();
    let standby = Postgres::start(&copy).unwrap();
    eventually("the standby", async || count(stack, "pg_stat_replication WHERE sync_state = 'sync'").await == 1).await;
    standby
}

async fn count(stack: &Stack, rows: &str) -> i64 {
    let sql = sqlx::AssertSqlSafe(format!("SELECT count(*) FROM {rows}"));
    sqlx::query_scalar(sql).fetch_one(&mut stack.database().await).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_through_a_failover_under_load() {
    let mut stack = Stack::bare();
    let standby = add_standby(&mut stack).await;
    let tap = Tap::start(&stack, |_, _| Fate::Passed).await;
    let mut stack = fleet_on(stack, &tap.url);
    let depot = Depot::start(|_| Handling::Answer(Duration::from_millis(50))).await;
    let load = Load::start(&stack, &depot, json!({"behavior": {"reconcile": {"escalate_after": "3s"}}}), 1, 6).await;
    eventually("writes on the primary", async || depot.witness().records.len() > 100).await;

    stack.postgres.process.end(Signal::SIGQUIT);
    // The address may move first, and then leads to a server that cannot write yet.
    tap.lead_to(&standby);
    PgConnection::connect(&standby.url()).await.unwrap().execute("SELECT pg_promote()").await.unwrap();
    stack.postgres = standby;
    let written = depot.witness().records.len();
    eventually("writes on the standby", async || depot.witness().records.len() > written + 100).await;

    let verdict = Verdict::reach(&mut stack, &depot, load).await;
    depot.witness().assert_promises_kept("a failover");
    assert_eq!(verdict.saved, verdict.effects, "{verdict:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_attempt_that_only_the_primary_has_is_not_sent() {
    const WAITING: &str = "pg_stat_activity WHERE wait_event = 'SyncRep'";
    let mut stack = Stack::bare();
    let mut standby = add_standby(&mut stack).await;
    let stack = stack.with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    standby.process.end(Signal::SIGINT);

    let sabotage = async {
        let attempt = format!("{WAITING} AND query LIKE '%hold_epochs%'");
        eventually("the attempt's commit", async || count(&stack, &attempt).await == 1).await;
        // Its commit stands, and others can now read it.
        count(&stack, &format!("{attempt} AND CASE WHEN query LIKE '%hold_epochs%' AND wait_event = 'SyncRep' THEN pg_terminate_backend(pid) END")).await;
        let barrier = format!("{WAITING} AND query LIKE '%FOR KEY SHARE'");
        eventually("a wait or a send", async || !shop.writes().is_empty() || count(&stack, &barrier).await > 0).await;
        assert!(shop.writes().is_empty());
        standby.restart().unwrap();
    };
    tokio::join!(org.call("k", order()), sabotage);
    eventually("the outcome", async || org.call("k", order()).await["outcome"] == "saved").await;
    assert_eq!(shop.writes().len(), 1);
}
