//! What the operator does to one organisation, and does not do to another.

use futures_util::future::join_all;

use crate::support::*;

async fn operate(org: &Org, method: &str, what: &str, body: Value) -> Answer {
    org.send(method, &format!("/v1/operator/organisations/{}{what}", org.slug), OPERATOR_KEY, body).await
}

#[tokio::test]
async fn a_rate_limit_is_shared_by_replicas_and_uses_up_no_key() {
    let ((org, shop), (other, _other_shop)) = (start(&[]).await, start(&[]).await);
    operate(&org, "PUT", "/limits", json!({"calls_per_second": 3}))
        .await
        .is(200, json!({"limits": {"calls_per_second": 3}}));
    let replicas = [org.clone(), org.elsewhere()];
    let flood = async |replicas: &[Org]| {
        join_all(
            (0..60).map(async |n| replicas[n % replicas.len()].call(&format!("k{n}"), json!({"quantity": n})).await),
        )
        .await
    };
    let began = writgate_engine::now().millis() / 1000;
    let answers = flood(&replicas).await;
    let (seconds, taken) =
        (writgate_engine::now().millis() / 1000 - began + 1, answers.iter().filter(|it| it.status == 200).count());
    // Where Redis is slow to answer, each replica counts for itself.
    assert!(taken as i64 <= 6 * seconds && taken == shop.orders().len(), "{taken} in {seconds} s");
    let refused =
        answers.into_iter().find(|it| it.status != 200).unwrap().is(429, json!({"next": {"action": "retry_same_key"}}));
    assert_eq!(refused.headers["retry-after"], "1");
    assert!(flood(&[other]).await.iter().all(|it| it.status == 200));

    operate(&org, "PUT", "/limits", json!({})).await.is(200, json!({}));
    assert!(flood(&replicas[..1]).await.iter().all(|it| it.status == 200));
    assert_eq!(shop.orders().len(), 60);
}

#[tokio::test]
async fn sends_in_flight_and_private_ranges_are_each_organisations_own() {
    let stack = Stack::bare().with("WRITGATE_EGRESS_ALLOW", "").with_replica(&["serve"]);
    let (org, other, shop) = (Org::create(&stack).await, Org::create(&stack).await, Shop::start(None).await);
    operate(&org, "PUT", "/limits", json!({"sends_in_flight": 1, "egress_allow": ["127.0.0.0/8"]}))
        .await
        .is(200, json!({}));
    other.register(&shop, &[]).await.refused(422, "CONFIG_URL_INVALID");
    let by_name =
        json!({"request": {"url": format!("{}/orders", shop.url.replace("127.0.0.1", "localhost"))}, "upstream": null});
    for org in [&org, &other] {
        org.put("tools", json!({"tools": [shop.tool(std::slice::from_ref(&by_name))]})).await.is(200, json!({}));
    }
    org.call("first", order()).await.is(200, json!({}));
    other.call("k", order()).await.is(424, json!({"outcome": "failed"}));

    shop.script([Way::Hold]);
    org.begin("held", json!({"quantity": 1})).await;
    let queued = org.begin("queued", json!({"quantity": 2})).await;
    assert_eq!(org.trail(&queued).await, "received approved queued");
    shop.release();
    org.until(&queued, json!({"outcome": "saved"})).await;
    assert_eq!(shop.orders().len(), 3);
}

#[tokio::test]
async fn a_suspended_organisation_sends_nothing_and_goes_on_where_it_stopped() {
    let (org, shop) = start(&[reviewed()]).await;
    let held = org.elsewhere().call("k", order()).await;
    org.put("pause", json!({"paused": true})).await;
    org.confirm(&held).await.is(200, json!({"outcome": "pending"}));
    operate(&org, "PUT", "/suspension", json!({"suspended": true})).await.is(200, json!({"suspended": true}));
    org.elsewhere().call("other", json!({"quantity": 9})).await.refused(403, "FORBIDDEN");
    for token in [&org.admin, &org.reviewer] {
        org.elsewhere().send("PUT", "/v1/admin/pause", token, json!({"paused": false})).await.refused(403, "FORBIDDEN");
    }
    let shut_out = Session::of(&org, &org.login(PASSWORD).await.string("/token")).await;
    assert_eq!(shut_out.send("GET", "/", "").await.status, 403);
    assert_eq!(shut_out.send("POST", "/logout", "").await.headers["location"], "/login");
    assert_eq!(shut_out.send("GET", "/", "").await.status, 303);
    operate(&org, "PUT", "/suspension", json!({"suspended": false})).await.is(200, json!({}));
    org.elsewhere().read(&held).await.is(200, json!({"outcome": "pending"}));
    assert!(shop.requests().is_empty());
    org.put("pause", json!({"paused": false})).await;
    org.until(&held, json!({"outcome": "saved"})).await;
}

#[tokio::test]
async fn an_export_is_whole_and_a_deletion_leaves_nothing_but_the_neighbours() {
    let stack = Stack::bare().with_replica(&["serve", "--no-worker"]);
    let private = json!({"tool": {"input_schema": {"properties": {"password": {}}}}});
    let ((org, shop), (neighbour, _shop)) = (start_on(&stack, &[private]).await, start_on(&stack, &[]).await);
    org.put_secret("TOKEN", "a sample token").await;
    org.put("policies", json!({"policies": [{"name": "cap", "budget": {"sum": "1", "limit": 100, "per": "1h"}}]}))
        .await;
    neighbour.call("k", order()).await.is(200, json!({}));
    shop.script([Way::Lose]);
    for n in 0..60 {
        org.call(&format!("k{n}"), json!({"quantity": n, "password": "a sample password"})).await;
    }
    let id = operate(&org, "GET", "", json!({}))
        .await
        .is(200, json!({"calls_24h": 60, "tools": 1, "members": 1}))
        .string("/id");
    let export = operate(&org, "POST", "/export", json!({})).await.text;
    let count =
        |kind: &str| export.lines().filter(|line| serde_json::from_str::<Value>(line).unwrap()["type"] == kind).count();
    assert_eq!(["operation", "tool", "member", "key", "end"].map(count), [60, 1, 1, 2, 1]);
    assert!(
        export.contains("organisation.exported")
            && !["a sample", "argon2", "wg_", &neighbour.slug].iter().any(|it| export.contains(it))
    );

    operate(&org, "DELETE", "", json!({})).await.refused(409, "STATE_CONFLICT");
    operate(&org, "PUT", "/suspension", json!({"suspended": true})).await;
    operate(&org, "DELETE", "", json!({}))
        .await
        .is(409, json!({"detail": "1 of its writes may have been applied, and are not settled."}));
    operate(&org, "DELETE", "?abandon_unsettled=true", json!({})).await.is(200, json!({}));
    org.call("k1", json!({"quantity": 1})).await.refused(401, "AUTH_REQUIRED");
    let again = org
        .send(
            "POST",
            "/v1/operator/organisations",
            OPERATOR_KEY,
            json!({"slug": org.slug, "owner": "new@northwind.test"}),
        )
        .await;
    org.send("POST", "/v1/auth/accept", "", json!({"invite_token": again["invite_token"], "password": PASSWORD}))
        .await
        .is(200, json!({}));

    let stack = stack.with_replica(&["worker"]);
    let mut database = stack.database().await;
    let sql = "SELECT NOT EXISTS (SELECT FROM organisation WHERE id = $1::uuid)";
    eventually("the purge", async || sqlx::query_scalar(sql).bind(&id[4..]).fetch_one(&mut database).await.unwrap())
        .await;
    let tables = "SELECT table_name::text FROM information_schema.columns WHERE column_name = 'tenant_id'";
    for table in sqlx::query_scalar::<_, String>(tables).fetch_all(&mut database).await.unwrap() {
        let left =
            sqlx::query_scalar(sqlx::AssertSqlSafe(format!("SELECT count(*) FROM {table} WHERE tenant_id = $1::uuid")));
        assert_eq!(left.bind(&id[4..]).fetch_one(&mut database).await.ok(), Some(0i64), "{table}");
    }
    neighbour.call("k", order()).await.is(200, json!({"replayed": true}));
}

#[tokio::test]
async fn an_organisations_own_retention_overrides_the_services() {
    let stack = Stack::bare()
        .with("WRITGATE_RETENTION", "0s")
        .with("WRITGATE_OPERATOR_KEY", "")
        .with_replica(&["serve", "--no-worker"]);
    let brief = [json!({"behavior": {"idempotency": {"window": "0s"}, "duplicates": {"window": "0s"}}})];
    let ((keeper, _shop), (other, _other_shop)) = (start_on(&stack, &brief).await, start_on(&stack, &brief).await);
    keeper.put("retention", json!({"retention": "10M"})).await.refused(400, "INPUT_INVALID");
    keeper.put("retention", json!({"retention": "30d"})).await.is(200, json!({}));
    let (kept, purged) = (keeper.call("k", order()).await, other.call("k", order()).await);
    let _stack = stack.with_replica(&["worker"]);
    eventually("the purge", async || other.read(&purged).await.status == 404).await;
    keeper.read(&kept).await.is(200, json!({}));
    keeper.send("GET", "/v1/operator/organisations", "", json!({})).await.refused(404, "NOT_FOUND");
}
