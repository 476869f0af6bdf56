//! Searching operations, against a filter of all of them.

use rand::{RngExt, SeedableRng};

use crate::support::*;

async fn ids(org: &Org, token: &str, path: &str) -> Vec<Value> {
    let (mut ids, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page =
            org.send("GET", &format!("{path}&limit=4&cursor={after}"), token, json!({})).await.is(200, json!({}));
        ids.extend(page["items"].as_array().unwrap().iter().map(|item| item["id"].clone()));
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    ids
}

#[tokio::test]
async fn any_combination_of_filters_finds_what_matches_and_nothing_else() {
    let (org, shop) = start(&[]).await;
    let rule = json!({"request": {"circuit_breaker": {"threshold": 1000}}, "behavior": {"confirmation": {"auto_approve": "args.quantity > 0"}}});
    org.put("tools", json!({"tools": (["a", "b", "c"].map(|id| shop.tool(&[rule.clone(), json!({"id": id})])))}))
        .await
        .is(200, json!({}));
    let other = org.as_agent(&org.new_key(json!({"name": "other", "role": "agent"})).await.string("/key"));
    let (mut dice, mut all, mut times) = (rand::rngs::StdRng::seed_from_u64(5), Vec::new(), Vec::new());
    for n in 0..45 {
        // Each in a millisecond of its own.
        let began = writgate_engine::now();
        eventually("the clock", async || writgate_engine::now() > began).await;
        times.push(writgate_engine::now().to_string());
        let (tool, (agent, name)) = (
            ["a", "b", "c"][dice.random_range(0..3)],
            [(&org, "ordering agent"), (&other, "other")][dice.random_range(0..2)],
        );
        let (way, quantity) = match dice.random_range(0..6) {
            0 => (Some(Way::Drop), 1),
            1 => (Some(Way::Say(Reply::new(422, json!({})))), 1),
            2 => (None, 0),
            _ => (
                Some(Way::Say(Reply::new(
                    201,
                    json!({"id": (["7", "8"][dice.random_range(0..2)].to_owned() + &"0".repeat(dice.random_range(0..2) * 120)).chars().rev().collect::<String>()}),
                ))),
                1,
            ),
        };
        shop.script(way);
        let made = agent
            .call_with(
                tool,
                &format!("k{}", n / 2),
                json!({"arguments": {"customer": n.to_string(), "quantity": quantity}}),
            )
            .await;
        if made.status == 422 {
            shop.clear_script();
            continue;
        }
        let made = if quantity == 0 && n % 2 == 0 { org.act(&made, "cancel", json!({})).await } else { made };
        let mut facts = made.body;
        (facts["agent"], facts["n"]) = (name.into(), n.into());
        all.insert(0, facts);
    }

    let mut found_some = 0;
    for _ in 0..150 {
        let (like, [since, until]) = (
            &all[dice.random_range(0..all.len())],
            [0..30, 15..45].map(|range| dice.random_bool(0.3).then(|| dice.random_range(range))),
        );
        let names = ["tool", "agent", "idempotency_key", "record_id", "status", "outcome"];
        let names = Vec::from_iter(names.into_iter().filter(|name| dice.random_bool(0.3) && like[name].is_string()));
        let mut query = Vec::from_iter(names.iter().map(|name| format!("{name}={}", like[name].as_str().unwrap())));
        query.extend(
            [("since", since), ("until", until)]
                .iter()
                .filter_map(|(name, n): &(_, Option<usize>)| Some(format!("{name}={}", times[(*n)?]))),
        );
        let is_in_time = |n: usize| since.is_none_or(|since| n >= since) && until.is_none_or(|until| n < until);
        let matching = all.iter().filter(|it| {
            names.iter().all(|name| it[name] == like[name]) && is_in_time(it["n"].as_u64().unwrap() as usize)
        });
        let expected = Vec::from_iter(matching.map(|it| it["id"].clone()));
        assert_eq!(ids(&org, &org.admin, &format!("/v1/operations?{}", query.join("&"))).await, expected, "{query:?}");
        found_some += usize::from(!expected.is_empty());
    }
    assert!(found_some > 100);
}

#[tokio::test]
async fn mine_are_those_that_my_approval_would_count_for() {
    let (org, _shop) = start(&[reviewed()]).await;
    let policies = json!([
        {"name": "finance", "when": "args.quantity == 1", "review": {"group": "finance"}},
        {"name": "two", "when": "args.quantity >= 2", "review": {"approvals": 2}},
    ]);
    org.put("policies", json!({"policies": policies})).await.is(200, json!({}));
    let finance = org.member("reviewer", "finance").await;
    let mut held = Vec::new();
    for quantity in 0..5 {
        held.push(org.call(&format!("k{quantity}"), json!({"quantity": quantity})).await);
    }
    org.confirm(&held[2]).await.is(200, json!({"status": "needs_confirmation"}));
    finance.decide(&held[3], "edit", json!({"arguments": {"quantity": 30}})).await.is(200, json!({}));
    for (token, mine) in [(&org.reviewer, &[0, 3, 4][..]), (&finance.reviewer, &[0, 1, 2, 4]), (&org.admin, &[])] {
        assert_eq!(
            ids(&org, token, "/v1/confirmations?mine=true").await,
            Vec::from_iter(mine.iter().map(|n| held[*n]["id"].clone()))
        );
    }
}
