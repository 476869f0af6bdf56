//! Bulk writes: every item has its own outcome, and a saved one is never repeated.

use crate::support::*;

pub fn each() -> Value {
    json!({
        "request": {"map": {"body": {"sku": {"source": "item", "path": "$.sku"}}}},
        "behavior": {"bulk": {"items_path": "$.lines", "key_path": "$.sku", "mode": "each"}},
    })
}

pub fn native() -> Value {
    let rules = json!([{"when": "item.ok", "outcome": "saved"}, {"when": "!item.ok", "outcome": "failed"}]);
    json!({
        "request": {"map": {"body": {"lines": "$.lines"}}},
        "behavior": {"bulk": {"items_path": "$.lines", "key_path": "$.sku", "mode": "native", "results_path": "$.results", "rules": rules}},
    })
}

pub fn lines(skus: &str) -> Value {
    json!({"lines": Vec::from_iter(skus.chars().map(|sku| json!({"sku": sku})))})
}

fn saved_skus(shop: &Shop) -> String {
    let mut skus = Vec::from_iter(shop.orders().iter().map(|order| order["sku"].as_str().unwrap().to_owned()));
    skus.sort();
    skus.concat()
}

fn treat_b(shop: &Shop, way: Way) {
    shop.route("POST /orders", move |request| (request.json()["sku"] == "b").then(|| way.clone()));
}

#[tokio::test]
async fn the_saved_items_of_a_partial_call_outlast_the_duplicate_window() {
    let (org, shop) = start(&[each(), json!({"behavior": {"duplicates": {"window": "0s"}}})]).await;
    treat_b(&shop, Way::Say(Reply::new(422, json!({"error": "unknown sku"}))));
    let partial = json!({"outcome": "partial", "next": {"action": "fix"}, "items": [{"key": "a", "outcome": "saved"}, {"key": "b", "outcome": "failed"}]});
    assert!(org.call("1", lines("ab")).await.is(200, partial).string("/items/1/error/message").contains("unknown sku"));
    shop.restore("POST /orders");
    org.elsewhere()
        .call("2", lines("abc"))
        .await
        .is(200, json!({"outcome": "saved", "items": [{"replayed": true}, {"replayed": false}, {"replayed": false}]}));
    assert_eq!(saved_skus(&shop), "abc");
}

#[tokio::test]
async fn an_unknown_item_is_resolved_alone_and_keeps_every_call_that_has_it_unknown() {
    let (org, shop) = start(&[each()]).await;
    treat_b(&shop, Way::Lose);
    let first = org
        .call("1", lines("ab"))
        .await
        .is(202, json!({"status": "escalated", "items": [{"outcome": "saved"}, {"outcome": "unknown"}]}));
    let second = org
        .call_with("order", "2", json!({"arguments": lines("ab"), "repeat_of": first["id"]}))
        .await
        .is(202, json!({"outcome": "unknown"}));
    org.act(&second, "cancel", json!({})).await.refused(409, "STATE_CONFLICT");
    let seen = json!({"outcome": "saved", "note": "It is there."});
    org.act(&first, "resolve", seen.clone()).await.refused(409, "STATE_CONFLICT");
    org.act(&first.item(1), "resolve", seen).await.is(200, json!({"item_of": first["id"]}));
    for call in [first, second] {
        org.until(&call, json!({"outcome": "saved"})).await;
    }
    assert_eq!(saved_skus(&shop), "ab");
}

#[tokio::test]
async fn one_review_covers_a_large_call_and_follows_a_change_of_its_tool() {
    let (org, shop) = start(&[each()]).await;
    let skus = "abcdefghijklmnopqrstuvwxyz";
    let held = org.call("k", lines(skus)).await.is(202, json!({"status": "needs_confirmation"}));
    org.act(&held.item(0), "cancel", json!({})).await.refused(409, "STATE_CONFLICT");
    org.register(&shop, &[each(), json!({"request": {"map": {"body": {"rush": true}}}})]).await;
    eventually("a new confirmation", async || {
        org.read(&held).await["confirmation"]["id"] != held["confirmation"]["id"]
    })
    .await;
    assert!(shop.requests().is_empty());
    org.confirm(&org.read(&held).await).await.is(200, json!({"outcome": "saved"}));
    assert!(saved_skus(&shop) == skus && shop.orders().iter().all(|order| order["rush"] == true));
}

#[tokio::test]
async fn a_rejected_call_is_not_failed_while_an_earlier_calls_item_in_it_is_saved() {
    let (org, shop) = start(&[each(), reviewed()]).await;
    let (first, second) = (org.call("1", lines("a")).await, org.call("2", lines("ac")).await);
    org.decide(&second, "reject", json!({"reason": "not c"})).await.is(200, json!({"outcome": "pending"}));
    org.confirm(&first).await.is(200, json!({"outcome": "saved"}));
    org.until(&second, json!({"outcome": "partial", "items": [{"outcome": "saved"}, {"error": {"message": "not c"}}]}))
        .await;
    assert_eq!(saved_skus(&shop), "a");
}

#[tokio::test]
async fn a_native_request_carries_only_the_items_that_are_not_guarded() {
    let (org, shop) = start(&[native()]).await;
    let results = |results| Way::Say(Reply::new(207, json!({"results": results})));
    shop.script([
        results(json!([{"ok": true, "id": 5}, {"ok": false}])),
        results(json!([{"ok": true, "id": 6}])),
        results(json!([{"ok": true, "id": 7}])),
    ]);
    org.call("1", lines("ab"))
        .await
        .is(200, json!({"outcome": "partial", "items": [{"record_id": "5"}, {"outcome": "failed"}]}));
    org.call("2", lines("ab"))
        .await
        .is(200, json!({"outcome": "saved", "items": [{"record_id": "5", "replayed": true}, {"record_id": "6"}]}));
    assert_eq!(shop.writes()[1].json()["lines"], lines("b")["lines"]);
    org.call("3", lines("cd"))
        .await
        .is(202, json!({"status": "escalated", "items": [{"outcome": "unknown"}, {"outcome": "unknown"}]}));
}

#[tokio::test]
async fn each_item_of_a_lost_native_request_is_looked_up_by_itself() {
    let own = json!({"behavior": {"reconcile": {"match": "item.sku == args.lines[0].sku", "escalate_after": "100ms"}}});
    let (org, shop) = start(&[native(), look_up(), own]).await;
    shop.script([Way::Drop]);
    shop.answer("GET /orders", Reply::new(200, json!({"orders": [{"id": 5, "sku": "a"}]})));
    let call = org.call("k", lines("ab")).await;
    org.until(&call, json!({"status": "escalated", "items": [{"record_id": "5"}, {"outcome": "unknown"}]})).await;
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test]
async fn a_thousand_items_are_each_sent_once() {
    let (org, shop) = start(&[each(), json!({"behavior": {"bulk": {"review_above": 1000}}})]).await;
    let call = org.begin("k", json!({"lines": Vec::from_iter((0..1000).map(|sku| json!({"sku": sku})))})).await;
    eventually("every write", async || shop.orders().len() == 1000).await;
    org.until(&call, json!({"outcome": "saved"})).await;
    assert_eq!(
        std::collections::HashSet::<_>::from_iter(shop.writes().iter().map(|write| write.json()["sku"].as_u64())).len(),
        shop.writes().len()
    );
}
