//! Changing the master key, one replica at a time.

use futures_util::{StreamExt, stream};
use writgate_engine::MasterKey;

use super::run;
use crate::support::*;

fn under(stack: Stack, key: &str, spare: &str) -> Stack {
    stack.with("WRITGATE_MASTER_KEY", key).with("WRITGATE_SPARE_MASTER_KEY", spare)
}

/// A tool for each kind of sealed value: a secret, what a refresh token has brought, and an end user's token.
async fn register(org: &Org, shop: &Shop) {
    for name in ["SHOP", "REFRESH"] {
        org.put_secret(name, &format!("sample-{name}")).await;
    }
    shop.answer(
        "POST /token",
        Reply::new(200, json!({"access_token": "sample-access", "refresh_token": "sample-next"})),
    );
    let oauth = json!({"type": "oauth2", "token_url": format!("{}/token", shop.url), "client_id": "me", "secret": "SHOP", "refresh_token_secret": "REFRESH"});
    let auths = [
        ("order", json!({"type": "bearer", "secret": "SHOP"})),
        ("oauth", oauth),
        ("user", json!({"type": "session"})),
    ];
    let tool = |(id, auth)| {
        shop.tool(&[reviewed(), json!({"id": id, "request": {"auth": auth, "allow_insecure_http": true}})])
    };
    org.put_tools(auths.map(tool)).await;
}

#[tokio::test]
async fn a_rotation_loses_nothing_changes_no_secret_and_cannot_be_ended_early() {
    let (old, new) = (MasterKey::generate(), MasterKey::generate());
    let mut stack = under(Stack::bare(), &old, &new).with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    register(&org, &shop).await;
    let call = async |org: &Org, tool, key| org.call_with(tool, key, json!({"arguments": {"customer": key}})).await;
    org.confirm(&call(&org, "oauth", "first").await).await.is(200, json!({"outcome": "saved"}));
    let host = org.new_key(json!({"role": "host"})).await.string("/key");
    let mint = async |session: u32| {
        let token = json!({"subject": "user", "session": session.to_string(), "auth": {"token": "sample-user"}});
        org.as_agent(&org.send("POST", "/v1/tokens", &host, token).await.string("/token"))
    };
    // More than are taken at once.
    let user = stream::iter(0..110).map(mint).buffered(8).collect::<Vec<_>>().await.remove(99);
    let waiting = [call(&org, "order", "k").await, call(&org, "oauth", "k").await, call(&user, "user", "k").await];
    let form = Session::of(&org, &org.reviewer).await;

    // Halfway through the swap, each replica takes what the other has made.
    stack = under(stack, &new, &old).with_replica(&["serve"]);
    let mut swapped = org.via(&stack.replicas[1]);
    user.via(&stack.replicas[1]).read(&waiting[2]).await.is(200, json!({}));
    assert_eq!(
        Session { org: swapped.clone(), ..form }.send("POST", "/logout", "").await.headers["location"],
        "/login"
    );
    swapped.reviewer = swapped.login(PASSWORD).await.string("/token");
    org.send("GET", "/v1/confirmations", &swapped.reviewer, json!({})).await.is(200, json!({}));
    swapped.put_secret("LATER", "sample-later").await;
    stack.replicas.remove(0);
    for alone in [&old, &new] {
        stack = under(stack, alone, "");
        assert!(run(&stack, "rekey").await.is(1, json!({})).text.contains("under two master keys"));
    }

    stack = under(stack, &new, &old);
    run(&stack, "rekey").await.is(0, json!({"data": {"resealed": 113, "already_current": 1, "unreadable": 0}}));
    run(&stack, "rekey").await.is(0, json!({"data": {"resealed": 0, "already_current": 114}}));
    stack = under(stack, &old, "");
    assert!(run(&stack, "rekey").await.is(1, json!({})).text.contains("not the key"));

    stack = under(stack, &new, "").with_replica(&["serve"]);
    let rotated = swapped.via(&stack.replicas[1]);
    user.via(&stack.replicas[1]).read(&waiting[2]).await.refused(401, "AUTH_REQUIRED");
    for held in &waiting {
        rotated.confirm(held).await.is(200, json!({"outcome": "saved"}));
    }
    let shown = Vec::from_iter(shop.writes()[2..].iter().map(|write| write.headers["authorization"].clone()));
    assert_eq!(shown, ["Bearer sample-SHOP", "Bearer sample-access", "Bearer sample-user"]);
}
