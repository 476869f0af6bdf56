//! What a process finishes, and what it answers, once it is told to stop.

use std::sync::{Arc, mpsc};

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::support::*;

async fn wait_for_end(replica: &mut Replica) {
    eventually("the end of the process", async || replica.process.has_ended()).await;
}

async fn begin_draining(org: &Org, replica: &mut Replica) {
    replica.process.signal(Signal::SIGTERM);
    eventually("draining", async || org.get("/readyz").await.status == 503).await;
    assert_eq!(org.get("/healthz").await.status, 200);
}

#[tokio::test]
async fn a_worker_alone_records_its_send_and_its_delivery_and_begins_no_other() {
    let mut stack = Stack::bare().with_replica(&["serve", "--no-worker"]);
    let ((org, shop), receiver) = (start_on(&stack, &[with_key()]).await, Shop::start(None).await);
    org.put_secret("HOOK", HOOK_SECRET).await;
    let hook = json!({"type": "webhook", "url": receiver.url, "secret": "HOOK", "events": ["operation.settled"]});
    org.put("notifications", json!({"notifications": [hook]})).await.is(200, json!({}));
    org.call("told", json!({})).await.is(200, json!({}));
    receiver.script([Way::Hold]);
    shop.script([Way::Say(Reply::new(429, json!({}))), Way::Hold]);
    let retried = org.begin("k", order()).await;

    stack = stack.with_replica(&["worker"]);
    eventually("both in flight", async || shop.orders().len() == 2 && receiver.writes().len() == 1).await;
    stack.replicas[1].process.signal(Signal::SIGTERM);
    eventually("draining", async || stack.log().contains("draining")).await;
    shop.release();
    org.until(&retried, json!({"outcome": "saved", "evidence": "response"})).await;
    assert!(!stack.replicas[1].process.has_ended());
    receiver.release();
    wait_for_end(&mut stack.replicas[1]).await;
    let log = json!({"items": [{"state": "waiting", "attempts": 0}, {"state": "delivered", "attempts": 1}]});
    org.admin_get("deliveries").await.is(200, log);
    assert_eq!((shop.writes().len(), receiver.writes().len()), (3, 1));
}

#[tokio::test]
async fn callers_who_wait_for_a_send_a_read_or_a_person_are_answered() {
    let mut stack = Stack::bare().with_replica(&["serve"]);
    let ((org, shop), catalogue) = (start_on(&stack, &[reviewed()]).await, Shop::start(None).await);
    let read = json!({"id": "list", "upstream": null, "request": {"method": "GET", "url": format!("{}/orders", catalogue.url)}});
    org.put_tools([shop.tool(&[json!({"behavior": null, "request": null, "response": null}), read])]).await;
    let (approved, unreviewed) = (org.call("a", order()).await, org.call("b", json!({})).await);
    shop.script([Way::Hold]);
    catalogue.route("GET /orders", |_| Some(Way::Hold));

    let stop = async {
        eventually("both in flight", async || shop.orders().len() + catalogue.requests().len() == 2).await;
        begin_draining(&org, &mut stack.replicas[0]).await;
        org.confirm(&unreviewed).await.refused(503, "UNAVAILABLE");
        shop.release();
        // Longer than a stopping server waits for requests that are not its work in flight.
        tokio::time::sleep(std::time::Duration::from_secs(3)).await;
        catalogue.release();
    };
    let path = format!("/v1/operations/{}", unreviewed.string("/id"));
    let watch = Answer::of(org.request("GET", &path).bearer_auth(&org.agent).header("prefer", "wait=50"));
    let (sent, listed, watched, ()) =
        tokio::join!(org.confirm(&approved), org.call_with("list", "", json!({})), watch, stop);
    sent.is(200, json!({"outcome": "saved"}));
    listed.is(200, json!({"data": {"orders": []}}));
    watched.is(200, json!({"status": "needs_confirmation"}));
    wait_for_end(&mut stack.replicas[0]).await;
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_message_that_has_been_handed_over_is_waited_for() {
    let mut stack = Stack::bare().with_replica(&["serve"]);
    let (has_arrived, (acknowledge, go_ahead)) = (Arc::new(Notify::new()), mpsc::channel());
    let (arriving, go_ahead) = (Arc::clone(&has_arrived), Arc::new(Mutex::new(go_ahead)));
    let smtp = Smtp::filing(move |_| {
        arriving.notify_one();
        tokio::task::block_in_place(|| go_ahead.lock().recv().unwrap_or(()));
    })
    .await;
    let org = Org::create(&stack).await;
    org.put_tools([smtp.tool(json!({}))]).await;
    let waiting = org.mail("k", json!({})).await;
    let stop = async {
        has_arrived.notified().await;
        begin_draining(&org, &mut stack.replicas[0]).await;
        acknowledge.send(()).unwrap();
    };
    tokio::join!(org.confirm(&waiting), stop).0.is(200, json!({"report": "Sent", "evidence": "response"}));
    wait_for_end(&mut stack.replicas[0]).await;
    assert_eq!(smtp.accepted().len(), 1);
}
