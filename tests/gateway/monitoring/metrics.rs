use std::collections::BTreeMap;

use nix::sys::signal::Signal;

use crate::support::*;

async fn scrape(address: &str) -> BTreeMap<String, f64> {
    let text = Answer::of(client().get(format!("http://{address}/metrics"))).await.text;
    assert!(text.ends_with("# EOF\n"), "{text}");
    let samples = text.lines().filter_map(|line| line.strip_prefix("writgate_")?.rsplit_once(' '));
    samples.map(|(series, value)| (series.replace('"', ""), value.parse().unwrap())).collect()
}

#[tokio::test]
async fn the_counts_are_what_happened_and_no_series_is_added_by_it() {
    let address = format!("127.0.0.1:{}", free_port());
    let mut stack = Stack::bare().with("WRITGATE_METRICS_LISTEN", &address).with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    let at_first = scrape(&address).await;
    org.call("saved", order()).await;
    org.call("saved", order()).await;
    org.call("again", order()).await.refused(409, "DUPLICATE_SUSPECTED");
    shop.script([Way::Say(Reply::new(422, json!({}))), Way::Lose]);
    org.call("failed", json!({"quantity": 1})).await;
    org.call("lost", json!({"quantity": 3})).await.is(202, json!({"status": "escalated"}));
    org.register(&shop, &[reviewed()]).await;
    org.call("held", json!({"quantity": 4})).await;

    let counted = scrape(&address).await;
    for (series, wanted) in [
        ("calls_total{result=taken}", 6),
        ("outcomes_total{outcome=saved}", 1),
        ("outcomes_total{outcome=failed}", 1),
        ("replays_total", 1),
        ("duplicates_refused_total", 1),
        ("sends_total{ending=answered}", 2),
        ("sends_total{ending=in_doubt}", 1),
        ("upstream_seconds_count", shop.writes().len()),
        ("waiting{queue=unknown}", 1),
        ("waiting{queue=escalated}", 1),
        ("waiting{queue=approval}", 1),
        ("database_up", 1),
    ] {
        assert_eq!(counted[series], wanted as f64, "{series}");
    }
    assert!(counted["commit_seconds_count"] >= 7.0 && counted["oldest_waiting_seconds{queue=unknown}"] > 0.0);
    assert!(counted.keys().eq(at_first.keys()), "{counted:#?}");
    assert_eq!(Answer::of(org.request("GET", "/metrics")).await.status, 404);

    stack.redis.process.end(Signal::SIGKILL);
    stack.postgres.process.end(Signal::SIGINT);
    org.call("away", json!({"quantity": 5})).await.refused(503, "UNAVAILABLE");
    eventually("the loss of Redis", async || scrape(&address).await["redis_up"] == 0.0).await;
    let counted = scrape(&address).await;
    assert_eq!([counted["database_up"], counted["faults_total{kind=unavailable}"]], [0.0, 1.0]);
    assert!(!counted.contains_key("waiting{queue=unknown}"));
}

#[tokio::test]
async fn work_that_no_worker_takes_is_a_backlog() {
    let address = format!("127.0.0.1:{}", free_port());
    let stack = Stack::bare().with("WRITGATE_METRICS_LISTEN", &address).with_replica(&["serve", "--no-worker"]);
    let (org, shop) = start_on(&stack, &[with_key()]).await;
    shop.script([Way::Say(Reply::new(429, json!({})))]);
    org.begin("k", order()).await;
    eventually("a backlog", async || scrape(&address).await["oldest_waiting_seconds{queue=backlog}"] > 0.0).await;
    assert_eq!((scrape(&address).await["waiting{queue=backlog}"], shop.orders().len()), (1.0, 0));
}
