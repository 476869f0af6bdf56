//! What reviewers and agents may ask of an operation, and in which phases.

use super::Turn;
use crate::evidence::{Purpose, Record};
use crate::id::OperationId;
use crate::operation::trail::{Actor, Kind};
use crate::operation::{Evidence, Outcome, Owner, Phase, Queue, Settlement, Status};
use crate::refusal::Refusal;

/// A reviewer's finding on an operation in doubt.
#[derive(Clone, Debug)]
pub enum Resolution {
    Saved { record_id: Option<String>, note: String },
    Failed { note: String, resubmitted_as: Option<OperationId> },
}

impl Turn<'_> {
    pub(super) fn cancel(&mut self, by: &Actor) -> Result<(), Refusal> {
        match self.operation.progress.phase {
            Phase::Preparing
            | Phase::Selecting(_)
            | Phase::Review(_)
            | Phase::Draft
            | Phase::Queued { .. }
            | Phase::Paused { .. } => {}
            Phase::FollowingItems { .. } if self.are_items_unapplied() => {
                self.items.iter_mut().for_each(|item| drop(item.cancel(by)))
            }
            Phase::Held => return Err(self.conflict("It is decided with the rest of its bulk write.")),
            Phase::Settled(_) => return Err(self.conflict("It has already ended.")),
            _ => return Err(self.conflict("It may have reached the upstream, so it cannot be cancelled.")),
        }
        self.end_unsent(Status::Cancelled, Some(by), &format!("It was cancelled by {by}."));
        Ok(())
    }

    pub(super) fn escalate_on_request(&mut self, by: &Actor, note: &str) -> Result<(), Refusal> {
        if !self.is_uncertain() {
            return Err(self.conflict("Only an unknown or unverified outcome can be escalated."));
        }
        if matches!(self.operation.progress.phase, Phase::FollowingItems { .. } | Phase::Settled(_))
            && self.operation.is_parent()
        {
            let escalated = self.items.iter_mut().filter_map(|item| item.escalate_on_request(by, note).ok()).count();
            return if escalated > 0 {
                Ok(())
            } else {
                Err(self.conflict("None of its own items can be escalated now."))
            };
        }
        match self.operation.progress.escalation {
            Some(_) => self.note_by(by, Kind::Escalated, note),
            None => self.escalate(by, format!("Escalated by {by}, in these words: {note}")),
        }
        Ok(())
    }

    pub(super) fn take_ownership(&mut self, by: &Actor) -> Result<(), Refusal> {
        if !matches!(self.operation.queue(), Some(Queue::Doubt | Queue::Escalation)) {
            return Err(self.conflict("Only an unknown outcome or an open escalation can be taken on."));
        }
        self.operation.progress.owner = Some(Owner { by: by.clone(), at: self.world.now });
        self.note_by(by, Kind::Owned, "Took ownership.");
        Ok(())
    }

    pub(super) fn recheck(&mut self, by: &Actor, use_current_tool: bool) -> Result<(), Refusal> {
        self.refuse_parent()?;
        if !self.is_uncertain() || self.has_attempt_in_flight() {
            return Err(self
                .conflict("Only an unknown or unverified outcome, with no attempt in flight, can be checked again."));
        }
        if use_current_tool {
            let current = self
                .world
                .config
                .tools
                .get(&self.operation.call.tool)
                .ok_or_else(|| self.conflict("Its tool has been removed."))?;
            self.world.reader = current;
            self.operation.progress.reader_version =
                Some(current.version).filter(|version| *version != self.operation.plan.tool_version);
        }
        self.note_by(
            by,
            Kind::Rechecked,
            format!("Asked for another look, with version {} of the tool.", self.world.reader.version),
        );
        let (now, behavior) = (self.world.now, &self.world.reader.behavior);
        match self.operation.progress.phase {
            Phase::Accepted { .. } => self.read(Purpose::Poll),
            Phase::Settled(_) if behavior.verify.is_some() => self.read(Purpose::Verify),
            Phase::InDoubt { resend_at } => {
                // A look-up gets the time of one of its pauses to settle it first.
                let head_start = behavior.reconcile.as_ref().map(|reconcile| reconcile.every).unwrap_or_default();
                let resend_at = Some(now + head_start).filter(|at| self.may_resend_at(*at)).or(resend_at);
                self.enter(Phase::InDoubt { resend_at });
                if behavior.reconcile.is_some() {
                    self.read(Purpose::LookUp);
                } else {
                    self.operation.progress.reads = None;
                    self.work_on_doubt();
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn resolve(&mut self, by: &Actor, resolution: &Resolution) -> Result<(), Refusal> {
        self.refuse_parent()?;
        if self.operation.outcome() != Outcome::Unknown && self.operation.progress.escalation.is_none() {
            return Err(self.conflict("Only an unknown outcome or an open escalation can be resolved."));
        }
        if self.has_attempt_in_flight() {
            return Err(self.conflict("An attempt is in flight. Its answer may settle it."));
        }
        let (settlement, note) = match resolution {
            Resolution::Saved { record_id, note } => {
                let id = record_id.clone().or(self.operation.record_id().map(str::to_owned));
                let known =
                    self.operation.settlement().map(|settlement| &settlement.record).filter(|record| record.id == id);
                let data = known.and_then(|record| record.data.clone());
                (self.saved(Outcome::Saved, Evidence::Reviewer, Record { id, data }), note)
            }
            Resolution::Failed { note, resubmitted_as } => (
                Settlement {
                    evidence: Some(Evidence::Reviewer),
                    resubmitted_as: *resubmitted_as,
                    ..self.failed(Status::Completed)
                },
                note,
            ),
        };
        // A read in flight may still contradict it, so the result must not count as final.
        self.open_doubt(note.clone());
        self.operation.progress.escalation = None;
        self.settle(Settlement { by: Some(by.clone()), reason: Some(note.clone()), ..settlement });
        Ok(())
    }

    fn refuse_parent(&self) -> Result<(), Refusal> {
        if self.operation.is_parent() {
            Err(self.conflict("A bulk write is settled item by item: use each item's id."))
        } else {
            Ok(())
        }
    }

    fn is_uncertain(&self) -> bool {
        matches!(self.operation.outcome(), Outcome::Unknown | Outcome::SavedUnverified)
    }

    fn has_attempt_in_flight(&self) -> bool {
        matches!(self.operation.progress.phase, Phase::Sending { .. })
    }

    pub(super) fn conflict(&self, rule: &str) -> Refusal {
        let status: &str = self.operation.status().into();
        Refusal::conflict(format!("{rule} Its status is {status}."), "Read the operation, and follow its next step.")
            .about(self.operation.id)
    }
}
