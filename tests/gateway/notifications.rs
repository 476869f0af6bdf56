//! The outbox, judged by what its destinations received.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::support::*;

const EVERYTHING: [&str; 3] = ["confirmation.requested", "operation.escalated", "operation.settled"];

async fn subscribe(org: &Org, changes: Value) -> Shop {
    let receiver = Shop::start(None).await;
    org.put_secret("HOOK", HOOK_SECRET).await;
    let mut hook =
        json!({"type": "webhook", "url": format!("{}/hook", receiver.url), "secret": "HOOK", "events": EVERYTHING});
    merge(&mut hook, &changes);
    org.put("notifications", json!({"notifications": [hook]})).await.is(200, json!({"notifications": 1}));
    receiver
}

async fn received(receiver: &Shop, count: usize) -> Vec<Request> {
    eventually("the deliveries", async || receiver.writes().len() >= count).await;
    receiver.writes()
}

#[tokio::test]
async fn a_webhook_is_signed_retried_under_one_id_and_told_each_thing_once() {
    let (org, _shop) = start(&[reviewed()]).await;
    let receiver = subscribe(&org, json!({})).await;
    receiver.script([Way::Say(Reply::new(500, json!({})))]);
    let held =
        org.call_with("order", "k", json!({"arguments": order(), "metadata": {"thread": 9007199254740993u64}})).await;
    let [first, second] = &received(&receiver, 2).await[..] else { panic!() };
    assert_eq!((&first.headers["webhook-id"], &first.body), (&second.headers["webhook-id"], &second.body));
    let body = String::from_utf8_lossy(&second.body);
    let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(&HOOK_SECRET[6..]).unwrap());
    let signed = format!("{}.{}.{}", second.headers["webhook-id"], second.headers["webhook-timestamp"], body);
    assert_eq!(
        second.headers["webhook-signature"],
        format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(&key, signed.as_bytes())))
    );
    let data = &second.json()["data"];
    assert_eq!(
        [&data["operation_id"], &data["url"], &data["metadata"]],
        [&held["id"], &held["confirmation"]["url"], &held["metadata"]]
    );
    assert!(!body.contains("ALFKI"));

    org.confirm(&org.act(&held, "refresh", json!({})).await).await.is(200, json!({"outcome": "saved"}));
    org.call("k", order()).await.is(200, json!({"replayed": true}));
    let log = json!({"items": [{"event": "operation.settled", "state": "delivered", "attempts": 1}, {"state": "delivered", "attempts": 2}]});
    eventually("the log", async || org.admin_get("deliveries").await.has(&log)).await;
    assert!(matches!(&receiver.writes()[..], [_, _, settled] if settled.json()["data"]["record_id"] == "1"));
}

#[tokio::test]
async fn what_was_committed_with_no_worker_is_delivered_later_unless_it_is_no_longer_wanted() {
    let stack = Stack::bare().with_replica(&["serve", "--no-worker"]);
    let (org, _shop) = start_on(&stack, &[]).await;
    let removed = subscribe(&org, json!({})).await;
    org.call("early", order()).await.is(200, json!({}));
    let receiver = subscribe(&org, json!({})).await;
    let saved = org.call("k", json!({"quantity": 5})).await;
    org.call("refused", json!({"quantity": 5})).await.refused(409, "DUPLICATE_SUSPECTED");

    let _stack = stack.with_replica(&["worker"]);
    eventually("the log", async || {
        org.admin_get("deliveries").await.has(&json!({"items": [{"state": "delivered"}, {"state": "dropped"}]}))
    })
    .await;
    assert!(removed.requests().is_empty());
    assert!(matches!(&receiver.writes()[..], [only] if only.json()["data"]["operation_id"] == saved["id"]));
}

#[tokio::test]
async fn an_escalation_that_is_left_alone_is_told_again_until_it_is_resolved() {
    let stack = Stack::bare().with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    let replaced = subscribe(&org, json!({"events": ["operation.escalated"]})).await;
    shop.script([Way::Lose]);
    let escalated = org.call("k", order()).await.is(202, json!({"status": "escalated"}));
    received(&replaced, 1).await;
    let receiver = subscribe(&org, json!({"events": ["operation.escalated"]})).await;
    let mut database = stack.database().await;
    let mut an_hour_passes = async || {
        let sql = "UPDATE outbox SET due_at = now() WHERE state = 'scheduled' RETURNING id::text";
        let mut id = None::<String>;
        eventually("a reminder", async || {
            id = sqlx::query_scalar(sql).fetch_optional(&mut database).await.unwrap();
            id.is_some()
        })
        .await;
        let sql = "SELECT NOT EXISTS (SELECT FROM outbox WHERE id::text = $1 AND state = 'scheduled')";
        eventually("its turn", async || sqlx::query_scalar(sql).bind(&id).fetch_one(&mut database).await.unwrap())
            .await;
    };
    let reminders =
        || Vec::from_iter(receiver.writes().iter().map(|request| request.json()["data"]["reminder"].as_u64()));

    an_hour_passes().await;
    received(&receiver, 1).await;
    org.act(&escalated, "own", json!({})).await.is(200, json!({"escalation": {"owner": "owner@northwind.test"}}));
    an_hour_passes().await;
    org.act(&escalated, "resolve", json!({"outcome": "saved", "note": "It is there."})).await.is(200, json!({}));
    an_hour_passes().await;
    assert_eq!((reminders(), replaced.writes().len()), (vec![Some(1)], 1));
    let waiting: i64 = sqlx::query_scalar("SELECT count(due_at) FROM outbox").fetch_one(&mut database).await.unwrap();
    assert_eq!(waiting, 0);
}

#[tokio::test]
async fn slack_and_mail_carry_an_agents_words_as_words() {
    let relay = Relay::start().await;
    let stack = relay.serving(Stack::bare()).with_replica(&["serve"]);
    let (org, slack) =
        start_on(&stack, &[reviewed(), json!({"behavior": {"confirmation": {"summary": "$.customer"}}})]).await;
    for (email, group) in [("finance", "finance"), ("gone", "finance"), ("sales", "sales")] {
        let member = json!({"email": format!("{email}@northwind.test"), "role": "reviewer", "groups": [group]});
        let token = org.send("POST", "/v1/admin/members", &org.admin, member).await.string("/invite_token");
        org.send("POST", "/v1/auth/accept", "", json!({"invite_token": token, "password": PASSWORD}))
            .await
            .is(200, json!({}));
    }
    org.put_secret("SLACK", &format!("{}/services/hidden", slack.url)).await;
    let list = json!([
        {"type": "slack", "secret": "SLACK", "events": EVERYTHING, "tools": ["ord*"]},
        {"type": "email", "group": "Finance", "events": EVERYTHING},
        {"type": "email", "events": EVERYTHING, "tools": ["refund_*"]},
    ]);
    org.put("notifications", json!({"notifications": list})).await.is(200, json!({}));
    let held = org.call("k", json!({"customer": "<!channel>\u{202e}\r\nBcc: other@northwind.test"})).await;

    let message = received(&slack, 1).await[0].json();
    let words = "Approval needed: <!channel>[U+202E]  Bcc: other@northwind.test";
    assert_eq!(message["blocks"][0]["text"], json!({"type": "plain_text", "text": words, "emoji": false}));
    assert_eq!(message.to_string().matches("<!channel>").count(), 1);
    let mail = relay.mail_to("finance@northwind.test", "Approval needed").await;
    assert!(mail.link() == held.string("/confirmation/url") && !mail.text.contains("\nBcc:"), "{}", mail.text);
    eventually("the refusal", async || org.admin_get("deliveries?state=waiting").await.text.contains("no such user"))
        .await;
    assert_eq!(relay.mails().iter().filter(|mail| mail.text.contains("Approval needed")).count(), 1);
    assert!(!org.admin_get("deliveries").await.text.contains("hidden"));
}

#[tokio::test]
async fn a_file_that_could_never_deliver_is_refused_whole_with_its_lines() {
    let org = Org::create(Stack::shared()).await;
    org.put_secret("PLAIN", "not a signing secret").await;
    let file = "\u{feff}notifications:\r\n\r\n\
        - {type: webhook, url: 'https://hooks.northwind.test', secret: PLAIN, events: [operation.settled]}\r\n\
        - {type: slack, secret: MISSING, events: [operation.setled]}\r\n\
        - {type: email, events: [operation.settled]}\r\n\
        - {type: webhook, url: 'http://10.0.0.1/', secret: PLAIN, events: [operation.settled]}\r\n";
    let errors = json!([{"line": 3}, {"line": 4, "code": "CONFIG_SECRET_MISSING"}, {"line": 4, "hint": "Did you mean `operation.settled`?"}, {"line": 5}, {"line": 6, "code": "CONFIG_URL_INVALID"}]);
    Answer::of(org.request("PUT", "/v1/admin/notifications").bearer_auth(&org.admin).body(file))
        .await
        .is(422, json!({"errors": errors}));
    org.admin_get("notifications").await.is(200, json!({"file": "notifications: []\n"}));
}

#[tokio::test]
async fn each_change_that_needs_a_new_approval_is_told() {
    let org = Org::create(Stack::shared()).await;
    org.put_secret("TOKEN", "the first token").await;
    let auth = json!({"request": {"allow_insecure_http": true, "auth": {"type": "bearer", "secret": "TOKEN"}}});
    org.register(&Shop::start(None).await, &[reviewed(), auth]).await.is(200, json!({}));
    let receiver = subscribe(&org, json!({})).await;
    org.call("k", order()).await.is(202, json!({}));
    org.put_secret("TOKEN", "the second token").await;
    received(&receiver, 2).await;
    for (told, group) in (3..).zip(["x", "y", "x"]) {
        org.put("policies", json!({"policies": [{"name": "all", "review": {"group": group}}]})).await;
        assert_eq!(received(&receiver, told).await.len(), told);
    }
}

#[tokio::test]
async fn a_destination_that_hangs_gets_only_a_share_of_the_room() {
    let (org, _shop) = start(&[]).await;
    let (hanging, healthy) = (subscribe(&org, json!({})).await, Shop::start(None).await);
    hanging.route("POST /hook", |_| Some(Way::Hold));
    let hook = |shop: &Shop| json!({"type": "webhook", "url": format!("{}/hook", shop.url), "secret": "HOOK", "events": EVERYTHING});
    org.put("notifications", json!({"notifications": [hook(&hanging), hook(&healthy)]})).await.is(200, json!({}));
    futures_util::future::join_all((0..100).map(async |n| org.call(&n.to_string(), json!({"quantity": n})).await))
        .await;
    received(&healthy, 100).await;
    // 32 from each of the two replicas, less those that have timed out.
    let timed_out = org.admin_get("deliveries?state=waiting&limit=200").await.text.matches("did not answer").count();
    assert!(hanging.writes().len() <= 64 + 2 * timed_out);
    hanging.release();
}

#[tokio::test]
async fn a_form_that_was_opened_before_a_change_does_not_undo_it() {
    let org = Org::create(Stack::shared()).await;
    let session = Session::of(&org, &org.reviewer).await;
    let save_from = async |page: &Answer| {
        let seen = page.text.split("name=\"seen\" value=\"").nth(1).unwrap().split('"').next().unwrap();
        session.send("POST", "/notifications", &format!("seen={seen}&file=notifications:+[]")).await
    };
    let stale = session.send("GET", "/notifications", "").await;
    subscribe(&org, json!({})).await;
    let refused = save_from(&stale).await;
    assert_eq!([refused.status, save_from(&refused).await.status], [409, 409]);
    assert!(org.admin_get("notifications").await.text.contains("/hook"));
    assert_eq!(save_from(&session.send("GET", "/notifications", "").await).await.status, 303);
    assert!(!org.admin_get("notifications").await.text.contains("/hook"));
}
