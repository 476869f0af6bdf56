//! Single sign-on against a real provider, a forgotten password, and signing up.

use std::net::TcpStream;

use nix::sys::signal::Signal;
use writgate::local::{Tethered, scratch_folder};

use super::Browser;
use crate::support::*;

/// The provider takes any name as a login, and makes an address of what comes before a space.
async fn sign_on(browser: &Browser, org: &Org, login: &str) {
    browser.client.delete_all_cookies().await.unwrap();
    browser.go(&format!("{}/escalations", org.url)).await;
    browser.fill("org", &org.slug).await;
    browser.click("#sso").await;
    browser.fill("login", login).await;
    browser.fill("password", "anything").await;
    browser.click("button").await;
    browser.click("input[value=consent] + button").await;
}

#[tokio::test]
async fn single_sign_on_admits_the_invited_and_nobody_else() {
    let org = Org::create(Stack::shared()).await;
    let (port, folder) = (free_port(), scratch_folder(0o700).unwrap());
    let mut provider = Tethered::spawn("node", Signal::SIGKILL, &folder.path().join("log"), |command| {
        command
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gateway/browser/provider.mjs"))
            .args([port.to_string(), format!("{}/sso", org.url)]);
    })
    .unwrap();
    provider.wait_until("the provider", || TcpStream::connect(("127.0.0.1", port)).is_ok()).unwrap();
    org.put_secret("SSO", "the client's sample secret").await;
    let invited = org
        .send("POST", "/v1/admin/members", &org.admin, json!({"email": "finance@northwind.test", "role": "reviewer"}))
        .await;
    let by_password = org.member("viewer", "").await;

    let browser = Browser::signed_in(&org, "/settings").await;
    for (name, value) in
        [("issuer", format!("http://127.0.0.1:{port}/wrong").as_str()), ("client_id", "writgate"), ("secret", "SSO")]
    {
        browser.fill(name, value).await;
    }
    browser.click("[name=required]").await;
    browser.click("#save-sso").await;
    browser.sees("[role=alert]", "404", "settings").await;
    browser.replace("issuer", "/wrong", "").await;
    browser.click("#save-sso").await;
    browser.waits_for("[role=status]", "Saved").await;
    by_password.send("GET", "/v1/tools", &by_password.reviewer, json!({})).await.refused(401, "AUTH_REQUIRED");
    org.send("POST", "/v1/auth/accept", "", json!({"invite_token": invited["invite_token"], "password": PASSWORD}))
        .await
        .refused(403, "FORBIDDEN");
    org.login(PASSWORD).await.is(200, json!({}));

    for (login, words) in [
        ("stranger", "not a member here"),
        ("finance unverified", "no verified email"),
        ("Finance", "Nothing needs a person"),
        ("finance successor", "not a member here"),
        ("Finance", "finance@northwind.test"),
    ] {
        sign_on(&browser, &org, login).await;
        browser.waits_for("body", words).await;
    }
    org.send("DELETE", &format!("/v1/admin/members/{}", invited.string("/id")), &org.admin, json!({}))
        .await
        .is(200, json!({}));
    browser.waits_for("h1", "Sign in").await;
    browser.go("/sso?state=another&code=stolen").await;
    browser.sees("[role=alert]", "begun in another browser", "sso-refused").await;
    browser.close().await;
}

#[tokio::test]
async fn someone_signs_up_forgets_the_password_and_changes_it() {
    let relay = Relay::start().await;
    let stack = relay.serving(Stack::bare()).with("WRITGATE_SIGN_UP", "true").with_replica(&["serve"]);
    let browser = Browser::at(&format!("{}/sign-up", stack.replicas[0].url)).await;
    browser.sees("h1", "Create an organisation", "sign-up").await;
    let identify = async || {
        browser.fill("org", "northwind").await;
        browser.fill("email", "owner@northwind.test").await;
    };
    identify().await;
    browser.fill("password", PASSWORD).await;
    browser.click("button").await;
    browser.click("#sign-out").await;

    browser.click("a[href='/forgotten']").await;
    browser.sees("h1", "Forgotten password", "forgotten").await;
    identify().await;
    browser.click("button").await;
    browser.waits_for("[role=status]", "on its way").await;
    browser.go(relay.mail_to("owner@northwind.test", "new password").await.link()).await;
    browser.sees("h1", "Set a new password", "reset").await;
    browser.fill("password", "the second passphrase").await;
    browser.click("button").await;

    browser.click(".who").await;
    browser.fill("password", "the second passphrase").await;
    browser.fill("new_password", "the third passphrase").await;
    browser.click("main button").await;
    browser.sees("[role=status]", "Your password is changed", "account").await;
    browser.close().await;
}
