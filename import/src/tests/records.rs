//! Ids, and the GET that reads a write back.

use writgate_domain::tool::{EffectKind, Expectation};

use super::*;

/// A collection whose POST answers with `answer`, and whose members are read by `placeholder`.
fn collection(placeholder: &str, kind: &str, answer: &str) -> Made {
    made(&format!(
        r#"
paths:
  /{{owner}}/issues:
    post: {{operationId: open, responses: {{201: {{content: {{application/json: {{schema: {{properties: {answer}}}}}}}}}}}}}
  /{{user}}/issues/{{{placeholder}}}:
    get: {{parameters: [{{name: {placeholder}, in: path, schema: {{type: {kind}}}}}]}}"#
    ))
}

#[test]
fn a_new_record_is_read_back_by_the_value_that_its_address_takes() {
    let issue = "{id: {type: integer}, number: {type: integer}}";
    for (placeholder, kind, answer, id_path, is_read_back) in [
        ("id", "integer", issue, "$.id", true),
        ("issueId", "string", issue, "$.id", true),
        ("issue_number", "integer", issue, "$.number", true),
        ("index", "integer", issue, "$.number", true),
        ("issue", "string", "{id: {type: string}}", "$.id", true),
        ("id", "string", "{data: {properties: {id: {type: string}}}}", "$.data.id", true),
        ("issue", "string", issue, "$.id", false),
        ("title", "string", issue, "$.id", false),
    ] {
        let made = collection(placeholder, kind, answer);
        assert_eq!(made.written("open")["response"]["id_path"], id_path, "{placeholder}");
        let wanted = is_read_back.then(|| "https://shop.test/v1/me/issues/77".to_owned());
        assert_eq!(made.read_back("open", json!({"owner": "me"})), wanted, "{placeholder}");
        if !is_read_back {
            made.notes(Kind::Decide, "open", "not clear by which value");
        }
    }
}

#[test]
fn an_update_is_compared_and_a_deletion_shows_its_record_first() {
    let made = made(
        r##"
paths:
  /orders/{id}:
    get: {responses: {200: {$ref: "#/components/responses/order"}}}
    patch:
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/order"}}}}
      responses: {200: {$ref: "#/components/responses/order"}, 202: {}, 204: {}}
    delete: {}
components:
  responses: {order: {content: {application/json: {schema: {$ref: "#/components/schemas/order"}}}}}
  schemas:
    order: {properties: {id: {type: string, readOnly: true}, quantity: {type: integer}, note: {type: string}, client_secret: {type: string}}}"##,
    );
    let update = made.tool("patch_orders_id");
    let Some(Expectation::When(expect)) = update.behavior.verify.map(|it| it.expect) else { panic!() };
    let holds = |record: Value| {
        let (arguments, status) = (json!({"id": "7", "quantity": 3}), json!(200));
        let scope = Scope::default().with(Variable::Args, &arguments).with(Variable::Status, &status);
        expect.holds(&scope.with(Variable::Body, &record)).unwrap()
    };
    assert!(holds(json!({"quantity": 3, "note": "untouched"})) && !holds(json!({"quantity": 2})));
    assert!(update.response.id.is_none(), "a 204 has no id");
    made.notes(Kind::Decide, "patch_orders_id", "`behavior.poll`");
    assert!(made.tool("get_orders_id").response.private_fields.contains("client_secret"));

    let deletion = made.tool("delete_orders_id").behavior;
    assert!(made.tool("delete_orders_id").response.private_fields.contains("client_secret"), "its receipt shows it");
    assert!(deletion.effect == EffectKind::Destructive && deletion.target.is_some());
    assert_eq!(made.read_back("delete_orders_id", json!({"id": "7"})).unwrap(), "https://shop.test/v1/orders/7");
}
