//! A reviewer's sitting, and what a viewer may see of it.

use super::Browser;
use crate::support::*;

const ENTER: &str = "\u{e007}";

fn summarised() -> Value {
    json!({"behavior": {"confirmation": {"summary": {"expr": "'Order ' + string(args.quantity) + ' for ' + args.customer"}}}})
}

fn ordered(shop: &Shop) -> Vec<String> {
    let mut customers =
        Vec::from_iter(shop.orders().iter().map(|order| order["customer"].as_str().unwrap().to_owned()));
    customers.sort();
    customers
}

#[tokio::test]
async fn the_keyboard_goes_through_a_live_inbox_and_no_letter_decides() {
    let (org, shop) = start(&[reviewed(), summarised()]).await;
    org.put(
        "policies",
        json!({"policies": [{"name": "large orders", "when": "args.quantity > 100", "review": {"group": "finance"}}]}),
    )
    .await;
    let browser = Browser::signed_in(&org.member("reviewer", "").await, "/approvals").await;
    browser.sees(".empty", "Nothing is waiting", "approvals-empty").await;
    for (customer, quantity) in [("ERNSH", 500), ("ALFKI", 2), ("BONAP", 3), ("ALFKI", 4)] {
        org.call(&format!("{customer}{quantity}"), json!({"customer": customer, "quantity": quantity}))
            .await
            .is(202, json!({}));
    }
    browser.sees("#live", "Order 4 for ALFKI", "inbox").await;
    let inbox = browser.text("#live").await;
    assert!(
        inbox.find("BONAP") < inbox.find("Waiting for someone else")
            && inbox.find("someone else") < inbox.find("large orders"),
        "{inbox}"
    );

    browser.press(&format!("jjk{ENTER}")).await;
    browser.waits_for("h1", "Order 2 for ALFKI").await;
    browser.press("aaa").await;
    assert!(shop.requests().is_empty());
    browser.press(ENTER).await;
    browser.waits_for("#outcome", "Saved").await;
    browser.press("n").await;
    browser.waits_for("h1", "BONAP").await;
    browser.press("rWrong customer.").await;
    browser.click("#reject").await;
    browser.waits_for("#outcome", "Rejected. Wrong customer.").await;
    browser.press("n").await;
    browser.sees("#similar", "Differs in quantity.", "similar").await;
    assert_eq!(ordered(&shop), ["ALFKI"]);

    browser.press("e").await;
    browser.replace("arguments", "4", "\"four\"").await;
    browser.click("#edit").await;
    browser.sees("[role=alert]", "quantity", "edit-refused").await;
    browser.waits_for("[name=arguments]", "\"four\"").await;
    org.register(&shop, &[reviewed()]).await;
    browser.replace("arguments", "\"four\"", "44").await;
    browser.click("#edit").await;
    browser.waits_for("[role=alert]", "Your decision was not taken").await;
    browser.waits_for("[name=arguments]", "44").await;
    browser.close().await;
}

#[tokio::test]
async fn several_are_decided_at_once_each_under_its_own_confirmation() {
    let (org, shop) = start(&[reviewed(), summarised()]).await;
    let mut held = Vec::new();
    for customer in ["ALFKI", "BONAP", "CHOPS", "DUMON", "EASTC"] {
        held.push(org.call(customer, json!({"customer": customer, "quantity": 2})).await);
    }
    let browser = Browser::signed_in(&org, "/approvals").await;
    browser.press("jxjxjxjxt").await;
    browser.sees("h1", "Review 4 together", "together").await;
    org.decide(&held[2], "edit", json!({"arguments": {"customer": "CHOPS", "quantity": 9000}}))
        .await
        .is(200, json!({}));
    org.act(&held[0], "refresh", json!({})).await.is(200, json!({}));
    browser.press("jajrja").await;
    assert!(shop.requests().is_empty());
    browser.click("#approve-rest").await;
    browser.sees("[role=alert]", "2 of your decisions could not be taken", "decided").await;
    browser.waits_for(".case + .case", "It has changed since you saw it.").await;
    assert_eq!(ordered(&shop), ["DUMON"]);
    browser.click("#decide").await;
    browser.waits_for("#decided", "Order 9000").await;

    assert_eq!(ordered(&shop), ["ALFKI", "DUMON"]);
    for (operation, status) in
        held.iter().zip(["completed", "rejected", "needs_confirmation", "completed", "needs_confirmation"])
    {
        org.read(operation).await.is(200, json!({"status": status}));
    }
    browser.close().await;
}

#[tokio::test]
async fn a_viewer_searches_and_reads_the_overview_and_is_offered_no_decision() {
    let (org, shop) = start(&[
        look_up(),
        summarised(),
        json!({"behavior": {"confirmation": {"auto_approve": "args.quantity < 100"}}}),
    ])
    .await;
    let browser = Browser::signed_in(&org.member("viewer", "").await, "/overview").await;
    browser.sees("#outcomes", "No write has settled", "overview-empty").await;
    for (path, words) in [("/operations", "There are no operations"), ("/unknown", "No outcome is being checked")] {
        browser.go(path).await;
        browser.sees(".empty", words, &format!("{}-empty", &path[1..])).await;
    }

    shop.script([Way::Lose, Way::Say(Reply::new(422, json!({"error": "out of stock"})))]);
    for quantity in [1, 2, 3, 4, 1, 3] {
        org.call(&format!("k-{quantity}"), json!({"customer": "ALFKI", "quantity": quantity})).await;
    }
    org.call("again", json!({"customer": "ALFKI", "quantity": 1})).await.refused(409, "DUPLICATE_SUSPECTED");
    org.confirm(&org.call("large", json!({"customer": "BONAP", "quantity": 500})).await)
        .await
        .is(200, json!({"record_id": "4"}));
    let held = org.call("larger", json!({"customer": "BONAP", "quantity": 600})).await;
    let counted = json!({"doubt_settled_automatically": 1, "upstreams": [{"name": "upstream shop", "answered": 4, "in_doubt": 1, "unreached": 0}]});
    eventually("the counts", async || org.send("GET", "/v1/overview", &org.admin, json!({})).await.has(&counted)).await;
    browser.go("/overview").await;
    browser.sees("#outcomes .legend", "Saved 4", "overview").await;
    for (part, words) in [
        ("#outcomes", "Failed 1"),
        ("#duplicates", "ledger 2"),
        ("#duplicates", "refused 1"),
        ("#approval-times", "1 approved"),
        ("#doubt", "100%"),
        ("#health", "80%"),
    ] {
        browser.waits_for(part, words).await;
    }

    browser.go("/operations").await;
    browser.sees(".rows", "Record 3", "operations").await;
    browser.fill("record_id", " 4 ").await;
    browser.click("#search").await;
    browser.waits_for(".rows li:only-child", "Order 500 for BONAP").await;
    browser.go(&held.string("/confirmation/url")).await;
    browser.sees(".decision-column", "Only a reviewer can decide.", "review-as-viewer").await;
    assert!(!browser.text("#pages").await.contains("Keys"));
    browser.go("/keys").await;
    browser.sees("h1", "Not allowed", "forbidden").await;
    browser.close().await;
}
