//! `writgate mcp`

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::*;

/// The lines that it answers, by their ids, once its input has ended.
async fn bridge(url: &str, key: &str, input: String) -> Vec<Value> {
    let mut command = Command::new(BINARY);
    command.arg("mcp").env_clear().env("WRITGATE_URL", url).env("WRITGATE_KEY", key);
    let run = move || {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap()
    };
    let output = tokio::task::spawn_blocking(run).await.unwrap();
    assert!(output.status.success());
    let mut answers = Vec::<Value>::from_iter(
        String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()),
    );
    answers.sort_by_key(|answer| answer["id"].as_u64());
    answers
}

#[tokio::test]
async fn every_request_gets_one_answer_under_its_id() {
    let (org, shop) = start(&[]).await;
    let lines = [
        "not JSON",
        "",
        r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"order","arguments":{"quantity":1,"quantity":9}}}"#,
        r#"{"jsonrpc":"2.0","id":2,"method":"ping","params":{"a":1,"a":2}}"#,
        r#"{"jsonrpc":"2.0","id":3,"method":"no/such"}"#,
    ];
    let answers = bridge(&org.url, &org.agent, lines.join("\r\n")).await;
    let told = answers
        .iter()
        .map(|it| json!([it["id"], it["error"]["code"], it["result"]["structuredContent"]["error"]["code"]]));
    let wanted = json!([[null, -32700, null], [1, null, "INPUT_INVALID"], [2, -32700, null], [3, -32601, null]]);
    assert_eq!(Value::from_iter(told), wanted);
    let refused = bridge(&org.url, "no-key", rpc(STATELESS, "tools/list", json!({})).to_string()).await;
    assert_eq!(refused[0]["error"]["data"]["code"], "AUTH_REQUIRED");
    assert!(shop.requests().is_empty());
}

#[tokio::test]
async fn a_lost_answer_is_asked_for_again_under_the_same_key() {
    let (org, shop) = start(&[]).await;
    let (gateway, has_lost_one) = (org.clone(), Arc::new(AtomicBool::new(false)));
    let lossy = serve(None, move |request: Request| {
        let (forward, loses) = (request.forwarded(gateway.request("POST", "/mcp")), !has_lost_one.swap(true, Relaxed));
        async move {
            let answer = Answer::of(forward).await;
            (!loses).then(|| answer.into())
        }
    });
    let call = rpc(STATELESS, "tools/call", json!({"name": "order", "arguments": keyed("k", order())}));
    let answers = bridge(&lossy.await, &org.agent, call.to_string()).await;
    assert_eq!(answers[0]["result"]["structuredContent"]["replayed"], true, "{answers:?}");
    org.call("k", order()).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(shop.writes().len(), 1);
}
