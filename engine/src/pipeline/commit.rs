//! Commits changes, finds out the fate of a commit in doubt, and tells those who wait.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::field::display;
use writgate_domain::evidence::Verdict;
use writgate_domain::id::OperationId;
use writgate_domain::operation::machine::Event;
use writgate_domain::operation::{Operation, Outcome, Phase};
use writgate_domain::time::backoff;

use super::due::LONGEST_IDLE;
use crate::clock::{now, random};
use crate::error::in_time;
use crate::metrics::METRICS;
use crate::store::{Change, Committed};
use crate::tenant::Tenant;
use crate::{Engine, Error, Result};

const FIRST_OUTAGE_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_OUTAGE_PAUSE: Duration = Duration::from_secs(1);

impl Engine {
    /// Whether the changes were applied. An error means that they surely were not.
    pub(super) async fn commit(&self, tenant: &Arc<Tenant>, changes: &[Change]) -> Result<Committed> {
        let began = Instant::now();
        let outcome = match tenant.store.commit(&self.local.lane, changes).await {
            Err(Error::CommitInDoubt(cause)) => {
                let operation_id = changes.first().map(|change| display(change.operation.id));
                tracing::warn!(operation_id, %cause, "a commit is in doubt");
                Box::pin(self.settle_commit(tenant, changes)).await?
            }
            outcome => outcome?,
        };
        METRICS.commit_seconds.observe(began.elapsed().as_secs_f64());
        if outcome == Committed::Applied {
            if let Some(epoch) = changes.first().and_then(|change| change.epoch) {
                tenant.confirm_epoch(epoch, began);
            }
            self.tell_of(changes);
            for Change { previous, operation, .. } in changes {
                tenant.tally.count_revision(previous.as_deref(), operation);
                log_move(tenant, previous.as_deref(), operation);
            }
            if let Some(parent) = changes
                .first()
                .filter(|change| !change.operation.status().is_moving())
                .and_then(|change| change.operation.parent())
            {
                self.item_stopped(tenant, parent);
            }
        }
        Ok(outcome)
    }

    /// Committing again either applies the changes, or waits for the first try and loses to it.
    /// Reading back then shows whose revision is stored, since each attempt's id is random.
    async fn settle_commit(&self, tenant: &Arc<Tenant>, changes: &[Change]) -> Result<Committed> {
        if through_outages(|| tenant.store.commit(&self.local.lane, changes)).await? == Committed::Applied {
            return Ok(Committed::Applied);
        }
        let mut is_applied = true;
        for change in changes {
            if !through_outages(|| in_time(tenant.store.wait_for_standby(change.operation.id))).await? {
                return Ok(Committed::Lost);
            }
            let Some(stored) = through_outages(|| in_time(tenant.store.operation(change.operation.id))).await? else {
                return Ok(Committed::Lost);
            };
            let is_ours = stored.revision == change.operation.revision && stored.progress == change.operation.progress;
            is_applied &= is_ours;
            // It may have been applied so long ago that its lease has run out. Only we know that nothing was sent.
            if let Phase::Sending { attempt, .. } = change.operation.progress.phase
                && !is_ours
            {
                let event = Event::Answered {
                    attempt,
                    verdict: Verdict::not_sent(
                        "The attempt's commit was not acknowledged in time, so nothing was sent.",
                    ),
                };
                self.record(tenant, stored, event).await;
            }
        }
        Ok(if is_applied { Committed::Applied } else { Committed::Lost })
    }

    fn tell_of(&self, changes: &[Change]) {
        for Change { operation, .. } in changes {
            self.shared.hints.operation_changed(operation.id, Some(operation.revision), Some(Arc::clone(operation)));
        }
        if changes.iter().any(|change| !change.riders.deliveries.is_empty()) {
            self.shared.hints.deliveries.ring_in(Duration::ZERO);
        }
        let due_at = changes.iter().filter_map(|change| change.operation.due_at()).min();
        // A plain write makes no Redis call. A duplicate that waits for it on another replica polls.
        let is_news = |change: &&Change| {
            let (operation, progress) = (&change.operation, &change.operation.progress);
            let is_plain = change.entries.is_empty()
                && operation.revision == 2
                && progress.review_deadline.is_none()
                && !operation.is_parent();
            operation.revision > 1 && !is_plain && (operation.parent().is_none() || progress.doubt.is_some())
        };
        let changed = changes.first().filter(is_news).map(|change| change.operation.id);
        self.announce(changed, due_at.map(|at| at.since(now())).filter(|delay| *delay <= LONGEST_IDLE));
    }

    pub(crate) fn announce(&self, changed: Option<OperationId>, due_in: Option<Duration>) {
        if let Some(delay) = due_in {
            self.shared.hints.operations.ring_in(delay);
        }
        if changed.is_some() || due_in.is_some() {
            self.shared.cache.publish(changed, due_in);
        }
    }
}

/// A line for every write would be most of the log, so only a move into or out of doubt has one by default.
fn log_move(tenant: &Tenant, before: Option<&Operation>, after: &Operation) {
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(
                operation_id = %after.id,
                organisation = tenant.slug,
                tool = after.call.tool,
                status = <&str>::from(after.status()),
                outcome = <&str>::from(after.outcome()),
                "an operation moved"
            )
        };
    }
    match before {
        Some(before) if before.status() == after.status() => {}
        Some(before) if [before.outcome(), after.outcome()].contains(&Outcome::Unknown) => log!(info),
        _ => log!(debug),
    }
}

/// Tries for as long as the database is away.
pub async fn through_outages<T, F: Future<Output = Result<T>>>(work: impl Fn() -> F) -> Result<T> {
    let mut tries = 0;
    loop {
        match work().await {
            Err(error) if error.may_pass() => tries += 1,
            outcome => return outcome,
        }
        tokio::time::sleep(backoff(FIRST_OUTAGE_PAUSE, tries, LONGEST_OUTAGE_PAUSE, random())).await;
    }
}
