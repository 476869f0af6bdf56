//! Who may do what, and that tenants are apart.

use crate::support::*;

/// Each route that needs a credential, and who may use it.
const ROUTES: &[(&str, &str, &str)] = &[
    ("POST", "/v1/tools/{id}/calls", "agent token"),
    ("POST", "/mcp", "agent token"),
    ("GET", "/v1/tools", "agent token admin viewer reviewer owner"),
    ("GET", "/v1/tools/{id}", "agent token admin viewer reviewer owner"),
    ("GET", "/v1/operations", "agent token admin viewer reviewer owner"),
    ("GET", "/v1/operations/{id}", "agent token admin viewer reviewer owner"),
    ("GET", "/v1/operations/{id}/events", "agent token admin viewer reviewer owner"),
    ("POST", "/v1/operations/{id}/cancel", "agent token reviewer owner"),
    ("POST", "/v1/operations/{id}/escalate", "agent token reviewer owner"),
    ("POST", "/v1/operations/{id}/refresh", "agent token host reviewer owner"),
    ("POST", "/v1/operations/{id}/select", "agent token reviewer owner"),
    ("POST", "/v1/operations/{id}/recheck", "reviewer owner"),
    ("POST", "/v1/operations/{id}/resolve", "reviewer owner"),
    ("GET", "/v1/confirmations", "agent token admin viewer reviewer owner"),
    ("POST", "/v1/confirmations/{id}/confirm", "host reviewer owner"),
    ("POST", "/v1/confirmations/{id}/reject", "host reviewer owner"),
    ("POST", "/v1/confirmations/{id}/edit", "host reviewer owner"),
    ("POST", "/v1/tokens", "host"),
    ("PUT", "/v1/admin/policies", "admin owner"),
    ("POST", "/v1/admin/members", "admin owner"),
    ("PUT", "/v1/admin/tools", "admin owner"),
    ("PUT", "/v1/admin/secrets/{name}", "admin owner"),
    ("GET", "/v1/admin/keys", "admin owner"),
    ("POST", "/v1/admin/keys", "admin owner"),
    ("DELETE", "/v1/admin/keys/{id}", "admin owner"),
    ("PUT", "/v1/admin/pause", "admin owner"),
    ("POST", "/v1/auth/logout", "viewer reviewer owner"),
];
const OPEN_ROUTES: &[&str] = &["/healthz", "/readyz", "/v1/auth/login", "/v1/auth/accept"];

#[tokio::test]
async fn every_route_admits_its_roles_and_no_other() {
    for declared in
        include_str!("../../api/src/lib.rs").split("at(\"").skip(1).filter_map(|rest| rest.split('"').next())
    {
        assert!(
            OPEN_ROUTES.contains(&declared) || ROUTES.iter().any(|(_, path, _)| *path == declared),
            "{declared} has no test"
        );
    }
    let org = Org::create(Stack::shared()).await;
    let host = org.new_key(json!({"role": "host"})).await.string("/key");
    let token = org.send("POST", "/v1/tokens", &host, json!({"subject": "u", "session": "s"})).await.string("/token");
    let (viewer, reviewer) = (org.member("viewer", "").await.reviewer, org.member("reviewer", "").await.reviewer);
    let holders = [
        ("agent", &org.agent),
        ("token", &token),
        ("host", &host),
        ("admin", &org.admin),
        ("viewer", &viewer),
        ("reviewer", &reviewer),
        ("owner", &org.reviewer),
    ];
    let forged = format!("{}AAAA", &org.admin[..org.admin.len() - 4]);
    for (method, path, allowed) in ROUTES {
        let path = path.replace("{id}", "x").replace("{name}", "X");
        for token in ["", "nonsense", &forged] {
            org.send(method, &path, token, json!({})).await.refused(401, "AUTH_REQUIRED");
        }
        for (role, token) in holders {
            let status = org.send(method, &path, token, json!({})).await.status;
            assert!(
                status != 401 && status < 500 && (status == 403) != allowed.split(' ').any(|it| it == role),
                "{role}: {method} {path} gave {status}"
            );
        }
    }
    org.elsewhere().send("GET", "/v1/tools", &org.reviewer, json!({})).await.refused(401, "AUTH_REQUIRED");
}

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
