//! MCP servers as upstreams.

use super::upstream::{Kind, Turn, Upstream};
use super::*;

const KINDS: [Kind; 3] = [Kind::Sessions, Kind::Plain, Kind::Stateless];

fn marker() -> Value {
    json!({"source": "operation", "path": "$.reference"})
}

/// The tool `order`, which a rule approves, and `find`, which only reads.
pub fn file(url: &str, changes: &[Value]) -> Value {
    let inputs = json!({"customer": {"type": "string"}, "quantity": {"type": "integer"}});
    let mut order = json!({
        "id": "order", "upstream": "shop",
        "tool": {"description": "Places one order.", "input_schema": {"properties": inputs}},
        "mcp": {"tool": "create_order", "map": {"customer": "$.customer", "quantity": "$.quantity", "reference": marker()}},
        "response": {"id_path": "$.id"},
        "behavior": {"effect": "side-effect", "confirmation": {"required": true, "auto_approve": true}},
    });
    changes.iter().for_each(|change| merge(&mut order, change));
    let find = json!({
        "id": "find", "upstream": "shop",
        "tool": {"description": "Finds orders.", "input_schema": {"properties": {"reference": {"type": "string"}}}},
        "mcp": {"tool": "find_orders"}, "behavior": {"effect": "read-only"},
    });
    let shop =
        json!({"base_url": url, "retry": {"attempts": 3, "backoff_ms": 10}, "circuit_breaker": {"threshold": 100}});
    json!({"upstreams": {"shop": shop}, "tools": [order, find]})
}

pub fn read_back() -> Value {
    let read = json!({"tool": "find", "arguments": {"reference": marker()}, "every": "50ms"});
    let mut behavior = json!({"verify": read, "reconcile": read});
    merge(
        &mut behavior,
        &json!({
            "verify": {"expect": "!is_error && size(body.orders) == 1"},
            "reconcile": {"items_path": "$.orders", "match": "item.reference == operation.reference", "id_path": "$.id"},
        }),
    );
    json!({"behavior": behavior})
}

async fn behind(kind: Kind, changes: &[Value]) -> (Org, Upstream) {
    let (org, upstream) = (Org::create(Stack::shared()).await, Upstream::start(kind).await);
    org.put_secret("TOKEN", "the-upstreams-own-token").await;
    org.put("tools", file(&upstream.url, changes)).await.is(200, json!({}));
    (org, upstream)
}

fn error_result(text: &str) -> Turn {
    Turn::Rpc(json!({"result": {"isError": true, "content": [{"type": "text", "text": text}]}}))
}

fn protocol_error(code: i32, message: &str) -> Turn {
    Turn::Rpc(json!({"error": {"code": code, "message": message}}))
}

#[tokio::test]
async fn each_kind_of_server_gets_the_approved_call_once_and_a_lost_answer_is_looked_up() {
    for kind in KINDS {
        let (org, upstream) = behind(kind, &[reviewed(), read_back()]).await;
        let exact = serde_json::from_str(r#"{"quantity": 123456789012345678901234567890}"#).unwrap();
        let held = org.call("k1", exact).await.is(202, json!({"status": "needs_confirmation"}));
        assert!(upstream.books().requests.is_empty());
        org.confirm(&held).await.is(200, json!({"outcome": "saved", "record_id": "1", "evidence": "read-back"}));
        assert_eq!(upstream.books().orders[0]["quantity"].to_string(), "123456789012345678901234567890");
        eventually("the sessions' end", async || upstream.books().open_sessions.is_empty()).await;

        upstream.script("create_order", Turn::Lose);
        let lost = org.confirm(&org.call("k2", order()).await).await;
        lost.is(200, json!({"outcome": "saved", "record_id": "2", "evidence": "look-up"}));
        assert_eq!(upstream.writes().len(), 2, "{kind:?}");
    }
}

#[tokio::test]
async fn only_a_key_that_the_server_honours_allows_a_resend() {
    let (org, upstream) = behind(Kind::Sessions, &[json!({"mcp": {"idempotency": {"argument": "request_id"}}})]).await;
    upstream.script("create_order", Turn::Lose);
    upstream.script("create_order", protocol_error(-32602, "Not now"));
    org.call("k", order()).await.is(200, json!({"outcome": "saved"}));
    let sent = Vec::from_iter(upstream.writes().iter().map(|write| write.json()["params"].clone()));
    assert!(sent.len() == 3 && sent.iter().all(|params| *params == sent[0]));
    assert_eq!(upstream.books().orders.len(), 1);

    let mut keyless = file(&upstream.url, &[]);
    keyless["upstreams"]["shop"]["idempotency"] = json!({"header": "Idempotency-Key"});
    org.put("tools", keyless).await.is(200, json!({}));
    upstream.script("create_order", Turn::Lose);
    org.call("k2", json!({"customer": "B"})).await.is(202, json!({"status": "escalated"}));
    assert_eq!(upstream.writes().len(), 4);
}

#[tokio::test]
async fn an_answer_proves_no_more_than_it_says() {
    let rules = json!([
        {"when": "is_error && text.contains('out of stock')", "outcome": "failed"},
        {"when": "body.state == 'done'", "outcome": "saved"},
    ]);
    let settings =
        json!({"max_response_bytes": 2000, "auth": {"type": "bearer", "secret": "TOKEN"}, "allow_insecure_http": true});
    let (org, upstream) = behind(Kind::Sessions, &[json!({"response": {"rules": rules}, "mcp": settings})]).await;
    let done = json!({"id": 7, "state": "done"});
    let stream = |events: String| {
        Turn::Http(
            Reply { status: 200, headers: Vec::new(), body: events.into() }.with("content-type", "text/event-stream"),
        )
    };
    let cases = [
        (Turn::Rpc(json!({"result": {"content": [{"type": "text", "text": done.to_string()}]}})), "saved", ""),
        (error_result("It is out of stock for the-upstreams-own-token."), "failed", "out of stock for [hidden]"),
        (error_result("The ledger broke."), "unknown", "The ledger broke."),
        (protocol_error(-32602, "Unknown tool"), "failed", "Unknown tool"),
        (protocol_error(-32602, "Output validation error: Invalid structured content"), "unknown", "Output"),
        (protocol_error(-32603, "out of stock"), "unknown", "no result"),
        (
            Turn::Rpc(json!({"result": {"resultType": "input_required", "structuredContent": done}})),
            "unknown",
            "no result",
        ),
        (Turn::Http(Reply::new(200, json!({"id": 0, "result": {"structuredContent": done}}))), "unknown", "no result"),
        (Turn::Http(Reply::new(502, done.clone())), "unknown", "502"),
        (Turn::Http(Reply::new(403, json!("No."))), "failed", "403"),
        (Turn::Http(Reply::new(307, done).with("location", &upstream.url)), "unknown", "307"),
        (stream("data: {}\n\n".into()), "unknown", "stream of events ended"),
        (stream(": padding\n\n".repeat(500)), "unknown", "more than 2000 bytes"),
    ];
    for (number, (turn, outcome, words)) in cases.into_iter().enumerate() {
        upstream.script("create_order", turn);
        let answer = org.call(&format!("k{number}"), json!({"quantity": number})).await;
        assert!(answer["outcome"] == outcome && answer.text.contains(words), "{number}: {}", answer.text);
        assert_eq!(upstream.writes().len(), number + 1);
    }
    assert!(upstream.books().requests.iter().all(|it| it.headers["authorization"] == "Bearer the-upstreams-own-token"));
}

#[tokio::test]
async fn trouble_before_the_call_is_no_doubt() {
    let (org, upstream) = behind(Kind::Sessions, &[]).await;
    upstream.script("initialize", Turn::Lose);
    upstream.script("create_order", Turn::Http(Reply::new(404, json!("Session not found"))));
    let saved = org.call("k1", order()).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(org.trail(&saved).await.matches("sent").count(), 3);
    for (status, tries) in [(503, 3), (401, 1), (404, 1)] {
        (0..tries).for_each(|_| upstream.script("initialize", Turn::Http(Reply::new(status, json!({})))));
        let failed =
            org.call(&format!("k{status}"), json!({"quantity": status})).await.is(424, json!({"outcome": "failed"}));
        assert!(failed.text.contains(&format!("answered {status}")), "{}", failed.text);
    }
    assert_eq!((upstream.writes().len(), upstream.books().orders.len()), (2, 1));
}

#[tokio::test]
async fn a_tool_that_outlasts_the_deadline_is_in_doubt_and_is_not_interrupted() {
    let (org, upstream) = (Org::create(Stack::shared()).await, Upstream::start(Kind::Sessions).await);
    let (client, url) = (org.client.clone(), upstream.url.clone());
    let stalling = serve(None, move |request: Request| {
        let stalls = ["server/discover", "tools/call"].iter().any(|method| request.json()["method"] == *method);
        let to = client.request(request.method.parse().unwrap(), &url);
        let forward = request.forwarded(to);
        async move {
            let answer = Answer::of(forward).await;
            if stalls { std::future::pending().await } else { Some(answer.into()) }
        }
    });
    let brief = json!({"mcp": {"timeout_ms": 2000, "retry": {"attempts": 20, "backoff_ms": 10}}});
    org.put("tools", file(&stalling.await, &[brief])).await.is(200, json!({}));
    assert!(org.call("k", order()).await.is(202, json!({"status": "escalated"})).text.contains("within 2 s"));
    assert_eq!(upstream.writes().len(), 1);
    assert!(upstream.books().requests.iter().all(|request| request.method != "DELETE"));
}

#[tokio::test]
async fn a_server_may_change_its_generation() {
    let (org, upstream) = behind(Kind::Stateless, &[]).await;
    upstream.script("server/discover", Turn::Lose);
    for (number, kind) in [Kind::Stateless, Kind::Sessions, Kind::Stateless].into_iter().enumerate() {
        upstream.books().kind = kind;
        org.call(&format!("k{number}"), json!({"quantity": number})).await.is(200, json!({"outcome": "saved"}));
    }
    assert_eq!(upstream.books().orders.len(), 3);
}

#[tokio::test]
async fn a_read_gives_data_or_fills_an_input_and_a_broken_one_proves_nothing() {
    let look_up = json!({"depends_on": [{"tool": "find", "arguments": {"reference": "earlier"}, "map": {"$.customer": "$.orders[0].customer"}}]});
    let gone = json!({"behavior": {"reconcile": {"tool": "find", "saved_when": "status == 410", "escalate_after": "300ms", "every": "50ms"}}});
    let (org, upstream) = behind(Kind::Plain, &[look_up, gone]).await;
    upstream.books().orders.push(json!({"reference": "earlier", "customer": "ALFKI"}));
    let find = json!({"arguments": {"reference": "earlier"}});
    org.call_with("find", "", find.clone()).await.is(200, json!({"data": {"orders": [{"customer": "ALFKI"}]}}));
    upstream.script("find_orders", error_result("No such index."));
    assert!(org.call_with("find", "", find).await.is(424, json!({})).text.contains("No such index."));

    upstream.script("create_order", Turn::Http(Reply::new(500, json!({}))));
    upstream
        .script("find_orders", Turn::Rpc(json!({"result": {"structuredContent": {"orders": [{"customer": "B"}]}}})));
    upstream.script("find_orders", Turn::Http(Reply::new(410, json!({}))));
    org.call("k", json!({"quantity": 1})).await.is(202, json!({"status": "escalated"}));
    assert_eq!(upstream.writes()[0].json()["params"]["arguments"]["customer"], "B");
}

#[tokio::test]
async fn an_annotated_input_is_repeated_in_a_header_for_the_upstream_alone() {
    let annotated = json!({"tool": {"input_schema": {"properties": {"customer": {"x-mcp-header": "Customer"}}}}});
    let (org, upstream) = behind(Kind::Stateless, &[annotated]).await;
    org.mcp_call("order", keyed("k", json!({"customer": "Zoë"}))).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(upstream.writes()[0].headers["mcp-param-customer"], "=?base64?Wm/Dqw==?=");
    assert!(!org.mcp(STATELESS, "tools/list", json!({})).await.text.contains("x-mcp-header"));
}

#[tokio::test]
async fn a_faulty_file_is_refused_with_its_cause() {
    let (org, upstream) = behind(Kind::Plain, &[]).await;
    for (change, code, words) in [
        (json!({"behavior": null}), "CONFIG_EFFECT_INVALID", "must declare its effect"),
        (json!({"request": {"method": "POST", "url": "/"}}), "CONFIG_INVALID", "exclude each other"),
        (json!({"mcp": {"tool": null}}), "CONFIG_INVALID", "needs `tool`"),
        (json!({"mcp": {"map": "text"}}), "CONFIG_MAPPING_INVALID", "by name"),
        (json!({"mcp": {"idempotency": {"header": "Key"}}}), "CONFIG_INVALID", "needs `argument`"),
        (json!({"mcp": {"headers": {"Mcp-Session-Id": "1"}}}), "CONFIG_MAPPING_INVALID", "set by the protocol"),
        (json!({"mcp": {"auth": {"type": "bearer", "secret": "TOKEN"}}}), "CONFIG_AUTH_INVALID", "over http:"),
        (json!({"behavior": {"poll": {"location_header": "Location", "rules": []}}}), "CONFIG_INVALID", "no address"),
    ] {
        let refused = org.put("tools", file(&upstream.url, &[change])).await.refused(422, code);
        assert!(refused.text.contains(words), "{}", refused.text);
    }
}

#[tokio::test]
async fn the_egress_filter_covers_the_handshake() {
    let stack = Stack::bare().with("WRITGATE_EGRESS_ALLOW", "").with_replica(&["serve"]);
    let (org, upstream) = (Org::create(&stack).await, Upstream::start(Kind::Plain).await);
    org.put("tools", file(&upstream.url, &[])).await.refused(422, "CONFIG_URL_INVALID");
    org.put("tools", file(&upstream.url.replace("127.0.0.1", "localhost"), &[])).await.is(200, json!({}));
    assert!(org.call("k", order()).await.is(424, json!({})).text.contains("not public"));
    assert!(upstream.books().requests.is_empty());
}
