//! Changing tools and policies, the audit trail, and paging.

use crate::support::*;

#[tokio::test]
async fn a_change_is_applied_only_as_it_was_shown_and_can_be_rolled_back() {
    let (org, shop) = start(&[]).await;
    let file = |url: &str| json!({"tools": [shop.tool(&[json!({"request": {"url": url}})])]});
    let shown = org
        .put("tools?dry_run=true", file("/second"))
        .await
        .is(200, json!({"items": [{"version": 2, "changed": true}]}));
    let changed_lines = Vec::from_iter(
        shown.string("/items/0/diff").lines().filter(|line| line.starts_with(['-', '+'])).map(str::to_owned),
    );
    assert!(
        matches!(&changed_lines[..], [old, new] if old.contains("/orders") && new.contains("/second")),
        "{changed_lines:?}"
    );
    let apply = format!("tools?plan={}", shown.string("/plan"));
    org.put(&apply, file("/other")).await.refused(409, "STATE_CONFLICT");
    org.call("1", json!({"quantity": 1})).await;
    org.put(&apply, file("/second")).await.is(200, json!({}));
    org.call("2", json!({"quantity": 2})).await;
    org.send("POST", "/v1/admin/tools/order/rollback", &org.admin, json!({"version": 1}))
        .await
        .is(200, json!({"items": [{"version": 3}]}));
    org.put(&apply, file("/second")).await.refused(409, "STATE_CONFLICT");
    org.call("3", json!({"quantity": 3})).await;
    assert_eq!(Vec::from_iter(shop.writes().into_iter().map(|write| write.target)), ["/orders", "/second", "/orders"]);

    let page = org.admin_get("tools/order/versions?limit=2").await.is(
        200,
        json!({"items": [{"version": 3}, {"version": 2, "diff": shown["items"][0]["diff"]}], "next_cursor": "2"}),
    );
    org.admin_get(&format!("tools/order/versions?cursor={}", page.string("/next_cursor")))
        .await
        .is(200, json!({"items": [{"version": 1}], "next_cursor": null}));
}

#[tokio::test]
async fn a_tools_file_compiles_to_the_same_tool_whatever_is_in_it() {
    let awkward = json!({"no": "no", "007": "007", "n": 12345678901234567890123u128, "f": 1.50, "e": "", "a: b": "#c\n\td\u{202e}\u{85}", "l": [[], {}, null, [" x"]]});
    let (org, _shop) =
        start(&[json!({"request": {"map": {"body": {"extra": {"source": "constant", "value": awkward}}}}})]).await;
    let file = org.admin_get("tools/order").await.string("/file");
    Answer::of(org.request("PUT", "/v1/admin/tools").bearer_auth(&org.admin).body(file))
        .await
        .is(200, json!({"items": [{"changed": false}]}));
}

#[tokio::test]
async fn what_is_in_use_cannot_be_removed() {
    let org = Org::create(Stack::shared()).await;
    let (shop, remove) = (Shop::start(None).await, async |what: &str| {
        org.send("DELETE", &format!("/v1/admin/{what}"), &org.admin, json!({})).await.status
    });
    org.put_secret("TOKEN", "a sample token").await;
    let upstream =
        json!({"base_url": shop.url, "allow_insecure_http": true, "auth": {"type": "bearer", "secret": "TOKEN"}});
    let read = json!({"id": "read", "upstream": "shop", "tool": {"description": "Reads.", "input_schema": {"type": "object"}}, "request": {"method": "GET", "url": "/orders"}});
    let tool = shop.tool(&[json!({"behavior": {"verify": {"tool": "read", "expect": "true"}}})]);
    org.put("tools", json!({"upstreams": {"shop": upstream}, "tools": [read, tool]})).await.is(200, json!({}));
    let secrets = org
        .admin_get("secrets")
        .await
        .is(200, json!({"items": [{"name": "TOKEN", "used_by": ["the upstream shop", "order", "read"]}]}));
    assert!(!secrets.text.contains("sample"));
    for (what, status) in [
        ("secrets/TOKEN", 409),
        ("upstreams/shop", 409),
        ("tools/read", 409),
        ("tools/order", 200),
        ("tools/read", 200),
        ("secrets/TOKEN", 409),
        ("upstreams/shop", 200),
        ("secrets/TOKEN", 200),
    ] {
        assert_eq!(remove(what).await, status, "{what}");
    }
    org.elsewhere().call("k", order()).await.refused(404, "NOT_FOUND");
}

#[tokio::test]
async fn a_policy_change_is_tried_on_recent_writes_with_its_budget_in_order() {
    let (org, shop) = start(&[]).await;
    let mut made = Vec::new();
    for (n, quantity) in [4, 500, 5, 3, 1].into_iter().enumerate() {
        made.push(org.call(&format!("k-{n}"), json!({"quantity": quantity})).await);
    }
    let policies = json!({"policies": [
        {"name": "huge", "when": "args.quantity > 100", "deny": "Too many."},
        {"name": "daily", "budget": {"sum": "args.quantity", "limit": 10, "per": "24h"}},
    ]});
    let denied =
        |n: usize| json!({"operation_id": made[n]["id"], "now": {"verdict": "allow"}, "then": {"verdict": "deny"}});
    org.put("policies?dry_run=true", policies).await.is(200, json!({"judged": 5, "effects": [denied(3), denied(1)]}));
    org.call("still", json!({"quantity": 600})).await.is(200, json!({}));
    assert_eq!(shop.orders().len(), 6);
}

#[tokio::test]
async fn the_audit_trail_has_each_decision_and_change_once_and_exports_inertly() {
    let (org, shop) = start(&[reviewed(), json!({"behavior": {"confirmation": {"summary": "$.customer"}}})]).await;
    org.put_secret("TOKEN", "a sample token").await;
    let first = org.call("1", json!({"customer": "a;=1+1"})).await;
    let edited = org.decide(&first, "edit", json!({"arguments": order()})).await;
    org.confirm(&first).await.refused(409, "CONFIRMATION_STALE");
    shop.script([Way::Lose]);
    org.confirm(&org.act(&edited, "refresh", json!({})).await).await.is(200, json!({"status": "escalated"}));
    org.act(&first, "resolve", json!({"outcome": "saved", "note": "Found."})).await.is(200, json!({}));
    org.decide(&org.call("3", json!({"customer": "b;=1+1"})).await, "reject", json!({"reason": "=cmd()"}))
        .await
        .is(200, json!({}));
    org.new_key(json!({"name": "@evil", "role": "agent"})).await;

    let lines = org.admin_get("audit/export").await.text;
    let entries = Vec::from_iter(lines.lines().rev().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let actions = Vec::from_iter(entries.iter().map(|entry| entry["action"].as_str().unwrap())).join(" ");
    let expected = "organisation.created key.created member.signed_in upstream.changed tool.changed secret.created \
        operation.edited operation.approved operation.resolved operation.rejected key.created audit.exported";
    assert_eq!(actions, expected);
    assert!(
        entries[7]["actor"] == "owner@northwind.test"
            && entries[7]["target"] == first["id"]
            && !lines.contains("sample token")
    );
    org.admin_get("audit?actor=owner@northwind.test&action=operation.resolved")
        .await
        .is(200, json!({"items": [{"id": entries[8]["id"]}]}));
    org.admin_get("audit?actor=key first admin key&limit=1")
        .await
        .is(200, json!({"items": [{"id": entries[11]["id"]}]}));
    assert!(
        entries[6]["detail"]
            .as_str()
            .unwrap()
            .ends_with(r#"customer was "a;=1+1", and is "ALFKI". quantity was nothing, and is 2."#)
    );
    let csv = org.admin_get("audit/export?format=csv").await.text;
    assert!(
        csv.contains("\"'@evil: agent key") && csv.contains("b;'=1+1") && csv.contains("\"key first admin key (key_"),
        "{csv}"
    );
}

#[tokio::test]
async fn every_list_pages_through_all_of_its_items_once() {
    let org = Org::create(Stack::shared()).await;
    let shop = Shop::start(None).await;
    for n in 0..5 {
        org.put_secret(&format!("S{n}"), "value").await;
        org.new_key(json!({"role": "agent"})).await;
        org.send(
            "POST",
            "/v1/admin/members",
            &org.admin,
            json!({"email": format!("m{n}@northwind.test"), "role": "viewer", "groups": [format!("g{n}")]}),
        )
        .await;
        let tool = shop.tool(&[json!({"id": format!("t{n}"), "upstream": format!("u{n}")})]);
        org.put("tools", json!({"upstreams": {format!("u{n}"): {"base_url": shop.url}}, "tools": [tool]}))
            .await
            .is(200, json!({}));
    }
    for list in ["secrets", "keys", "members", "groups", "tools", "upstreams", "audit"] {
        let (whole, mut paged, mut cursor) = (org.admin_get(list).await, Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            let page = org.admin_get(&format!("{list}?limit=2&cursor={after}")).await;
            paged.extend(page["items"].as_array().unwrap().clone());
            cursor = page["next_cursor"].as_str().map(str::to_owned);
        }
        let names =
            |items: &[Value]| Vec::from_iter(items.iter().map(|item| [item["id"].clone(), item["name"].clone()]));
        assert!(paged.len() >= 5 && names(&paged) == names(whole["items"].as_array().unwrap()), "{list}");
        for wrong in ["limit=0", "limit=201", "limt=2"] {
            org.admin_get(&format!("{list}?{wrong}")).await.refused(400, "INPUT_INVALID");
        }
    }
}

#[tokio::test]
async fn a_masked_argument_stays_masked_in_an_edit_and_when_the_upstream_repeats_it() {
    let with_password = json!({"tool": {"input_schema": {"properties": {"password": {}}}}, "request": {"map": {"body": {"password": "$.password"}}}});
    let (org, shop) = start(&[reviewed(), with_password]).await;
    let held = org.call("k", json!({"password": "the first sample"})).await;
    let edited = org.decide(&held, "edit", json!({"arguments": {"password": "the second sample"}})).await;
    shop.script([Way::Say(Reply::new(400, json!({"error": "the second sample is too common"})))]);
    let failed = org.confirm(&edited).await.is(200, json!({"outcome": "failed"}));
    let page =
        Session::of(&org, &org.reviewer).await.send("GET", &format!("/operations/{}", held.string("/id")), "").await;
    assert!(page.text.contains("too common") && page.text.contains("password was"));
    assert!(![failed.text, page.text, org.admin_get("audit").await.text].iter().any(|text| text.contains(" sample")));
}
