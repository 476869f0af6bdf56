//! Attempts, and what their answers lead to.

use std::sync::Arc;
use std::time::Duration;

use super::{Effect, Turn};
use crate::evidence::{Leads, Purpose, Record, Verdict};
use crate::id::AttemptId;
use crate::operation::trail::{self, Actor, Kind};
use crate::operation::{Evidence, Outcome, Phase};
use crate::time::{Timestamp, backoff};

/// What a lease has beyond the request's timeout: half to start the send, half to commit its answer.
pub const LEASE_MARGIN: Duration = Duration::from_secs(10);
const START_WITHIN: Duration = Duration::from_secs(5);
const LONGEST_BACKOFF: Duration = Duration::from_mins(1);

impl Turn<'_> {
    pub(super) fn begin_attempt(&mut self) {
        let (now, tool) = (self.world.now, Arc::clone(self.world.tool));
        let start_within = match self.last_moment_to_resend().filter(|_| self.operation.progress.doubt.is_some()) {
            Some(last_moment) => START_WITHIN.min(last_moment.since(now)),
            None => START_WITHIN,
        };
        let attempt = AttemptId((self.world.random)() as u64);
        self.enter(Phase::Sending { attempt, lease_until: now + tool.request.connection.timeout + LEASE_MARGIN });
        self.operation.progress.attempts += 1;
        self.operation.progress.first_sent_at.get_or_insert(now);
        self.note(Kind::Sent, trail::of_attempt(self.operation.progress.attempts));
        self.effect = Some(Effect::Send { attempt, tool, start_within });
    }

    /// The process that held the attempt may have died at any point, or may still be running.
    pub(super) fn on_lease_expired(&mut self, attempt: AttemptId) {
        self.fall_into_doubt(
            attempt,
            "No answer was recorded in time: the gateway may have stopped while sending.".into(),
            None,
        );
    }

    pub(super) fn on_answer(&mut self, attempt: AttemptId, verdict: Verdict) {
        let progress = &self.operation.progress;
        if matches!(progress.phase, Phase::Sending { attempt: current, .. } if current == attempt) {
            self.take_verdict(attempt, verdict);
        } else if progress.doubt.as_ref().is_some_and(|doubt| doubt.attempts.contains(&attempt)) {
            match progress.phase {
                Phase::FollowingItems { .. } | Phase::Settled(_) if self.operation.is_parent() => {
                    self.forward_late_answer(attempt, &verdict)
                }
                _ => self.on_late_answer(attempt, verdict),
            }
        }
    }

    pub(super) fn take_verdict(&mut self, attempt: AttemptId, verdict: Verdict) {
        let is_in_doubt = self.operation.progress.doubt.is_some();
        match verdict {
            Verdict::Saved { record, is_complete, leads } => {
                self.on_written(record, is_complete, leads, Evidence::Response)
            }
            Verdict::Accepted { record, leads } => self.on_accepted(attempt, record, leads),
            Verdict::Items(verdicts) => self.hand_out_verdicts(attempt, verdicts),
            Verdict::Unknown { reason, after } => self.fall_into_doubt(attempt, reason, after),
            Verdict::Unfinished { reason, needs_a_person } => self.on_unfinished(attempt, reason, needs_a_person),
            // A refusal of this attempt says nothing about the one in doubt.
            Verdict::Failed { reason, is_conclusive: false } | Verdict::Stale { reason } if is_in_doubt => {
                self.stay_in_doubt(&reason, None)
            }
            Verdict::Retry { reason, is_conclusive: false, after } if is_in_doubt => self.stay_in_doubt(&reason, after),
            Verdict::Stale { reason } => self.recover(reason),
            Verdict::Failed { reason, .. } => self.fail(Some(Evidence::Response), reason),
            Verdict::Retry { reason, after, .. } => self.retry(reason, after),
        }
    }

    /// Nothing has been applied.
    fn retry(&mut self, reason: String, after: Option<Duration>) {
        let attempts = self.operation.progress.attempts;
        if attempts >= self.world.tool.retry.attempts {
            let tries = if attempts == 1 { String::new() } else { format!("Gave up after {attempts} attempts. ") };
            return self.fail(Some(Evidence::Response), format!("{tries}{reason}"));
        }
        let progress = &mut self.operation.progress;
        (progress.doubt, progress.reads, progress.escalation) = (None, None, None);
        self.note(Kind::NotApplied, reason);
        self.enter(Phase::Queued { send_at: self.next_attempt_at(after) });
    }

    pub(super) fn next_attempt_at(&self, retry_after: Option<Duration>) -> Timestamp {
        let pause = backoff(
            self.world.tool.retry.backoff,
            self.operation.progress.attempts,
            LONGEST_BACKOFF,
            (self.world.random)(),
        );
        self.world.now + pause.max(retry_after.unwrap_or_default())
    }

    pub(super) fn on_written(&mut self, record: Record, is_complete: bool, leads: Leads, evidence: Evidence) {
        if self.world.reader.behavior.verify.is_none() {
            return self.save(if is_complete { Outcome::Saved } else { Outcome::SavedUnverified }, evidence, record);
        }
        self.stop_asking();
        self.operation.progress.leads = Some(leads);
        self.enter(Phase::Verifying { record, evidence });
        self.note(Kind::Written, "The upstream says that it is saved. Reading it back.");
        self.read(Purpose::Verify);
    }

    fn on_unfinished(&mut self, attempt: AttemptId, reason: String, needs_a_person: bool) {
        self.open_doubt(reason.clone()).was_acknowledged = true;
        if needs_a_person {
            self.operation.progress.leads.get_or_insert_default();
            self.escalate(&Actor::Writgate, reason.clone());
        }
        self.fall_into_doubt(attempt, reason, None);
    }

    fn on_accepted(&mut self, attempt: AttemptId, record: Record, leads: Leads) {
        let Some(poll) = &self.world.tool.behavior.poll else {
            return self.on_unfinished(
                attempt,
                "The upstream accepted the write, and the tool cannot poll.".into(),
                false,
            );
        };
        self.stop_asking();
        self.operation.progress.leads = Some(leads);
        self.enter(Phase::Accepted { attempt, record, escalate_at: self.world.now + poll.escalate_after });
        self.note(Kind::Accepted, "The upstream accepted it, and will finish later.");
        self.read_later(Purpose::Poll, None);
    }
}
