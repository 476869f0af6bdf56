//! This process's figures for Prometheus. Every label is from a fixed list, and none names a tenant.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::store::Waiting;

const PREFIX: &str = "writgate";
const COMMIT_BUCKETS: [f64; 12] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0];
const UPSTREAM_BUCKETS: [f64; 12] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    pub calls: Counters,
    pub outcomes: Counters,
    pub replays: Counter,
    pub duplicates_refused: Counter,
    pub sends: Counters,
    pub doubts_ended: Counters,
    pub faults: Counters,
    pub commit_seconds: Histogram,
    pub upstream_seconds: Histogram,
    registry: Registry,
}

/// One counter for each value of a label. All exist from the start, or Prometheus would miss their first rise.
pub struct Counters(Vec<(&'static str, Counter)>);

impl Counters {
    fn new(registry: &mut Registry, name: &str, help: &str, label: &'static str, values: &[&'static str]) -> Self {
        let family = registered(registry, name, help, Family::<[(&str, &str); 1], Counter>::default());
        Self(values.iter().map(|value| (*value, family.get_or_create_owned(&[(label, value)]))).collect())
    }

    pub fn add(&self, value: &str) {
        if let Some((_, counter)) = self.0.iter().find(|(known, _)| *known == value) {
            counter.inc();
        }
    }
}

fn registered<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        let all = &mut registry;
        let outcomes = ["saved", "saved-unverified", "failed", "stopped"];
        let endings = ["answered", "in_doubt", "unreached"];
        let (commits, sends) = (Histogram::new(COMMIT_BUCKETS), Histogram::new(UPSTREAM_BUCKETS));
        Self {
            calls: Counters::new(all, "calls", "Calls, by what the rate limit said", "result", &["taken", "limited"]),
            outcomes: Counters::new(all, "outcomes", "Writes, by how they first settled", "outcome", &outcomes),
            replays: registered(all, "replays", "Retries that were answered from the ledger", Counter::default()),
            duplicates_refused: registered(all, "duplicates_refused", "Refusals by the guard", Counter::default()),
            sends: Counters::new(all, "sends", "Attempts to write, by how they ended", "ending", &endings),
            doubts_ended: Counters::new(all, "doubts_ended", "Unknown writes settled", "by", &["writgate", "person"]),
            faults: Counters::new(all, "faults", "Requests that got 503 or 500", "kind", &["unavailable", "internal"]),
            commit_seconds: registered(all, "commit_seconds", "A commit to the ledger, with its wait", commits),
            upstream_seconds: registered(all, "upstream_seconds", "An attempt to write", sends),
            registry,
        }
    }

    /// In the OpenMetrics text format. `waiting` is nothing if the database did not answer.
    pub fn render(&self, waiting: Option<Vec<Waiting>>, is_redis_up: Option<bool>) -> String {
        let mut present = Registry::with_prefix(PREFIX);
        present.register("database_up", "Whether Postgres answered", ConstGauge::new(i64::from(waiting.is_some())));
        if let Some(is_up) = is_redis_up {
            present.register("redis_up", "Whether Redis is answering", ConstGauge::new(i64::from(is_up)));
        }
        let [counts, ages] =
            [("waiting", "What waits, in the whole database"), ("oldest_waiting_seconds", "Its oldest")].map(
                |(name, help)| registered(&mut present, name, help, Family::<_, Gauge<f64, AtomicU64>>::default()),
            );
        for Waiting { queue, count, oldest_seconds } in waiting.into_iter().flatten() {
            let label = [("queue", queue)];
            counts.get_or_create(&label).set(count as f64);
            ages.get_or_create(&label).set(oldest_seconds);
        }
        let mut text = String::new();
        encode_registry(&mut text, &self.registry)
            .and_then(|()| encode(&mut text, &present))
            .expect("a string takes anything");
        text
    }
}
