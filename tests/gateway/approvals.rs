//! Nothing is sent without its approval, and a change takes hold at once.

use futures_util::future::join_all;

use crate::support::*;

/// At least two have decided before either commits.
async fn raced(stack: &Stack, decisions: impl Iterator<Item = impl Future<Output = Answer>>) -> Vec<Answer> {
    let mut locker = stack.database().await;
    sqlx::raw_sql("BEGIN; SELECT FROM open_work FOR UPDATE").execute(&mut locker).await.unwrap();
    let release = async {
        let waiters = || sqlx::query_scalar::<_, i64>("SELECT count(*) FROM pg_locks WHERE NOT granted");
        eventually("two commits", async || waiters().fetch_one(&mut locker).await.unwrap() >= 2).await;
        sqlx::raw_sql("COMMIT").execute(&mut locker).await.unwrap();
    };
    tokio::join!(join_all(decisions), release).0
}

#[tokio::test]
async fn of_reviewers_who_race_one_decides() {
    let stack = Stack::bare().with_replica(&["serve"]).with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[reviewed()]).await;
    let held = org.call("k", order()).await.is(
        202,
        json!({"status": "needs_confirmation", "next": {"action": "wait"}, "confirmation": {"preview": order()}}),
    );
    assert!(shop.requests().is_empty());
    let replicas = [org.clone(), org.via(&stack.replicas[1])];
    let decisions = raced(&stack, (0..10).map(|n| replicas[n % 2].confirm(&held))).await;
    assert_eq!(decisions.iter().filter(|decision| decision.has(&json!({"code": "CONFIRMATION_STALE"}))).count(), 9);
    assert_eq!(shop.writes().len(), 1);
    assert_eq!(org.trail(&held).await, "received confirmation_requested approved sent settled");
}

#[tokio::test]
async fn of_edits_that_race_the_winners_request_is_sent() {
    let stack = Stack::bare().with_replica(&["serve"]).with_replica(&["serve"]);
    // Whatever its quantity, it is the same write, so no guard keeps the edits apart.
    let (org, shop) =
        start_on(&stack, &[reviewed(), json!({"behavior": {"duplicates": {"by": ["$.customer"]}}})]).await;
    let (held, replicas) = (org.call("k", order()).await, [org.clone(), org.via(&stack.replicas[1])]);
    let arguments = |n: usize| json!({"customer": order()["customer"], "quantity": 100 + n});
    let edit = |n: usize| replicas[n % 2].decide(&held, "edit", json!({"arguments": arguments(n)}));
    let edits = raced(&stack, (0..10).map(edit)).await;
    let winners = Vec::from_iter((0..10).filter(|&n| edits[n].status == 200));
    assert_eq!(winners.len(), 1);
    org.confirm(&edits[winners[0]]).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(Vec::from_iter(shop.orders().iter().map(|it| it["quantity"].clone())), [json!(100 + winners[0])]);
}

#[tokio::test]
async fn of_choices_that_race_the_winners_request_is_sent() {
    let stack = Stack::bare().with_replica(&["serve"]).with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    let offered = ["ALFKI", "BONAP"];
    shop.answer("GET /customers", Reply::new(200, json!(offered.map(|id| json!({"id": id})))));
    let customers = json!({"id": "customers", "hidden": true, "tool": {"description": "Lists them.", "input_schema": {}},
        "request": {"method": "GET", "url": format!("{}/customers", shop.url), "allow_insecure_http": true}});
    let chosen = json!({"depends_on": [
        {"tool": "customers", "select": {"items_path": "$", "id_path": "$.id"}, "map": {"$.customer": "$.id"}}]});
    org.put("tools", json!({"tools": [customers, shop.tool(&[chosen, reviewed()])]})).await.is(200, json!({}));
    let asking = org.call("k", json!({})).await.is(202, json!({"status": "needs_selection"}));
    let replicas = [org.clone(), org.via(&stack.replicas[1])];
    let choice = |n: usize| json!({"selection_id": asking["selection"]["id"], "choice": offered[n]});
    let choices = raced(&stack, (0..2).map(|n| replicas[n].act(&asking, "select", choice(n)))).await;
    let winner = choices.iter().position(|choice| choice.status == 200).unwrap();
    org.confirm(&choices[winner]).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(shop.writes()[0].json()["customer"], offered[winner]);
}

#[tokio::test]
async fn a_caller_waiting_on_another_replica_hears_of_the_decision() {
    let (org, _shop) = start(&[reviewed()]).await;
    let (held, other) = (org.call("k", order()).await, org.elsewhere());
    let path = format!("/v1/operations/{}", held.string("/id"));
    let (waited, _) = tokio::join!(other.send("GET", &path, &org.agent, json!({})), org.confirm(&held));
    waited.is(200, json!({"outcome": "saved"}));
}

#[tokio::test]
async fn what_is_rejected_cancelled_or_left_is_never_sent() {
    let (org, shop) = start(&[reviewed()]).await;
    let rejected = org.call("1", order()).await;
    org.decide(&rejected, "reject", json!({"reason": "wrong customer"})).await.is(200, json!({"status": "rejected"}));
    org.call("1", order()).await.is(424, json!({"error": {"message": "wrong customer"}, "next": {"action": "stop"}}));
    assert!(org.call("again", order()).await.refused(409, "DUPLICATE_SUSPECTED").text.contains("wrong customer"));

    let cancelled = org.call("2", json!({})).await;
    org.act(&cancelled, "cancel", json!({})).await.is(200, json!({"status": "cancelled"}));
    org.confirm(&cancelled).await.refused(409, "CONFIRMATION_STALE");

    org.register(&shop, &[reviewed(), json!({"behavior": {"confirmation": {"review_within": "50ms"}}})]).await;
    org.until(&org.call("3", json!({})).await, json!({"status": "expired", "outcome": "failed"})).await;
    assert!(shop.requests().is_empty());
}

#[tokio::test]
async fn a_changed_tool_or_secret_brings_a_new_confirmation_and_an_unchanged_one_does_not() {
    let (org, shop) = start(&[]).await;
    let auth = json!({"request": {"auth": {"type": "bearer", "secret": "SHOP"}, "allow_insecure_http": true}});
    org.put_secret("SHOP", "first-account").await;
    org.register(&shop, &[reviewed(), auth.clone()]).await;
    let mut held = org.call("k", order()).await;

    org.put_secret("SHOP", "first-account").await;
    org.register(&shop, &[reviewed(), auth.clone()]).await.is(200, json!({"items": [{"changed": false}]}));
    org.read(&held).await.is(200, json!({"confirmation": held["confirmation"]}));
    for is_secret in [true, false] {
        match is_secret {
            true => org.put_secret("SHOP", "second-account").await,
            false => drop(
                org.register(&shop, &[reviewed(), auth.clone(), json!({"request": {"map": {"body": {"rush": true}}}})])
                    .await,
            ),
        }
        org.elsewhere().confirm(&held).await.refused(409, "CONFIRMATION_STALE");
        eventually("a new confirmation", async || {
            org.read(&held).await["confirmation"]["id"] != held["confirmation"]["id"]
        })
        .await;
        held = org.read(&held).await;
    }
    org.confirm(&held).await.is(200, json!({"outcome": "saved"}));
    let [write] = &shop.writes()[..] else { panic!("{:?}", shop.writes()) };
    assert_eq!(
        (write.headers["authorization"].as_str(), &write.json()["rush"]),
        ("Bearer second-account", &json!(true))
    );
}

#[tokio::test]
async fn a_replica_with_an_old_snapshot_sends_nothing_under_it() {
    let (org, shop) = start(&[]).await;
    let other = org.elsewhere();
    other.call("warm", json!({"quantity": 0})).await.is(200, json!({}));
    org.register(&shop, &[reviewed()]).await;
    let held = other.call("1", order()).await.is(202, json!({"status": "needs_confirmation"}));
    org.put("pause", json!({"paused": true, "tool": "order"})).await;
    other.call("2", json!({})).await.refused(423, "PAUSED");
    org.put("pause", json!({"paused": false, "tool": "order"})).await;
    org.send("DELETE", &format!("/v1/admin/keys/{}", org.agent_id), &org.admin, json!({})).await.is(200, json!({}));
    other.call("2", json!({})).await.refused(401, "AUTH_REQUIRED");
    org.as_agent(&org.admin).until(&held, json!({"status": "cancelled"})).await;
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test]
async fn an_approved_write_waits_out_a_pause() {
    let (org, shop) = start(&[reviewed()]).await;
    let held = org.call("k", order()).await;
    org.put("pause", json!({"paused": true})).await;
    let confirm = org.request("POST", &format!("/v1/confirmations/{}/confirm", held.string("/confirmation/id")));
    Answer::of(confirm.bearer_auth(&org.reviewer).header("prefer", "respond-async"))
        .await
        .is(200, json!({"outcome": "pending"}));
    assert_eq!(
        (org.trail(&held).await.as_str(), shop.writes().len()),
        ("received confirmation_requested approved paused", 0)
    );
    org.put("pause", json!({"paused": false})).await;
    org.until(&held, json!({"outcome": "saved"})).await;
}
