//! Real documents have the wrong thing in every place. An import refuses them or writes a file that compiles.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use writgate_domain::document::{Problems, parse};

use super::*;
use crate::{Imported, McpServer, import_mcp, mcp_address};

/// It has the parts of both versions, so that either may be read from it.
const SOUND: &str = r##"
info: {title: Shop, version: 1}
servers: [{url: "https://{region}.shop.test/v1", variables: {region: {default: eu}}}]
host: shop.test
basePath: /v1
security: [{client: []}, {key: []}]
paths:
  /orders:
    post:
      operationId: create
      servers: [{url: /v2}]
      parameters:
        - {name: Idempotency-Key, in: header, schema: {type: string}}
        - {name: tags, in: query, explode: false, type: array, schema: {type: array, items: {type: string}}}
        - {name: order, in: body, schema: &order {$ref: "#/components/schemas/Order"}}
      requestBody: &body {content: {application/json: {schema: *order}}}
      responses: {201: *body}
  /orders/{id}:
    parameters: [{name: id, in: path, schema: {type: string}}, {name: page, in: query, schema: *order}]
    get: {responses: {200: *body}}
    patch: {requestBody: {content: {multipart/form-data: {schema: *order}}}, parameters: [{name: f, in: formData, type: file}]}
    delete: {}
components:
  securitySchemes:
    client: {type: oauth2, flows: {clientCredentials: {tokenUrl: /token}}}
    key: {type: apiKey, in: header, name: X-Key}
  schemas:
    Order:
      required: [note]
      properties:
        id: {type: string, readOnly: true}
        note: {type: string, pattern: "^a", maxLength: 9, nullable: true, default: a, enum: [a]}
        parts: {oneOf: [*order, {not: {minimum: 1}}], dependencies: {a: [b]}, patternProperties: {a: {}}}
"##;

fn places(value: &Value, pointer: String, found: &mut Vec<String>) {
    let members = value.as_object().into_iter().flatten().map(|(name, it)| (name.replace('/', "~1"), it));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(index, it)| (index.to_string(), it));
    for (step, inner) in members.chain(items) {
        found.push(format!("{pointer}/{step}"));
        places(inner, format!("{pointer}/{step}"), found);
    }
}

fn junk() -> impl Strategy<Value = Value> {
    let texts = ["", "$", "$.a", "{", "#", "é'\n", "http://[", "array", "object", "header", "path", "Host", "<<"];
    let others =
        json!([null, true, false, -1, [], [null], [[]], {}, {"$ref": "#"}, {"$ref": "#/info/title"}, {"$ref": 1}]);
    prop::sample::select(Vec::from_iter(texts.map(Value::from).into_iter().chain(others.as_array().unwrap().clone())))
}

const LISTING: &str = r##"
- name: create order
  title: Create
  description: Places one.
  annotations: {readOnlyHint: false, destructiveHint: true, idempotentHint: true}
  outputSchema: {properties: {id: {type: string}}}
  inputSchema:
    type: object
    required: [note]
    properties:
      idempotency_key: {type: string}
      note: {type: string, pattern: "^a", default: a, x-mcp-header: Note}
      parts: {items: {$ref: "#/$defs/part"}}
    $defs: {part: {anyOf: [{type: "null"}, {properties: {next: {$ref: "#/$defs/part"}}}]}}
- {name: create_order, inputSchema: {}, annotations: {readOnlyHint: true}}
"##;

fn damaged(sound: &'static str) -> impl Strategy<Value = Value> {
    prop::collection::vec((any::<prop::sample::Index>(), junk()), 1..8).prop_map(move |damage| {
        let mut document = parse(sound.as_bytes(), &Problems::default()).unwrap().to_json();
        for (place, junk) in damage {
            let mut found = Vec::new();
            places(&document, String::new(), &mut found);
            *document.pointer_mut(&found[place.index(found.len())]).unwrap() = junk;
        }
        document
    })
}

fn compiles_whole(imported: &Imported) -> bool {
    let compiled = compile(imported.text.as_bytes(), &Catalog::default(), None);
    compiled.is_ok_and(|it| it.definitions.len() == imported.tools.len())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_document_never_gives_a_file_that_does_not_compile(
        (field, version) in prop::sample::select(&[("openapi", "3.0.3"), ("openapi", "3.1.0"), ("swagger", "2.0")]),
        mut document in damaged(SOUND),
    ) {
        document[field] = version.into();
        let imported = import(document.to_string().as_bytes(), &Options::default());
        prop_assert!(imported.iter().all(compiles_whole));
    }

    #[test]
    fn a_damaged_listing_never_gives_a_file_that_does_not_compile_or_that_approves(listing in damaged(LISTING)) {
        let (url, tools) = (mcp_address("https://shop.test/mcp").unwrap(), listing.as_array().unwrap().clone());
        let imported = import_mcp(&McpServer { url, has_token: true, tools }, &Options::default());
        prop_assert!(imported.iter().all(|it| compiles_whole(it) && !it.text.contains(" auto_approve: true")));
    }
}
