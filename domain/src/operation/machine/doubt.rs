//! Doubt: an attempt may have been applied. It is resent under its key, looked up, or escalated.

use std::time::Duration;

use super::Turn;
use crate::evidence::{Finding, Purpose, Record, Verdict};
use crate::id::AttemptId;
use crate::operation::trail::{Actor, Kind};
use crate::operation::{Doubt, Evidence, Outcome, Phase};
use crate::time::Timestamp;
use crate::tool::Proof;

const PAUSED_RESEND_CHECK: Duration = Duration::from_secs(2);
/// Only our marker names the same write in every account. A job's or a record's number does not.
pub(super) const MAYBE_ANOTHER_ACCOUNT: &str =
    "The effect is to be seen, but a secret has changed, so this may be another account.";

impl Turn<'_> {
    pub(super) fn fall_into_doubt(&mut self, attempt: AttemptId, reason: String, retry_after: Option<Duration>) {
        self.note(Kind::InDoubt, &reason);
        self.open_doubt(reason).attempts.push(attempt);
        self.plan_next_move(retry_after);
    }

    pub(super) fn open_doubt(&mut self, reason: String) -> &mut Doubt {
        let (now, escalate_after) = (self.world.now, self.world.tool.behavior.escalate_after);
        let doubt = Doubt {
            attempts: Vec::new(),
            reason,
            escalate_at: now + escalate_after,
            last_attempt_ended_at: now,
            was_acknowledged: false,
            is_restored: false,
        };
        self.operation.progress.doubt.get_or_insert(doubt)
    }

    pub(super) fn stay_in_doubt(&mut self, reason: &str, retry_after: Option<Duration>) {
        self.note(Kind::InDoubt, format!("This attempt was not applied, but an earlier one may have been. {reason}"));
        self.plan_next_move(retry_after);
    }

    pub(super) fn plan_next_move(&mut self, retry_after: Option<Duration>) {
        if let Some(doubt) = &mut self.operation.progress.doubt {
            doubt.last_attempt_ended_at = self.world.now;
        }
        let resend_at = Some(self.next_attempt_at(retry_after)).filter(|at| self.may_resend_at(*at));
        self.enter(Phase::InDoubt { resend_at });
        // A resend brings the upstream's own answer, so it goes first where there is one.
        match (
            self.world.reader.behavior.reconcile.as_ref().filter(|_| !self.operation.is_parent()),
            &self.operation.progress.reads,
        ) {
            (Some(_), None) if resend_at.is_none() && retry_after.is_none() => self.read(Purpose::LookUp),
            (Some(_), None) => self.read_later(Purpose::LookUp, retry_after),
            _ => {}
        }
        self.escalate_if_stuck();
    }

    pub(super) fn work_on_doubt(&mut self) {
        let now = self.world.now;
        if matches!(self.operation.progress.phase, Phase::InDoubt { resend_at: Some(at) } if at <= now) {
            let wait = if self.is_paused() { Some(PAUSED_RESEND_CHECK) } else { self.world.hold };
            match wait {
                _ if !self.may_resend_at(now) => self.enter(Phase::InDoubt { resend_at: None }),
                Some(wait) => self.enter(Phase::InDoubt { resend_at: Some(now + wait) }),
                None => self.begin_attempt(),
            }
        }
        if self.effect.is_none() {
            self.read_if_due(Purpose::LookUp);
        }
        self.escalate_if_stuck();
    }

    /// The same bytes, to the same account, while the upstream surely still knows the key.
    pub(super) fn may_resend_at(&self, at: Timestamp) -> bool {
        let progress = &self.operation.progress;
        progress.attempts < self.world.tool.retry.attempts
            && progress.leads.is_none()
            && !self.operation.is_doubted_since_restore()
            && self.operation.plan.request().is_some()
            && self.has_same_secrets()
            && self.last_moment_to_resend().is_some_and(|last_moment| at < last_moment)
    }

    /// A resend's whole timeout must fit in the upstream's window.
    pub(super) fn last_moment_to_resend(&self) -> Option<Timestamp> {
        let tool = self.world.tool;
        Some(
            self.operation.progress.first_sent_at?
                + tool.upstream_key.as_ref()?.window.checked_sub(tool.request.connection.timeout)?,
        )
    }

    /// A changed secret may be another account, which knows neither our key nor our record.
    pub(super) fn has_same_secrets(&self) -> bool {
        self.world.config.secrets_version(self.world.tool) == self.operation.plan.secrets_version
    }

    pub(super) fn escalate_if_stuck(&mut self) {
        let progress = &self.operation.progress;
        let Some(doubt) = &progress.doubt else { return };
        let has_nothing_to_try = progress.phase == Phase::InDoubt { resend_at: None } && progress.reads.is_none();
        if self.operation.is_parent() {
            if has_nothing_to_try
                || (matches!(progress.phase, Phase::InDoubt { .. }) && self.world.now >= doubt.escalate_at)
            {
                self.hand_out_doubt();
            }
        } else if has_nothing_to_try {
            self.escalate(
                &Actor::Writgate,
                format!("There is no safe way to find out whether it was saved. {}", doubt.reason),
            );
        } else if self.world.now >= doubt.escalate_at {
            self.escalate(&Actor::Writgate, format!("It is still not known whether it was saved. {}", doubt.reason));
        }
    }

    pub(super) fn on_look_up(&mut self, began_at: Timestamp, finding: Finding) {
        // After a restore, there may be attempts that no look-up knows how to find.
        let is_at_rest = matches!(self.operation.progress.phase, Phase::InDoubt { .. })
            && !self.operation.is_doubted_since_restore();
        let (reason, after) = match finding {
            Finding::Saved(_) if !self.has_same_secrets() && self.look_up_is_by_condition() => {
                (MAYBE_ANOTHER_ACCOUNT.into(), None)
            }
            Finding::Saved(_) if self.operation.progress.attempts == 0 && self.look_up_is_by_condition() => {
                ("The effect is to be seen, but it is not known that this write was ever sent.".into(), None)
            }
            Finding::Saved(record) => {
                self.give_up_attempt_in_flight();
                return self.save(Outcome::Saved, Evidence::LookUp, record);
            }
            Finding::Failed { reason, .. } if is_at_rest => return self.fail(Some(Evidence::LookUp), reason),
            Finding::Absent if is_at_rest && self.absence_is_proof(began_at) => {
                return self.fail(
                    Some(Evidence::LookUp),
                    "The upstream has no such record, and the request can no longer arrive.".into(),
                );
            }
            Finding::Absent => {
                ("The record is not there, which does not yet prove that it never will be.".into(), None)
            }
            Finding::Alarming(reason) => {
                self.raise_alarm(reason.clone());
                (reason, None)
            }
            other => other.into_reason(),
        };
        self.note(Kind::Read, format!("Looked it up. {reason}"));
        self.read_later(Purpose::LookUp, after);
    }

    fn look_up_is_by_condition(&self) -> bool {
        self.world
            .reader
            .behavior
            .reconcile
            .as_ref()
            .is_some_and(|reconcile| matches!(reconcile.proof, Proof::SavedWhen(_)))
    }

    /// Not under another account or version of the tool, nor for a write that the upstream has acknowledged.
    fn absence_is_proof(&self, began_at: Timestamp) -> bool {
        let progress = &self.operation.progress;
        let proof = self.world.tool.behavior.reconcile.as_ref().map(|reconcile| &reconcile.proof);
        let (Some(Proof::Match { absence: Some(absence), .. }), Some(doubt)) = (proof, &progress.doubt) else {
            return false;
        };
        began_at >= doubt.last_attempt_ended_at + absence.after
            && self.has_same_secrets()
            && !doubt.was_acknowledged
            && progress.reader_version.is_none()
            && progress.leads.is_none()
    }

    /// Its answer will count as a late one.
    fn give_up_attempt_in_flight(&mut self) {
        let progress = &mut self.operation.progress;
        if let (Phase::Sending { attempt, .. }, Some(doubt)) = (&progress.phase, &mut progress.doubt) {
            doubt.attempts.push(*attempt);
        }
    }

    /// An answer to an attempt that was given up on is still evidence.
    pub(super) fn on_late_answer(&mut self, attempt: AttemptId, verdict: Verdict) {
        let is_open_doubt = matches!(self.operation.progress.phase, Phase::InDoubt { .. } | Phase::Sending { .. });
        match &verdict {
            Verdict::Unknown { reason, .. } => {
                self.note(Kind::LateEvidence, format!("A late answer proves nothing. {reason}"));
                // Its process outlived the lease, so its request may have left only just now.
                let now = self.world.now;
                self.operation.progress.doubt.iter_mut().for_each(|doubt| doubt.last_attempt_ended_at = now);
            }
            Verdict::Saved { .. } | Verdict::Accepted { .. } | Verdict::Unfinished { .. } | Verdict::Items(_)
                if is_open_doubt =>
            {
                self.note(Kind::LateEvidence, "The answer to an earlier attempt has arrived.");
                self.give_up_attempt_in_flight();
                self.take_verdict(attempt, verdict);
            }
            Verdict::Saved { record, .. } | Verdict::Accepted { record, .. } => self.on_late_success(record),
            Verdict::Unfinished { .. } => self.on_late_success(&Record::default()),
            Verdict::Items(_) => {}
            Verdict::Failed { reason, .. } | Verdict::Retry { reason, .. } | Verdict::Stale { reason } => {
                self.note(Kind::LateEvidence, format!("An earlier attempt was not applied after all. {reason}"));
                if self.clear_attempt(attempt) {
                    self.on_doubt_cleared(attempt, verdict);
                }
            }
        }
    }

    /// Returns whether it was the last one in doubt.
    fn clear_attempt(&mut self, attempt: AttemptId) -> bool {
        self.operation.progress.doubt.as_mut().is_some_and(|doubt| {
            doubt.attempts.retain(|in_doubt| *in_doubt != attempt);
            doubt.attempts.is_empty() && !doubt.is_restored
        })
    }

    fn on_doubt_cleared(&mut self, attempt: AttemptId, verdict: Verdict) {
        let progress = &mut self.operation.progress;
        match &progress.phase {
            Phase::InDoubt { .. } if progress.leads.is_none() => {
                progress.doubt = None;
                self.take_verdict(attempt, verdict);
            }
            Phase::Sending { .. } if progress.leads.is_none() => {
                (progress.doubt, progress.reads, progress.escalation) = (None, None, None)
            }
            Phase::Settled(settlement)
                if settlement.outcome != Outcome::Failed
                    && matches!(settlement.evidence, Some(Evidence::Reviewer | Evidence::LookUp)) =>
            {
                self.reopen(
                    "It was settled as saved, but the upstream's late answer says that it was not applied.".into(),
                );
            }
            _ => {}
        }
    }
}
