//! The client commands: `call`, `op`, `login`, `tools apply` and the rest.

use std::collections::VecDeque;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::support::*;

async fn call(org: &Org, key: &str, arguments: Value) -> Answer {
    org.cli(&["call", "order", "--key", key, "--args", &arguments.to_string(), "--wait", "90"]).await
}

fn outcome(outcome: &str) -> Value {
    json!({"ok": outcome == "saved", "data": {"outcome": outcome}})
}

fn refusal(code: &str) -> Value {
    json!({"ok": false, "data": null, "error": {"code": code}})
}

#[tokio::test]
async fn the_exit_status_is_the_outcome_and_keys_are_shared_with_http() {
    let (org, shop) = start(&[json!({"behavior": {"confirmation": {"auto_approve": "args.quantity < 10"}}})]).await;
    let first = call(&org, "k", order()).await.is(0, outcome("saved"));
    org.call("k", order()).await.is(200, json!({"replayed": true, "id": first["data"]["id"]}));
    call(&org, "k", json!({"customer": "B"})).await.is(1, refusal("IDEMPOTENCY_KEY_REUSED"));
    call(&org, "new", order()).await.is(1, json!({"error": {"operation_id": first["data"]["id"]}}));
    org.cli(&["call", "order", "--args", "{}"]).await.is(1, refusal("IDEMPOTENCY_KEY_REQUIRED"));
    org.cli(&["call", "order", "--key", "a\nb"]).await.is(1, refusal("IDEMPOTENCY_KEY_INVALID"));
    org.cli(&["call", "../admin", "--key", "k"]).await.is(2, refusal("USAGE"));
    org.cli(&["call", "order", "--dry-run", "--args", "{}"]).await.is(0, json!({"data": {"verdict": "review"}}));

    shop.script([Way::Say(Reply::new(422, json!({"error": "no stock"}))), Way::Lose]);
    let failed = call(&org, "refused", json!({"quantity": 3})).await.is(1, outcome("failed"));
    assert!(failed.string("/error/message").contains("no stock"));
    call(&org, "lost", json!({"quantity": 4})).await.is(4, outcome("unknown"));

    let held = call(&org, "held", json!({"quantity": 50})).await.is(3, outcome("pending"));
    let (id, envelope) = (held.string("/data/id"), Answer { body: held["data"].clone(), ..held });
    org.cli(&["op", "wait", &id, "--timeout", "0"]).await.is(3, outcome("pending"));
    assert_eq!(shop.orders().len(), 2);
    let wait = ["op", "wait", &id, "--timeout", "90"];
    tokio::join!(org.cli(&wait), org.confirm(&envelope)).0.is(0, outcome("saved"));
    assert_eq!(shop.orders().len(), 3);
    org.cli(&["op", "list", "--key", "held"]).await.is(0, json!({"data": {"items": [{"id": id}]}}));
}

#[tokio::test]
async fn unverified_and_partial_writes_have_statuses_of_their_own() {
    let verify = json!({"behavior": {"verify": {"request": {"method": "GET", "url": "/orders/404"}}}});
    let (org, shop) = start(&[verify]).await;
    call(&org, "k", order()).await.is(5, outcome("saved-unverified"));

    let bulk = json!({"behavior": {"bulk": {"items_path": "$.lines", "key_path": "$.sku", "mode": "each"}}});
    org.register(&shop, &[bulk]).await.is(200, json!({}));
    shop.script([Way::Say(Reply::new(400, json!({})))]);
    call(&org, "bulk", json!({"lines": [{"sku": "a"}, {"sku": "b"}]})).await.is(6, outcome("partial"));
    assert_eq!(shop.orders().len(), 2);
}

#[tokio::test]
async fn arguments_come_from_a_file_or_standard_input_with_every_digit() {
    let (org, shop) = start(&[]).await;
    let saved = "\u{feff}{\"customer\": \"Zoë\",\r\n \"quantity\": 123456789012345678901234567890}\r\n".as_bytes();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, saved).unwrap();
    let from = |source| ["call", "order", "--key", "k", "--wait", "90", "--args", source];
    let named = format!("@{}", file.path().display());
    org.cli(&from(&named)).await.is(0, outcome("saved"));
    org.cli_with(&from("-"), saved).await.is(0, json!({"data": {"replayed": true}}));
    org.cli(&from(r#"{"quantity": 1, "quantity": 2}"#)).await.is(1, refusal("INPUT_INVALID"));
    org.cli_with(&from("-"), &vec![b' '; 36 << 20]).await.is(1, refusal("TOO_LARGE"));
    let [order] = &shop.orders()[..] else { panic!("{:?}", shop.orders()) };
    assert_eq!(format!("{} {}", order["customer"], order["quantity"]), "\"Zoë\" 123456789012345678901234567890");
}

/// The same organisation, behind something that passes each request on and then answers as `script` says.
async fn behind_a_proxy(org: &Org, script: Vec<Option<Reply>>) -> (Org, Arc<Mutex<Vec<Request>>>) {
    let (gateway, script, seen) =
        (org.clone(), Arc::new(Mutex::new(VecDeque::from(script))), Arc::<Mutex<Vec<_>>>::default());
    let log = Arc::clone(&seen);
    let url = serve(None, move |request: Request| {
        log.lock().push(request.clone());
        let forward = gateway.request(&request.method, &request.target).body(request.body);
        let forward = request.headers.iter().fold(forward, |forward, (name, value)| forward.header(name, value));
        let scripted = script.lock().pop_front();
        async move {
            let answer = Answer::of(forward).await;
            scripted.unwrap_or(Some(Reply::new(answer.status, answer.body)))
        }
    })
    .await;
    (Org { url, ..org.clone() }, seen)
}

#[tokio::test]
async fn a_lost_answer_is_fetched_again_under_the_same_key() {
    let (org, shop) = start(&[]).await;
    let (proxied, seen) = behind_a_proxy(&org, vec![None, Some(Reply::new(502, json!("Bad Gateway")))]).await;
    call(&proxied, "k", order()).await.is(0, json!({"data": {"outcome": "saved", "replayed": true}}));
    let seen = seen.lock().clone();
    assert!(seen.len() == 3 && seen.iter().all(|request| *request == seen[0]), "{seen:?}");
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test]
async fn doubt_outlasts_later_refusals_and_is_never_called_failure() {
    let (org, shop) = start(&[]).await;
    let said = |status, code| Some(Reply::new(status, json!({"code": code, "detail": "No.", "hint": "Stop."})));
    let ends = async |n: usize, script| {
        call(&behind_a_proxy(&org, script).await.0, &n.to_string(), json!({"quantity": n})).await
    };
    let nowhere = Org { url: format!("http://127.0.0.1:{}", free_port()), ..org.clone() };
    let (silent, revoked, away, unreachable) = tokio::join!(
        ends(1, vec![None; 6]),
        ends(2, vec![None, said(401, "AUTH_REQUIRED")]),
        ends(3, vec![said(503, "UNAVAILABLE"); 6]),
        call(&nowhere, "4", order()),
    );
    silent.is(4, json!({"error": {"code": "GATEWAY_ANSWER_LOST", "next": {"action": "retry_same_key"}}}));
    revoked.is(4, refusal("GATEWAY_ANSWER_LOST"));
    away.is(4, refusal("UNAVAILABLE"));
    unreachable.is(1, refusal("GATEWAY_UNREACHABLE"));
    assert_eq!(shop.writes().len(), 3);
}

#[tokio::test]
async fn a_decision_whose_answer_is_lost_is_not_made_again() {
    let (org, shop) = start(&[reviewed()]).await;
    let id = org.call("k", order()).await.string("/id");
    let (proxied, seen) = behind_a_proxy(&org, vec![None]).await;
    proxied.cli(&["op", "cancel", &id]).await.is(4, refusal("GATEWAY_ANSWER_LOST"));
    assert_eq!((seen.lock().len(), shop.writes().len()), (1, 0));
    org.cli(&["op", "get", &id]).await.is(1, json!({"data": {"status": "cancelled"}}));
    let other = org.call("other", order()).await.string("/id");
    org.cli(&["op", "cancel", &other]).await.is(0, json!({"ok": true, "data": {"status": "cancelled"}}));
}

#[tokio::test]
async fn a_member_signs_in_to_resolve_and_the_token_stays_with_its_gateway() {
    let (org, shop) = start(&[]).await;
    shop.script([Way::Lose]);
    let id = org.call("k", order()).await.string("/id");
    let resolve = ["op", "resolve", &id, "--outcome", "saved", "--record-id", "1", "--note", "It is in the shop."];
    org.cli(&resolve).await.is(1, refusal("FORBIDDEN"));
    org.cli(&["op", "escalate", &id, "--note", "Please look."]).await.is(0, json!({"data": {"status": "escalated"}}));

    let home = tempfile::tempdir().unwrap();
    let at = async |url: &str, words: &[&str], input: &str| {
        writgate(&[("WRITGATE_URL", url), ("HOME", home.path().to_str().unwrap())], words, input.as_bytes())
            .await
            .answer
    };
    let login = ["login", "--org", &org.slug, "--email", "owner@northwind.test", "--password-stdin"];
    at(&org.url, &login, "not the password").await.is(1, refusal("AUTH_REQUIRED"));
    let signed_in = at(&org.url, &login, &format!("{PASSWORD}\r\n")).await.is(0, json!({}));
    assert_eq!(std::fs::metadata(signed_in.string("/data/saved_in")).unwrap().permissions().mode() & 0o777, 0o600);
    at(&shop.url, &resolve, "").await.is(1, refusal("AUTH_REQUIRED"));
    at(&org.url, &["op", "recheck", &id], "").await.is(4, outcome("unknown"));
    at(&org.url, &resolve, "").await.is(0, json!({"data": {"outcome": "saved", "evidence": "reviewer"}}));
    assert_eq!(shop.requests().len(), 1);

    at(&org.url, &["logout"], "").await.is(0, json!({"data": {"signed_out": true}}));
    org.as_agent(&signed_in.string("/data/token")).cli(&["op", "list"]).await.is(1, refusal("AUTH_REQUIRED"));
}

#[tokio::test]
async fn an_admin_sets_up_a_tool_and_an_agent_chooses_and_writes() {
    let (org, shop) = start(&[]).await;
    let admin = org.as_agent(&org.admin);
    shop.answer("GET /customers", Reply::new(200, json!([{"id": "ALFKI"}, {"id": "BONAP"}])));
    let customers = json!({"id": "customers", "upstream": "shop", "hidden": true,
        "tool": {"description": "Lists them.", "input_schema": {}}, "request": {"method": "GET", "url": "/customers"}});
    let chosen = json!({"id": "order_for", "depends_on": [
        {"tool": "customers", "select": {"items_path": "$", "id_path": "$.id"}, "map": {"$.customer": "$.id"}}]});
    let upstream =
        json!({"base_url": shop.url, "auth": {"type": "bearer", "secret": "TOKEN"}, "allow_insecure_http": true});
    let file = json!({"upstreams": {"shop": upstream}, "tools": [customers, shop.tool(&[chosen])]}).to_string();
    let apply = async || admin.cli_with(&["tools", "apply", "-", "--prune"], file.as_bytes()).await;
    apply().await.is(1, json!({"error": {"code": "CONFIG_SECRET_MISSING", "errors": [{"line": 1}]}}));
    admin.cli_with(&["secret", "set", "TOKEN"], b"s3cret\n").await.is(0, json!({}));
    apply().await.is(0, json!({"data": {"removed": ["order"]}}));

    let key = admin.cli(&["key", "create", "buyer", "--tools", "order_*"]).await.is(0, json!({}));
    let agent = org.as_agent(&key.string("/data/key"));
    agent.cli(&["tools", "list"]).await.is(0, json!({"data": {"items": [{"id": "order_for"}]}}));
    let id = agent.cli(&["call", "order_for", "--key", "k", "--wait", "90"]).await.is(3, json!({})).string("/data/id");
    let select = ["op", "select", &id, "--choice", "BONAP", "--wait", "90"];
    agent.cli(&[&select[..], &["--selection", "sel_old"]].concat()).await.is(1, refusal("INPUT_SELECTION_STALE"));
    agent.cli(&select).await.is(0, outcome("saved"));
    let [write] = &shop.writes()[..] else { panic!("{:?}", shop.writes()) };
    assert_eq!(
        (&write.json()["customer"], write.headers["authorization"].as_str()),
        (&json!("BONAP"), "Bearer s3cret")
    );

    admin.cli(&["key", "revoke", &key.string("/data/id")]).await.is(0, json!({}));
    agent.cli(&["tools", "list"]).await.is(1, refusal("AUTH_REQUIRED"));
}

#[tokio::test]
async fn completions_are_a_script_that_the_shell_takes() {
    let ran = writgate(&[], &["completions", "bash"], b"").await;
    assert_eq!(ran.stderr, "");
    let probe = "COMP_WORDS=(writgate op res); COMP_CWORD=2; _writgate writgate res op; echo ${COMPREPLY[@]}";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{}\n{probe}", ran.answer.text)).unwrap();
    assert_eq!(std::process::Command::new("bash").arg(file.path()).output().unwrap().stdout, b"resolve\n");
}
