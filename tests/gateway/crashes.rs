//! `kill -9` at every commit, send and read of each flow. Another replica and a restart then take over.

use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::Mutex;
use writgate_engine::COMMIT_STATEMENTS;

use crate::support::*;

const BUDGET: usize = 1000;
/// Long enough for a restart to have begun on the doubt.
const LATE: Duration = Duration::from_millis(200);

/// Kills a process once it has passed a number of boundaries.
#[derive(Default)]
struct Fuse {
    lit: Option<(usize, Pid)>,
    blown_at: Option<String>,
}

impl Fuse {
    fn blows(&mut self, moment: &str, what: &str) -> bool {
        let Some((left, victim)) = self.lit.take() else { return false };
        match left.checked_sub(1) {
            Some(left) => self.lit = Some((left, victim)),
            None => {
                kill(victim, Signal::SIGKILL).unwrap();
                self.blown_at = Some(format!("{moment} {what}"));
            }
        }
        left == 0
    }

    /// Revisions, the ends of transactions, claims and the records of deliveries.
    fn at_statement(&mut self, sql: &str) -> Fate {
        let what = match sql {
            _ if COMMIT_STATEMENTS.iter().any(|it| it == sql) => "a revision",
            "COMMIT" => "a transaction's commit",
            _ if sql.starts_with("UPDATE open_work") || sql.starts_with("UPDATE outbox") => &sql[..13],
            _ => return Fate::Passed,
        };
        let ways = [("before", Fate::Cut), ("after", Fate::Unacknowledged)];
        ways.into_iter().find(|(moment, _)| self.blows(moment, what)).map_or(Fate::Passed, |(_, fate)| fate)
    }

    /// A crash once the answer has been read is the crash before the next commit.
    fn at_request(&mut self, request: &Request) -> Handling {
        let what = format!("{} {}", request.method, request.target);
        let mut ways = vec![("before", Handling::Drop), ("after", Handling::Lose)];
        ways.extend((request.method == "POST").then_some(("during", Handling::Late(LATE))));
        let way = ways.into_iter().find(|(moment, _)| self.blows(moment, &what));
        way.map_or(Handling::Answer(Duration::ZERO), |(_, handling)| handling)
    }
}

/// The first replica has no worker, and is never killed. The second has, and reaches Postgres through the tap.
struct Scene {
    stack: Stack,
    tap: Tap,
    depot: Depot,
    org: Org,
    fuse: Arc<Mutex<Fuse>>,
    has_webhook: bool,
}

impl Scene {
    async fn start() -> Self {
        let (stack, fuse) = (Stack::bare().with_replica(&["serve", "--no-worker"]), Arc::<Mutex<Fuse>>::default());
        let (at_tap, at_depot) = (Arc::clone(&fuse), Arc::clone(&fuse));
        let tap = Tap::start(&stack, move |sql, _| at_tap.lock().at_statement(sql)).await;
        let depot = Depot::start(move |request| at_depot.lock().at_request(request)).await;
        let org = Org::create(&stack).await;
        let stack = stack.with("WRITGATE_DATABASE_URL", &tap.url).with_replica(&["serve"]);
        Self { stack, tap, depot, org, fuse, has_webhook: false }
    }

    /// Returns how many boundaries the flow has.
    async fn crash_everywhere(&mut self, tool: &str) -> usize {
        let mut file = self.depot.tools(1, &json!({"behavior": {"reconcile": {"escalate_after": "100ms"}}}));
        // Each restart compiles every tool.
        file["tools"].as_array_mut().unwrap().retain(|it| it["id"] == tool);
        self.org.put("tools?prune=true", file).await.is(200, json!({}));
        if tool == "budgeted" {
            self.org.put("policies", Depot::budget(BUDGET)).await.is(200, json!({}));
        }
        // With the old tools in hand, its first commit would be left out and made again.
        self.stack.restart(1);
        for boundary in 0.. {
            let (key, victim) =
                (format!("{tool}-{}-{boundary}", self.has_webhook), self.org.via(&self.stack.replicas[1]));
            eventually("the restart", async || Answer::try_of(victim.request("GET", "/readyz")).await.is_some()).await;
            self.fuse.lock().lit = Some((boundary, Pid::from_raw(self.stack.replicas[1].process.id().cast_signed())));
            // It is followed by reading, since a retry would add boundaries of its own.
            let answer = self.step(&victim, tool, &key).await;
            eventually("a crash or the end", async || {
                self.fuse.lock().blown_at.is_some()
                    || self.is_over(tool, &self.org.read(answer.as_ref().unwrap()).await).await
            })
            .await;
            let Some(crash) = std::mem::take(&mut *self.fuse.lock()).blown_at else {
                let depot = self.depot.witness();
                assert!(depot.records.iter().any(|record| text(&record["intent"]).starts_with(&key)));
                depot.assert_promises_kept(&key);
                println!("{tool}: {boundary} crashes");
                return boundary;
            };
            println!("{key}: killed {crash}");
            self.take_over(tool, &key, crash.starts_with("during")).await;
            self.depot.witness().assert_promises_kept(&format!("{key}, killed {crash}"));
        }
        unreachable!()
    }

    async fn take_over(&mut self, tool: &str, key: &str, lands_late: bool) {
        self.stack.replicas[1].process.end(Signal::SIGKILL);
        eventually("its last statement", async || self.tap.open_connections() == 0).await;
        self.stack.expire_leases().await;
        self.step(&self.org, tool, key).await;
        self.stack.restart(1);
        if lands_late {
            tokio::time::sleep(2 * LATE).await;
        }
        let mut looks = 0;
        eventually(key, async || {
            looks += 1;
            if looks % 4 == 0 {
                self.stack.expire_leases().await;
                // Any change of the switch wakes the worker.
                self.org.put("pause", json!({"paused": false})).await;
            }
            self.is_over(tool, &self.step(&self.org, tool, key).await.unwrap()).await
        })
        .await;
    }

    /// The agent calls, and a reviewer approves if one is asked. Nothing if the replica is gone.
    async fn step(&self, org: &Org, tool: &str, key: &str) -> Option<Answer> {
        let call = org.call_request(tool, key, 0).body(Depot::call(key, 1).to_string());
        let answer = Answer::try_of(call).await?;
        std::assert_matches!(answer.status, 200 | 202, "{key}: {}", answer.text);
        self.depot.witness().hears_answer(&answer.body);
        if answer["status"] == "needs_confirmation" {
            self.depot.witness().approves(&answer.body);
            let path = format!("/v1/confirmations/{}/confirm", answer.string("/confirmation/id"));
            Answer::try_of(org.request("POST", &path).bearer_auth(&org.reviewer).body("{}")).await?;
        }
        Some(answer)
    }

    /// It must end as saved, or before a person where nothing could have shown that it was.
    async fn is_over(&self, tool: &str, answer: &Answer) -> bool {
        self.depot.witness().hears_answer(&answer.body);
        let id = answer.string("/id");
        let record = self.depot.witness().record_id(&id);
        if answer["status"] == "escalated" && (!Depot::can_end_doubt(tool) || (tool == "looked_up" && record.is_none()))
        {
            // Closed, so that its look-ups are not taken for boundaries of the next call.
            let outcome = if record.is_some() { "saved" } else { "failed" };
            let resolution = json!({"outcome": outcome, "record_id": record, "note": "I looked."});
            return self.org.act(answer, "resolve", resolution).await.status == 200 && self.is_all_told(&id).await;
        }
        answer["outcome"] == "saved" && self.is_all_told(&id).await
    }

    async fn is_all_told(&self, operation: &str) -> bool {
        !self.has_webhook
            || (self.org.admin_get("deliveries").await["items"][0]["state"] == "delivered"
                && self.depot.witness().notified.contains_key(operation))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_survives_a_crash_at_each_boundary() {
    let mut scene = Scene::start().await;
    // Two commits and a send. A review, a read-back and a budget each add to them.
    for (tool, boundaries) in
        [("neither", 7), ("keyed", 7), ("looked_up", 7), ("reviewed", 11), ("verified", 11), ("budgeted", 9)]
    {
        assert!(scene.crash_everywhere(tool).await >= boundaries, "{tool}");
    }
    let spent = scene.depot.witness().records.iter().filter(|record| record["tool"] == "budgeted").count();
    for (cost, status) in [(BUDGET - spent + 1, 403), (BUDGET - spent, 200)] {
        let call = json!({"arguments": {"intent": "the rest", "cost": cost}});
        scene.org.call_with("budgeted", "the-rest", call).await.is(status, json!({}));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_work_of_a_worker_survives_a_crash_at_each_boundary() {
    let mut scene = Scene::start().await;
    for (tool, boundaries) in [("polled", 15), ("bulk", 18)] {
        assert!(scene.crash_everywhere(tool).await >= boundaries, "{tool}");
    }
    scene.org.put_secret("HOOK", HOOK_SECRET).await;
    scene.org.put("notifications", scene.depot.webhook()).await.is(200, json!({}));
    scene.has_webhook = true;
    assert!(scene.crash_everywhere("keyed").await >= 16);
}
