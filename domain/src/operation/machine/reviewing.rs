//! Review: who must approve, confirmations and how they go stale, and edits.

use std::sync::Arc;

use serde_json::Value;

use super::Turn;
use crate::call::{GuardHash, IdempotencyKey};
use crate::id::ConfirmationId;
use crate::json::Json;
use crate::operation::guard::Rivals;
use crate::operation::trail::{Actor, Kind};
use crate::operation::{Approval, Approver, Confirmation, Phase, Signature, Status};
use crate::preview::edits_in_words;
use crate::refusal::{Code, Refusal};

impl Turn<'_> {
    /// From now on no rule approves it, and a person has the tool's whole time to.
    pub(super) fn require_a_person(&mut self) {
        self.operation.progress.review_deadline = Some(self.world.now + self.world.tool.behavior.review.within);
    }

    /// Issues a new confirmation, which makes any earlier one stale. Approvals of the same plan stay.
    pub(super) fn ask_for_review(&mut self, by: &Actor) {
        let (now, review, binding) = (self.world.now, &self.world.tool.behavior.review, self.operation.plan.binding());
        let progress = &mut self.operation.progress;
        let deadline = *progress.review_deadline.get_or_insert(now + review.within);
        progress.approval = None;
        progress.signatures.retain(|signature| signature.binding == binding);
        let expires_at =
            self.operation.plan.inputs.expires_at().into_iter().fold(deadline.min(now + review.ttl), Ord::min);
        let held_by = String::from_iter(
            self.operation
                .demands()
                .iter()
                .map(|it| format!(" The policy \"{}\" asks for it. {}", it.policy, it.reason)),
        );
        let id = ConfirmationId { operation: self.operation.id, nonce: (self.world.random)() as u64 };
        self.enter(Phase::Review(Confirmation { id, expires_at, binding }));
        self.note_by(by, Kind::ConfirmationRequested, format!("Waiting for approval.{held_by}"));
    }

    /// For an operation that waits for a choice or a confirmation.
    pub(super) fn keep_review_current(&mut self) {
        if self.operation.due_at().is_some_and(|deadline| self.world.now >= deadline) {
            self.end_unsent(Status::Expired, None, "Nobody decided on it in time.");
        } else if !self.bring_up_to_date() {
            self.follow_policies();
        }
    }

    pub(super) fn confirm(&mut self, id: ConfirmationId, approver: &Approver) -> Result<(), Refusal> {
        let binding = self.live_confirmation(id, approver)?.binding;
        if !self.is_current() || binding != self.operation.plan.binding() {
            return Err(Refusal::stale_confirmation());
        }
        if self.follow_policies() {
            // A denial is an ending to report. A call for more is a new confirmation, to be seen first.
            return if self.operation.settlement().is_some() { Ok(()) } else { Err(Refusal::stale_confirmation()) };
        }
        let has_signed =
            self.operation.progress.signatures.iter().any(|signature| signature.by.actor == approver.actor);
        if !has_signed {
            if !self.operation.needs_approval_of(approver) {
                return Err(Refusal::new(
                    Code::Forbidden,
                    "This approval would not count: the write needs someone else's.",
                    "See `confirmation.approvals`.",
                ));
            }
            self.operation.progress.signatures.push(Signature { by: approver.clone(), binding });
            self.note_by(&approver.actor, Kind::Approved, "Approved.");
        }
        if self.operation.is_approved() {
            self.operation.progress.approval = Some(Approval::Person { by: approver.actor.clone(), binding });
            self.proceed();
        }
        Ok(())
    }

    pub(super) fn reject(&mut self, id: ConfirmationId, approver: &Approver, reason: &str) -> Result<(), Refusal> {
        self.live_confirmation(id, approver)?;
        self.end_unsent(Status::Rejected, Some(&approver.actor), reason);
        Ok(())
    }

    /// A host decides only for its own session, and only where the tool lets it.
    fn live_confirmation(&self, id: ConfirmationId, approver: &Approver) -> Result<&Confirmation, Refusal> {
        let is_own = approver.session.is_none()
            || approver.session.as_ref() == self.operation.call.user.as_ref().map(|user| &user.session);
        let is_live =
            |confirmation: &&Confirmation| is_own && confirmation.id == id && self.world.now < confirmation.expires_at;
        let confirmation = self.operation.confirmation().filter(is_live).ok_or_else(Refusal::stale_confirmation)?;
        if approver.session.is_some() && !self.world.tool.behavior.review.approvers.host {
            return Err(Refusal::new(
                Code::Forbidden,
                "This tool does not list `host` among its approvers.",
                "A reviewer must decide.",
            ));
        }
        Ok(confirmation)
    }

    pub(super) fn edit(
        &mut self,
        id: ConfirmationId,
        approver: &Approver,
        arguments: &Value,
        rivals: &Rivals,
    ) -> Result<(), Refusal> {
        self.live_confirmation(id, approver)?;
        if !self.is_current() {
            return Err(Refusal::stale_confirmation());
        }
        if self.operation.is_parent() {
            return Err(self.conflict("A bulk write cannot be edited: reject it, and say what to change."));
        }
        let (tool, call) = (self.world.tool, Arc::clone(&self.operation.call));
        let accepted = tool.schema.accept(arguments)?;
        if matches!(call.key, IdempotencyKey::Derived(_))
            && IdempotencyKey::derive(tool, arguments).transpose()?.is_some_and(|key| key != call.key)
        {
            return Err(Refusal::invalid_input(
                "An edit cannot change the argument that is the write's idempotency key.",
            ));
        }
        let guard = GuardHash::of(tool, call.subject(), &accepted);
        if rivals.latest.get(&guard).is_none_or(|holder| holder.id != self.operation.id) {
            self.claim = Some(rivals.claim(guard, self.world.now).map_err(|duplicate| *duplicate.refusal)?.0);
        }
        let changes = edits_in_words(tool, self.operation.arguments().value(), arguments.clone());
        self.start_over();
        self.require_a_person();
        Arc::make_mut(&mut self.operation.plan).inputs.edited = Some(Json::of(arguments));
        self.operation.progress.editors.push(approver.actor.clone());
        self.note_by(&approver.actor, Kind::Edited, changes);
        self.begin_plan(&accepted)
    }

    pub(super) fn refresh(&mut self, by: &Actor) -> Result<(), Refusal> {
        let earlier = self.operation.progress.phase.clone();
        if !matches!(earlier, Phase::Review(_) | Phase::Selecting(_)) {
            return Err(self.conflict("Only an operation that waits for a choice or a review can be refreshed."));
        }
        self.keep_review_current();
        match &self.operation.progress.phase {
            Phase::Review(_) | Phase::Selecting(_) if !self.world.tool.dependencies.is_empty() => {
                self.read_dependencies_again()
            }
            phase if *phase == earlier => self.ask_for_review(by),
            _ => {}
        }
        Ok(())
    }
}
