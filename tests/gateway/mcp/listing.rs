//! Tools as models are shown them.

use super::*;

async fn listed(org: &Org, name: &str) -> Answer {
    let all = org.mcp(STATELESS, "tools/list", json!({})).await.is(200, json!({"result": {"cacheScope": "private"}}));
    let tool = all["result"]["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap();
    Answer { body: tool.clone(), ..all.clone() }
}

fn fits(schema: &Value, value: &Value) -> bool {
    jsonschema::options().offline().build(schema).unwrap().is_valid(value)
}

#[tokio::test]
async fn annotations_are_honest_and_every_result_fits_the_output_schema() {
    let (org, shop) = start_with_held().await;
    let read = json!({"id": "find", "request": {"method": "GET", "map": null}, "response": null, "behavior": null});
    org.register(&shop, &[read]).await.is(200, json!({}));
    org.register(&shop, &[json!({"id": "change", "request": {"method": "PUT"}})]).await.is(200, json!({}));
    for (name, is_read_only, is_destructive) in
        [("find", true, false), ("order", false, false), ("change", false, true)]
    {
        let hints = json!({"readOnlyHint": is_read_only, "destructiveHint": is_destructive});
        let tool = listed(&org, name).await.is(200, json!({"annotations": hints}));
        assert_eq!(fits(&tool["inputSchema"], &order()), is_read_only, "{name}");
    }
    let tool = listed(&org, "order").await;
    assert!(tool.string("/description").contains("the same key on every retry"));
    shop.script([Way::Say(Reply::new(422, json!({}))), Way::Drop]);
    let calls = [
        ("order", "failed"),
        ("order", "unknown"),
        ("order", "saved"),
        ("held", "pending"),
        ("none", "refused"),
        ("find", "read"),
    ];
    for (name, key) in calls {
        let result = org.mcp_call(name, keyed(key, json!({"customer": key}))).await;
        assert!(fits(&tool["outputSchema"], &result.body), "{}", result.text);
    }
}

#[tokio::test]
async fn a_tools_own_field_keeps_its_name_and_a_derived_key_needs_no_argument() {
    let own_field =
        json!({"tool": {"input_schema": {"properties": {"idempotency_key": {}}}}, "request": {"map": {"body": "$"}}});
    let (org, shop) = start(&[own_field]).await;
    listed(&org, "order").await.is(200, json!({"inputSchema": {"required": ["writgate_idempotency_key"]}}));
    org.mcp_call("order", keyed("theirs", order())).await.is(200, refusal("IDEMPOTENCY_KEY_REQUIRED"));
    let both = keyed("theirs", json!({"writgate_idempotency_key": "ours"}));
    org.mcp_call("order", both.clone()).await.is(200, json!({"idempotency_key": "ours"}));
    assert_eq!(shop.writes()[0].json(), json!({"idempotency_key": "theirs"}));
    org.register(&shop, &[]).await.is(200, json!({}));
    org.mcp_call("order", both).await.is(200, json!({"replayed": true}));

    org.register(&shop, &[json!({"id": "derived", "behavior": {"idempotency": {"key": "$.customer"}}})]).await;
    assert!(fits(&listed(&org, "derived").await["inputSchema"], &order()));
    org.mcp_call("derived", order()).await.is(200, json!({"idempotency_key": "ALFKI", "outcome": "saved"}));
    org.register(&shop, &[json!({"id": "writgate_cancel"})]).await.refused(422, "CONFIG_INVALID");
}

#[tokio::test]
async fn the_key_fits_a_schema_that_is_closed_in_branches_or_refers_to_itself() {
    let closed = |name: &str| json!({"required": [name], "properties": {name: {"type": "string"}}, "additionalProperties": false});
    let branching = json!({"properties": null, "oneOf": [closed("email"), {"$ref": "#/$defs/phone"}], "$defs": {"phone": closed("phone")}});
    let tree = json!({"properties": {"lines": {"type": "array", "items": {"$ref": "#"}}}});
    for (schema, good, bad) in [
        (branching, json!({"phone": "1"}), json!({"phone": 1})),
        (tree, json!({"lines": [{"quantity": 1}]}), json!({"lines": [{"quantity": "1"}]})),
    ] {
        let (org, _shop) = start(&[json!({"tool": {"input_schema": schema}, "request": {"map": {"body": "$"}}})]).await;
        let shown = &listed(&org, "order").await["inputSchema"];
        assert!(
            shown["oneOf"].is_null() && fits(shown, &keyed("k", good.clone())) && !fits(shown, &keyed("k", bad)),
            "{shown}"
        );
        org.mcp_call("order", keyed("k", good)).await.is(200, json!({"outcome": "saved"}));
    }
}

#[tokio::test]
async fn function_formats_say_what_mcp_says() {
    let (org, _shop) = start(&[]).await;
    let tool = listed(&org, "order").await;
    let function =
        |schema: &str| json!({"name": "order", "description": tool["description"], schema: tool["inputSchema"]});
    let mut flat = function("parameters");
    flat["type"] = "function".into();
    for (format, first) in [
        ("openai", json!({"type": "function", "function": function("parameters")})),
        ("openai-responses", flat),
        ("anthropic", function("input_schema")),
    ] {
        let all = org.get(&format!("/v1/tools?format={format}")).await;
        assert!(all.text.contains("writgate_get_operation"));
        all.item(0).is(200, first);
    }
    org.get("/v1/tools?format=other").await.refused(400, "INPUT_INVALID");
}
