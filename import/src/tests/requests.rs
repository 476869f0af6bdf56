//! Parameters, bodies and keys, by the request that goes out.

use super::*;

#[test]
fn parameters_are_sent_in_the_style_that_the_document_gives() {
    let made = made(
        r#"
paths:
  /shops/{shop-é}/orders/{ids}:
    parameters:
      - {name: ids, in: path, schema: {type: array, items: {type: integer}}}
      - {name: tag, in: query, schema: {type: integer}}
    get:
      operationId: find
      parameters:
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: in, in: query, explode: false, schema: {type: array, items: {type: string}}}
        - {name: either, in: query, style: pipeDelimited, schema: {type: array, items: {type: number}}}
        - {name: expand, in: query, style: deepObject, schema: {type: array, items: {type: string}}}
        - {name: created, in: query, style: deepObject, schema: {type: object}}
        - {name: page, in: query, schema: {type: object, properties: {size: {type: integer}}}}
        - {name: "filter[it's]", in: query, schema: {type: string}}
        - {name: tag, in: header, schema: {type: string}}
        - {name: Authorization, in: header, schema: {type: string}}
        - {name: session, in: cookie, schema: {type: string}}"#,
    );
    let least = json!({"shop-é": "a/b", "ids": [1, 2]});
    assert_eq!(made.request("find", least).url, "https://shop.test/v1/shops/a%2Fb/orders/1%2C2");
    let request = made.request(
        "find",
        json!({"shop-é": "s", "ids": [1], "tag": ["a", "b"], "in": ["c", "d"], "either": [1, 2.5],
        "expand": ["e"], "created": {"gt": 5}, "page": {"size": 9}, "filter_it_s": "f", "header_tag": "g"}),
    );
    let pairs = Vec::from_iter(
        url::Url::parse(&request.url).unwrap().query_pairs().map(|(name, value)| format!("{name}={value}")),
    );
    assert_eq!(
        pairs,
        ["created[gt]=5", "either=1|2.5", "expand[]=e", "filter[it's]=f", "in=c,d", "size=9", "tag=a", "tag=b"]
    );
    assert_eq!(request.headers, [("tag".into(), "g".into())]);
    made.notes(Kind::Decide, "find", "`Authorization`");
    made.notes(Kind::Decide, "find", "cookie parameter `session`");
}

#[test]
fn a_body_is_sent_whole_in_the_best_encoding_and_without_defaults() {
    let made = made(
        r##"
paths:
  /orders/{id}:
    patch:
      operationId: change
      requestBody:
        content:
          application/xml: {}
          application/merge-patch+json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Order"
                - {required: [note, made], properties: {note: {type: string}}}
    post:
      operationId: form
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {$ref: "#/components/schemas/Order"}}}}
    put:
      operationId: list
      requestBody: {required: true, content: {application/json: {schema: {type: array}}}}
  /sums:
    post:
      operationId: sum
      requestBody: {content: {application/json: {schema: {properties: {expr: {type: string}}}}}}
components:
  schemas:
    Order:
      properties:
        id: {type: integer}
        made: {type: string, readOnly: true}
        public: {type: boolean, default: true}
        lines: {type: array}"##,
    );
    let change = made.request("change", json!({"id": "7", "body_id": 8, "note": "n"}));
    assert_eq!((change.url.as_str(), body(&change)), ("https://shop.test/v1/orders/7", r#"{"id":8,"note":"n"}"#));
    assert_eq!(header(&change, "content-type"), Some("application/merge-patch+json"));
    assert!(
        !made.takes("change", json!({"id": "7"}))
            && !made.takes("change", json!({"id": "7", "note": "n", "made": "now"}))
    );
    assert_eq!(body(&made.request("form", json!({"id": "7", "lines": ["a"]}))), "lines%5B0%5D=a");
    made.notes(Kind::Decide, "form", "`lines` is sent with brackets");
    assert_eq!(body(&made.request("list", json!({"id": "7", "body": [1]}))), "[1]");
    assert_eq!(body(&made.request("sum", json!({"body": {"expr": "1+1"}}))), r#"{"expr":"1+1"}"#);
}

#[test]
fn swagger_2_has_its_own_bodies_forms_and_lists() {
    let made = made_with(
        r##"
swagger: "2.0"
host: shop.test
produces: [application/xml, application/json]
parameters: {labels: {name: labels, in: query, type: array, items: {type: integer, minimum: 0, exclusiveMinimum: true}}}
paths:
  /a:
    get: {parameters: [{$ref: "#/parameters/labels"}, {name: each, in: query, type: array, collectionFormat: multi, items: {type: string}}]}
    put: {parameters: [{name: it, in: body, schema: {$ref: "#/definitions/Note"}}]}
    patch: {parameters: [{name: text, in: formData, type: string, required: true}]}
    post: {parameters: [{name: scan, in: formData, type: file, required: true}]}
definitions: {Note: {required: [body], properties: {body: {type: string, x-nullable: true}}}}"##,
        &Options::default(),
    );
    let get = made.request("get_a", json!({"labels": [1, 2], "each": ["a", "b"]}));
    assert_eq!(
        (get.url.as_str(), header(&get, "accept")),
        ("https://shop.test/a?each=a&each=b&labels=1%2C2", Some("application/json"))
    );
    assert!(!made.takes("get_a", json!({"labels": [0]})) && !made.takes("patch_a", json!({})));
    assert_eq!(body(&made.request("put_a", json!({"body": null}))), r#"{"body":null}"#);
    assert_eq!(body(&made.request("patch_a", json!({"text": "a b"}))), "text=a+b");
    let upload = made.request("post_a", json!({"scan": {"filename": "a.txt", "content": "hello"}}));
    assert!(body(&upload).contains("name=\"scan\"; filename=\"a.txt\""), "{}", body(&upload));
}

#[test]
fn a_key_is_ours_to_fill_and_is_claimed_only_on_good_grounds() {
    let made = made(
        r##"
paths:
  /header: {post: {parameters: [{$ref: "#/components/parameters/key"}]}}
  /query: {post: {parameters: [{name: requestId, in: query, description: Makes the call idempotent., schema: {type: string}}]}}
  /body:
    post:
      requestBody: {content: {application/json: {schema: {required: [idempotency_key], properties: {idempotency_key: {maxLength: 45}}}}}}
  /traced: {post: {parameters: [{name: X-Request-Id, in: header, description: For tracing. Not idempotent., schema: {type: string}}]}}
  /short: {post: {parameters: [{name: Idempotency-Key, in: header, schema: {type: string, maxLength: 20}}]}}
components: {parameters: {key: {name: Idempotency-Key, in: header, required: true, schema: {type: string, format: uuid}}}}"##,
    );
    assert_eq!(header(&made.request("post_header", json!({})), "idempotency-key"), Some("OUR-KEY"));
    assert_eq!(made.request("post_query", json!({})).url, "https://shop.test/v1/query?requestId=OUR-KEY");
    assert_eq!(body(&made.request("post_body", json!({}))), r#"{"idempotency_key":"OUR-KEY"}"#);
    assert!(!made.takes("post_body", json!({"idempotency_key": "the agent's"})));
    assert!(["post_traced", "post_short"].iter().all(|id| made.tool(id).upstream_key.is_none()));
    made.notes(Kind::Decide, "post_header", "tools drill");
    made.notes(Kind::Decide, "post_short", "does not take a UUID");
    made.notes(Kind::Decide, "post_traced", "goes to a person");
}
