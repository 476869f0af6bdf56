//! Approval to draft is not approval to send, and an edit needs a review of its own.

use super::{held, parse, sent, start};
use crate::support::*;

fn draft() -> Value {
    json!({"status": "draft", "outcome": "pending", "report": "Draft saved", "next": {"action": "stop"}, "confirmation": null})
}

#[tokio::test]
async fn a_draft_is_sent_only_after_a_refresh_and_a_review() {
    let (org, smtp) = start(json!({})).await;
    let stored =
        org.mail("k", json!({"action": "draft", "attachments": [attachment("a.txt", b"kept")]})).await.is(202, draft());
    let first =
        org.act(&stored, "refresh", json!({})).await.is(200, json!({"confirmation": {"preview": {"action": "send"}}}));
    org.decide(&first, "keep-draft", json!({})).await.is(200, draft());
    org.confirm(&first).await.refused(409, "CONFIRMATION_STALE");
    assert_eq!(org.get("/v1/operations?status=draft").await["items"][0]["id"], stored["id"]);
    let second = org.act(&stored, "refresh", json!({})).await.is(200, held());
    assert!(smtp.accepted().is_empty());
    org.confirm(&second).await.is(200, sent());
    assert_eq!(&*parse(&smtp.accepted()[0].message).attachments().next().unwrap().decoded(), b"kept");
    org.mail("k-2", json!({"attachments": [attachment("a.txt", b"kept")]})).await.refused(409, "DUPLICATE_SUSPECTED");
}

#[tokio::test]
async fn a_draft_holds_no_guard_or_budget_and_must_take_both_again() {
    let (org, smtp) = start(json!({})).await;
    let budget = json!({"name": "one a day", "budget": {"sum": "1", "limit": 1, "per": "24h", "over": "deny"}});
    org.put("policies", json!({"policies": [budget]})).await.is(200, json!({}));
    let kept = org.decide(&org.mail("kept", json!({})).await, "keep-draft", json!({})).await.is(200, draft());
    let other = org.mail("other", json!({"action": "draft", "subject": "Another"})).await.is(202, draft());

    org.confirm(&org.mail("again", json!({})).await.is(202, held())).await.is(200, sent());
    org.act(&kept, "refresh", json!({})).await.refused(409, "DUPLICATE_SUSPECTED");
    org.act(&other, "refresh", json!({})).await.is(200, json!({"status": "rejected"}));
    org.act(&kept, "cancel", json!({})).await.is(200, json!({"status": "cancelled", "report": null}));
    assert_eq!(smtp.accepted().len(), 1);
}

#[tokio::test]
async fn retention_takes_a_sent_mails_files_and_leaves_a_drafts() {
    let stack = Stack::bare().with("WRITGATE_RETENTION", "0s").with_replica(&["serve", "--no-worker"]);
    let (org, smtp) = (Org::create(&stack).await, Smtp::start().await);
    org.put_tools([smtp.tool(json!({"behavior": {"idempotency": {"window": "0s"}, "duplicates": {"window": "0s"}}}))])
        .await;
    org.mail("kept", json!({"action": "draft", "attachments": [attachment("a.txt", b"kept")]})).await.is(202, draft());
    let gone = org.confirm(&org.mail("gone", json!({"attachments": [attachment("a.txt", b"gone")]})).await).await;

    let stack = stack.with_replica(&["worker"]);
    eventually("the purge", async || org.read(&gone).await.status == 404).await;
    let left = sqlx::query_scalar("SELECT content FROM attachment");
    let left: Vec<Vec<u8>> = left.fetch_all(&mut stack.database().await).await.unwrap();
    assert_eq!(left, [b"kept"]);
}

#[tokio::test]
async fn an_edit_keeps_drops_and_adds_attachments_and_a_resubmission_has_them() {
    let (org, smtp) = start(json!({})).await;
    let first =
        org.mail("k", json!({"attachments": [attachment("a.txt", b"kept"), attachment("b.txt", b"dropped")]})).await;
    let mut kept = attachment("a.txt", b"");
    kept["content_base64"] = format!("stored:{}", first.string("/confirmation/preview/attachments/0/sha256")).into();
    let edit = |changes| json!({"arguments": letter(changes)});
    org.decide(&first, "edit", edit(json!({"to": ["nobody"]}))).await.refused(400, "INPUT_SCHEMA_VIOLATION");
    let second = org.decide(&first, "edit", edit(json!({"attachments": [kept, attachment("c.txt", b"added")]}))).await;
    org.confirm(&first).await.refused(409, "CONFIRMATION_STALE");

    smtp.script(".", "421 Lost the relay");
    org.confirm(&second).await.is(200, json!({"report": "Outcome unknown"}));
    let finding = json!({"outcome": "failed", "note": "It is not in the server's log.", "resubmit": true});
    let again = org.act(&second, "resolve", finding).await.string("/resubmitted_as");
    org.confirm(&org.get(&format!("/v1/operations/{again}")).await).await.is(200, sent());
    let [delivery] = &smtp.accepted()[..] else { panic!("not one message") };
    assert_eq!(Vec::from_iter(parse(&delivery.message).attachments().map(|it| it.decoded())), [&b"kept"[..], b"added"]);
}

#[tokio::test]
async fn policies_judge_a_draft_that_is_brought_back_as_the_send_that_it_is() {
    let (org, smtp) = start(json!({})).await;
    org.put(
        "policies",
        json!({"policies": [{"name": "no sending", "when": "args.action == 'send'", "deny": "Drafts only."}]}),
    )
    .await;
    let stored = org.mail("k", json!({"action": "draft"})).await.is(202, draft());
    org.act(&stored, "refresh", json!({})).await.is(200, json!({"status": "rejected"}));
    assert!(smtp.accepted().is_empty());
}

#[tokio::test]
async fn the_same_message_is_a_duplicate_however_its_blanks_and_addresses_are_written() {
    let (org, smtp) = start(json!({})).await;
    let subject = "é  é";
    org.confirm(&org.mail("k", json!({"subject": subject, "to": ["a@northwind.test", "b@northwind.test"]})).await)
        .await
        .is(200, sent());
    let again = json!({"subject": subject, "to": ["B <b@NORTHWIND.test>", "a@northwind.test"], "cc": [], "html": ""});
    org.mail("again", again).await.refused(409, "DUPLICATE_SUSPECTED");
    assert_eq!(parse(&smtp.accepted()[0].message).subject(), Some(subject));
}

#[tokio::test]
async fn the_page_shows_what_any_reader_could_and_warns_of_a_disguised_file() {
    let (org, _smtp) = start(json!({})).await;
    let html = "<title><style></title>first</style><svg><style><p>second</style></svg><noembed><!--</noembed>third-->\
        <!--[if mso]>fourth<![endif]--><input value=fifth><s>100</s>";
    let disguised = attachment("invoice.html", b"GIF89a\x01\0\x01\0\0\0\0<script>");
    let held = org.mail("k", json!({"html": html, "attachments": [disguised]})).await.is(202, held());
    assert!(held.string("/confirmation/preview/attachments/0/summary").contains("may open as something else"));
    let page = Session::of(&org, &org.reviewer)
        .await
        .send("GET", &format!("/operations/{}", held.string("/id")), "")
        .await
        .text;
    let shown = page.split("id=\"html\"").nth(1).unwrap().split("<details>").next().unwrap();
    assert!(
        ["first", "second", "third", "fourth", "fifth", "<s>"].iter().all(|words| shown.contains(words)),
        "{shown}"
    );
}
