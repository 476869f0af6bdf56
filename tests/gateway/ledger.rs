//! The ledger itself: its plans, its groups and its retention.

use futures_util::future::join_all;
use sqlx::{AssertSqlSafe, Executor, Row};
use writgate_engine::{COMMIT_STATEMENTS, SESSION_SETTINGS};

use crate::support::*;

#[tokio::test]
async fn a_commit_reaches_rows_by_their_key_however_empty_the_tables_look() {
    let stack = Stack::bare();
    assert!(stack.run(&["migrate"], "").status.success());
    let mut database = stack.database().await;
    database.execute(SESSION_SETTINGS.as_str()).await.unwrap();
    let whole = COMMIT_STATEMENTS.last().unwrap();
    let type_of = |n| whole.split_once(&format!("${n}::"))?.1.split([')', ' ']).next();
    let types = Vec::from_iter((1..).map_while(type_of));
    for statistics in ["SELECT", "VACUUM ANALYZE"] {
        database.execute(statistics).await.unwrap();
        for statement in COMMIT_STATEMENTS.iter() {
            let prepare = format!("DEALLOCATE ALL; PREPARE it ({}) AS {statement}", types.join(", "));
            database.execute(AssertSqlSafe(prepare)).await.unwrap();
            let explain = format!("EXPLAIN EXECUTE it ({})", vec!["NULL"; types.len()].join(", "));
            let lines = database.fetch_all(AssertSqlSafe(explain)).await.unwrap();
            let plan = Vec::from_iter(lines.iter().map(|row| row.get::<String, _>(0))).join("\n");
            let [moves, closes] = ["moved AS", "closing AS"].map(|part| usize::from(statement.contains(part)));
            let (by_place, by_key) = (moves + closes, moves.max(closes));
            for (step, count) in [
                ("Seq Scan", 0),
                ("Tid Scan on open_work", by_place),
                // Any other join would compare every pair of a group's rows.
                ("Nested Loop", by_place),
                ("Index Scan using", by_key),
                ("using open_work_pkey", by_key),
                ("Index Cond: ((tenant_id = c", by_key),
            ] {
                assert_eq!(plan.matches(step).count(), count, "{step} in {plan}");
            }
        }
    }
}

#[tokio::test]
async fn commits_are_shared_a_plain_write_stores_no_events_and_a_bad_row_fails_alone() {
    let stack = Stack::bare().with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    let mut database = stack.database().await;
    let keys = Vec::from_iter((0..100).map(|n| format!("k-{n}")));
    let call_all = async |round: &str| {
        join_all(keys.iter().map(async |key| {
            org.call(&format!("{round}{key}"), json!({"customer": format!("{round}{key}")})).await.status
        }))
        .await
    };
    assert_eq!(call_all("first").await, [200; 100]);
    let counts = "SELECT (SELECT count(DISTINCT xmin::text) FROM operation), (SELECT count(*) FROM event), (SELECT count(*) FROM open_work)";
    let (commits, events, open): (i64, i64, i64) = sqlx::query_as(counts).fetch_one(&mut database).await.unwrap();
    assert!(commits < 100 && events == 0 && open == 0, "{commits} {events} {open}");

    database.execute("ALTER TABLE operation ADD CHECK (position('secondk-50' IN call) = 0)").await.unwrap();
    assert_eq!(call_all("second").await, [&[200; 50][..], &[500], &[200; 49]].concat());
    assert_eq!(shop.writes().len(), 199);
}

#[tokio::test]
async fn groups_skip_the_wals_zeros_only_if_their_role_may_and_the_operator_has_not_chosen() {
    let revoke = "ALTER ROLE app NOSUPERUSER";
    for (at_start, later, skips) in
        [("", "", true), (revoke, "", false), ("", revoke, false), ("ALTER ROLE app SET wal_init_zero = on", "", false)]
    {
        let choice = format!("{at_start}/{later}");
        let stack = Stack::bare();
        let (url, mut database) = (stack.postgres.url().replace("writgate@", "app@"), stack.database().await);
        database.execute("CREATE ROLE app LOGIN SUPERUSER; GRANT CREATE ON SCHEMA public TO app").await.unwrap();
        database.execute(at_start).await.unwrap();
        let stack = stack.with("WRITGATE_DATABASE_URL", url).with_replica(&["serve"]);
        let (org, _shop) = start_on(&stack, &[]).await;
        database
            .execute("ALTER TABLE operation ADD zeros bool DEFAULT current_setting('wal_init_zero')::bool")
            .await
            .unwrap();
        database.execute(later).await.unwrap();
        let largest = "SELECT count(*), bool_and(zeros) FROM operation GROUP BY xmin::text ORDER BY 1 DESC LIMIT 1";
        eventually("a large group", async || {
            let keys = Vec::from_iter((0..50).map(|_| rand::random::<u64>().to_string()));
            let calls = join_all(keys.iter().map(|key| org.call(key, json!({"customer": key})))).await;
            assert!(calls.iter().all(|call| call.status == 200), "{choice}");
            let (size, zeros): (i64, bool) = sqlx::query_as(largest).fetch_one(&mut database).await.unwrap();
            assert!(size < 4 || zeros != skips, "{choice}");
            size >= 4
        })
        .await;
    }
}

#[tokio::test]
async fn retention_spares_the_unsettled_what_is_in_its_window_and_a_derived_key() {
    let stack = Stack::bare().with("WRITGATE_RETENTION", "0s").with_replica(&["serve", "--no-worker"]);
    let (org, shop) = start_on(&stack, &[]).await;
    let in_window = org.call("kept", order()).await;
    let brief = json!({"behavior": {"idempotency": {"window": "0s"}, "duplicates": {"window": "0s"}}});
    let derived =
        shop.tool(&[brief.clone(), json!({"id": "derived", "behavior": {"idempotency": {"key": "$.customer"}}})]);
    org.put("tools", json!({"tools": [shop.tool(&[brief, reviewed()]), derived]})).await.is(200, json!({}));
    let old = org.confirm(&org.call("old", json!({"quantity": 1})).await).await;
    let call_derived = async || org.call_with("derived", "", json!({"arguments": order()})).await;
    let once_ever = call_derived().await;
    shop.script([Way::Lose]);
    let in_doubt = org.confirm(&org.call("doubt", json!({"quantity": 3})).await).await;

    let stack = stack.with_replica(&["worker"]);
    eventually("the purge", async || org.read(&old).await.status == 404).await;
    org.get("/v1/operations").await.is(200, json!({"items": [{"id": in_doubt["id"]}, {"id": in_window["id"]}]}));
    call_derived().await.is(410, json!({"operation_id": once_ever["id"]}));
    let trails: i64 = sqlx::query_scalar("SELECT count(DISTINCT operation_id) FROM event")
        .fetch_one(&mut stack.database().await)
        .await
        .unwrap();
    assert_eq!((trails, shop.writes().len()), (1, 4));
}

#[tokio::test]
async fn an_attempt_whose_commit_took_too_long_is_not_sent() {
    let stack = Stack::bare().with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[json!({"request": {"retry": {"attempts": 1}}})]).await;
    let mut database = stack.database().await;
    sqlx::raw_sql("BEGIN; LOCK TABLE operation IN SHARE MODE").execute(&mut database).await.unwrap();
    let stall = async {
        let waiters = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'operation'::regclass";
        let is_waiting = async || sqlx::query_scalar::<_, i64>(waiters).fetch_one(&mut stack.database().await).await;
        eventually("the commit", async || is_waiting().await.unwrap() > 0).await;
        // An attempt must begin within five seconds of being decided.
        sqlx::raw_sql("SELECT pg_sleep(5.1); COMMIT").execute(&mut database).await.unwrap();
    };
    tokio::join!(org.call("k", order()), stall);
    eventually("the outcome", async || [200, 424].contains(&org.call("k", order()).await.status)).await;
    assert!(shop.writes().is_empty());
}

/// The calls differ, so the duplicate guard cannot stand in for the key's own index.
#[tokio::test]
async fn a_key_admits_one_of_the_calls_that_race_for_it_on_two_replicas() {
    let (org, shop) = start(&[]).await;
    let replicas = [org.clone(), org.elsewhere()];
    let answers = join_all((0..10).map(|n| replicas[n % 2].call("k", json!({"quantity": n})))).await;
    assert_eq!(answers.iter().filter(|answer| answer.has(&json!({"code": "IDEMPOTENCY_KEY_REUSED"}))).count(), 9);
    assert_eq!(shop.writes().len(), 1);
}
