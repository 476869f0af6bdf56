//! Who may do what, and that tenants are apart.

use crate::support::*;

#[tokio::test]
async fn nothing_of_one_tenant_or_scope_reaches_another() {
    let (ours, shop) = start(&[reviewed()]).await;
    let (theirs, _their_shop) = start(&[]).await;
    let held = ours.call("k", order()).await;
    theirs.call("k", order()).await.is(200, json!({"replayed": false}));
    let narrow = ours.as_agent(&ours.new_key(json!({"role": "agent", "tools": ["refund_*"]})).await.string("/key"));

    for stranger in [&theirs, &narrow] {
        stranger.read(&held).await.refused(404, "NOT_FOUND");
        stranger.get(&format!("/v1/operations/{}/events", held.string("/id"))).await.refused(404, "NOT_FOUND");
        stranger
            .send("POST", &format!("/v1/operations/{}/cancel", held.string("/id")), &stranger.agent, json!({}))
            .await
            .refused(404, "NOT_FOUND");
        for list in ["/v1/operations", "/v1/operations?idempotency_key=k", "/v1/confirmations"] {
            assert!(!stranger.get(list).await.is(200, json!({})).text.contains(&held.string("/id")));
        }
    }
    narrow.call("k", order()).await.refused(404, "NOT_FOUND");
    theirs.confirm(&held).await.refused(409, "CONFIRMATION_STALE");
    theirs
        .send("DELETE", &format!("/v1/admin/keys/{}", ours.agent_id), &theirs.admin, json!({}))
        .await
        .refused(404, "NOT_FOUND");
    ours.read(&held).await.is(200, json!({"status": "needs_confirmation"}));
    assert!(shop.requests().is_empty());
}

#[tokio::test]
async fn guessing_a_password_is_cut_short() {
    let org = Org::create(Stack::shared()).await;
    for _ in 0..10 {
        org.login("a wrong passphrase").await.refused(401, "AUTH_REQUIRED");
    }
    assert_eq!(org.login(PASSWORD).await.refused(429, "RATE_LIMITED").headers["retry-after"], "300");
}

#[tokio::test]
async fn a_page_decides_nothing_without_a_session_and_its_own_form() {
    let (org, shop) = start(&[reviewed()]).await;
    let held = org.call("k", order()).await;
    let page = format!("/operations/{}", held.string("/id"));
    let with_cookie = |method, path: &str, token: &str| {
        org.request(method, path).header("cookie", format!("writgate_session={token}"))
    };
    for token in ["", &org.admin] {
        let answer = Answer::of(with_cookie("GET", &page, token)).await;
        assert!(answer.status == 303 && !answer.text.contains("ALFKI"));
    }
    let shown = Answer::of(with_cookie("GET", &page, &org.reviewer)).await;
    assert!(shown.headers["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'"));
    let token = shown.text.split("name=\"form_token\" value=\"").nth(1).unwrap().split('"').next().unwrap();
    let other_session = org.login(PASSWORD).await.string("/token");
    let approve = async |session: &str, token: &str, site: &str| {
        let form = format!("confirmation={}&form_token={token}", held.string("/confirmation/id"));
        let post = with_cookie("POST", &format!("{page}/approve"), session)
            .header("content-type", "application/x-www-form-urlencoded");
        Answer::of(post.header("sec-fetch-site", site).body(form)).await.status
    };
    for (session, token, site) in [
        (&org.reviewer, "", "same-origin"),
        (&other_session, token, "same-origin"),
        (&org.reviewer, token, "cross-site"),
    ] {
        assert_eq!(approve(session, token, site).await, 403);
    }
    assert!(shop.requests().is_empty());
    assert_eq!(approve(&org.reviewer, token, "same-origin").await, 303);
    org.until(&held, json!({"outcome": "saved"})).await;
}
