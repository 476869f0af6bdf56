//! Each tenant's agents, reviewers and administrator. They know only the API, and use either replica.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use reqwest::RequestBuilder;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::API_REPLICAS;
use crate::support::*;

const TENANTS: usize = 3;
/// The keys of the tenant that has a webhook begin with this.
pub const WITH_WEBHOOK: &str = "t0-";
/// Each with its share of the calls.
const TOOLS: [(&str, u32); 9] = [
    ("neither", 20),
    ("keyed", 30),
    ("looked_up", 20),
    ("with_absence", 15),
    ("reviewed", 3),
    ("verified", 4),
    ("polled", 2),
    ("bulk", 1),
    ("budgeted", 5),
];
/// How long an agent or a reviewer waits for an answer.
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(100);

pub struct Load {
    /// Agents and administrators. Reviewers stay for as long as the load is kept.
    pub callers: JoinSet<()>,
    pub closing: CancellationToken,
    pub reviewers: JoinSet<()>,
}

struct Tenant {
    replicas: Vec<Org>,
    depot: Depot,
    /// The last edition of its tools whose change has been answered.
    edition: AtomicU64,
    closing: CancellationToken,
}

impl Load {
    pub async fn start(stack: &Stack, depot: &Depot, change: Value, seed: u64, agents_each: usize) -> Self {
        let (mut callers, mut reviewers, closing) = (JoinSet::new(), JoinSet::new(), CancellationToken::new());
        let (mut dice, mut orgs) = (StdRng::seed_from_u64(seed), Vec::new());
        for _ in 0..TENANTS {
            let org = Org::create(stack).await;
            org.put("tools", depot.tools(1, &change)).await.is(200, json!({}));
            org.put("policies", Depot::budget(1 << 30)).await.is(200, json!({}));
            orgs.push(org);
        }
        orgs[0].put_secret("HOOK", HOOK_SECRET).await;
        orgs[0].put("notifications", depot.webhook()).await.is(200, json!({}));
        for (number, org) in orgs.iter().enumerate() {
            let replicas = Vec::from_iter(stack.replicas[..API_REPLICAS].iter().map(|replica| org.via(replica)));
            let tenant =
                Arc::new(Tenant { replicas, depot: depot.clone(), edition: 1.into(), closing: closing.clone() });
            let mut person = || Person { tenant: Arc::clone(&tenant), dice: StdRng::from_rng(&mut dice) };
            // A webhook triples the cost of a write.
            for agent in 0..if number == 0 { agents_each.div_ceil(4) } else { agents_each } {
                callers.spawn(person().be_agent(format!("t{number}-a{agent}")));
            }
            callers.spawn(person().be_administrator(change.clone()));
            reviewers.spawn(person().be_reviewer());
            reviewers.spawn(person().be_reviewer());
        }
        Self { callers, closing, reviewers }
    }
}

impl Tenant {
    /// Nothing unless it was answered in time. An envelope goes before the witness, whoever got it.
    async fn ask(&self, request: RequestBuilder, refusals: &[u16]) -> Option<Answer> {
        let answer = Answer::try_of(request.timeout(PATIENCE)).await?;
        let mut witness = self.depot.witness();
        match answer.status {
            200 | 202 | 424 if answer["id"].is_string() => witness.hears_answer(&answer.body),
            200 | 503 => {}
            // The server closes a connection on which no request has begun for 5 s, as after a freeze.
            408 => return None,
            status => witness.require(
                refusals.contains(&status),
                "unexpected refusal",
                &format_args!("{status} {}", answer.text),
            ),
        }
        Some(answer)
    }
}

struct Person {
    tenant: Arc<Tenant>,
    dice: StdRng,
}

impl Person {
    async fn be_agent(mut self, name: String) {
        let mut replica = self.dice.random_range(0..API_REPLICAS);
        for number in (0..).take_while(|_| !self.tenant.closing.is_cancelled()) {
            let (tool, _) = TOOLS.choose_weighted(&mut self.dice, |(_, share)| *share).unwrap();
            let intent = format!("{name}-{number}");
            let (body, mut key) = (Depot::call(&intent, self.tenant.edition.load(SeqCst)).to_string(), intent.clone());
            for tries in 1.. {
                let wait = u32::from(self.dice.random_ratio(1, 2));
                let call = |replica: usize| {
                    let org = &self.tenant.replicas[replica % API_REPLICAS];
                    self.tenant.ask(org.call_request(tool, &key, wait).body(body.clone()), &[409, 423])
                };
                let is_twinned = self.dice.random_ratio(1, 20);
                let answer =
                    if is_twinned { tokio::join!(call(replica), call(replica + 1)).0 } else { call(replica).await };
                let is_taken = answer.is_some_and(|answer| !matches!(answer.status, 423 | 503));
                if is_taken && self.dice.random_ratio(3, 4) {
                    break;
                }
                // Some retry although they were answered, and some make up a new key when they do.
                if self.dice.random_ratio(1, 5) {
                    key = format!("{intent}-{tries}");
                }
                if !is_taken {
                    replica += 1;
                    sleep(PAUSE).await;
                } else if self.dice.random_ratio(1, 10) {
                    replica += 1;
                }
            }
        }
    }

    /// Two of them race for each confirmation, and may disagree.
    async fn be_reviewer(mut self) {
        loop {
            sleep(PAUSE).await;
            let (tenant, org) = (&self.tenant, self.tenant.replicas.choose(&mut self.dice).unwrap());
            let inbox = org.request("GET", "/v1/confirmations?mine=true").bearer_auth(&org.reviewer);
            let Some(inbox) = tenant.ask(inbox, &[]).await else { continue };
            let decisions = inbox["items"].as_array().into_iter().flatten().map(|envelope| {
                let action = if self.dice.random_ratio(1, 4) { "reject" } else { "confirm" };
                if action == "confirm" {
                    tenant.depot.witness().approves(envelope);
                }
                let path = format!("/v1/confirmations/{}/{action}", text(&envelope["confirmation"]["id"]));
                tenant.ask(org.request("POST", &path).bearer_auth(&org.reviewer).body("{}"), &[409])
            });
            join_all(Vec::from_iter(decisions)).await;
        }
    }

    async fn be_administrator(mut self, change: Value) {
        for edition in 2.. {
            let pause = sleep(Duration::from_millis(self.dice.random_range(500..5000)));
            if self.tenant.closing.run_until_cancelled(pause).await.is_none() {
                return;
            }
            self.put("tools", self.tenant.depot.tools(edition, &change)).await;
            self.tenant.edition.store(edition, SeqCst);
            let (tool, _) = TOOLS.choose(&mut self.dice).unwrap();
            for paused in [true, false] {
                self.put("pause", json!({"paused": paused, "tool": tool})).await;
            }
        }
    }

    /// It waits out a frozen replica, which could otherwise wake and apply an old change over a newer one.
    async fn put(&mut self, what: &str, body: Value) {
        loop {
            let org = self.tenant.replicas.choose(&mut self.dice).unwrap();
            let request = org.request("PUT", &format!("/v1/admin/{what}")).bearer_auth(&org.admin);
            match Answer::try_of(request.body(body.to_string())).await {
                Some(answer) if answer.status != 503 => return drop(answer.is(200, json!({}))),
                _ => sleep(PAUSE).await,
            }
        }
    }
}
