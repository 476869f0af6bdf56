//! Each stated limit: at it, just past it, and at ten times it, within a cap on the gateway's memory and CPU.

use std::time::Duration;

use crate::bulk::native;
use crate::dependencies::{book, diary_on};
use crate::support::*;

const MIB: usize = 1 << 20;
const CALL: &str = "POST /v1/tools/order/calls";

fn own_gateway() -> Stack {
    Stack::bare().with("WRITGATE_LOG", "warn").with_replica(&["serve"])
}

/// The caps are for a debug build, and far below what work that grows with the square would take.
async fn within<T>(stack: &Stack, extra_mb: f64, cpu_seconds: u64, work: impl Future<Output = T>) -> T {
    let gateway = Process::gateway(stack);
    gateway.forget_peak();
    let (resident, cpu) = (gateway.resident_mb(), gateway.cpu());
    let outcome = work.await;
    let (grown, used) = (gateway.peak_mb() - resident, gateway.cpu() - cpu);
    assert!(grown < extra_mb && used < Duration::from_secs(cpu_seconds), "it took {grown:.0} MB and {used:?}");
    outcome
}

fn padded(document: &Value, bytes: usize) -> String {
    let text = document.to_string();
    " ".repeat(bytes - text.len()) + &text
}

/// A length is refused before any of the body has come, and a stream as soon as it passes the limit.
async fn refuses_past(stack: &Stack, org: &Org, route: &str, token: &str, limit: usize) {
    within(stack, (2 * limit / MIB + 30) as f64, 5, async {
        for length in [limit + 1, 10 * limit] {
            assert_eq!(Upload::begin(org, route, token, Some(length)).await.status().await, 413, "{route}");
        }
        let mut stream = Upload::begin(org, route, token, None).await;
        stream.send(limit + 1).await;
        assert_eq!(stream.status().await, 413, "{route}");
    })
    .await;
}

#[tokio::test]
async fn a_call_its_key_and_its_nesting() {
    let stack = own_gateway();
    let (org, shop) = start_on(&stack, &[json!({"request": {"max_response_bytes": 2 * MIB}})]).await;
    let call = async |key: &str, body: String| Answer::of(org.call_request("order", key, 50).body(body)).await;
    let nested =
        |depth: usize| format!(r#"{{"arguments": {{"lines": {}{}}}}}"#, "[".repeat(depth - 2), "]".repeat(depth - 2));
    within(&stack, 80.0, 10, async {
        let largest = padded(&json!({"arguments": {"customer": "x".repeat(MIB - 40)}}), MIB);
        call("largest", largest).await.is(200, json!({"outcome": "saved"}));
        call("deepest", nested(64)).await.is(200, json!({"outcome": "saved"}));
        for depth in [65, 640, 500_000] {
            call("k", nested(depth)).await.refused(400, "INPUT_INVALID");
        }
        org.call(&"k".repeat(255), order()).await.is(200, json!({"outcome": "saved"}));
        for length in [256, 2550] {
            org.call(&"k".repeat(length), json!({})).await.refused(400, "IDEMPOTENCY_KEY_INVALID");
        }
    })
    .await;
    refuses_past(&stack, &org, CALL, &org.agent, MIB).await;
    refuses_past(&stack, &org, "POST /v1/auth/login", "", 64 << 10).await;
    assert_eq!(shop.writes().len(), 3);
}

#[tokio::test]
async fn an_email() {
    let stack = own_gateway();
    let (org, smtp) = (Org::create(&stack).await, Smtp::start().await);
    org.put_tools([smtp.tool(json!({}))]).await;
    let message = letter(json!({"attachments": [attachment("scan.bin", &vec![7; 25_000_000])]}));
    let largest = org.call_request("mail", "k", 50).body(padded(&json!({"arguments": message}), 35 * MIB));
    within(&stack, 250.0, 60, async {
        let held = Answer::of(largest).await.is(202, json!({"status": "needs_confirmation"}));
        org.confirm(&held).await.is(200, json!({"outcome": "saved"}));
    })
    .await;
    refuses_past(&stack, &org, "POST /v1/tools/mail/calls", &org.agent, 35 * MIB).await;
    assert_eq!(smtp.accepted().len(), 1);
}

#[tokio::test]
async fn bulk_items() {
    let stack = own_gateway();
    let (org, shop) = start_on(&stack, &[native()]).await;
    shop.answer("POST /orders", Reply::new(200, json!({"results": vec![json!({"ok": true, "id": 1}); 1000]})));
    let lines = |count| json!({"lines": Value::from_iter((0..count).map(|sku| json!({"sku": format!("s{sku}")})))});
    let most = async { org.confirm(&org.call("most", lines(1000)).await).await };
    within(&stack, 100.0, 30, most).await.is(200, json!({"outcome": "saved"}));
    for count in [1001, 10_000] {
        within(&stack, 40.0, 5, org.call("k", lines(count))).await.refused(413, "TOO_LARGE");
    }
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test]
async fn options() {
    let stack = own_gateway();
    for (count, wanted) in [(1000, "needs_selection"), (1001, "completed"), (10_000, "completed")] {
        let times = Vec::from_iter((0..count).map(|time| time.to_string()));
        let (org, shop) = diary_on(&stack, &Vec::from_iter(times.iter().map(String::as_str)), &[]).await;
        let answer = within(&stack, 80.0, 10, book(&org, "k", "")).await;
        assert!(answer["status"] == wanted && shop.writes().is_empty(), "{}", answer.text);
        match answer["selection"]["options"].as_array() {
            Some(options) => assert_eq!(options.len(), count),
            None => assert!(answer.string("/error/message").contains("more than 1000 options")),
        }
    }
}

#[tokio::test]
async fn a_tool_file_its_tools_and_its_expressions() {
    let stack = own_gateway();
    let (org, shop) = start_on(&stack, &[]).await;
    let put = async |file: String| {
        Answer::of(org.request("PUT", "/v1/admin/tools?prune=true").bearer_auth(&org.admin).body(file)).await
    };
    let rule = |length: usize| {
        let rule = format!("args.customer != '{}'", "x".repeat(length - "args.customer != ''".len()));
        json!({"tools": [shop.tool(&[json!({"behavior": {"confirmation": {"auto_approve": rule}}})])]})
    };
    within(&stack, 120.0, 20, put(padded(&rule(2000), 16 * MIB))).await.is(200, json!({}));
    for length in [2001, 20_000] {
        let refused = within(&stack, 30.0, 5, put(rule(length).to_string())).await.is(422, json!({}));
        assert!(refused.text.contains("2000"), "{}", refused.text);
    }
    org.call("k", order()).await.is(200, json!({"outcome": "saved"}));
    refuses_past(&stack, &org, "PUT /v1/admin/tools", &org.admin, 16 * MIB).await;

    let tools = |count| {
        let tool = |number| {
            json!({"id": format!("t{number}"), "upstream": "shop", "tool": {"description": "Reads.", "input_schema": {"type": "object"}},
                   "request": {"method": "GET", "url": "/orders"}, "behavior": {"effect": "read-only"}})
        };
        json!({"tools": Value::from_iter((0..count).map(tool))}).to_string()
    };
    within(&stack, 300.0, 60, put(tools(5000))).await.is(200, json!({}));
    for count in [5001, 50_000] {
        let refused = within(&stack, 400.0, 60, put(tools(count))).await.refused(413, "TOO_LARGE");
        assert!(refused.text.contains("5,000"), "{}", refused.text);
    }
    assert_eq!(org.get("/v1/tools").await["items"].as_array().unwrap().len(), 5000);
}

#[tokio::test]
async fn an_openapi_document() {
    let paths = json!({"/orders": {"post": {"operationId": "order", "responses": {"201": {"description": "Made."}}}}});
    let document = json!({"openapi": "3.1.0", "servers": [{"url": "https://shop.example"}], "paths": paths});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, padded(&document, 64 * MIB)).unwrap();
    let import = async || writgate(&[], &["tools", "import", file.path().to_str().unwrap()], b"").await.answer;
    assert!(import().await.is(0, Value::Null).text.contains("- id: order"));
    for length in [64 * MIB + 1, 640 * MIB] {
        file.as_file().set_len(length as u64).unwrap();
        import().await.is(1, json!({"error": {"code": "TOO_LARGE"}}));
    }
}
