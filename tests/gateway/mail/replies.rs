//! What each of an SMTP server's replies, or its silence, leads to.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::Mutex;

use super::{sent, start};
use crate::support::*;

#[tokio::test]
async fn only_what_is_known_not_to_have_been_accepted_is_tried_again() {
    let (org, smtp) = start(json!({"email": {"smtp": {"retry": {"backoff_ms": 1}}}})).await;
    let (failed, unknown) =
        (json!({"outcome": "failed", "report": null}), json!({"status": "escalated", "report": "Outcome unknown"}));
    let cases = [
        ("MAIL", "", sent(), 1),
        ("RCPT", "450 Try later", sent(), 1),
        ("DATA", "", sent(), 1),
        (".", "451 Try later", sent(), 1),
        (".", "554 Spam", failed.clone(), 0),
        ("RCPT TO:<second", "550 No such user", failed, 0),
        (".", "", unknown.clone(), 1),
        (".", "Not SMTP", unknown, 1),
    ];
    for (case, (opening, reply, ending, count)) in cases.into_iter().enumerate() {
        let before = smtp.accepted().len();
        smtp.script(opening, reply);
        let waiting =
            org.mail(&case.to_string(), json!({"subject": case.to_string(), "cc": ["second@northwind.test"]})).await;
        let ended = org.confirm(&waiting).await.is(200, ending);
        assert_eq!(smtp.accepted().len() - before, count, "{opening} {reply}");
        assert!(!reply.starts_with("550") || ended.string("/error/message").contains("second@northwind.test"));
    }
}

#[tokio::test]
async fn nothing_goes_in_the_clear_in_place_of_starttls_and_no_password_comes_back() {
    let (org, smtp) = start(json!({"email": {"smtp": {"tls": "starttls"}}})).await;
    let ended = org.confirm(&org.mail("k", json!({})).await).await.is(200, json!({"outcome": "failed"}));
    assert!(ended.string("/error/message").contains("STARTTLS"));

    org.put_secret("MAIL_PASSWORD", "sample-password").await;
    org.put_tools([smtp.tool(json!({"email": {"smtp": {"secret": "MAIL_PASSWORD"}}}))]).await;
    smtp.script("AUTH", "535 sample-password is wrong");
    let ended = org.confirm(&org.mail("k-2", json!({})).await).await.is(200, json!({"outcome": "failed"}));
    assert!(ended.text.contains("is wrong") && !ended.text.contains("sample-password") && smtp.accepted().is_empty());
}

#[tokio::test]
async fn a_refused_token_is_renewed_and_receipts_are_asked_for() {
    let (org, smtp) = start(json!({})).await;
    let issuer = Shop::start(None).await;
    issuer.answer("POST /token", Reply::new(200, json!({"access_token": "sample-token"})));
    org.put_secret("CLIENT_SECRET", "sample-secret").await;
    let auth = json!({"type": "oauth2", "token_url": format!("{}/token", issuer.url), "client_id": "mail", "secret": "CLIENT_SECRET"});
    org.put_tools([smtp.tool(json!({"email": {"smtp": {"auth": auth, "receipts": true}}}))]).await;
    smtp.script("AUTH", "535 Expired");
    org.confirm(&org.mail("k", json!({})).await).await.is(200, sent());

    let [Delivery { commands, .. }] = &smtp.accepted()[..] else { panic!("not one message") };
    let login = BASE64_STANDARD.encode("user=orders@northwind.test\x01auth=Bearer sample-token\x01\x01");
    assert!(commands.contains(&format!("AUTH XOAUTH2 {login}")) && issuer.requests().len() > 1, "{commands:?}");
    assert!(commands.concat().contains("ENVID=wg") && commands.concat().contains("NOTIFY=SUCCESS"));
}

#[tokio::test]
async fn a_mail_server_is_reached_only_at_a_permitted_address() {
    let stack = Stack::bare().with("WRITGATE_EGRESS_ALLOW", "").with_replica(&["serve"]);
    let (org, smtp) = (Org::create(&stack).await, Smtp::start().await);
    org.put("tools", json!({"tools": [smtp.tool(json!({}))]})).await.refused(422, "CONFIG_URL_INVALID");
    org.put_tools([smtp.tool(json!({"email": {"smtp": {"host": "localhost"}}}))]).await;
    let ended = org.confirm(&org.mail("k", json!({})).await).await.is(200, json!({"outcome": "failed"}));
    assert!(ended.string("/error/message").contains("not public") && smtp.accepted().is_empty());
}

#[tokio::test]
async fn a_refresh_token_is_kept_even_if_it_comes_after_the_mail_servers_deadline() {
    let ((org, smtp), presented) = (start(json!({})).await, Arc::new(Mutex::new(Vec::new())));
    let seen = Arc::clone(&presented);
    let issuer = serve(None, move |request: Request| {
        seen.lock().push(String::from_utf8(request.body).unwrap());
        let count = seen.lock().len();
        async move {
            tokio::time::sleep(Duration::from_millis(if count == 2 { 1200 } else { 0 })).await;
            Some(Reply::new(
                200,
                json!({"access_token": format!("access-{count}"), "refresh_token": format!("refresh-{count}")}),
            ))
        }
    })
    .await;
    org.put_secret("CLIENT_SECRET", "sample-secret").await;
    org.put_secret("REFRESH", "refresh-0").await;
    let auth = json!({"type": "oauth2", "token_url": issuer, "client_id": "mail", "secret": "CLIENT_SECRET", "refresh_token_secret": "REFRESH"});
    org.put_tools([smtp.tool(json!({"email": {"smtp": {"auth": auth, "timeout_ms": 1000}}}))]).await;
    smtp.script("AUTH", "535 Expired");
    org.confirm(&org.mail("k", json!({})).await).await.is(200, sent());
    let login = BASE64_STANDARD.encode("user=orders@northwind.test\x01auth=Bearer access-2\x01\x01");
    assert!(smtp.accepted()[0].commands.contains(&format!("AUTH XOAUTH2 {login}")));
    assert_eq!(*presented.lock(), [0, 1].map(|n| format!("grant_type=refresh_token&refresh_token=refresh-{n}")));
}
