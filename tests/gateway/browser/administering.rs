//! An operator and an administrator, with nothing but the dashboard.

use super::Browser;
use crate::support::*;

#[tokio::test]
async fn from_an_empty_service_to_a_first_guarded_call() {
    let stack = Stack::bare().with_replica(&["serve"]);
    let (url, shop) = (&stack.replicas[0].url, Shop::start(None).await);
    let browser = Browser::at(&format!("{url}/operator")).await;
    browser.sees("h1", "Operator's console", "operator-login").await;
    browser.fill("password", OPERATOR_KEY).await;
    browser.click("button").await;
    browser.sees(".empty", "no organisations", "operator-empty").await;
    browser.fill("slug", "Northwind").await;
    browser.fill("owner", "owner@northwind.test").await;
    browser.click("#create").await;
    browser.sees("#shown-once", "/invitation?token=", "operator-created").await;

    browser.go(&browser.text("#shown-once").await).await;
    browser.fill("password", PASSWORD).await;
    browser.click("button").await;
    browser.sees("#steps", "To do", "start").await;
    for page in ["tools", "upstreams", "secrets", "keys", "notifications"] {
        browser.go(&format!("/{page}")).await;
        browser.sees(".empty", "There are no", &format!("{page}-empty")).await;
    }

    browser.go("/editor").await;
    browser.replace("file", "https://api.example.com", &shop.url).await;
    browser.replace("file", "# auth: {", "allow_insecure_http: true\n    auth: {").await;
    browser.click("#check").await;
    browser.sees("#faults", "Line 6, column 34: there is no secret `SHOP_TOKEN`", "editor-fault").await;
    let file = browser.text("#file").await;
    browser.go("/secrets").await;
    browser.fill("name", "SHOP_TOKEN").await;
    browser.fill("value", "the shop's sample token").await;
    browser.click("#store").await;
    browser.sees(".records", "SHOP_TOKEN", "secrets").await;
    assert!(!browser.client.source().await.unwrap().contains("sample token"));
    browser.go("/editor").await;
    browser.client.execute("document.querySelector('#file').value = arguments[0]", vec![file.into()]).await.unwrap();
    browser.click("#check").await;
    browser.sees("#changes", "create_order, which is new", "editor-diff").await;
    browser.click("#apply").await;
    browser.waits_for("#console", "needs an agent key").await;

    browser.go("/keys").await;
    browser.fill("name", "ordering agent").await;
    browser.click("#create").await;
    browser.sees("#shown-once", "wg_", "keys").await;
    browser.go("/tools/create_order").await;
    browser.replace("arguments", "\"\"", "\"ALFKI\"").await;
    browser.click("#dry-run").await;
    browser.sees("#tried", "It would wait for a person.", "tool").await;
    browser.waits_for("#console select", "ordering agent").await;
    browser.click("#for-real summary").await;
    browser.click("#for-real button").await;
    browser.waits_for("h1", "Order 1 for ALFKI").await;
    assert!(shop.requests().is_empty());
    browser.click("#approve").await;
    browser.waits_for("#outcome", "Saved as record 1").await;
    assert!(
        matches!(&shop.writes()[..], [write] if write.headers["authorization"] == "Bearer the shop's sample token")
    );
    browser.go("/start").await;
    browser.sees("#steps li:nth-child(4)", "Done", "start-done").await;

    browser.go("/operator/organisations/northwind").await;
    browser.fill("calls_per_second", "20").await;
    browser.click("#limit").await;
    browser.waits_for("[role=status]", "Saved").await;
    browser.click("#suspend").await;
    browser.sees(".badges", "Suspended", "organisation").await;
    browser.fill("slug", "northwind").await;
    browser.click("#delete").await;
    browser.waits_for(".empty", "no organisations").await;
    browser.click("#sign-out").await;
    browser.waits_for("h1", "Operator's console").await;
    browser.close().await;
}

#[tokio::test]
async fn an_administrator_changes_things_and_sees_each_change_first() {
    let (org, shop) = start(&[]).await;
    for quantity in [1, 200, 300] {
        org.call(&format!("k-{quantity}"), json!({"customer": "ALFKI", "quantity": quantity})).await.is(200, json!({}));
    }
    org.register(&shop, &[json!({"request": {"url": "/mistyped"}})]).await;
    let browser = Browser::signed_in(&org.member("admin", "").await, "/tools").await;
    browser.sees(".rows", "Version 2", "tools").await;
    browser.click(".rows a").await;
    browser.click("#history a").await;
    browser.click("#check").await;
    browser.waits_for("#changes .bad", "/mistyped").await;
    browser.click("#apply").await;
    browser.waits_for("#history", "Version 3").await;
    org.call("after", order()).await.is(200, json!({}));
    assert_eq!(shop.writes()[3].target, "/orders");

    browser.go("/policies").await;
    browser.sees("h1", "Policies", "policies-empty").await;
    browser
        .fill("file", "# Large ones\npolicies:\n- {name: large, when: args.quantity > 100, review: {group: finance}}")
        .await;
    browser.click("#check").await;
    browser.sees("#changes", "Of the last 4 writes, 2 would", "policies").await;
    org.call("before", json!({"quantity": 400})).await.is(200, json!({}));
    browser.click("#apply").await;
    browser.waits_for("[role=status]", "Saved").await;
    browser.waits_for("#file", "# Large ones").await;
    org.call("held", json!({"quantity": 500})).await.is(202, json!({"status": "needs_confirmation"}));

    browser.go("/members").await;
    browser.fill("email", "finance@northwind.test").await;
    browser.click("#invite").await;
    browser.sees("#groups", "Nobody can approve", "members").await;
    browser.go("/keys").await;
    browser.click(&format!("#{} .rotate summary", org.agent_id)).await;
    browser.click(&format!("#{} .rotate button", org.agent_id)).await;
    org.as_agent(&browser.text("#shown-once").await).call("after", order()).await.is(200, json!({"replayed": true}));

    org.put_secret("HOOK", HOOK_SECRET).await;
    shop.answer("POST /hook", Reply::new(503, json!({})));
    browser.go("/notifications").await;
    let hook = format!(
        "notifications:\n- type: webhook\n  url: {}/hook\n  secret: HOOK\n  events: [operation.settled]",
        shop.url
    );
    browser.fill("file", &hook).await;
    browser.click("#save").await;
    browser.waits_for("[role=status]", "Saved").await;
    org.call("told", json!({"quantity": 7})).await.is(200, json!({}));
    eventually("a try", async || org.admin_get("deliveries").await["items"][0]["attempts"].as_u64() > Some(0)).await;
    browser.go("/notifications").await;
    browser.sees("#deliveries", "Answered 503.", "notifications").await;

    browser.go("/upstreams").await;
    browser.sees(".records", &shop.url, "upstreams").await;
    browser.go("/settings").await;
    browser.click("#pause").await;
    browser.sees("#paused", "Writes are paused", "settings-as-admin").await;
    org.call("paused", json!({"quantity": 8})).await.refused(423, "PAUSED");
    browser.go("/audit").await;
    browser.sees("#entries", "writes.paused", "audit").await;
    browser.go("/audit?action=nothing").await;
    browser.sees(".empty", "Nothing matches", "audit-empty").await;
    browser.close().await;
}

#[tokio::test]
async fn an_openapi_document_becomes_a_tool_that_waits_for_review() {
    let (org, shop) = (Org::create(Stack::shared()).await, Shop::start(None).await);
    let body = json!({"content": {"application/json": {"schema": {"type": "object", "properties": {"customer": {"type": "string"}}}}}});
    let operation = json!({"operationId": "order", "summary": "Places an order.", "requestBody": body, "responses": {"201": {"description": "Made."}}});
    let document = json!({"openapi": "3.0.3", "info": {"title": "Café", "version": "1"}, "paths": {"/orders": {"post": operation}}});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}{document:#}").replace('\n', "\r\n")).unwrap();

    let browser = Browser::signed_in(&org, "/import").await;
    browser.sees("h1", "Import", "import").await;
    browser.fill("document", file.path().to_str().unwrap()).await;
    browser.fill("base_url", &shop.url).await;
    browser.click("#import").await;
    browser.sees("#file", "- id: order", "imported").await;
    browser.click("#check").await;
    browser.click("#apply").await;
    browser.waits_for("h1", "order").await;
    let held = org.call("k", json!({"customer": "ALFKI"})).await.is(202, json!({"status": "needs_confirmation"}));
    org.confirm(&held).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(shop.orders()[0]["customer"], "ALFKI");
    browser.close().await;
}
