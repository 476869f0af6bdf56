//! A call over MCP has the protection of one over HTTP.

use futures_util::future::join_all;

use super::*;

async fn call_raw(org: &Org, arguments: &str) -> Answer {
    let message = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"order","arguments":{arguments}}}}}"#
    );
    Answer::of(org.mcp_request().body(message)).await
}

#[tokio::test]
async fn one_key_has_one_effect_across_generations_interfaces_and_the_tools_removal() {
    let (org, shop) = start(&[]).await;
    let params = json!({"name": "order", "arguments": keyed("k", order())});
    let twins =
        [HANDSHAKE, STATELESS].repeat(4).into_iter().map(|revision| org.mcp(revision, "tools/call", params.clone()));
    let twins = Vec::from_iter(join_all(twins).await.into_iter().map(Answer::structured));
    let replay = json!({"id": twins[0]["id"], "outcome": "saved", "record_id": "1", "replayed": true});
    assert!(twins.iter().all(|twin| twin["id"] == twins[0]["id"]));
    org.elsewhere().call("k", order()).await.is(200, replay.clone());

    let reused = org.mcp_call("order", keyed("k", json!({"customer": "B"}))).await;
    reused.is(200, json!({"error": {"code": "IDEMPOTENCY_KEY_REUSED"}, "next": {"action": "fix"}}));
    let in_meta = json!({"name": "order", "arguments": keyed("the-models-own", order()), "_meta": {"writgate/idempotency_key": "k"}});
    org.mcp(HANDSHAKE, "tools/call", in_meta).await.structured().is(200, replay.clone());
    org.put("tools?prune=true", json!({"tools": []})).await.is(200, json!({}));
    org.mcp_call("order", keyed("k", order())).await.is(200, replay);
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test]
async fn a_new_key_is_a_duplicate_unless_it_names_what_it_repeats() {
    let (org, shop) = start(&[]).await;
    let first = org.mcp_call("order", keyed("k1", order())).await;
    let mut again = keyed("k2", order());
    again["writgate_repeat_of"] = "".into();
    let duplicate = json!({"error": {"code": "DUPLICATE_SUSPECTED", "operation_id": first["id"]}});
    org.mcp_call("order", again.clone()).await.is(200, duplicate);
    (again["writgate_repeat_of"], again["writgate_reason"]) = (first["id"].clone(), "One for each office.".into());
    org.mcp_call("order", again).await.is(200, json!({"record_id": "2"}));
    assert_eq!(shop.orders().len(), 2);
}

#[tokio::test]
async fn arguments_are_read_as_strictly_as_over_http() {
    let (org, shop) = start(&[json!({"request": {"map": {"body": "$"}}})]).await;
    let nested = |levels| format!(r#""lines":{}{}"#, "[".repeat(levels), "]".repeat(levels));
    let members =
        [r#""quantity":1,"quantity":900"#, r#""customer":"\u0000""#, r#""quantity":"2""#, r#""approved":true"#];
    for members in members.map(String::from).into_iter().chain([nested(63), nested(100_000)]) {
        let over_http =
            Answer::of(org.call_request("order", "k", 0).body(format!(r#"{{"arguments":{{{members}}}}}"#))).await;
        let over_mcp = call_raw(&org, &format!(r#"{{{members},"idempotency_key":"k"}}"#)).await.structured();
        over_mcp.is(200, refusal(&over_http.is(400, json!({})).string("/code")));
    }
    call_raw(&org, "[]").await.structured().is(200, refusal("INPUT_INVALID"));
    call_raw(&org, r#"{"idempotency_key":7}"#).await.structured().is(200, refusal("IDEMPOTENCY_KEY_INVALID"));
    let keyless = call_raw(&org, "null").await.structured().is(200, refusal("IDEMPOTENCY_KEY_REQUIRED"));
    assert!(keyless.string("/next/message").contains("`idempotency_key`"));
    for ambiguous in [r#"{},"arguments":{"idempotency_key":"k"}"#, r#"{"idempotency_key":"k"},"name":"held""#, "{"] {
        call_raw(&org, ambiguous).await.is(400, json!({"error": {"code": -32700}}));
    }
    assert!(shop.requests().is_empty());

    let numbers = "[123456789012345678901234567890,0.10000000000000000001,1.50]";
    let exact = serde_json::from_str(&format!(r#"{{"id":{numbers},{}}}"#, nested(62))).unwrap();
    org.mcp_call("order", keyed("k", exact)).await.is(200, json!({"outcome": "saved"}));
    assert!(String::from_utf8_lossy(&shop.writes()[0].body).contains(numbers));
    let echoed =
        org.mcp_call("order", keyed("k2", serde_json::from_str(&format!(r#"{{"lines":{numbers}}}"#)).unwrap())).await;
    assert_eq!(echoed["data"]["lines"].to_string(), numbers);
}

#[tokio::test]
async fn a_wait_for_a_person_is_a_result_with_the_link_and_an_agent_can_only_withdraw() {
    let (org, shop) = start_with_held().await;
    let held = org.mcp_call("held", keyed("k1", order())).await.is(200, json!({"next": {"action": "wait"}}));
    assert!(held.string("/confirmation/url").ends_with(&format!("/operations/{}", held.string("/id"))));
    let named = json!({"operation_id": held["id"]});
    org.mcp_call("writgate_confirm", named.clone()).await.is(200, refusal("NOT_FOUND"));
    let mut answered = json!({"name": "held", "arguments": keyed("k1", order())});
    answered["inputResponses"] = json!({"approval": {"action": "accept", "content": {"approved": true}}});
    org.mcp(STATELESS, "tools/call", answered).await.structured().is(200, json!({"status": "needs_confirmation"}));
    assert!(shop.writes().is_empty());

    let waiting = org.mcp_call("writgate_get_operation", json!({"operation_id": held["id"], "wait_seconds": 50}));
    tokio::join!(waiting, org.confirm(&held)).0.is(200, json!({"outcome": "saved"}));
    org.mcp_call("writgate_cancel", named).await.is(200, refusal("STATE_CONFLICT"));
    let other = org.mcp_call("held", keyed("k2", json!({"customer": "B"}))).await;
    org.mcp_call("writgate_cancel", json!({"operation_id": other["id"]})).await.is(200, json!({"status": "cancelled"}));
    org.mcp_call("writgate_cancel", json!({})).await.is(200, refusal("INPUT_SCHEMA_VIOLATION"));
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test]
async fn doubt_is_no_error_and_can_be_escalated() {
    let (org, shop) = start(&[look_up()]).await;
    shop.script([Way::Drop, Way::Say(Reply::new(422, json!({"error": "out of stock"})))]);
    let begun = org.begin("k1", order()).await;
    org.until(&begun, json!({"status": "reconciling"})).await;
    let note = json!({"operation_id": begun["id"], "note": "The user is waiting."});
    org.mcp_call("writgate_escalate", note).await.is(200, json!({"status": "escalated", "outcome": "unknown"}));
    org.mcp_call("order", keyed("k2", json!({"customer": "B"}))).await.is(200, json!({"outcome": "failed"}));
}

#[tokio::test]
async fn an_agent_selects_among_options() {
    let (org, shop) = start(&[]).await;
    let file = include_str!("../../../src/commands/demo/tools.yaml").replace("SHOP_URL", &shop.url);
    Answer::of(org.request("PUT", "/v1/admin/tools").bearer_auth(&org.admin).body(file)).await.is(200, json!({}));
    let slots = ["10", "11"].map(|time| json!({"id": time, "label": time, "slot_token": format!("t{time}")}));
    shop.answer("GET /slots", Reply::new(200, json!({"slots": slots})));
    let offered = org.mcp_call("book_tasting", keyed("k", json!({"date": "2027-03-01"}))).await;
    let choice = json!({"operation_id": offered["id"], "selection_id": offered["selection"]["id"], "choice": "11"});
    org.confirm(&org.mcp_call("writgate_select", choice).await).await.is(200, json!({}));
    assert_eq!(shop.writes()[0].json()["slot_token"], "t11");
}

#[tokio::test]
async fn scopes_tenants_and_origins_hold() {
    let (org, shop) = start_with_held().await;
    let held = org.mcp_call("held", keyed("k", order())).await;
    let narrow = org.as_agent(&org.new_key(json!({"role": "agent", "tools": ["order"]})).await.string("/key"));
    for outsider in [narrow, Org::create(Stack::shared()).await] {
        assert!(!outsider.mcp(HANDSHAKE, "tools/list", json!({})).await.text.contains("\"held\""));
        outsider.mcp_call("held", keyed("k", order())).await.is(200, refusal("NOT_FOUND"));
        for tool in ["writgate_get_operation", "writgate_cancel"] {
            outsider.mcp_call(tool, json!({"operation_id": held["id"]})).await.is(200, refusal("NOT_FOUND"));
        }
    }
    let ping = rpc(HANDSHAKE, "ping", json!({})).to_string();
    for (header, value, status) in [
        ("origin", "https://elsewhere.test", 403),
        ("origin", org.url.as_str(), 200),
        ("host", "writgate.cluster.test", 200),
    ] {
        assert_eq!(
            Answer::of(org.mcp_request().header(header, value).body(ping.clone())).await.status,
            status,
            "{value}"
        );
    }
    org.get("/mcp").await.refused(405, "METHOD_NOT_ALLOWED");
    assert!(shop.requests().is_empty());
}
