//! From an approval to its send, and from the upstream's answer to a caller who waits on another replica.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::rig::agent::approve;
use crate::rig::*;
use crate::support::{eventually, reviewed};

const SAMPLES: usize = 100;
const BAR: Duration = Duration::from_millis(20);

pub async fn run() {
    let (stack, upstream) = (gateway().await.with_replica(&["serve"]), Upstream::start().await);
    let org = ordering(&stack, &upstream, &[reviewed(), tools::sent_to("/stalled")]).await;
    let elsewhere = org.via(&stack.replicas[1]);
    let mut agent = Agent::new(&elsewhere, Interface::Http, "order", tools::arguments(300));

    let (began, mut to_send, mut to_caller) = (Instant::now(), Vec::new(), Vec::new());
    for earlier in 0..scaled(SAMPLES) {
        let held = agent.call(rand::random()).await;
        let wait = async {
            let path = format!("/v1/operations/{}", held["id"].as_str().unwrap());
            elsewhere.send("GET", &path, &org.agent, json!({})).await.is(200, json!({"outcome": "saved"}));
            Instant::now()
        };
        let release = async {
            eventually("the send", async || upstream.writes() > earlier).await;
            // By then the caller's own polling is too rare to explain a quick answer.
            sleep(Duration::from_millis(rand::random_range(150..300))).await;
            upstream.release();
            Instant::now()
        };
        let approved = Instant::now();
        let (_, told, released) = tokio::join!(approve(&org, &held), wait, release);
        to_send.push(upstream.last_write() - approved);
        to_caller.push(told - released);
    }

    heading(&["From", "Median", "Slowest"]);
    for (name, each) in
        [("An approval to its send", to_send), ("The upstream's answer to a caller on another replica", to_caller)]
    {
        let times = Times::new(each, began);
        let median = verdict(&format!("{}, of at most {}", ms(times.median()), BAR.as_millis()), times.median() < BAR);
        row(name, &[median, ms(times.percentile(100))]);
    }
}
