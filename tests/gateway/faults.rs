//! Crashes, stalls and outages.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::sys::signal::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::support::*;

async fn begin_held_write(org: &Org, shop: &Shop) -> Answer {
    shop.script([Way::Hold]);
    let sent = org.begin("k", order()).await;
    eventually("the write", async || !shop.orders().is_empty()).await;
    sent
}

#[tokio::test]
async fn a_crash_in_mid_send_is_reconciled_by_another_replica() {
    let mut stack = Stack::bare().with_replica(&["serve"]).with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[look_up()]).await;
    let sent = begin_held_write(&org, &shop).await;
    stack.replicas.remove(0);
    stack.expire_leases().await;
    org.via(&stack.replicas[0]).until(&sent, json!({"outcome": "saved", "evidence": "look-up"})).await;
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test]
async fn a_late_answer_that_contradicts_a_reviewer_reopens_the_operation() {
    let stack = Stack::bare().with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    let sent = begin_held_write(&org, &shop).await;
    stack.expire_leases().await;
    org.until(&sent, json!({"status": "escalated"})).await;
    org.act(&sent, "resolve", json!({"outcome": "failed", "note": "I cannot see it."})).await.is(200, json!({}));
    org.call("k", order()).await.is(424, json!({}));
    shop.release();
    assert!(org.until(&sent, json!({"status": "escalated"})).await.string("/escalation/reason").contains("record 1"));
    org.call("k", order()).await.is(202, json!({"outcome": "unknown"}));
    assert_eq!(org.trail(&sent).await, "received approved sent in_doubt escalated settled escalated");
}

#[tokio::test]
async fn a_shutdown_records_the_send_in_flight() {
    let mut stack = Stack::bare().with_replica(&["serve"]).with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    let sent = begin_held_write(&org, &shop).await;
    stack.replicas[0].process.signal(Signal::SIGTERM);
    eventually("draining", async || org.get("/readyz").await.status == 503).await;
    org.call("late", json!({})).await.refused(503, "UNAVAILABLE");
    shop.release();
    eventually("the end of the process", async || stack.replicas[0].process.has_ended()).await;
    org.via(&stack.replicas[1]).read(&sent).await.is(200, json!({"outcome": "saved", "evidence": "response"}));
}

#[tokio::test]
async fn while_postgres_is_down_nothing_is_sent_and_no_answer_is_lost() {
    let mut stack = Stack::bare().with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    let sent = begin_held_write(&org, &shop).await;
    stack.postgres.process.end(Signal::SIGQUIT);
    shop.release();
    let refusal =
        org.call("new", json!({})).await.is(503, json!({"code": "UNAVAILABLE", "next": {"action": "retry_same_key"}}));
    assert!(refusal.headers.contains_key("retry-after") && shop.writes().len() == 1);
    stack.postgres.restart().unwrap();
    org.until(&sent, json!({"outcome": "saved", "evidence": "response"})).await;
    org.call("new", json!({})).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(shop.writes().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_whose_acknowledgement_is_lost_is_read_back() {
    // The commit that begins the attempt, and the one that records its answer.
    for marker in ["lease_until", "replay_until"] {
        let (stack, has_cut) = (Stack::bare(), Arc::<AtomicBool>::default());
        let cuts = Arc::clone(&has_cut);
        let rule = move |_: &str, parameters: &[u8]| {
            let is_doomed = String::from_utf8_lossy(parameters).contains(marker) && !cuts.swap(true, Relaxed);
            if is_doomed { Fate::Unacknowledged } else { Fate::Passed }
        };
        let url = Tap::start(&stack, rule).await.url;
        let stack = stack.with("WRITGATE_DATABASE_URL", url).with_replica(&["serve"]);
        let (org, shop) = start_on(&stack, &[]).await;
        org.call("k", order()).await.is(200, json!({"outcome": "saved", "evidence": "response", "replayed": false}));
        assert!(has_cut.load(Relaxed) && shop.writes().len() == 1);
    }
}

#[tokio::test]
async fn redis_serves_replays_is_not_asked_by_a_fresh_write_and_may_be_lost() {
    let mut stack = Stack::bare().with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    let socket = stack.redis.url().replace("redis+unix://", "");
    let statistics = async || {
        let mut redis = UnixStream::connect(&socket).await.unwrap();
        redis.write_all(b"INFO commandstats stats\r\nQUIT\r\n").await.unwrap();
        let mut text = String::new();
        redis.read_to_string(&mut text).await.map(|_| text).unwrap()
    };
    let saved = json!({"id": org.call("k", order()).await["id"], "outcome": "saved"});
    assert!(!statistics().await.contains("cmdstat_get"));
    eventually("a replay from Redis", async || {
        org.call("k", order()).await.has(&saved) && !statistics().await.contains("keyspace_hits:0")
    })
    .await;
    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        stack.redis.process.signal(signal);
        org.call("k", order()).await.is(200, saved.clone());
        org.call(signal.as_str(), json!({"customer": signal.as_str()})).await.is(200, json!({}));
    }
    assert_eq!(shop.writes().len(), 3);
}

#[tokio::test]
async fn a_tenant_at_its_limit_of_sends_queues_and_holds_up_no_other() {
    let stack = Stack::bare().with("WRITGATE_MAX_SENDS_IN_FLIGHT", 1).with_replica(&["serve"]);
    let ((org, shop), (other, _other_shop)) = (start_on(&stack, &[]).await, start_on(&stack, &[]).await);
    begin_held_write(&org, &shop).await;
    let queued = org.begin("second", json!({})).await;
    other.call("k", order()).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(shop.writes().len(), 1);
    shop.release();
    org.until(&queued, json!({"outcome": "saved"})).await;
}
