//! The examples for Resend and Microsoft Graph, against stand-ins.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::{parse, sent};
use crate::support::*;

async fn start(example: &str, origins: &[&str], secret: &str) -> (Org, Shop) {
    let (org, api) = (Org::create(Stack::shared()).await, Shop::start(None).await);
    let file = origins.iter().fold(example.to_owned(), |file, origin| file.replace(origin, &api.url));
    let file = file.replace("    base_url:", "    allow_insecure_http: true\n    base_url:");
    org.put_secret(secret, "sample-secret").await;
    Answer::of(org.request("PUT", "/v1/admin/tools").bearer_auth(&org.admin).body(file)).await.is(200, json!({}));
    (org, api)
}

async fn call(org: &Org, changes: Value) -> Answer {
    org.call_with("send_mail", "k", json!({"arguments": letter(changes)})).await
}

#[tokio::test]
async fn resend_gets_the_same_bytes_and_key_after_doubt() {
    let (org, api) =
        start(include_str!("../../../examples/resend.yaml"), &["https://api.resend.com"], "RESEND_API_KEY").await;
    api.answer("POST /emails", Reply::new(500, json!({})));
    let changes = json!({"bcc": ["audit@elsewhere.test"], "quoted": "Well?", "in_reply_to": "<a@x.test>", "attachments": [attachment("a.txt", b"lines")]});
    let (waiting, recover) = (call(&org, changes).await, async {
        eventually("a first send", async || !api.requests().is_empty()).await;
        api.answer("POST /emails", Reply::new(200, json!({"id": "e-1"})));
    });
    tokio::join!(org.confirm(&waiting), recover).0.is(200, json!({"report": "Sent", "record_id": "e-1"}));

    let requests = api.requests();
    let (first, last) = (&requests[0], &requests[1..].last().unwrap());
    assert_eq!((&first.body, &first.headers["idempotency-key"]), (&last.body, &last.headers["idempotency-key"]));
    let body = first.json();
    assert_eq!(
        [&body["text"], &body["bcc"][0], &body["headers"]["In-Reply-To"]],
        ["Please confirm.\n\n> Well?", "audit@elsewhere.test", "<a@x.test>"]
    );
    assert_eq!(body["attachments"][0]["content"], BASE64_STANDARD.encode("lines"));
}

#[tokio::test]
async fn graph_gets_the_mime_message_and_only_its_sent_copy_is_proof() {
    let origins = [
        "https://graph.microsoft.com/v1.0/users/orders@northwind.test",
        "https://login.microsoftonline.com/TENANT_ID/oauth2/v2.0",
    ];
    let (org, api) =
        start(include_str!("../../../examples/microsoft-graph.yaml"), &origins, "GRAPH_CLIENT_SECRET").await;
    api.answer("POST /token", Reply::new(200, json!({"access_token": "sample-token"})));
    api.answer("POST /sendMail", Reply::new(202, json!({})));
    api.answer("GET /mailFolders/sentitems/messages", Reply::new(200, json!({"value": []})));
    call(&org, json!({"bcc": ["audit@elsewhere.test"]})).await.is(400, json!({"errors": [{"pointer": "/bcc"}]}));

    let waiting = call(&org, json!({"attachments": [attachment("a.txt", b"lines")]})).await;
    let file_it = async {
        eventually("a look", async || api.requests().iter().any(|it| it.method == "GET")).await;
        org.read(&waiting).await.is(200, json!({"outcome": "pending", "report": null}));
        api.answer(
            "GET /mailFolders/sentitems/messages",
            Reply::new(200, json!({"value": [{"internetMessageId": "<a@x.test>"}]})),
        );
    };
    tokio::join!(org.confirm(&waiting), file_it).0.is(200, sent());

    let requests = api.requests();
    let [send] = Vec::from_iter(requests.iter().filter(|it| it.target == "/sendMail"))[..] else {
        panic!("{requests:?}")
    };
    let mime = BASE64_STANDARD.decode(&send.body).unwrap();
    assert_eq!(
        (&*send.headers["content-type"], &*parse(&mime).attachments().next().unwrap().decoded()),
        ("text/plain", &b"lines"[..])
    );
    assert!(requests.last().unwrap().target.contains(&parse(&mime).message_id().unwrap().replace('@', "%40")));
}

#[tokio::test]
async fn history_that_would_be_shown_and_not_sent_is_refused() {
    let bare_html = include_str!("../../../examples/resend.yaml").replace("{source: mail, path: $.html}", "$.html");
    let (org, api) = start(&bare_html, &["https://api.resend.com"], "RESEND_API_KEY").await;
    assert!(
        call(&org, json!({"html": "<p>x</p>", "quoted": "Well?"})).await.is(400, json!({})).text.contains("quoted")
    );
    assert!(api.requests().is_empty());
}
