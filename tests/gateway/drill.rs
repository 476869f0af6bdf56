//! `writgate tools drill`, against upstreams that keep the file's claims and upstreams that do not.

use std::collections::BTreeMap;
use std::net::TcpStream;

use nix::sys::signal::Signal;
use tempfile::TempDir;
use writgate::local::Tethered;

use crate::support::*;

/// The command's answer, and each check by `tool/check`.
struct Drilled(Answer, BTreeMap<String, Value>);

async fn drill(file: &str, fixture: &str, more: &[&str]) -> Drilled {
    let words = [&["tools", "drill", "-", "--base-url", fixture], more].concat();
    let patient = if more.contains(&"--patience") { &[][..] } else { &["--patience", "90"] };
    let answer = writgate(&[], &[&words, patient].concat(), file.as_bytes()).await.answer;
    let mut checks = BTreeMap::new();
    for tool in answer["data"]["tools"].as_array().into_iter().flatten() {
        let name = |check: &Value| format!("{}/{}", tool["id"].as_str().unwrap(), check["check"].as_str().unwrap());
        checks.extend(tool["checks"].as_array().unwrap().iter().map(|check| (name(check), check.clone())));
    }
    Drilled(answer, checks)
}

impl Drilled {
    /// These are all the checks that did not pass.
    #[track_caller]
    fn ends(self, status: u16, failed: &[&str], unproven: &[&str]) -> Self {
        let with = |verdict| {
            Vec::from_iter(self.1.iter().filter(|(_, it)| it["verdict"] == verdict).map(|(name, _)| name.as_str()))
        };
        assert_eq!(
            (self.0.status, &with("fail")[..], &with("unproven")[..]),
            (status, failed, unproven),
            "{}",
            self.0.text
        );
        self
    }

    #[track_caller]
    fn says(&self, check: &str, words: &str) {
        assert!(self.1.get(check).is_some_and(|it| it.to_string().contains(words)), "{check}: {}", self.0.text);
    }
}

/// `program` is given the port, in place of PORT.
fn counterpart(program: &str, words: &[&str]) -> (String, Tethered, TempDir) {
    let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
    let mut server = Tethered::spawn(program, Signal::SIGKILL, &folder.path().join("log"), |command| {
        command
            .args(words.iter().map(|word| word.replace("PORT", &port.to_string())))
            .current_dir(env!("CARGO_MANIFEST_DIR"));
    })
    .expect("scripts/test installs it");
    server.wait_until(program, || TcpStream::connect(("127.0.0.1", port)).is_ok()).unwrap();
    (format!("http://127.0.0.1:{port}"), server, folder)
}

const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.venv/bin/python");

const CUSTOMERS: &str = r#"
tools:
  - id: create_customer
    tool:
      description: Adds a customer.
      input_schema: {required: [email], properties: {email: {type: string, format: email}}}
    request:
      method: POST
      url: https://stripe.northwind.test/v1/customers
      auth: {type: bearer, secret: STRIPE_KEY}
      encoding: form
      idempotency: {header: Idempotency-Key, window: 23h}
      map: {body: $}
    response: {id_path: $.id}
    behavior: {effect: side-effect, confirmation: {required: true}}
"#;

#[tokio::test]
async fn stripe_stateful_mock_keeps_every_claim() {
    let start = "require('stripe-stateful-mock').createExpressApp().listen(PORT, '127.0.0.1')";
    let (url, _server, _folder) = counterpart("node", &["-e", start]);
    let file =
        include_str!("../../examples/stripe.yaml").to_owned() + CUSTOMERS.trim_start().trim_start_matches("tools:");
    let drilled = drill(&file, &url, &[]).await.ends(0, &[], &[]);
    for tool in ["create_charge", "refund_charge"] {
        drilled.says(&format!("{tool}/look-up of another"), "found nothing");
        drilled.says(&format!("{tool}/key"), "got the first answer");
    }
    drilled.says("create_customer/lost answer", "a resend under the same key");
}

#[tokio::test]
async fn localstripe_is_caught_ignoring_the_key() {
    // Its own command listens on every interface, and keeps its records in a shared file.
    let start = "from aiohttp import web; from localstripe import resources, server; \
                 resources.Store.dump_to_disk = lambda _: None; web.run_app(server.app, host='127.0.0.1', port=PORT)";
    let (url, _server, _folder) = counterpart(PYTHON, &["-c", start]);
    let drilled =
        drill(CUSTOMERS, &url, &[]).await.ends(1, &["create_customer/key", "create_customer/lost answer"], &[]);
    drilled.says("create_customer/key", "Remove `idempotency`");

    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let customers = Answer::of(client.get(format!("{url}/v1/customers?limit=100")).bearer_auth("sk_test_any")).await;
    let named = customers["data"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| drilled.1["create_customer/key"].to_string().contains(it["id"].as_str().unwrap()));
    let [first, second] = Vec::from_iter(named)[..] else { panic!("{}", customers.text) };
    assert_eq!(first["email"], second["email"]);
}

#[tokio::test]
async fn an_mcp_server_is_drilled_too() {
    let (url, _server, _folder) = counterpart(PYTHON, &["-B", "tests/sdks/server.py", "PORT"]);
    let file = r#"
upstreams: {shop: {base_url: "https://shop.northwind.test/mcp"}}
tools:
  - id: order
    upstream: shop
    tool:
      description: Places one order.
      input_schema: {required: [customer], properties: {customer: {type: string, x-mcp-header: Customer}}}
    mcp:
      tool: create_order
      idempotency: {argument: request_id}
      map: {customer: $.customer, quantity: 1, reference: {source: operation, path: $.reference}}
    response: {id_path: $.id}
    behavior:
      effect: side-effect
      confirmation: {required: true}
  - {id: find, upstream: shop, tool: {description: Lists them., input_schema: {}}, mcp: {tool: find_orders}, behavior: {effect: read-only}}
"#;
    drill(file, &url, &[]).await.ends(1, &["order/key", "order/lost answer"], &[]).says("find/read", "pass");
}

fn file(real: &Shop, tools: impl IntoIterator<Item = Value>) -> String {
    json!({"upstreams": {"shop": {"base_url": real.url}}, "tools": Vec::from_iter(tools)}).to_string()
}

#[tokio::test]
async fn only_the_fixture_is_written_to_and_each_false_claim_is_named() {
    let (real, fixture) = (Shop::start(None).await, Shop::start(None).await);
    let tool = |id: &str, changes: &[Value]| real.tool(&[&[json!({"id": id, "samples": [order()]})], changes].concat());
    let read = json!({"method": "GET", "url": format!("{}/orders/{{id}}", real.url), "map": {"path": {"id": {"source": "operation", "path": "$.record_id"}}}});
    let by_arguments = json!({"match": "item.customer == args.customer", "request": {"url": "/all"}, "id_path": null});
    fixture.answer("GET /all", Reply::new(200, json!({"orders": [order()]})));
    let tools = [
        tool("honest", &[with_key(), look_up(), json!({"behavior": {"verify": {"request": read}}})]),
        tool("misplaced", &[json!({"request": {"idempotency": {"header": "X-Key"}}})]),
        tool("loose", &[look_up(), json!({"behavior": {"reconcile": by_arguments}})]),
        tool("bare", &[]),
    ];
    let drilled = drill(&file(&real, tools), &fixture.url, &[]).await;
    let drilled =
        drilled.ends(1, &["loose/look-up of another", "misplaced/key", "misplaced/lost answer"], &["loose/look-up"]);
    assert_eq!(drilled.1.keys().filter(|name| name.starts_with("honest/")).count(), 10);
    drilled.says("bare/lost answer", "went to a person");
    assert!(real.requests().is_empty());
    assert!(fixture.requests().iter().all(|request| !request.headers.contains_key("x-writgate-drill")));
}

#[tokio::test]
async fn a_look_up_that_misses_and_a_key_that_cannot_be_seen_do_not_pass() {
    let (real, fixture) = (Shop::start(None).await, Shop::start(None).await);
    fixture.answer("POST /pings", Reply::new(200, json!({"ok": true})));
    fixture.answer("POST /refused", Reply::new(422, json!({"error": "no such customer"})));
    let absence =
        json!({"match": "item.reference == 'other'", "absence": {"after": "0s", "complete_when": "!body.has_more"}});
    let tools = [
        real.tool(&[look_up(), json!({"id": "blind", "behavior": {"reconcile": absence}})]),
        real.tool(&[with_key(), json!({"id": "ping", "request": {"url": "/pings"}, "response": null})]),
        real.tool(&[json!({"id": "refused", "request": {"url": "/refused"}})]),
    ];
    let drilled = drill(&file(&real, tools), &fixture.url, &[]).await;
    let drilled = drilled.ends(1, &["blind/look-up", "blind/lost answer", "refused/write"], &["ping/key"]);
    drilled.says("blind/look-up", "Remove `absence`");
    drilled.says("blind/look-up", "The read got: 200");
    drilled.says("refused/write", "no such customer");
}

#[tokio::test]
async fn the_files_own_address_is_refused_before_anything_is_sent() {
    let real = Shop::start(None).await;
    for fixture in [real.url.clone(), real.url.replace("127.0.0.1", "localhost") + "/staging"] {
        drill(&file(&real, [real.tool(&[])]), &fixture, &[]).await.0.is(1, json!({"error": {"code": "INPUT_INVALID"}}));
    }
    assert!(real.requests().is_empty());
}
