//! The OpenAPI document. `routes` compares it with the routes and roles that the gateway really has.

mod fuzz;

use std::collections::BTreeSet;

use writgate_api::document;

use crate::support::*;

/// Each route's method, path and Operation Object.
pub fn described() -> impl Iterator<Item = (String, &'static str, &'static Value)> {
    document()["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
        item.as_object().unwrap().iter().map(|(method, operation)| (method.to_uppercase(), path.as_str(), operation))
    })
}

fn references<'a>(value: &'a Value, found: &mut BTreeSet<&'a str>) {
    found.extend(value["$ref"].as_str());
    let members = value.as_object().into_iter().flat_map(|it| it.values());
    members.chain(value.as_array().into_iter().flatten()).for_each(|inner| references(inner, found));
}

#[test]
fn every_reference_resolves_and_every_name_is_its_own() {
    let mut found = BTreeSet::new();
    references(document(), &mut found);
    assert!(found.contains("#/components/schemas/Envelope"));
    for reference in found {
        assert!(document().pointer(&reference[1..]).is_some(), "{reference} leads nowhere");
    }
    for (name, schema) in document()["components"]["schemas"].as_object().unwrap() {
        assert!(name.chars().all(char::is_alphabetic), "two types share the name of {name}: rename one's schema");
        assert!(jsonschema::draft202012::meta::is_valid(schema), "{name}");
    }
    let ids = BTreeSet::from_iter(described().map(|(.., operation)| operation["operationId"].as_str()));
    assert_eq!(ids.len(), described().count());
}

#[test]
fn the_schemas_of_files_take_every_example() {
    let schema = |name: &str| jsonschema::draft202012::new(&document()["components"]["schemas"][name]).unwrap();
    let read = |text: &[u8]| writgate_domain::document::parse(text, &Default::default()).unwrap().to_json();
    let examples = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap();
    let examples = examples.map(|it| it.unwrap().path()).filter(|it| it.extension().is_some_and(|it| it == "yaml"));
    let (tool_file, examples) = (schema("ToolFile"), Vec::from_iter(examples));
    assert!(!examples.is_empty() && !tool_file.is_valid(&json!({"tools": [{"id": "a", "request": {"uri": "/"}}]})));
    for example in examples {
        assert!(tool_file.is_valid(&read(&std::fs::read(&example).unwrap())), "{example:?}");
    }
}

/// These two are written by hand, so they are held against the keys that the compiler offers for an unknown one.
#[tokio::test]
async fn the_schemas_of_policies_and_notifications_have_the_compilers_keys() {
    let org = Org::create(Stack::shared()).await;
    for (name, list, block) in [
        ("PolicyFile", "policies", None),
        ("PolicyFile", "policies", Some("review")),
        ("PolicyFile", "policies", Some("budget")),
        ("NotificationFile", "notifications", None),
    ] {
        let (item, stranger) =
            (&document()["components"]["schemas"][name]["properties"][list]["items"], json!({"000": 1}));
        let (schema, planted) =
            block.map_or((item, stranger.clone()), |it| (&item["properties"][it], json!({it: stranger})));
        let refused = org.put(list, json!({list: [planted]})).await;
        let is_about_it = |it: &&Value| it["message"].as_str().unwrap().starts_with("unknown key");
        let hint = refused["errors"].as_array().unwrap().iter().find(is_about_it).unwrap()["hint"].as_str().unwrap();
        let offered = BTreeSet::from_iter(hint.trim_start_matches("Use one of: ").trim_end_matches('.').split(", "));
        assert_eq!(offered, schema["properties"].as_object().unwrap().keys().map(String::as_str).collect());
    }
}

#[tokio::test]
async fn anyone_can_fetch_it_and_a_wrong_method_is_told_the_right_ones() {
    let org = Org::create(Stack::shared()).await;
    let fetched = Answer::of(org.request("GET", "/openapi.json")).await.is(200, json!({"openapi": "3.1.0"}));
    assert_eq!(&fetched.body, document());
    let wrong = Answer::of(org.request("POST", "/v1/admin/tools")).await.refused(405, "METHOD_NOT_ALLOWED");
    assert_eq!(wrong.headers["allow"], "GET, PUT");
}

#[tokio::test]
async fn the_credential_is_judged_before_the_query_and_the_key() {
    let org = Org::create(Stack::shared()).await;
    Answer::of(org.request("GET", "/v1/operations?limit=x")).await.refused(401, "AUTH_REQUIRED");
    org.get("/v1/operations?limit=x").await.refused(400, "INPUT_INVALID");
    let two_keys = |org: &Org| org.call_request("order", "a", 0).header("idempotency-key", "b");
    Answer::of(two_keys(&org.as_agent("none"))).await.refused(401, "AUTH_REQUIRED");
    Answer::of(two_keys(&org)).await.refused(400, "IDEMPOTENCY_KEY_INVALID");
}

#[tokio::test]
async fn what_the_mcp_transport_turns_away_is_a_json_rpc_error() {
    let org = Org::create(Stack::shared()).await;
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    for (status, media_type, (name, value), body) in [
        (400, "application/json", ("mcp-protocol-version", "1999"), &list),
        (403, "application/json", ("origin", "https://elsewhere.test"), &list),
        (415, "text/plain", ("accept", "*/*"), &list),
        (400, "application/json", ("accept", "*/*"), &json!({"jsonrpc": 2})),
    ] {
        let request = org.request("POST", "/mcp").bearer_auth(&org.agent).header("content-type", media_type);
        let answer = Answer::of(request.header(name, value).body(body.to_string())).await;
        assert_eq!(answer.is(status, json!({"error": {"code": -32600}})).headers["content-type"], "application/json");
    }
}

/// Values that Postgres or a time cannot hold, which a short run of the fuzzer would seldom put in the right place.
#[tokio::test]
async fn no_parameter_of_a_read_can_cause_a_server_error() {
    let (org, _shop) = start(&[]).await;
    let awkward = ["%00", "a%00", "%ff", "-2147483648", "9999-12-31T23:59:59-23:59", "0000-01-01T00:00:00%2B23:59"];
    for (_, path, operation) in described().filter(|(method, ..)| method == "GET") {
        let token = if path.starts_with("/v1/operator") { OPERATOR_KEY } else { &org.reviewer };
        let parameters = operation["parameters"].as_array().unwrap().iter().filter(|it| it["in"] != "header");
        for (parameter, value) in parameters.flat_map(|it| awkward.map(|value| (it, value))) {
            let name = parameter["name"].as_str().unwrap();
            let target = match parameter["in"] == "path" {
                true => path.replace(&format!("{{{name}}}"), value),
                false => format!("{}?{name}={value}", path.replace("{id}", "order")),
            };
            let answer = Answer::of(org.request("GET", &target).bearer_auth(token)).await;
            assert!([200, 400, 404].contains(&answer.status), "{target} gave {} {}", answer.status, answer.text);
        }
    }
}

#[tokio::test]
async fn the_latest_time_that_can_be_given_is_still_written_in_rfc_3339() {
    let org = Org::create(Stack::shared()).await;
    org.new_key(json!({"role": "agent", "expires_at": "9999-12-31T23:59:59-23:59"})).await.is(200, json!({}));
    assert!(org.admin_get("keys").await.text.contains("\"9999-12-31T23:59:59.999Z\""));
}
