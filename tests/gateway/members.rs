//! Members, passwords and keys: each change holds at once, on every replica.

use crate::support::*;

async fn find(org: &Org, role: &str) -> String {
    let members = org.admin_get("members").await;
    let member = members["items"].as_array().unwrap().iter().find(|member| member["role"] == role).unwrap();
    format!("/v1/admin/members/{}", member["id"].as_str().unwrap())
}

#[tokio::test]
async fn a_change_of_role_or_group_and_a_removal_hold_at_once() {
    let (org, shop) = start(&[reviewed()]).await;
    org.put("policies", json!({"policies": [{"name": "all", "review": {"group": "finance"}}]})).await;
    let (member, held) = (org.member("reviewer", "finance").await.elsewhere(), org.call("k", order()).await);
    let path = find(&org, "reviewer").await;
    for change in [json!({"role": "viewer"}), json!({"role": "reviewer", "groups": ["sales"]})] {
        org.send("PATCH", &path, &org.admin, change).await.is(200, json!({}));
        member.confirm(&held).await.refused(403, "FORBIDDEN");
    }
    org.admin_get("groups").await.is(
        200,
        json!({"items": [{"name": "finance", "reviewers": 0, "policies": ["all"]}, {"name": "sales", "reviewers": 1}]}),
    );
    org.send("PATCH", &path, &org.admin, json!({"groups": [" Finance "]}))
        .await
        .is(200, json!({"role": "reviewer", "groups": ["finance"]}));
    org.send("DELETE", &path, &org.admin, json!({})).await.is(200, json!({}));
    member.confirm(&held).await.refused(401, "AUTH_REQUIRED");
    assert!(shop.requests().is_empty());
}

#[tokio::test]
async fn only_an_owner_touches_an_owner_and_the_last_one_stays() {
    let org = Org::create(Stack::shared()).await;
    let (manager, owner) = (org.member("admin", "").await.reviewer, find(&org, "owner").await);
    let other = find(&org, "admin").await;
    let second = json!({"email": "second@northwind.test", "role": "owner"});
    org.send("POST", "/v1/admin/members", &org.reviewer, second).await.is(200, json!({}));
    for token in [&org.admin, &manager] {
        org.send("DELETE", &owner, token, json!({})).await.refused(403, "FORBIDDEN");
        org.send("PATCH", &other, token, json!({"role": "owner"})).await.refused(403, "FORBIDDEN");
        org.send("POST", "/v1/admin/members", token, json!({"email": "second@northwind.test", "role": "viewer"}))
            .await
            .refused(403, "FORBIDDEN");
    }
    org.send("PATCH", &owner, &org.reviewer, json!({"role": "admin"})).await.refused(409, "STATE_CONFLICT");
    org.send("PATCH", &other, &org.reviewer, json!({"role": "owner"})).await.is(200, json!({}));
    let (first, second) = tokio::join!(
        org.send("DELETE", &owner, &manager, json!({})),
        org.send("DELETE", &other, &org.reviewer, json!({}))
    );
    assert!((first.status == 200) != (second.status == 200), "{} {}", first.text, second.text);
}

#[tokio::test]
async fn a_reset_link_works_once_ends_every_session_and_tells_a_stranger_nothing() {
    let relay = Relay::start().await;
    let stack = relay
        .serving(Stack::bare())
        .with("WRITGATE_PUBLIC_URL", "http://writgate.northwind.test")
        .with_replica(&["serve"]);
    let org = Org::create(&stack).await;
    for email in ["nobody@northwind.test", " OWNER@northwind.test", "owner@northwind.test"] {
        assert_eq!(
            org.send("POST", "/v1/auth/reset", "", json!({"org": org.slug, "email": email}))
                .await
                .is(200, json!({}))
                .text,
            "{}"
        );
    }
    let mail = relay.mail_to("owner@northwind.test", "new password").await;
    let token = mail.link().strip_prefix("http://writgate.northwind.test/reset?token=").unwrap();
    let reset = async |password: &str| {
        org.send("POST", "/v1/auth/accept", "", json!({"invite_token": token, "password": password})).await
    };
    reset("short").await.refused(400, "INPUT_INVALID");
    reset("another long passphrase").await.is(200, json!({}));
    reset("yet another long passphrase").await.refused(401, "AUTH_REQUIRED");
    org.send("GET", "/v1/tools", &org.reviewer, json!({})).await.refused(401, "AUTH_REQUIRED");
    org.login(PASSWORD).await.refused(401, "AUTH_REQUIRED");
    org.login("another long passphrase").await.is(200, json!({}));
    assert!(!org.admin_get("deliveries").await.text.contains(token) && !stack.log().contains(token));
}

#[tokio::test]
async fn behind_https_cookies_are_secure_and_bound_to_the_host() {
    let stack = Stack::bare().with("WRITGATE_PUBLIC_URL", "https://writgate.northwind.test").with_replica(&["serve"]);
    let org = Org::create(&stack).await;
    let page = Answer::of(org.request("GET", "/login")).await;
    let (cookie, token) =
        (page.headers["set-cookie"].to_str().unwrap(), page.text.split("form_token\" value=\"").nth(1).unwrap());
    let visitor =
        Session { org: org.clone(), cookie: cookie.split(';').next().unwrap().into(), form_token: token[..64].into() };
    let form = format!("org={}&email=owner@northwind.test&password={PASSWORD}&next=//elsewhere.test", org.slug);
    let answer = visitor.send("POST", "/login", &form).await;
    let cookie = answer.headers["set-cookie"].to_str().unwrap();
    assert!(
        cookie.starts_with("__Host-writgate_session=")
            && ["Secure", "HttpOnly", "SameSite=Lax"].iter().all(|it| cookie.contains(it)),
        "{cookie}"
    );
    assert_eq!(answer.headers["location"], "/");
    org.send("POST", "/v1/auth/sign-up", "", json!({"org": "new", "email": "a@northwind.test", "password": PASSWORD}))
        .await
        .refused(404, "NOT_FOUND");
}

#[tokio::test]
async fn a_rotated_key_keeps_its_operations_and_its_old_text_ends_with_the_overlap() {
    let (org, shop) = start(&[reviewed()]).await;
    let held = org.elsewhere().call("k", order()).await;
    let rotate = async |id: &str, body| {
        org.send("POST", &format!("/v1/admin/keys/{id}/rotate"), &org.admin, body).await.string("/key")
    };
    let second = org.as_agent(&rotate(&org.agent_id, json!({"overlap": "1h"})).await).elsewhere();
    for (n, agent) in [&org, &second].into_iter().enumerate() {
        agent.call(&format!("both-{n}"), json!({"quantity": n})).await.is(202, json!({}));
    }
    let third = org.as_agent(&rotate(&org.agent_id, json!({})).await);
    for agent in [&org, &second] {
        agent.call("late", json!({"quantity": 9})).await.refused(401, "AUTH_REQUIRED");
    }
    third.confirm(&third.read(&held).await).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(shop.orders().len(), 1);

    let host = org.new_key(json!({"role": "host"})).await;
    let token = org
        .send("POST", "/v1/tokens", &host.string("/key"), json!({"subject": "u", "session": "s"}))
        .await
        .string("/token");
    rotate(&host.string("/id"), json!({})).await;
    org.as_agent(&token).call("minted", order()).await.refused(401, "AUTH_REQUIRED");
}

#[tokio::test]
async fn a_key_expires_and_says_when_it_was_last_used() {
    let (org, _shop) = start(&[]).await;
    org.new_key(json!({"role": "agent", "expires_at": "2020-01-01"})).await.refused(400, "INPUT_INVALID");
    let soon = (writgate_engine::now() + std::time::Duration::from_secs(3)).to_string();
    let brief = org.as_agent(&org.new_key(json!({"role": "agent", "expires_at": soon})).await.string("/key"));
    org.get("/v1/tools").await.is(200, json!({}));
    org.new_key(json!({"role": "host"})).await;
    let keys =
        org.admin_get("keys").await.is(200, json!({"items": [{}, {}, {"expires_at": soon}, {"last_used_at": null}]}));
    assert!(keys["items"][1]["last_used_at"].is_string() && !keys.text.contains("wg_"));
    eventually("its expiry", async || brief.get("/v1/tools").await.status == 401).await;
}

#[tokio::test]
async fn an_invitations_link_ends_with_its_authors_standing_and_never_becomes_an_owners() {
    let org = Org::create(Stack::shared()).await;
    let (manager, key) = (org.member("admin", "").await.reviewer, org.new_key(json!({"role": "admin"})).await);
    let mut invited = Vec::new();
    for (n, author) in [&manager, &key.string("/key"), &org.admin, &org.admin].into_iter().enumerate() {
        invited.push(
            org.send(
                "POST",
                "/v1/admin/members",
                author,
                json!({"email": format!("m{n}@northwind.test"), "role": "viewer"}),
            )
            .await,
        );
    }
    org.send("PATCH", &find(&org, "admin").await, &org.admin, json!({"role": "reviewer"})).await.is(200, json!({}));
    org.send("DELETE", &format!("/v1/admin/keys/{}", key.string("/id")), &org.admin, json!({}))
        .await
        .is(200, json!({}));
    for (invitation, role) in invited[2..].iter().zip(["owner", "reviewer"]) {
        org.send(
            "PATCH",
            &format!("/v1/admin/members/{}", invitation.string("/id")),
            &org.reviewer,
            json!({"role": role}),
        )
        .await
        .is(200, json!({}));
    }
    for (invitation, status) in invited.iter().zip([401, 401, 401, 200]) {
        org.send(
            "POST",
            "/v1/auth/accept",
            "",
            json!({"invite_token": invitation["invite_token"], "password": PASSWORD}),
        )
        .await
        .is(status, json!({}));
    }
}
