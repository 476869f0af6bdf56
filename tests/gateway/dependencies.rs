//! Look-ups that fill a tool's inputs, on the demo's own booking tool.

use crate::support::*;

fn offer(shop: &Shop, times: &[&str]) {
    let slots = Vec::from_iter(
        times
            .iter()
            .map(|time| json!({"id": format!("s{time}"), "label": time, "slot_token": format!("private-{time}")})),
    );
    shop.answer("GET /slots", Reply::new(200, json!({"slots": slots})));
}

async fn diary(times: &[&str], edits: &[(&str, &str)]) -> (Org, Shop) {
    diary_on(Stack::shared(), times, edits).await
}

pub async fn diary_on(stack: &Stack, times: &[&str], edits: &[(&str, &str)]) -> (Org, Shop) {
    let (org, shop) = start_on(stack, &[]).await;
    let file = include_str!("../../src/commands/demo/tools.yaml")
        .replace("SHOP_URL", &shop.url)
        .replace("timeout_ms: 1000", "timeout_ms: 30000");
    let file = edits.iter().fold(file, |file, (old, new)| file.replace(old, new));
    Answer::of(org.request("PUT", "/v1/admin/tools").bearer_auth(&org.admin).body(file)).await.is(200, json!({}));
    offer(&shop, times);
    (org, shop)
}

pub async fn book(org: &Org, key: &str, notes: &str) -> Answer {
    org.call_with("book_tasting", key, json!({"arguments": {"date": "2027-03-01", "notes": notes}})).await
}

async fn choose(org: &Org, offered: &Answer, choice: &Value) -> Answer {
    let path = format!("/v1/operations/{}/select", offered.string("/id"));
    org.send("POST", &path, &org.agent, json!({"selection_id": offered["selection"]["id"], "choice": choice})).await
}

#[tokio::test]
async fn a_booking_is_sent_once_after_its_approval_and_its_token_is_never_seen() {
    let (org, shop) = diary(&["10", "11"], &[]).await;
    let schema = org.get("/v1/tools/book_tasting").await.is(200, json!({"input_schema": {"required": ["date"]}}));
    org.call_with("book_tasting", "k", json!({"arguments": {"date": "x", "slot_token": "mine"}}))
        .await
        .refused(400, "INPUT_SCHEMA_VIOLATION");
    let offered = book(&org, "k", "window")
        .await
        .is(202, json!({"next": {"action": "select"}, "selection": {"options": [{"id": "s10"}, {"label": "11"}]}}));
    choose(&org, &offered, &json!("s12")).await.refused(400, "INPUT_SELECTION_INVALID");
    let held = choose(&org.elsewhere(), &offered, &json!("s11"))
        .await
        .is(200, json!({"confirmation": {"preview": {"time": "11", "notes": "window"}}}));
    choose(&org, &offered, &json!("s10")).await.refused(409, "INPUT_SELECTION_STALE");
    let page = Answer::of(
        org.request("GET", &format!("/operations/{}", held.string("/id")))
            .header("cookie", format!("writgate_session={}", org.reviewer)),
    )
    .await;
    assert!(shop.writes().is_empty());

    let saved = org.confirm(&held).await.is(200, json!({"outcome": "saved"}));
    org.confirm(&held).await.refused(409, "CONFIRMATION_STALE");
    assert_eq!(Vec::from_iter(shop.writes().iter().map(|write| write.json()["slot_token"].clone())), ["private-11"]);
    assert!(
        !schema.text.contains("slot_token")
            && [offered, held, saved, page].iter().all(|answer| !answer.text.contains("private-1"))
    );
}

#[tokio::test]
async fn a_confirmation_expires_with_its_slot() {
    let (org, shop) =
        diary(&["10"], &[("        map: {$.slot_token", "        ttl_ms: 0\n        map: {$.slot_token")]).await;
    let held = book(&org, "k", "").await.is(202, json!({"status": "needs_confirmation"}));
    org.confirm(&held).await.refused(409, "CONFIRMATION_STALE");
    offer(&shop, &["15"]);
    org.act(&held, "refresh", json!({})).await.is(200, json!({"confirmation": {"preview": {"time": "15"}}}));
    assert!(shop.writes().is_empty());
}

#[tokio::test]
async fn a_taken_slot_needs_a_new_review_and_none_is_failure() {
    let (org, shop) = diary(&["10"], &[]).await;
    let held = book(&org, "k", "").await;
    offer(&shop, &["15"]);
    shop.script([Way::Say(Reply::new(409, json!({})))]);
    let again =
        org.confirm(&held).await.is(200, json!({"id": held["id"], "confirmation": {"preview": {"time": "15"}}}));
    org.confirm(&held).await.refused(409, "CONFIRMATION_STALE");
    assert!(shop.orders().is_empty());
    org.confirm(&again).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(shop.orders()[0]["slot_token"], "private-15");
    offer(&shop, &[]);
    book(&org, "none", "other").await.is(424, json!({"outcome": "failed"}));
}

#[tokio::test]
async fn only_a_matching_option_is_chosen_by_itself_and_sensitive_ids_are_replaced() {
    let (org, shop) = diary(
        &["10", "11"],
        &[("facts: {time", "match: {input_path: $.notes, item_path: $.label}, id_sensitive: true, facts: {time")],
    )
    .await;
    book(&org, "1", "11").await.is(202, json!({"confirmation": {"preview": {"time": "11"}}}));
    offer(&shop, &["10"]);
    let offered = book(&org, "2", "12").await.is(202, json!({"selection": {"options": [{"label": "10"}]}}));
    choose(&org, &offered, &json!("s10")).await.refused(400, "INPUT_SELECTION_INVALID");
    choose(&org, &offered, &offered["selection"]["options"][0]["id"])
        .await
        .is(200, json!({"status": "needs_confirmation"}));
}

#[tokio::test]
async fn dependencies_nest_and_a_read_that_needs_a_choice_is_stored() {
    let branches = "  - id: branches\n    upstream: shop\n    tool: {description: Lists branches., input_schema: {}}\n    request: {method: GET, url: /branches}\n\n  - id: availability\n    \
                    depends_on: [{tool: branches, select: {items_path: $, id_path: $.id}}]";
    let by_branch = "query: {date: $.date, branch: {source: dependency, path: $.branches.id}}";
    let (org, shop) = diary(&["10"], &[("  - id: availability", branches), ("query: {date: $.date}", by_branch)]).await;
    shop.answer("GET /branches", Reply::new(200, json!([{"id": "north"}, {"id": "south"}])));
    choose(&org, &book(&org, "k", "").await, &json!("south")).await.is(200, json!({"status": "needs_confirmation"}));
    assert_eq!(shop.requests().last().unwrap().target, "/slots?branch=south&date=2027-03-01");

    let offered = org
        .call_with("availability", "", json!({"arguments": {"date": "x"}}))
        .await
        .is(202, json!({"status": "needs_selection"}));
    choose(&org, &offered, &json!("north"))
        .await
        .is(200, json!({"outcome": null, "data": {"slots": [{"label": "10", "slot_token": null}]}}));

    let circular = json!({"id": "branches", "upstream": "shop", "tool": {"description": "", "input_schema": {}}, "request": {"method": "GET", "url": "/"},
                          "depends_on": [{"tool": "availability", "arguments": {"date": "x"}}]});
    org.put("tools", json!({"tools": [circular]})).await.refused(422, "CONFIG_DEPENDENCY_CYCLE");
}
