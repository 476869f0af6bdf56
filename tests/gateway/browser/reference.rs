//! The API's reference, for someone who has not signed in.

use super::Browser;
use crate::openapi::described;
use crate::support::*;

#[tokio::test]
async fn anyone_can_read_every_route_and_follow_every_link() {
    let browser = Browser::at(&format!("{}/reference", Stack::shared().replicas[0].url)).await;
    browser.sees("h1", "API reference", "reference").await;
    let call = browser.text("#post_tools_calls").await;
    for wanted in ["/v1/tools/{id}/calls", "Needs an agent key", "Idempotency-Key", "Prefer", "repeat_of", "424", "429"]
    {
        assert!(call.contains(wanted), "no {wanted} in {call}");
    }
    browser.click("#post_tools_calls a[href='#schema-Envelope']").await;
    browser.waits_for(":target", "key_expires_at").await;
    assert!(browser.text("#refusal-429").await.contains("Retry-After"));
    assert!(browser.text("#schema-ToolFile").await.contains("tools[].request.url"));

    let script = "const all = (it) => [...document.querySelectorAll(it)];
        return [all('.path').length, all('a[href^=\"#\"]').map(it => it.hash).filter(it => !document.getElementById(it.slice(1)))]";
    let (routes, broken_links) = (described().count(), [""; 0]);
    assert_eq!(browser.client.execute(script, vec![]).await.unwrap(), json!([routes, broken_links]));
    browser.close().await;
}
