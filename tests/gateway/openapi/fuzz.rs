//! Schemathesis against the document. `tests/fuzz` gives its cases credentials and real ids, and keeps them on loopback.
//!
//! `FUZZ_EXAMPLES=100` makes the long run: that many cases for each route, and the boundary values of every schema.
//! `FUZZ_SEED` chooses other cases.

use tokio::process::Command;
use writgate::local::scratch_folder;

use super::described;
use crate::support::*;

const SCHEMATHESIS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.venv/bin/schemathesis");
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fuzz");
const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,\
                      response_headers_conformance,response_schema_conformance";

/// Tools that end in each way: saved, failed, in doubt, held for review, waiting for a choice, and read.
async fn stocked(stack: &Stack) -> (Org, Shop) {
    let (org, shop) = start_on(stack, &[]).await;
    let demo = include_str!("../../../src/commands/demo/tools.yaml").replace("SHOP_URL", &shop.url);
    Answer::of(org.request("PUT", "/v1/admin/tools").bearer_auth(&org.admin).body(demo)).await.is(200, json!({}));
    // Its circuit never opens, which would hold the next case back for half a minute.
    let lossy = json!({"base_url": shop.url, "circuit_breaker": {"threshold": 1000, "reset_ms": 1}});
    org.put("tools", json!({"upstreams": {"lossy": lossy}})).await.is(200, json!({}));
    for changes in [
        [reviewed(), json!({"id": "held", "behavior": {"confirmation": {"approvers": ["host", "reviewer"]}}})],
        [json!({"id": "lost", "upstream": "lossy"}), json!({"request": {"url": "/lost"}})],
        [json!({"id": "refused"}), json!({"request": {"url": "/refused"}})],
    ] {
        org.register(&shop, &changes).await.is(200, json!({}));
    }
    org.put_tools([Smtp::start()
        .await
        .tool(json!({"behavior": {"confirmation": {"approvers": ["host", "reviewer"]}}}))])
        .await;
    org.put_secret("hook", HOOK_SECRET).await;
    shop.route("POST /lost", |_| Some(Way::Drop));
    let slots = ["10", "11"].map(|time| json!({"id": format!("s{time}"), "label": time, "slot_token": time}));
    let at = |path| format!("{}/{path}", shop.url);
    let provider = json!({
        "issuer": shop.url, "authorization_endpoint": at("authorize"), "token_endpoint": at("token"), "jwks_uri": at("keys"),
        "response_types_supported": ["code"], "subject_types_supported": ["public"], "id_token_signing_alg_values_supported": ["RS256"],
    });
    for (route, status, body) in [
        ("POST /refused", 422, json!({"error": "out of stock"})),
        ("POST /hook", 400, json!({})),
        ("GET /slots", 200, json!({"slots": slots})),
        ("GET /.well-known/openid-configuration", 200, provider),
        ("GET /keys", 200, json!({"keys": []})),
    ] {
        shop.answer(route, Reply::new(status, body));
    }
    (org, shop)
}

#[tokio::test]
async fn schemathesis_finds_no_server_error_and_no_answer_outside_the_document() {
    // A gateway of its own, since the operator's routes reach every organisation. It has no mail server.
    let stack = Stack::bare().with("WRITGATE_SIGN_UP", true).with("WRITGATE_LOG", "error").with_replica(&["serve"]);
    let (org, shop) = stocked(&stack).await;
    let folder = scratch_folder(0o700).unwrap();
    let world = json!({
        "url": org.url, "shop": shop.url, "slug": org.slug, "password": PASSWORD, "tool": shop.tool(&[]),
        "agent_id": org.agent_id, "statuses": folder.path().join("statuses.json"),
        "credentials": {"agentKey": org.agent, "adminKey": org.admin, "member": org.reviewer, "operatorKey": OPERATOR_KEY},
    });
    let (examples, seed) = (std::env::var("FUZZ_EXAMPLES").ok(), std::env::var("FUZZ_SEED").unwrap_or("1".into()));
    let phases = if examples.is_some() { "examples,coverage,fuzzing" } else { "fuzzing" };
    let output = Command::new(SCHEMATHESIS)
        .args(["--config-file", &format!("{FOLDER}/schemathesis.toml"), "run", &format!("{}/openapi.json", org.url)])
        .args(["--phases", phases, "--seed", &seed, "--max-examples", examples.as_deref().unwrap_or("5")])
        .args(["--checks", CHECKS])
        .env_clear()
        .envs([("SCHEMATHESIS_HOOKS", "hooks"), ("PYTHONPATH", FOLDER)])
        .envs([("FUZZ_WORLD", world.to_string()), ("FUZZ_SEED", seed.clone())])
        .current_dir(folder.path())
        .kill_on_drop(true)
        .output()
        .await
        .expect("scripts/test installs schemathesis");
    let statuses = std::fs::read_to_string(world["statuses"].as_str().unwrap()).unwrap_or_default();
    println!(
        "{}{}{statuses}\n{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
        stack.log()
    );
    assert!(output.status.success());

    // Refusals alone would conform too, and show nothing.
    let statuses: Value = serde_json::from_str(&statuses).unwrap();
    let never_taken = described().map(|(method, path, _)| format!("{method} {path}")).filter(|route| {
        !statuses[route].as_object().is_some_and(|counts| counts.keys().any(|status| status.starts_with('2')))
    });
    // Schemathesis does not test the route that it read the document from, and a reset needs a mail server.
    let out_of_reach = ["GET /openapi.json", "POST /v1/auth/reset"];
    assert_eq!(
        Vec::from_iter(never_taken),
        out_of_reach,
        "tests/fuzz/samples.py needs a request that each of these takes"
    );
}
