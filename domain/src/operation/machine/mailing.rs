//! Email: drafts, and the look-ups of groups and links before review and again before sending.

use std::sync::Arc;

use super::Turn;
use crate::evidence::{Finding, Purpose};
use crate::id::ConfirmationId;
use crate::json::Json;
use crate::mail::{Action, Letter, Lookup, MailPreview, Question};
use crate::operation::guard::Rivals;
use crate::operation::trail::{Actor, Kind};
use crate::operation::{Approver, Facts, Phase};
use crate::prepare::Request;
use crate::preview::Preview;
use crate::refusal::Refusal;
use crate::tool::Mail;

/// A caller or a reviewer is waiting, so a directory that is down is not waited for.
const LOOKUP_TRIES: u32 = 3;

impl Turn<'_> {
    /// Returns whether the letter is ready to be prepared.
    pub(super) fn begin_letter(&mut self, mail: &Mail, facts: &Facts) -> Result<bool, Refusal> {
        let letter = Letter::read(&facts.arguments, &self.operation)?;
        mail.check_carries(&letter)?;
        if letter.action == Action::Draft {
            self.store_draft(&Actor::Writgate);
            return Ok(false);
        }
        let Some(question) = mail.next_question(&letter, &self.operation.plan.inputs.lookups)? else { return Ok(true) };
        // What a policy forbids is refused at the call, and not after the look-ups.
        self.apply_policies(facts)?;
        self.note(Kind::Read, format!("Looking up {}.", question.in_words()));
        self.ask(question);
        Ok(false)
    }

    pub(super) fn prepare_letter(&self, mail: &Mail, facts: &Facts) -> Result<(Request, Preview), Refusal> {
        let (tool, plan) = (self.world.tool, &self.operation.plan);
        let letter = Letter::read(&facts.arguments, &self.operation)?;
        let request = mail.request(tool, &letter, plan, facts.scope().generating(self.world.random), self.world.now)?;
        let shown = MailPreview::of(mail, &letter, &plan.inputs.lookups);
        let summary =
            if tool.behavior.review.summary.is_some() { Preview::of(tool, facts)?.summary } else { shown.summary() };
        Ok((request, Preview { summary, fields: Json::of(&shown) }))
    }

    /// Asks each question of an approved letter again, in turn. Returns false if it has none.
    pub(super) fn check_audience(&mut self) -> bool {
        let first = self.operation.plan.inputs.lookups.first().map(|lookup| lookup.question.clone());
        let next = self.operation.progress.asking.clone().or(first);
        next.map(|question| self.ask(question)).is_some()
    }

    fn ask(&mut self, question: Question) {
        self.operation.progress.asking = Some(question);
        self.enter(Phase::Preparing);
        self.read(Purpose::Audience);
    }

    pub(super) fn on_audience(&mut self, finding: Finding) {
        let progress = &self.operation.progress;
        let Some(question) = progress.asking.clone() else { return };
        let has_tries_left = progress.reads.as_ref().is_some_and(|reads| reads.count < LOOKUP_TRIES);
        let answer = match (finding, &question) {
            (Finding::Listed(list), _) => Some(list),
            (Finding::Nothing { .. }, _) if has_tries_left => return self.read_later(Purpose::Audience, None),
            (_, Question::Readers(_)) => None,
            (other, Question::Members(_)) => {
                let reason =
                    format!("Nothing was sent: {} are not known. {}", question.in_words(), other.into_reason().0);
                if !progress.is_revived || self.operation.plan.prepared.is_some() {
                    return self.fail(None, reason);
                }
                // What people have put into a draft is not lost to a directory's fault.
                (self.operation.progress.reads, self.operation.progress.asking) = (None, None);
                self.note(Kind::Read, reason);
                return self.store_draft(&Actor::Writgate);
            }
        };
        (self.operation.progress.reads, self.operation.progress.asking) = (None, None);
        if self.bring_up_to_date() || self.follow_policies() {
            return;
        }
        let lookup = Lookup { question, answer };
        if self.operation.plan.prepared.is_none() {
            Arc::make_mut(&mut self.operation.plan).inputs.lookups.push(lookup);
            return self.resume();
        }
        let approved = &self.operation.plan.inputs.lookups;
        match approved.iter().position(|it| *it == lookup).map(|at| approved.get(at + 1)) {
            Some(Some(next)) => self.ask(next.question.clone()),
            Some(None) => self.send_when_free(),
            None => {
                let what = lookup.question.in_words();
                self.note(Kind::Read, format!("Since it was approved, {what} have changed, so it needs a new review."));
                self.start_over();
                self.resume();
            }
        }
    }

    pub(super) fn keep_draft(&mut self, id: ConfirmationId, approver: &Approver) -> Result<(), Refusal> {
        self.live_confirmation(id, approver)?;
        if self.world.tool.mail.is_none() {
            return Err(self.conflict("Only an email can be kept as a draft."));
        }
        self.store_draft(&approver.actor);
        Ok(())
    }

    /// A draft has no approval, guard, budget or deadline.
    fn store_draft(&mut self, by: &Actor) {
        let progress = &mut self.operation.progress;
        progress.signatures.clear();
        (progress.approval, progress.ruling, progress.review_deadline, self.claim) = (None, None, None, None);
        self.enter(Phase::Draft);
        self.note_by(by, Kind::Drafted, "Kept as a draft. Nothing was sent.");
    }

    /// It is built anew, under today's tool, policies and groups, for a review of its own.
    pub(super) fn revive(&mut self, by: &Actor, rivals: &Rivals) -> Result<(), Refusal> {
        if self.operation.progress.phase != Phase::Draft {
            return self.refresh(by);
        }
        self.take_guard(&self.operation.arguments().value(), rivals)?;
        self.operation.progress.is_revived = true;
        self.require_a_person();
        self.note_by(by, Kind::Queued, "Brought the draft back for review.");
        if !self.bring_up_to_date() {
            self.start_over();
            self.resume();
        }
        Ok(())
    }
}
