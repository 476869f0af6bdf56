//! How upstreams are reached: secrets, OAuth, TLS, proxies and the address filter.

use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::support::*;

const SECRET: &str = "the/shop+credential";

fn auth(auth: Value) -> Value {
    json!({"request": {"auth": auth, "allow_insecure_http": true}})
}

#[tokio::test]
async fn a_secret_is_sent_and_is_nowhere_else_even_when_echoed() {
    let (org, shop) = start(&[]).await;
    org.put_secret("SHOP", &format!("{SECRET}\n")).await;
    shop.route("POST /orders", |request| Some(Way::Say(Reply::new(401, json!({"you_sent": request.headers})))));
    let basic = "bWU6dGhlL3Nob3ArY3JlZGVudGlhbA==";
    for (n, (kind, header, sent)) in [
        (json!({"type": "bearer"}), "authorization", format!("Bearer {SECRET}")),
        (json!({"type": "api-key", "header": "X-Api-Key"}), "x-api-key", SECRET.into()),
        (json!({"type": "basic", "username": "me"}), "authorization", format!("Basic {basic}")),
    ]
    .into_iter()
    .enumerate()
    {
        org.register(&shop, &[auth(kind), auth(json!({"secret": "SHOP"}))]).await.is(200, json!({}));
        let failed = org.call(&n.to_string(), order()).await.is(424, json!({}));
        assert_eq!(shop.writes()[n].headers[header], sent);
        assert!(
            failed.text.contains("[hidden]") && !failed.text.contains(SECRET) && !failed.text.contains(basic),
            "{}",
            failed.text
        );
    }
    let stored = "SELECT count(*) FROM (SELECT sealed FROM secret UNION ALL SELECT plan || call || request_body FROM operation UNION ALL
                  SELECT progress FROM result UNION ALL SELECT entries FROM event) AS stored (bytes) WHERE position($1 IN bytes) > 0";
    let copies: i64 = sqlx::query_scalar(stored)
        .bind(SECRET.as_bytes())
        .fetch_one(&mut Stack::shared().database().await)
        .await
        .unwrap();
    assert!(copies == 0 && !Stack::shared().log().contains(SECRET));
}

#[tokio::test]
async fn a_refresh_token_is_used_once_however_many_replicas_need_it() {
    let (org, shop) = start(&[]).await;
    org.put_secret("CLIENT", "client secret").await;
    org.put_secret("REFRESH", "refresh-0").await;
    let client = json!({"type": "oauth2", "token_url": format!("{}/token", shop.url), "client_id": "me", "secret": "CLIENT", "refresh_token_secret": "REFRESH", "client_auth": "body"});
    org.register(&shop, &[auth(client)]).await.is(200, json!({}));
    // The number of grants so far, and the lowest that is still good.
    let grants = Arc::new(Mutex::new((0, 1)));
    let (issuer, checker) = (Arc::clone(&grants), Arc::clone(&grants));
    shop.route("POST /token", move |request| {
        let count = &mut issuer.lock().0;
        assert_eq!(
            str::from_utf8(&request.body).unwrap(),
            format!("grant_type=refresh_token&refresh_token=refresh-{count}&client_id=me&client_secret=client+secret")
        );
        *count += 1;
        Some(Way::Say(Reply::new(
            200,
            json!({"access_token": format!("access-{count}"), "refresh_token": format!("refresh-{count}")}),
        )))
    });
    shop.route("POST /orders", move |request| {
        (request.headers["authorization"] != format!("Bearer access-{}", checker.lock().1))
            .then(|| Way::Say(Reply::new(401, json!({}))))
    });

    let replicas = [org.clone(), org.elsewhere()];
    for round in 1..=2 {
        grants.lock().1 = round;
        let keys = Vec::from_iter((0..8).map(|n| format!("{round}-{n}")));
        for answer in
            join_all(keys.iter().enumerate().map(|(n, key)| replicas[n % 2].call(key, json!({"customer": key})))).await
        {
            answer.is(200, json!({"outcome": "saved"}));
        }
        assert_eq!((grants.lock().0, shop.orders().len()), (round, 8 * round));
    }
}

#[tokio::test]
async fn a_refused_client_is_a_failure_with_nothing_sent() {
    let (org, shop) = start(&[]).await;
    org.put_secret("CLIENT", "client secret").await;
    org.register(&shop, &[auth(json!({"type": "oauth2", "token_url": format!("{}/token", shop.url), "client_id": "me", "secret": "CLIENT", "scope": "orders"}))]).await;
    shop.answer("POST /token", Reply::new(401, json!({"error": "invalid_client"})));
    assert!(org.call("k", order()).await.is(424, json!({})).text.contains("invalid_client"));
    let [request] = &shop.requests()[..] else { panic!() };
    assert_eq!(
        (&request.body[..], request.headers["authorization"].as_str()),
        (&b"grant_type=client_credentials&scope=orders"[..], "Basic bWU6Y2xpZW50K3NlY3JldA==")
    );
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_where_named_and_a_client_certificate_is_shown() {
    let (org, authority) = (Org::create(Stack::shared()).await, Authority::new());
    let shop = Shop::start(Some(authority.acceptor(true))).await;
    org.put_secret("CA", &authority.pem()).await;
    org.put_secret("IDENTITY", &authority.client_pem()).await;
    org.register(&shop, &[json!({"request": {"retry": {"attempts": 1}}})]).await;
    org.call("untrusted", order()).await.is(424, json!({"outcome": "failed"}));
    org.register(&shop, &[json!({"request": {"tls": {"ca_secret": "CA", "client_cert_secret": "IDENTITY"}}})]).await;
    org.call("trusted", order()).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test]
async fn loopback_is_refused_by_default_and_only_a_named_proxy_is_used() {
    let proxy = Shop::start(None).await;
    let stack = Stack::bare()
        .with("WRITGATE_EGRESS_ALLOW", "")
        .with("WRITGATE_EGRESS_PROXIES", &proxy.url)
        .with("HTTP_PROXY", &proxy.url)
        .with_replica(&["serve"]);
    let (org, mut shop) = (Org::create(&stack).await, Shop::start(None).await);
    org.register(&shop, &[]).await.refused(422, "CONFIG_URL_INVALID");
    shop.url = shop.url.replace("127.0.0.1", "localhost");
    org.register(&shop, &[]).await.is(200, json!({}));
    assert!(org.call("direct", order()).await.is(424, json!({})).text.contains("WRITGATE_EGRESS_ALLOW"));
    assert!(shop.requests().is_empty() && proxy.requests().is_empty());

    org.register(&shop, &[json!({"request": {"proxy": shop.url}})]).await.refused(422, "CONFIG_URL_INVALID");
    org.register(&shop, &[json!({"request": {"proxy": proxy.url}})]).await.is(200, json!({}));
    org.call("proxied", order()).await.is(200, json!({}));
    assert_eq!(proxy.writes()[0].target, format!("{}/orders", shop.url));
}

#[tokio::test]
async fn a_visitor_is_not_shown_the_client_secret_that_an_identity_provider_echoes() {
    let (org, provider) = (Org::create(Stack::shared()).await, Shop::start(None).await);
    let at = |path: &str| format!("{}/{path}", provider.url);
    let about = json!({
        "issuer": provider.url, "authorization_endpoint": at("authorize"), "token_endpoint": at("token"), "jwks_uri": at("keys"),
        "response_types_supported": ["code"], "subject_types_supported": ["public"], "id_token_signing_alg_values_supported": ["RS256"],
    });
    provider.answer("GET /.well-known/openid-configuration", Reply::new(200, about));
    provider.answer("GET /keys", Reply::new(200, json!({"keys": []})));
    provider.route("POST /token", |request| {
        let words = format!("{SECRET} in {} is wrong", request.headers["authorization"]);
        Some(Way::Say(Reply::new(400, json!({"error": "invalid_client", "error_description": words}))))
    });
    org.put_secret("SSO", SECRET).await;
    let sso = json!({"issuer": provider.url, "client_id": "me", "secret": "SSO"});
    assert!(org.send("PUT", "/v1/admin/sso", &org.reviewer, sso).await.status < 300);

    let visitor = Session::of_visitor(&org).await;
    let leaving = visitor.send("POST", "/sso", &format!("org={}", org.slug)).await;
    let state = leaving.text.split("state=").nth(1).unwrap().split(['&', '"']).next().unwrap();
    let cookie = leaving.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().into();
    let page = Session { cookie, ..visitor }.send("GET", &format!("/sso?state={state}&code=any"), "").await.text;
    assert!(page.contains("[hidden] in Basic [hidden] is wrong"), "{page}");
}
