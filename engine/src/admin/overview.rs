//! How the organisation has fared over a period, from the hourly counts.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use writgate_domain::envelope::AsText;
use writgate_domain::time::Timestamp;

use crate::access::{Access, MayOversee};
use crate::error::in_time;
use crate::store::hour_of;
use crate::tally::{APPROVAL_SPANS, Metric};
use crate::{Engine, Result, now};

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
pub enum Period {
    #[default]
    #[serde(rename = "24h")]
    Day,
    #[serde(rename = "7d")]
    Week,
    #[serde(rename = "30d")]
    Month,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Overview {
    pub step_hours: i32,
    pub steps: Vec<Step>,
    /// How many approvals came within each span of the call, and not within a shorter one.
    pub time_to_approval: Vec<(&'static str, i64)>,
    pub doubt_settled_automatically: i64,
    pub doubt_settled_by_a_person: i64,
    /// The least healthy first.
    pub upstreams: Vec<UpstreamHealth>,
}

/// Writes by how they first settled, and the duplicates that were prevented.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "OverviewStep")]
pub struct Step {
    pub from: AsText<Timestamp>,
    pub saved: i64,
    pub saved_unverified: i64,
    pub failed: i64,
    /// Rejected, cancelled or expired.
    pub stopped: i64,
    pub retries_replayed: i64,
    pub duplicates_refused: i64,
}

/// Of attempts to write.
#[derive(Default, Serialize, JsonSchema)]
pub struct UpstreamHealth {
    pub name: String,
    pub answered: i64,
    pub in_doubt: i64,
    pub unreached: i64,
    pub mean_ms: i64,
}

impl UpstreamHealth {
    pub fn sends(&self) -> i64 {
        self.answered + self.in_doubt + self.unreached
    }
}

impl Engine {
    pub async fn overview(&self, reader: &Access<MayOversee>, period: Period) -> Result<Overview> {
        let (count, step_hours) = match period {
            Period::Day => (24, 1),
            Period::Week => (28, 6),
            Period::Month => (30, 24),
        };
        let first_hour = (hour_of(now()) / step_hours + 1 - count) * step_hours;
        let from = |step| AsText(Timestamp::from_millis(i64::from(first_hour + step * step_hours) * 3_600_000));
        let mut overview = Overview {
            step_hours,
            steps: (0..count).map(|step| Step { from: from(step), ..Step::default() }).collect(),
            time_to_approval: APPROVAL_SPANS.map(|(label, _)| (label, 0)).into(),
            ..Overview::default()
        };
        let mut upstreams = BTreeMap::<String, UpstreamHealth>::new();
        in_time(reader.tenant.flush_tally()).await?;
        let sums = reader.tenant.store.tallies(first_hour, step_hours, &[Metric::Settled, Metric::Duplicate]);
        for (step, metric, label, sum) in in_time(sums).await? {
            let step = &mut overview.steps[step.min(count as usize - 1)];
            *match (metric, label.as_str()) {
                (Metric::Call, _) => continue,
                (Metric::Settled, "saved") => &mut step.saved,
                (Metric::Settled, "saved-unverified") => &mut step.saved_unverified,
                (Metric::Settled, "failed") => &mut step.failed,
                (Metric::Settled, _) => &mut step.stopped,
                (Metric::Duplicate, "replayed") => &mut step.retries_replayed,
                (Metric::Duplicate, _) => &mut step.duplicates_refused,
                (Metric::Doubt, "person") => &mut overview.doubt_settled_by_a_person,
                (Metric::Doubt, _) => &mut overview.doubt_settled_automatically,
                (Metric::Approval, span) => {
                    match overview.time_to_approval.iter_mut().find(|(label, _)| *label == span) {
                        Some((_, count)) => count,
                        None => continue,
                    }
                }
                (Metric::Answered, _) => &mut upstreams.entry(label).or_default().answered,
                (Metric::InDoubt, _) => &mut upstreams.entry(label).or_default().in_doubt,
                (Metric::Unreached, _) => &mut upstreams.entry(label).or_default().unreached,
                (Metric::SendMicros, _) => &mut upstreams.entry(label).or_default().mean_ms,
            } += sum;
        }
        let with_mean = |(name, sums): (String, UpstreamHealth)| UpstreamHealth {
            name,
            mean_ms: sums.mean_ms / 1000 / sums.sends().max(1),
            ..sums
        };
        overview.upstreams = upstreams.into_iter().map(with_mean).collect();
        overview.upstreams.sort_by_key(|it| (1000 * it.answered / it.sends().max(1), -it.sends()));
        Ok(overview)
    }
}
