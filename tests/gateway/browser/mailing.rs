//! An email's page: Edit, Keep draft and Send, and a message that tries to load, run and hide things.

use nix::sys::signal::Signal;
use writgate::local::{Tethered, scratch_folder};

use super::Browser;
use crate::support::*;

/// One black pixel.
const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

#[tokio::test]
async fn the_demos_supplier_reply_is_edited_kept_as_a_draft_and_sent() {
    let folder = scratch_folder(0o700).unwrap();
    let log = folder.path().join("log");
    let mut process = Tethered::spawn(BINARY, Signal::SIGINT, &log, |command| {
        command.arg("demo").env("WRITGATE_LISTEN", "127.0.0.1:0").env("WRITGATE_LOG", "off");
    })
    .unwrap();
    let printed = || std::fs::read_to_string(&log).unwrap().lines().find_map(|line| line.parse::<Value>().ok());
    process.wait_until("the demo", || printed().is_some()).unwrap();
    let demo = printed().unwrap()["data"].take();
    let told = |name: &str| demo[name].as_str().unwrap();
    let delivered = async || Answer::of(client().get(format!("{}/mail", told("shop_url")))).await["mail"].clone();

    let browser = Browser::at(told("mail_url")).await;
    for name in ["org", "email", "password"] {
        browser.fill(name, told(name)).await;
    }
    browser.click("button").await;
    browser.sees("#attachments", "6 x Aniseed Syrup", "mail").await;
    browser.click("#open-editor").await;
    browser.sees("#editor", "Keep northwind-order-1042.pdf", "mail-edit").await;
    browser.replace("text", "Friday", "Monday").await;
    browser.fill("cc", "not an address").await;
    browser.click("#edit").await;
    browser.waits_for("main", "is not one address").await;
    browser.fill("cc", "carrier@elsewhere.test").await;
    browser.click("#edit").await;
    browser.waits_for("#preview .external", "carrier@elsewhere.test External").await;
    browser.click("#keep-draft").await;
    browser.sees("#outcome", "Draft saved", "mail-draft").await;
    browser.click("#revive").await;
    browser.waits_for("#approve", "Send").await;
    assert_eq!(delivered().await, json!([]));
    browser.click("#approve").await;
    browser.sees("#outcome h2", "Sent", "mail-sent").await;
    browser.close().await;

    let mail = delivered().await;
    assert_eq!(
        [&mail[0]["to"], &mail[1]["to"], &mail[2]],
        [&json!("supplier@northwind.test"), &json!("carrier@elsewhere.test"), &Value::Null]
    );
    let message = mail_parser::MessageParser::default().parse(mail[0]["message"].as_str().unwrap()).unwrap();
    assert!(
        message.body_text(0).unwrap().contains("by Monday")
            && message.attachments().next().unwrap().decoded().starts_with(b"%PDF")
    );
}

#[tokio::test]
async fn an_html_part_shows_all_that_it_says_and_loads_nothing() {
    let (org, smtp, tracker) = (Org::create(Stack::shared()).await, Smtp::start().await, Shop::start(None).await);
    org.put_tools([smtp.tool(json!({}))]).await;
    let url = &tracker.url;
    let html = format!(
        "<style>p {{ background: url({url}/css) }}</style><script>fetch('{url}/run')</script></div></section></main>\
         <p>Pay <a href='{url}/pay'>at our bank</a>.<img src='{url}/pixel' alt=Logo><ul><li><div><li>Chai</div></ul>\
         <p style='display: none'>Hidden words</p><button id=approve>Fake</button><table><td>Open"
    );
    let files = [attachment("dot.gif", GIF), attachment("invoice\u{202e}fdp.exe", b"MZ\x90\0")];
    let waiting = org.mail("k", json!({"html": html, "bcc": ["audit@elsewhere.test"], "attachments": files})).await;

    let browser = Browser::signed_in(&org, &waiting.string("/confirmation/url")).await;
    browser.sees("#preview #attachments", "invoiceU+202Efdp.exe", "mail-html").await;
    let shown = browser.text("#html").await;
    assert!(["Hidden words", "/pay", "/pixel", "/css", "Open"].iter().all(|it| shown.contains(it)), "{shown}");
    let script = "return [document.querySelectorAll('#html :is(a, img, script, style, button)').length, document.querySelector('#attachments img').naturalWidth]";
    eventually("a thumbnail", async || browser.client.execute(script, vec![]).await.unwrap() == json!([0, 1])).await;
    browser.close().await;
    assert!(tracker.requests().is_empty() && smtp.accepted().is_empty());
}
