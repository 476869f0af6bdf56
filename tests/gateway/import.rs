//! From a document to a write, by the commands alone; and files as people really save them.

use writgate_domain::compile::{Catalog, check_policies, compile};

use crate::support::*;

const DOCUMENT: &str = r##"openapi: 3.0.3
info:
  title: Crème Shop
paths:
  /orders:
    post:
      operationId: créer commande
      description: |
        Places one order.
        Déjà vu is refused.
      parameters:
        - {name: Idempotency-Key, in: header, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Order"}
      responses:
        201:
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
    trace: {}
  /orders/{id}:
    get: {}
    delete: {}
components:
  schemas:
    Order:
      properties:
        id: {type: integer, readOnly: true}
        prénom: {type: string}
"##;

async fn import(document: &str, url: &str) -> (String, String) {
    let ran = writgate(&[], &["tools", "import", "-", "--base-url", url], document.as_bytes()).await;
    assert_eq!(ran.answer.status, 0, "{}", ran.answer.text);
    (ran.answer.text, ran.stderr)
}

#[tokio::test]
async fn an_imported_tool_waits_for_a_person_survives_a_lost_answer_and_is_read_back() {
    let (org, shop) = start(&[]).await;
    let (file, notes) = import(DOCUMENT, &shop.url).await;
    assert!(notes.contains("SKIPPED TRACE /orders"), "{notes}");
    org.as_agent(&org.admin).cli_with(&["tools", "apply", "-"], file.as_bytes()).await.is(0, json!({}));

    let held = org.call_with("creer_commande", "k", json!({"arguments": {"prénom": "Zoë"}})).await;
    assert!(shop.requests().is_empty());
    shop.script([Way::Lose]);
    org.confirm(&held).await.is(200, json!({"outcome": "saved", "evidence": "read-back", "record_id": "1"}));
    assert_eq!((shop.writes().len(), shop.orders()), (2, vec![json!({"id": 1, "prénom": "Zoë"})]));

    let held = org.call_with("delete_orders_id", "k", json!({"arguments": {"id": "1"}})).await;
    org.confirm(&held).await.is(200, json!({"outcome": "saved", "receipt": {"record": {"prénom": "Zoë"}}}));
    assert!(shop.orders().is_empty());
}

/// With a byte-order mark, with CRLF, with comments and blank lines, and with all of them.
fn as_saved(clean: &str) -> Vec<String> {
    let noted = clean.lines().map(|line| match line.starts_with(|first: char| first.is_alphabetic() || first == '{') {
        true => format!("\n# Réglé à la main\n\n{line}  # ça\n"),
        false => format!("{line}\n"),
    });
    let noted = String::from_iter(noted) + "\n  \n\n";
    vec![
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{}", noted.replace('\n', "\r\n")),
        noted,
    ]
}

#[tokio::test]
async fn files_as_people_save_them_read_the_same_as_clean_ones() {
    let parsed = writgate_domain::document::parse(DOCUMENT.as_bytes(), &Default::default()).unwrap().to_json();
    let (clean, _) = import(DOCUMENT, "https://shop.test").await;
    assert!(clean.contains("order.\\nDéjà vu"), "{clean}");
    for saved in [as_saved(DOCUMENT), as_saved(&format!("{parsed:#}"))].concat() {
        assert_eq!(import(&saved, "https://shop.test").await.0, clean, "{saved}");
    }

    let tools = |file: &str| compile(file.as_bytes(), &Catalog::default(), None).unwrap().definitions;
    for clean in [&clean, include_str!("../../examples/gitea.yaml")] {
        as_saved(clean).iter().for_each(|saved| assert_eq!(tools(saved), tools(clean)));
    }

    let clean = "policies:\n  - name: gelé\n    when: args.name == 'Zoë'\n    deny: >-\n      Fermé\n      en août.\n";
    let policies = |file: &str| format!("{:?}", check_policies(file.as_bytes()).unwrap());
    assert!(policies(clean).contains("Fermé en août."));
    as_saved(clean).iter().for_each(|saved| assert_eq!(policies(saved), policies(clean)));
}
