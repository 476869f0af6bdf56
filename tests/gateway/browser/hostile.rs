//! Markup and direction-changing characters, in every field that an agent, a host or an upstream fills.

use super::Browser;
use crate::support::*;

fn hostile(field: &str) -> String {
    format!("</textarea></title>\"'><x-evil>\u{202e}{field}")
}

/// Each field is on the page as text, with the character that would turn it marked.
async fn shows_as_text(browser: &Browser, path: &str, fields: &[&str]) {
    browser.go(path).await;
    let script = "document.querySelectorAll('details').forEach(it => it.open = true);
        return [document.querySelectorAll('x-evil').length, document.documentElement.outerHTML.includes('\\u202e'), document.body.innerText]";
    let found = browser.client.execute(script, vec![]).await.unwrap();
    assert_eq!((&found[0], &found[1]), (&json!(0), &json!(false)), "{path}");
    for field in fields {
        assert!(
            found[2].as_str().unwrap().contains(&format!("<x-evil>U+202E{field}")),
            "{field} is not on {path}: {}",
            found[2]
        );
    }
}

#[tokio::test]
async fn what_agents_and_upstreams_say_stays_text_on_every_page() {
    let open_schema = json!({
        "tool": {"description": hostile("description"), "input_schema": {"additionalProperties": true}},
        "behavior": {"confirmation": {"summary": "$.customer"}},
    });
    let (org, shop) = start(&[reviewed(), look_up(), open_schema]).await;
    let host = org.new_key(json!({"role": "host"})).await.string("/key");
    let token = org
        .send("POST", "/v1/tokens", &host, json!({"subject": hostile("subject"), "session": "s"}))
        .await
        .string("/token");
    let agent = org.as_agent(&token);
    let call = async |quantity: u32| {
        let arguments = json!({"customer": hostile("customer"), "quantity": quantity, hostile("name"): {"deep": [hostile("nested")]}});
        agent
            .call_with(
                "order",
                &format!("<x-evil>{quantity}"),
                json!({"arguments": arguments, "reason": hostile("reason")}),
            )
            .await
    };
    let page = |operation: &Answer| format!("/operations/{}", operation.string("/id"));
    let approve = async |operation: &Answer| {
        let path = format!("/v1/confirmations/{}/confirm", operation.string("/confirmation/id"));
        Answer::of(org.request("POST", &path).bearer_auth(&org.reviewer).header("prefer", "wait=0").body("{}"))
            .await
            .is(200, json!({}))
    };

    let answers = [
        (201, json!({"id": hostile("record"), hostile("member"): hostile("data")})),
        (422, json!({"error": hostile("refusal")})),
        (500, json!(hostile("fault"))),
    ];
    shop.answer("GET /orders", Reply::new(500, json!({"error": hostile("look-up")})));
    let mut sent = Vec::new();
    for (quantity, ((status, body), outcome)) in (1..).zip(answers.into_iter().zip(["saved", "failed", "unknown"])) {
        shop.script([Way::Say(Reply::new(status, body))]);
        sent.push(agent.until(&approve(&call(quantity).await).await, json!({"outcome": outcome})).await);
    }
    let held = call(9).await;
    let browser = Browser::signed_in(&org, "/").await;
    shows_as_text(&browser, "/unknown", &["customer", "fault"]).await;
    agent
        .send("POST", &format!("/v1{}/escalate", page(&sent[2])), &token, json!({"note": hostile("note")}))
        .await
        .is(200, json!({}));

    let asked = ["customer", "name", "nested", "reason", "subject"];
    for (path, fields) in [
        (page(&held), &asked[..]),
        (format!("/approvals/together?ids={}", held.string("/id")), &asked),
        (page(&sent[0]), &["record", "member", "data"]),
        (page(&sent[1]), &["refusal"]),
        (page(&sent[2]), &["note", "fault"]),
        ("/approvals".into(), &["customer"]),
        ("/escalations".into(), &["customer", "note"]),
        ("/operations".into(), &["customer", "record"]),
        ("/audit".into(), &["customer", "note"]),
        ("/tools".into(), &["description"]),
        ("/tools/order".into(), &["description"]),
    ] {
        shows_as_text(&browser, &path, fields).await;
    }
    browser.go(&page(&held)).await;
    browser.sees("h1", "U+202Ecustomer", "hostile").await;
    browser.close().await;
}
