//! Counts for the overview. They gather in memory and are added to the database every few seconds,
//! so they cost a call no commit, and a process that is killed loses its last few. They feed the metrics too.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use strum::{EnumString, IntoStaticStr, VariantNames};
use writgate_domain::id::KeyId;
use writgate_domain::operation::{Approval, Evidence, Operation, Outcome, Status};

use crate::error::in_time;
use crate::metrics::METRICS;
use crate::tenant::Tenant;
use crate::{Engine, Result, now};

const FLUSH_EVERY: Duration = Duration::from_secs(5);
/// With many busy tenants a round takes longer, and not more of the database.
const REST_FACTOR: u32 = 30;
const LONGEST_REST: Duration = Duration::from_millis(60);
/// The labels of `Metric::Approval`, each with the most seconds that it stands for.
pub const APPROVAL_SPANS: [(&str, u64); 5] =
    [("1m", 60), ("10m", 600), ("1h", 3600), ("8h", 8 * 3600), ("longer", u64::MAX)];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Metric {
    /// `taken` or `limited`.
    Call,
    /// How a write first settled: its outcome, or `stopped` if it was never sent.
    Settled,
    /// `replayed` or `refused`.
    Duplicate,
    Approval,
    /// Who ended a doubt: `writgate` or `person`.
    Doubt,
    // The rest are by upstream.
    Answered,
    InDoubt,
    Unreached,
    SendMicros,
}

#[derive(Default)]
pub struct Counts {
    pub sums: BTreeMap<Metric, BTreeMap<String, i64>>,
    pub used_keys: HashSet<KeyId>,
}

#[derive(Default)]
pub struct Tally {
    counts: Mutex<Counts>,
    flushing: tokio::sync::Mutex<()>,
}

impl Tally {
    pub fn add(&self, metric: Metric, label: &str, amount: i64) {
        match metric {
            Metric::Call => METRICS.calls.add(label),
            Metric::Settled => METRICS.outcomes.add(label),
            Metric::Duplicate if label == "replayed" => drop(METRICS.replays.inc()),
            Metric::Duplicate => drop(METRICS.duplicates_refused.inc()),
            Metric::Approval => {}
            Metric::Doubt => METRICS.doubts_ended.add(label),
            Metric::Answered | Metric::InDoubt | Metric::Unreached => METRICS.sends.add(metric.into()),
            Metric::SendMicros => METRICS.upstream_seconds.observe(amount as f64 / 1e6),
        }
        let mut counts = self.counts.lock();
        let labels = counts.sums.entry(metric).or_default();
        match labels.get_mut(label) {
            Some(sum) => *sum += amount,
            None => drop(labels.insert(label.to_owned(), amount)),
        }
    }

    pub fn note_use(&self, key: KeyId) {
        self.counts.lock().used_keys.insert(key);
    }

    pub fn count_revision(&self, before: Option<&Operation>, after: &Operation) {
        let is_approved = matches!(after.progress.approval, Some(Approval::Person { .. }));
        if is_approved && before.is_some_and(|before| before.confirmation().is_some()) {
            let waited = now().since(after.call.at).as_secs();
            let span = APPROVAL_SPANS.iter().find(|(_, most)| waited <= *most);
            self.add(Metric::Approval, span.map_or("", |(label, _)| label), 1);
        }
        let is_first = before.is_none_or(|before| before.settlement().is_none());
        let Some(settlement) = after.settlement().filter(|_| is_first && !after.is_parent()) else { return };
        self.add(
            Metric::Settled,
            if settlement.status == Status::Completed { settlement.outcome.into() } else { "stopped" },
            1,
        );
        if before.is_some_and(|before| before.outcome() == Outcome::Unknown) {
            self.add(
                Metric::Doubt,
                if settlement.evidence == Some(Evidence::Reviewer) { "person" } else { "writgate" },
                1,
            );
        }
    }
}

impl Tenant {
    /// Once this returns, the database has all that this process had counted.
    pub(crate) async fn flush_tally(&self) -> Result<()> {
        let _turn = self.tally.flushing.lock().await;
        let counts = std::mem::take(&mut *self.tally.counts.lock());
        if counts.sums.is_empty() && counts.used_keys.is_empty() {
            return Ok(());
        }
        self.store.add_tallies(now(), &counts).await
    }
}

impl Engine {
    /// After each tenant it rests for `rest_factor` times as long as that took.
    pub(crate) async fn flush_tallies(&self, rest_factor: u32) {
        for tenant in self.shared.tenants.all() {
            let began = Instant::now();
            if let Err(error) = in_time(tenant.flush_tally()).await {
                return tracing::warn!(%error, "some counts for the overview were lost");
            }
            let rest = (began.elapsed() * rest_factor).min(LONGEST_REST);
            if rest.as_millis() > 0 {
                tokio::time::sleep(rest).await;
            }
        }
    }

    pub(crate) fn keep_flushing_tallies(&self) {
        let engine = self.clone();
        tokio::spawn(self.shared.stopped.clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(FLUSH_EVERY).await;
                engine.flush_tallies(REST_FACTOR).await;
            }
        }));
    }
}
