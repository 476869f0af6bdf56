//! Groups and linked documents: read before review, and again before sending.

use super::{held, sent};
use crate::support::*;

async fn start() -> (Org, Smtp, Shop) {
    let (org, smtp, shop) = (Org::create(Stack::shared()).await, Smtp::start().await, Shop::start(None).await);
    let read = |id: &str, input: &str, path: &str, map: Value| {
        json!({"id": id, "hidden": true, "request": {"method": "GET", "url": format!("{}{path}", shop.url), "map": map},
               "tool": {"description": "Lists.", "input_schema": {"properties": {input: {"type": "string"}}}}})
    };
    let email = json!({
        "groups": {"addresses": ["team-*@northwind.test"], "tool": "members", "members_path": "$.list"},
        "links": {"hosts": ["docs.northwind.test"], "tool": "sharing", "readers_path": "$.list"},
    });
    let members =
        read("members", "address", "/{group}", json!({"path": {"group": {"expr": "args.address.split('@')[0]"}}}));
    org.put_tools([members, read("sharing", "url", "/sharing", json!({})), smtp.tool(json!({"email": email}))]).await;
    (org, smtp, shop)
}

fn lists(shop: &Shop, name: &str, list: Value) {
    shop.answer(&format!("GET /{name}"), Reply::new(200, json!({"list": list})));
}

#[tokio::test]
async fn a_change_in_a_nested_group_or_in_sharing_needs_a_new_review() {
    let (org, smtp, shop) = start().await;
    lists(&shop, "team-a", json!(["buyer@northwind.test", "team-b@northwind.test"]));
    lists(&shop, "team-b", json!(["team-a@northwind.test"]));
    lists(&shop, "sharing", json!(["northwind.test"]));
    let text = "See https://docs.northwind.test/1042, and https://elsewhere.test/a.";
    let shown = |preview| json!({"status": "needs_confirmation", "confirmation": {"preview": preview}});
    let links = |shut_out| json!([{"url": "https://docs.northwind.test/1042", "cannot_read": shut_out}, {"sharing": "unchecked"}]);
    let first = org.mail("k", json!({"to": ["Team-A@northwind.test"], "text": text})).await;
    let first = first.is(202, shown(json!({"external": [], "links": links(json!([])), "groups": {"team-a@northwind.test": ["buyer@northwind.test"]}})));

    lists(&shop, "team-b", json!(["guest@elsewhere.test"]));
    let guest = json!(["guest@elsewhere.test"]);
    let second = org.confirm(&first).await.is(200, shown(json!({"external": guest, "links": links(guest.clone())})));
    lists(&shop, "sharing", json!(["anyone"]));
    let third = org.confirm(&second).await.is(200, shown(json!({"links": links(json!([]))})));
    assert!(smtp.accepted().is_empty());

    lists(&shop, "team-a", json!(["team-b@northwind.test", "buyer@northwind.test"]));
    org.confirm(&third).await.is(200, sent());
    assert_eq!(smtp.accepted()[0].recipients(), ["Team-A@northwind.test"]);
}

#[tokio::test]
async fn unknown_membership_stops_the_send_and_unknown_sharing_is_said() {
    let (org, smtp, shop) = start().await;
    let to_the_team = json!({"bcc": ["team-a@northwind.test"]});
    let answers =
        [(404, json!({})), (500, json!({})), (200, json!({})), (200, json!({"list": ["buyer@northwind.test", 7]}))];
    for (key, (status, body)) in answers.into_iter().enumerate() {
        shop.answer("GET /team-a", Reply::new(status, body));
        let ended = org.mail(&key.to_string(), to_the_team.clone()).await.is(424, json!({"outcome": "failed"}));
        assert!(ended.string("/error/message").contains("team-a@northwind.test"));
    }
    lists(&shop, "team-a", json!(["buyer@northwind.test"]));
    let waiting = org.mail("k", to_the_team).await.is(202, held());
    shop.answer("GET /team-a", Reply::new(403, json!({})));
    org.confirm(&waiting).await.is(200, json!({"outcome": "failed"}));
    assert!(smtp.accepted().is_empty());

    shop.answer("GET /sharing", Reply::new(404, json!({})));
    let linked = org.mail("linked", json!({"html": "<a href='https://docs.northwind.test/x'>It</a>"})).await;
    org.confirm(&linked.is(202, json!({"confirmation": {"preview": {"links": [{"sharing": "unchecked"}]}}})))
        .await
        .is(200, sent());
}

#[tokio::test]
async fn a_draft_outlasts_a_directory_that_cannot_be_read() {
    let (org, smtp, shop) = start().await;
    shop.answer("GET /team-a", Reply::new(200, json!({"list": "not a list"})));
    let draft = org.mail("k", json!({"action": "draft", "to": ["team-a@northwind.test"]})).await;
    org.act(&draft, "refresh", json!({})).await.is(200, json!({"status": "draft"}));
    lists(&shop, "team-a", json!(["buyer@northwind.test"]));
    org.confirm(&org.act(&draft, "refresh", json!({})).await.is(200, held())).await.is(200, sent());
    assert_eq!(smtp.accepted().len(), 1);
}
