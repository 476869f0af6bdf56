//! One write at a time: approving, editing, and settling an unknown outcome.

use std::net::TcpStream;

use nix::sys::signal::Signal;
use writgate::local::{Tethered, scratch_folder};

use super::Browser;
use crate::support::*;

#[tokio::test]
async fn a_reviewer_approves_the_answer_is_lost_and_there_is_one_order() {
    let summary = json!({"behavior": {"confirmation": {"summary": {"expr": "'Order ' + string(args.quantity) + ' for ' + args.customer"}}}});
    let (org, shop) = start(&[reviewed(), look_up(), summary]).await;
    let arguments = json!({"customer": "<img src=x> \u{202e}IKFLA", "quantity": 500});
    let held =
        org.call_with("order", "k", json!({"arguments": arguments, "reason": "The customer asked to restock."})).await;

    let browser = Browser::open(&org, &held.string("/confirmation/url")).await;
    browser.sees("#preview", "<img src=x> U+202EIKFLA", "review").await;
    browser.click("nav a[href='/approvals']").await;
    browser.waits_for(".rows", "Order 500 for").await;
    browser.click(".rows a").await;
    assert!(shop.requests().is_empty());
    shop.script([Way::Lose]);
    browser.click("#approve").await;
    browser.waits_for("#outcome", "Saved as record 1, by a look-up.").await;

    org.call("k", arguments).await.is(200, json!({"outcome": "saved", "record_id": "1", "replayed": true}));
    let [write] = &shop.writes()[..] else { panic!("{:?}", shop.writes()) };
    browser.sees("#request", &format!(r#""quantity":500,"reference":{}"#, write.json()["reference"]), "saved").await;
    browser.click("header button").await;
    browser.sees("h1", "Sign in", "login").await;
    browser.close().await;
}

#[tokio::test]
async fn a_person_settles_an_unknown_outcome_and_rejects_its_resubmission() {
    let (org, shop) = start(&[
        look_up(),
        json!({"behavior": {"reconcile": {"runbook": "Search the shop's orders for the marker."}}}),
    ])
    .await;
    shop.script([Way::Drop]);
    let doubt = org.until(&org.begin("k", order()).await, json!({"status": "reconciling"})).await;

    let browser = Browser::open(&org, &format!("{}/unknown", org.url)).await;
    browser.sees(".rows", "Unknown, being checked", "unknown").await;
    org.act(&doubt, "escalate", json!({"note": "The customer is waiting."})).await.is(200, json!({}));
    browser.click("nav a[href='/escalations']").await;
    browser.sees(".rows", "needs a person", "escalations").await;
    browser.click(".rows a").await;
    browser.sees("#known", shop.writes()[0].json()["reference"].as_str().unwrap(), "escalation").await;
    browser.click("#own").await;
    browser.waits_for("#owner", "You took this on").await;
    browser.click("[value=resubmit]").await;
    browser.fill("note", "The shop has no such order.").await;
    browser.click("#resolve").await;
    browser.click("#resubmission").await;
    browser.fill("reason", "No longer wanted.").await;
    browser.click("#reject").await;
    browser.sees("#outcome", "Rejected. No longer wanted.", "rejected").await;
    browser.click("nav a[href='/escalations']").await;
    browser.sees(".empty", "Nothing needs a person.", "escalations-empty").await;

    org.read(&doubt).await.is(200, json!({"outcome": "failed", "evidence": "reviewer"}));
    assert_eq!(shop.writes().len(), 1);
    browser.close().await;
}

#[tokio::test]
async fn a_decision_on_a_page_that_has_gone_stale_is_not_taken() {
    let (org, shop) = start(&[reviewed()]).await;
    let held = org.call("k", order()).await;
    let browser = Browser::open(&org, &held.string("/confirmation/url")).await;
    browser.waits_for("#approve", "Approve").await;
    org.register(&shop, &[reviewed(), json!({"request": {"map": {"body": {"rush": true}}}})]).await;

    browser.click("#approve").await;
    browser.waits_for(".notice", "Your decision was not taken").await;
    browser.sees("#request", r#""rush":true"#, "stale").await;
    assert!(shop.requests().is_empty());
    browser.close().await;
}

#[tokio::test]
async fn an_invited_reviewer_edits_and_the_count_of_approvals_is_shown() {
    let preview = json!({"tool": {"input_schema": {"properties": {"password": {}}}}, "behavior": {"confirmation": {"preview": {"quantity": "$.quantity"}}}});
    let (org, shop) = start(&[preview, json!({"request": {"map": {"body": {"password": "$.password"}}}})]).await;
    org.put(
        "policies",
        json!({"policies": [{"name": "large orders", "when": "args.quantity > 100", "review": {"approvals": 2}}]}),
    )
    .await;
    let held = org.call("k", json!({"customer": "ALFKI", "quantity": 500, "password": "a hidden value"})).await;
    org.confirm(&held).await.is(200, json!({"status": "needs_confirmation"}));
    let invitation = org
        .send("POST", "/v1/admin/members", &org.admin, json!({"email": "second@northwind.test", "role": "reviewer"}))
        .await;

    let browser = Browser::at(&invitation.string("/invite_url")).await;
    browser.sees("h1", "Accept your invitation", "invitation").await;
    browser.fill("password", PASSWORD).await;
    browser.click("button").await;
    browser.click(".rows a").await;
    browser.waits_for("#preview", "ALFKI").await;
    browser.click(".decision-column summary").await;
    browser.sees("#approvals", "1 of 2 approvals", "policy").await;
    assert!(!browser.client.source().await.unwrap().contains("a hidden value"));
    browser.replace("arguments", "500", "50").await;
    browser.click("#edit").await;
    browser.sees("#approvals", "0 of 1 approvals", "edited").await;
    assert!(shop.requests().is_empty());
    browser.click("#approve").await;
    browser.waits_for("#outcome", "Saved").await;
    assert!(matches!(&shop.orders()[..], [order] if order["quantity"] == 50 && order["password"] == "a hidden value"));
    browser.close().await;
}

#[tokio::test]
async fn in_the_example_host_typing_yes_sends_nothing() {
    let for_host = json!({"id": "create_order", "behavior": {"confirmation": {"approvers": ["host"]}}});
    let (org, shop) = start(&[reviewed(), for_host]).await;
    let (key, port, folder) =
        (org.new_key(json!({"role": "host"})).await.string("/key"), free_port(), scratch_folder(0o700).unwrap());
    let mut host = Tethered::spawn("node", Signal::SIGKILL, &folder.path().join("log"), |command| {
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/host/server.mjs"));
        command.env("WRITGATE_URL", &org.url).env("WRITGATE_KEY", &key).env("PORT", port.to_string());
    })
    .unwrap();
    host.wait_until("the host", || TcpStream::connect(("127.0.0.1", port)).is_ok()).unwrap();

    let browser = Browser::at(&format!("http://127.0.0.1:{port}")).await;
    for (message, reply) in [("order 500 for ALFKI", "check the card"), ("yes", "until you press Approve")] {
        browser.fill("message", message).await;
        browser.click("#send").await;
        browser.waits_for("#chat", reply).await;
    }
    assert!(shop.requests().is_empty());
    browser.click("[value=confirm]").await;
    browser.waits_for("#chat", "saved as record 1").await;
    assert_eq!(shop.orders().len(), 1);
    browser.close().await;
}
