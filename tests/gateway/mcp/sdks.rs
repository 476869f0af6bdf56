//! The official SDKs, against the real binary. `scripts/test` installs them.

use std::net::TcpStream;
use std::process::Output;

use nix::sys::signal::Signal;
use tokio::process::Command;
use writgate::local::{Tethered, scratch_folder};

use super::upstreams::{file, read_back};
use super::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.venv/bin/python");

pub async fn run(org: &Org, words: &[&str]) -> Output {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(ROOT).kill_on_drop(true).env_remove("OPENAI_MODEL");
    command.env("WRITGATE_URL", &org.url).env("WRITGATE_KEY", &org.agent).env("NO_PROXY", "127.0.0.1");
    command.output().await.unwrap_or_else(|error| panic!("{words:?}: {error}. scripts/test installs it."))
}

/// What a program prints, while a reviewer approves the one write that it has held back.
async fn with_reviewer(org: &Org, shop: &Shop, words: &[&str]) -> String {
    let review = async {
        eventually("a held write", async || org.get("/v1/confirmations").await["items"][0].is_object()).await;
        assert_eq!(shop.writes().len(), 1);
        org.confirm(&org.get("/v1/confirmations").await.item(0)).await.is(200, json!({}));
        std::future::pending().await
    };
    let output: Output = tokio::select! { output = run(org, words) => output, never = review => never };
    assert!(output.status.success(), "{words:?}: {}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(shop.writes().len(), 2);
    String::from_utf8(output.stdout).unwrap()
}

async fn writes_replays_and_is_approved(program: &[&str], more: &[&str]) {
    for (mode, revision) in [("legacy", "2025-11-25"), ("auto", STATELESS)] {
        let (org, shop) = start_with_held().await;
        let text = with_reviewer(&org, &shop, &[program, &[mode], more].concat()).await;
        let results = json!([
            {"outcome": "saved", "record_id": "1"},
            {"replayed": true, "record_id": "1"},
            refusal("IDEMPOTENCY_KEY_REUSED"),
            {"status": "needs_confirmation"},
            {"outcome": "saved", "record_id": "2"},
        ]);
        let printed =
            Answer { status: 0, headers: Default::default(), body: serde_json::from_str(&text).unwrap(), text };
        printed.is(0, json!({"revision": revision, "results": results}));
    }
}

#[tokio::test]
async fn the_python_client() {
    writes_replays_and_is_approved(&[PYTHON, "tests/sdks/client.py"], &[]).await;
}

#[tokio::test]
async fn the_python_client_through_the_bridge() {
    writes_replays_and_is_approved(&[PYTHON, "tests/sdks/client.py"], &[BINARY]).await;
}

#[tokio::test]
async fn the_typescript_client() {
    writes_replays_and_is_approved(&["node", "tests/sdks/client.mjs"], &[]).await;
}

#[tokio::test]
async fn the_example_agent() {
    let rule = json!({"id": "create_order", "behavior": {"confirmation": {"auto_approve": "args.quantity <= 100"}}});
    let (org, shop) = start(&[rule]).await;
    let said = with_reviewer(&org, &shop, &[PYTHON, "-B", "examples/agent/agent.py"]).await;
    for words in ["as order 1. Nothing was ordered twice.", "/operations/op_", "Order 2 is saved."] {
        assert!(said.contains(words), "{said}");
    }
    // A second run has new keys for the same orders.
    let again = run(&org, &[PYTHON, "-B", "examples/agent/agent.py"]).await;
    assert!(again.status.success() && shop.writes().len() == 2, "{again:?}");
}

/// A server on the official SDK, and its address.
fn python_server() -> (Tethered, String) {
    let (port, folder) = (free_port(), scratch_folder(0o700).unwrap());
    let configure = |command: &mut std::process::Command| {
        command.args(["tests/sdks/server.py", &port.to_string()]).current_dir(ROOT);
    };
    let mut server = Tethered::spawn(PYTHON, Signal::SIGKILL, &folder.path().join("log"), configure).unwrap();
    server.wait_until("the Python server", || TcpStream::connect(("127.0.0.1", port)).is_ok()).unwrap();
    (server, format!("http://127.0.0.1:{port}/mcp"))
}

#[tokio::test]
async fn a_server_on_the_python_sdk_is_an_upstream_in_both_generations_and_can_be_imported() {
    let ((_server, url), org) = (python_server(), Org::create(Stack::shared()).await);
    let changes = json!({
        "tool": {"input_schema": {"properties": {"customer": {"x-mcp-header": "Customer"}}}},
        "response": {"rules": [{"when": "is_error && text.contains('out of stock')", "outcome": "failed"}]},
    });
    for speaks_only_the_older in [false, true] {
        let (client, url) = (org.client.clone(), url.clone());
        let proxy = serve(None, move |request: Request| {
            let message = request.json();
            let is_hidden = speaks_only_the_older && message["method"] == "server/discover";
            let to = client.request(request.method.parse().unwrap(), &url);
            let forward = request.forwarded(to);
            async move {
                let reply = if is_hidden { Reply::new(400, json!({})) } else { Answer::of(forward).await.into() };
                (message["params"]["arguments"]["quantity"] != 13).then_some(reply)
            }
        });
        org.put("tools", file(&proxy.await, &[changes.clone(), read_back()])).await.is(200, json!({}));
        for (quantity, status, evidence) in
            [(2, 200, "read-back"), (2, 200, "read-back"), (13, 200, "look-up"), (500, 424, "response")]
        {
            let (key, customer) =
                (format!("{speaks_only_the_older}-{quantity}"), format!("Zoë {speaks_only_the_older}"));
            org.call(&key, json!({"customer": customer, "quantity": quantity}))
                .await
                .is(status, json!({"evidence": evidence}));
        }
    }
    import::apply(&org, &url, None).await;
    let held = org.mcp_call("create_order", keyed("k", json!({"customer": "Zoë", "quantity": 3}))).await;
    org.confirm(&held).await.is(200, json!({"outcome": "saved", "record_id": "5"}));
    let quantities = [2, 13, 2, 13, 3].map(|quantity| json!({"quantity": quantity}));
    org.call_with("find_orders", "", json!({})).await.is(200, json!({"data": {"orders": quantities}}));
}
