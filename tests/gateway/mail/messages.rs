//! What is previewed is what arrives, and what cannot be sent is never put before a person.

use super::{held, parse, sent, start};
use crate::support::*;

#[tokio::test]
async fn the_preview_is_what_arrives() {
    let (org, smtp) = start(json!({})).await;
    let binary = Vec::from_iter((0..200_000).map(|_| rand::random::<u8>()));
    let files: [(&str, &[u8]); 3] =
        [("lines \"é\".csv", b"sku,quantity\nchai,12\n"), ("scan.bin", &binary), ("empty", b"")];
    let subject = "Ré: =?utf-8?q?another?= subject, which is long enough to need several encoded words";
    let changes = json!({
        "action": "reply", "to": ["\"Süpplier, Ltd\" <supplier@northwind.test>", "Second <supplier@northwind.test>"], "cc": ["SUPPLIER@Northwind.test"], "bcc": ["audit@elsewhere.test"],
        "subject": subject, "text": format!("Grüße\r.\r\n.hidden\n{}", "long ".repeat(400)), "quoted": "Approve <this>.\nNow.",
        "html": "<body><a href='https://elsewhere.test/?a=1&amp;b'>Ours</a></body>", "in_reply_to": "<first@x.test> second@x.test",
        "attachments": files.map(|(name, content)| attachment(name, content)),
    });
    let preview = json!({"external": ["audit@elsewhere.test"], "links": [{"url": "https://elsewhere.test/?a=1&b", "sharing": "unchecked"}],
                         "attachments": [{"summary": "sku,quantity\nchai,12"}, {"bytes": 200_000}, {"summary": "An empty file."}]});
    let waiting = org.mail("k", changes.clone()).await.is(202, json!({"confirmation": {"preview": preview}}));
    assert!(smtp.accepted().is_empty());
    let done = org.elsewhere().confirm(&waiting).await.is(200, sent());
    org.mail("k", changes).await.is(200, json!({"replayed": true, "report": "Sent"}));

    let [delivery] = &smtp.accepted()[..] else { panic!("not one message") };
    let (message, text) = (parse(&delivery.message), String::from_utf8_lossy(&delivery.message));
    assert_eq!(delivery.recipients(), ["supplier@northwind.test", "audit@elsewhere.test"]);
    assert!(
        text.is_ascii()
            && !text.contains("audit@")
            && text.split("\r\n").all(|it| it.len() < 999 && !it.contains(['\r', '\n']))
    );
    assert_eq!(message.subject(), Some(subject));
    assert_eq!(Vec::from_iter(message.in_reply_to().unwrap().iter()), ["second@x.test"]);
    assert_eq!(
        Vec::from_iter(message.to().unwrap().mailboxes().filter_map(|it| it.name())),
        ["Süpplier, Ltd", "Second"]
    );
    assert_eq!(Vec::from_iter(message.references().unwrap().iter()), ["first@x.test", "second@x.test"]);
    assert_eq!(done["record_id"], format!("<{}>", message.message_id().unwrap()));
    for (part, shown) in [(message.body_text(0), "body"), (message.body_html(0), "html")] {
        assert_eq!(
            part.unwrap().replace("\r\n", "\n").trim_end(),
            waiting.string(&format!("/confirmation/preview/{shown}"))
        );
    }
    assert!(waiting.string("/confirmation/preview/body").ends_with("\n\n> Approve <this>.\n> Now."));
    let arrived = Vec::from_iter(message.attachments().map(|it| (it.attachment_name().unwrap(), it.decoded())));
    assert!(arrived == files.map(|(name, content)| (name, content.into())));
}

#[tokio::test]
async fn a_faulty_message_is_refused_and_leaves_its_key_unused() {
    let (org, _smtp) = start(json!({})).await;
    let file = |name: &str, value: &str| {
        let mut file = attachment("a.txt", b"a");
        file[name] = value.into();
        (format!("/attachments/0/{name}"), json!({"attachments": [file]}))
    };
    let addresses = [
        "nobody",
        "a@x.test, b@x.test",
        "a@x.test\r\nBcc: b@x.test",
        "a%x.test@northwind.test",
        "a@nörthwind.test",
        "a@[127.0.0.1]",
    ];
    let faults = addresses.map(|it| ("/cc/0".to_owned(), json!({"cc": [it]}))).into_iter().chain([
        ("/to".into(), json!({"to": []})),
        ("/subject".into(), json!({"subject": "Hello\nBcc: b@x.test"})),
        ("/in_reply_to".into(), json!({"in_reply_to": "<a@x.test>\r\nBcc:b@x.test"})),
        ("/html".into(), json!({"html": format!("<p {}>", String::from_iter((0..11_000).map(|n| format!("a{n} "))))})),
        file("content_base64", "not base64!"),
        file("content_base64", &format!("stored:{}", "0".repeat(64))),
        file("filename", "a\r\nX: y"),
        file("content_type", "text/plain\r\nX: y"),
        file("content_type", "multipart/mixed"),
    ]);
    for (pointer, changes) in faults {
        org.mail("k", changes)
            .await
            .is(400, json!({"code": "INPUT_SCHEMA_VIOLATION", "errors": [{"pointer": pointer}]}));
    }
    org.mail("k", json!({"confirmed": true})).await.refused(400, "INPUT_SCHEMA_VIOLATION");
    org.mail("k", json!({"html": "x".repeat(600_000)})).await.refused(413, "TOO_LARGE");
    org.mail("k", json!({})).await.is(202, held());
}

#[tokio::test]
async fn a_large_message_is_one_write_over_every_interface_and_stays_out_of_its_operation() {
    let ((org, smtp), shop) = (start(json!({})).await, Shop::start(None).await);
    org.register(&shop, &[]).await.is(200, json!({}));
    let content = vec![7; 1_500_000];
    let mut arguments = letter(json!({"attachments": [attachment("large.bin", &content)]}));
    let text = arguments.to_string();
    let waiting = org.mail("k", arguments.clone()).await.is(202, held());
    let replay = json!({"id": waiting["id"], "replayed": true});
    org.cli_with(&["call", "mail", "--key", "k", "--args", "-"], text.as_bytes()).await.is(3, json!({"data": replay}));
    let refused = org.cli_with(&["call", "order", "--key", "k", "--args", "-"], text.as_bytes()).await;
    refused.is(1, json!({"error": {"code": "TOO_LARGE"}}));
    arguments["idempotency_key"] = "k".into();
    org.mcp_call("mail", arguments.clone()).await.is(200, replay);
    org.mcp_call("order", arguments).await.is(200, json!({"error": {"code": "TOO_LARGE"}}));

    let size =
        "SELECT length(call) + length(plan) + length(request_body) FROM operation WHERE id = substr($1, 4)::uuid";
    let mut database = Stack::shared().database().await;
    let size: i32 = sqlx::query_scalar(size).bind(waiting.string("/id")).fetch_one(&mut database).await.unwrap();
    assert!(size < 10_000, "{size}");
    org.confirm(&waiting).await.is(200, sent());
    assert!(parse(&smtp.accepted()[0].message).attachments().next().unwrap().decoded() == content);
}

#[tokio::test]
async fn a_change_of_account_or_of_a_stored_file_stops_the_approved_send() {
    let (org, smtp) = start(json!({})).await;
    let first = org.mail("k", json!({"attachments": [attachment("a.txt", b"approved")]})).await;
    org.put_tools([smtp.tool(json!({"email": {"account": "sales@northwind.test"}}))]).await;
    org.confirm(&first).await.refused(409, "CONFIRMATION_STALE");
    let second = org.until(&first, json!({"confirmation": {"preview": {"account": "sales@northwind.test"}}})).await;

    let damage = sqlx::query("UPDATE attachment SET content = 'replaced' WHERE operation_id = substr($1, 4)::uuid");
    damage.bind(first.string("/id")).execute(&mut Stack::shared().database().await).await.unwrap();
    org.confirm(&second).await.is(200, json!({"outcome": "failed"}));
    assert!(smtp.accepted().is_empty());
}

#[tokio::test]
async fn the_page_for_several_writes_cannot_send_a_mail_and_a_file_is_its_own_tenants() {
    let (org, smtp) = start(json!({})).await;
    let waiting = org.mail("k", json!({"attachments": [attachment("a.html", b"<script>1</script>")]})).await;
    let (id, confirmation) = (waiting.string("/id"), waiting.string("/confirmation/id"));
    let session = Session::of(&org, &org.reviewer).await;
    assert!(!session.send("GET", &format!("/approvals/together?ids={id}"), "").await.text.contains(&confirmation));
    let answer =
        session.send("POST", "/approvals/together", &format!("shown:{id}={confirmation}&unmarked=approve")).await;
    assert!(answer.text.contains("from its own page") && smtp.accepted().is_empty(), "{}", answer.text);

    let path = format!("/operations/{id}/attachments/{}", waiting.string("/confirmation/preview/attachments/0/sha256"));
    let file = session.send("GET", &path, "").await;
    assert_eq!(
        (&*file.text, file.headers["content-type"].as_bytes()),
        ("<script>1</script>", &b"application/octet-stream"[..])
    );
    let other = Org::create(Stack::shared()).await;
    assert_eq!(Session::of(&other, &other.reviewer).await.send("GET", &path, "").await.status, 404);
}
