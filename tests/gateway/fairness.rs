//! What one organisation may take of a process. How fast the others stay is measured by `cargo bench -- fairness`.

use crate::support::*;

const LARGEST_MAIL: usize = 35 << 20;

#[tokio::test]
async fn slow_uploads_fill_only_their_own_organisations_room_and_are_cut_off() {
    let stack = Stack::bare().with_replica(&["serve"]);
    let (noisy, smtp) = (Org::create(&stack).await, Smtp::start().await);
    noisy.put_tools([smtp.tool(json!({}))]).await;
    let (quiet, shop) = start_on(&stack, &[]).await;
    let mut uploads = Vec::new();
    for _ in 0..3 {
        let mut upload = Upload::begin(&noisy, "POST /v1/tools/mail/calls", &noisy.agent, Some(LARGEST_MAIL)).await;
        upload.send(100_000).await;
        uploads.push(upload.status());
    }
    // The room fits two, so one is turned away while the others hold it.
    let (turned_away, _, stalled) = futures_util::future::select_all(uploads.into_iter().map(Box::pin)).await;
    assert_eq!(turned_away, 429);
    quiet.call("k", json!({"customer": "x".repeat(500_000)})).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(futures_util::future::join_all(stalled).await, [400, 400]);

    let large = json!({"attachments": [attachment("scan.bin", &vec![7; 3 << 20])]});
    noisy.mail("k", large).await.is(202, json!({"status": "needs_confirmation"}));
    assert_eq!((shop.writes().len(), smtp.accepted().len()), (1, 0));
}

#[tokio::test]
async fn large_sends_count_as_several_and_a_page_of_large_operations_ends_early() {
    let stack = Stack::bare().with("WRITGATE_MAX_SENDS_IN_FLIGHT", 8).with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[json!({"request": {"max_response_bytes": 2 << 20}})]).await;
    let (other, other_shop) = start_on(&stack, &[]).await;
    shop.script([Way::Hold]);
    let mut calls = Vec::new();
    for number in 0..6 {
        calls.push(org.begin(&format!("k-{number}"), json!({"customer": number.to_string().repeat(900_000)})).await);
    }
    eventually("the first send", async || !shop.writes().is_empty()).await;
    other.call("k", order()).await.is(200, json!({"outcome": "saved"}));
    assert_eq!((shop.writes().len(), other_shop.writes().len()), (1, 1));

    shop.release();
    for call in &calls {
        org.until(call, json!({"outcome": "saved"})).await;
    }
    let (mut pages, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = org.get(&format!("/v1/operations?{after}")).await;
        pages.push(page["items"].as_array().unwrap().len());
        cursor = page["next_cursor"].as_str().map(|cursor| format!("cursor={cursor}"));
    }
    assert!(pages.len() > 1 && pages.iter().sum::<usize>() == 6 && shop.writes().len() == 6, "{pages:?}");
}

#[tokio::test]
async fn stalled_upstreams_fill_the_shared_places_and_another_organisation_still_sends() {
    let stack = Stack::bare().with("WRITGATE_MAX_SHARED_SENDS", 2).with_replica(&["serve"]);
    let ((stalled, slow_shop), (other, shop)) = (start_on(&stack, &[]).await, start_on(&stack, &[]).await);
    slow_shop.script(vec![Way::Hold; 14]);
    for number in 0..14 {
        stalled.begin(&format!("k-{number}"), json!({"quantity": number})).await;
    }
    eventually("its own places and the shared ones", async || slow_shop.writes().len() >= 10).await;
    other.call("k", order()).await.is(200, json!({"outcome": "saved"}));
    assert_eq!((slow_shop.writes().len(), shop.writes().len()), (10, 1));
    slow_shop.release();
    eventually("the queued ones", async || slow_shop.writes().len() == 14).await;
}

#[tokio::test]
async fn large_writes_that_are_approved_together_are_reported_as_decided() {
    let stack = Stack::bare().with("WRITGATE_LOG", "warn").with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[reviewed(), json!({"request": {"max_response_bytes": 2 << 20}})]).await;
    let mut form = "unmarked=approve".to_owned();
    for number in 0..10 {
        let held = org.call(&format!("k-{number}"), json!({"customer": number.to_string().repeat(1_000_000)})).await;
        form += &format!("&shown:{}={}", held.string("/id"), held.string("/confirmation/id"));
    }
    assert_eq!(Session::of(&org, &org.reviewer).await.send("POST", "/approvals/together", &form).await.status, 200);
    eventually("the sends", async || shop.writes().len() == 10).await;
}
