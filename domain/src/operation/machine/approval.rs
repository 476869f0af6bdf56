//! From a call to its first send: preparing the request, getting it approved, and keeping both current.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{Turn, World};
use crate::evidence::{Purpose, TargetRecord};
use crate::operation::trail::{self, Actor, Kind};
use crate::operation::{Approval, Facts, Phase, Plan, Prepared, Status};
use crate::prepare::{PrepareError, Request};
use crate::preview::Preview;
use crate::refusal::{Code, Refusal};
use crate::tool::{Approvers, AutoApprove, Tool};

/// Lifting the pause wakes what it held. This is for the case that the wake-up is lost.
const PAUSE_CHECK: Duration = Duration::from_secs(10);

impl Turn<'_> {
    /// Takes the next step towards a request: a dependency's look-up, the target's, or the request itself.
    pub(super) fn begin_plan(&mut self, arguments: &Value) -> Result<(), Refusal> {
        let tool = self.world.tool;
        if self.operation.is_parent() && self.items.is_empty() {
            self.note(Kind::Queued, "Every item is an earlier call's, so there is nothing to send.");
            self.follow_items();
            return Ok(());
        }
        let facts = Facts::with(&self.operation, tool, Cow::Borrowed(arguments), None)?;
        if let Some(mail) = &tool.mail
            && !self.begin_letter(mail, &facts)?
        {
            return Ok(());
        }
        let (purpose, words) = match &facts.need {
            Some(need) => (Purpose::Dependency, format!("Looking up {}.", need.dependency.tool.id)),
            None if !tool.is_write() => (Purpose::Result, "Reading.".into()),
            None if tool.behavior.target.is_some() => {
                (Purpose::Target, "Reading the record that is to be changed.".into())
            }
            None => return self.prepare(&facts, None),
        };
        self.enter(Phase::Preparing);
        self.note(Kind::Read, words);
        Ok(self.try_read(purpose)?)
    }

    /// The same, where no caller is there to be refused.
    pub(super) fn resume(&mut self) {
        let arguments = self.operation.arguments().value();
        let begun = self.begin_plan(&self.world.tool.schema.with_defaults(&arguments));
        self.end_if_refused(begun, Status::Completed);
    }

    fn end_if_refused(&mut self, outcome: Result<(), Refusal>, otherwise: Status) {
        if let Err(refusal) = outcome {
            self.end_unsent(
                if refusal.code == Code::PolicyDenied { Status::Rejected } else { otherwise },
                None,
                &refusal.detail,
            );
        }
    }

    /// Fixes the request, and has it approved by rule or puts it before a person.
    fn prepare(&mut self, facts: &Facts, target: Option<TargetRecord>) -> Result<(), Refusal> {
        let (tool, review) = (self.world.tool, &self.world.tool.behavior.review);
        tool.schema.check_filled(&facts.arguments)?;
        let (request, letter) = match (self.bulk(), &tool.mail) {
            (Some(bulk), _) => (self.prepare_items(bulk, &facts.arguments)?, None),
            (None, Some(mail)) => Some(self.prepare_letter(mail, facts)?).unzip(),
            (None, None) => (Some(self.build_request(facts)?), None),
        };
        self.apply_policies(facts)?;
        let is_large = self.bulk().is_some_and(|bulk| self.operation.progress.items.len() > bulk.review_above);
        let rule_approves = self.operation.progress.review_deadline.is_none()
            && !is_large
            && match &review.auto_approve {
                AutoApprove::Never => false,
                AutoApprove::Always => true,
                AutoApprove::When(condition) => condition.holds(&facts.scope()).unwrap_or(false),
            };
        let needs_nobody = rule_approves && self.operation.demands().is_empty();
        let preview = if needs_nobody || letter.is_some() { letter } else { Some(Preview::of(tool, facts)?) };
        // With no session there is no host to ask, and a reviewer stands in.
        let approvers =
            Approvers { reviewer: review.approvers.reviewer || self.operation.call.user.is_none(), ..review.approvers };
        let prepared = Prepared {
            request,
            target,
            preview,
            items: self.items_binding(),
            approvers: (!rule_approves).then_some(approvers),
        };
        Arc::make_mut(&mut self.operation.plan).prepared = Some(prepared);

        if needs_nobody {
            self.operation.progress.approval = Some(Approval::Rule);
            self.note(Kind::Approved, trail::APPROVED_BY_RULE);
            self.send_when_free();
        } else {
            self.ask_for_review(&Actor::Writgate);
        }
        Ok(())
    }

    pub(super) fn build_request(&self, facts: &Facts) -> Result<Request, PrepareError> {
        let (tool, key) = (self.world.tool, self.operation.plan.upstream_key.to_string());
        let placed_key = tool.upstream_key.as_ref().map(|upstream| (&upstream.place, key.as_str()));
        tool.request.prepare(&facts.scope().generating(self.world.random), placed_key)
    }

    pub(super) fn apply_policies(&mut self, facts: &Facts) -> Result<(), Refusal> {
        let (World { config, tool, full_budgets, now, .. }, call) = (self.world, &self.operation.call);
        if config.policies.version == 0 {
            return Ok(());
        }
        let ruling = config.policies.judge(call, tool, facts, self.operation.charges(), full_budgets, now);
        let ruling =
            ruling.map_err(|denial| Refusal::new(Code::PolicyDenied, denial, "Tell the user. Nothing was sent."))?;
        self.operation.progress.ruling = Some(ruling);
        Ok(())
    }

    /// Judges a prepared write again if the policies have changed. Returns whether that ended or held it.
    pub(super) fn follow_policies(&mut self) -> bool {
        let (tool, operation) = (self.world.tool, &self.operation);
        if operation.progress.ruling.as_ref().map_or(0, |it| it.version) == self.world.config.policies.version
            || operation.plan.prepared.is_none()
        {
            return false;
        }
        let (facts, before) = (Facts::of(operation, tool), operation.demands().to_vec());
        if operation.parent().is_some() {
            // The call was judged as a whole, and an item cannot show what the new policies make of that.
            let is_covered = self.world.config.policies.list.iter().any(|policy| policy.tools.includes(&tool.id));
            is_covered.then(|| self.end_unsent(Status::Cancelled, None, "The policies changed before it was sent."));
            return is_covered;
        }
        let held = self.apply_policies(&facts).and_then(|()| {
            let asks_no_more = self
                .operation
                .demands()
                .iter()
                .all(|demand| before.iter().any(|earlier| earlier.quorum == demand.quorum));
            let is_in_review = self.operation.confirmation().is_some();
            if asks_no_more || (!is_in_review && self.operation.is_approved()) {
                return Ok(false);
            }
            if let Some(prepared) =
                Arc::make_mut(&mut self.operation.plan).prepared.as_mut().filter(|it| it.preview.is_none())
            {
                prepared.preview = Some(Preview::of(tool, &facts)?);
            }
            (!is_in_review).then(|| self.require_a_person());
            self.ask_for_review(&Actor::Writgate);
            Ok(true)
        });
        let has_moved = !matches!(held, Ok(false));
        self.end_if_refused(held.map(drop), Status::Cancelled);
        has_moved
    }

    /// Moves an operation that is known not to have been applied towards a send.
    pub(super) fn proceed(&mut self) {
        if self.bring_up_to_date() || self.follow_policies() {
            return;
        }
        if self.operation.plan.prepared.is_none() {
            return self.resume();
        }
        if !self.is_paused() && self.check_audience() {
            return;
        }
        if self.world.tool.behavior.target.is_none() || self.is_paused() {
            return self.send_when_free();
        }
        self.enter(Phase::Preparing);
        self.read(Purpose::Target);
    }

    pub(super) fn on_target(&mut self, target: TargetRecord) {
        self.operation.progress.reads = None;
        if self.bring_up_to_date() || self.follow_policies() {
            return;
        }
        match self.operation.plan.target() {
            Some(approved) if approved.watched == target.watched => return self.send_when_free(),
            Some(_) => {
                self.note(Kind::Read, "The record has changed since it was approved, so it needs a new review.");
                let inputs = self.operation.plan.inputs.clone();
                self.start_over();
                self.require_a_person();
                Arc::make_mut(&mut self.operation.plan).inputs = inputs;
            }
            None => {}
        }
        let (tool, arguments) = (self.world.tool, self.operation.arguments().value());
        let facts = Facts::with(&self.operation, tool, tool.schema.with_defaults(&arguments), Some(&target));
        let prepared = facts.map_err(Refusal::from).and_then(|facts| self.prepare(&facts, Some(target)));
        self.end_if_refused(prepared, Status::Completed);
    }

    /// The only way to a first send.
    pub(super) fn send_when_free(&mut self) {
        (self.operation.progress.reads, self.operation.progress.asking) = (None, None);
        let (now, plan) = (self.world.now, &self.operation.plan);
        let is_approved = match &self.operation.progress.approval {
            Some(Approval::Rule) => true,
            Some(Approval::Person { binding, .. }) => {
                *binding == plan.binding() && plan.prepared.as_ref().is_some_and(|it| it.items == self.items_binding())
            }
            None => false,
        };
        if !is_approved {
            self.end_unsent(Status::Cancelled, None, "The stored request is not the one that was approved.");
        } else if plan.inputs.expires_at().is_some_and(|expires_at| now >= expires_at) {
            self.note(Kind::Queued, "What it relies on has expired, so it needs a new confirmation.");
            self.require_a_person();
            self.operation.progress.signatures.clear();
            self.read_dependencies_again();
        } else if self.bulk().is_some_and(|bulk| !bulk.is_native()) {
            self.release_items();
        } else if self.is_paused() {
            if !matches!(self.operation.progress.phase, Phase::Paused { .. }) {
                self.note(Kind::Paused, "Writes are paused. It will be sent when the pause is lifted.");
            }
            self.enter(Phase::Paused { check_at: now + PAUSE_CHECK });
        } else if let Some(hold) = self.world.hold {
            if !matches!(self.operation.progress.phase, Phase::Queued { .. }) {
                self.note(Kind::Queued, "Waiting for room to send, or for the upstream to recover.");
            }
            self.enter(Phase::Queued { send_at: now + hold });
        } else {
            self.begin_attempt();
        }
    }

    pub(super) fn is_paused(&self) -> bool {
        self.world.config.pause.holds(&self.operation.call.tool)
    }

    pub(super) fn is_current(&self) -> bool {
        self.operation.is_current(self.world.config) && !self.world.has_context_moved
    }

    /// Prepares again under a changed tool or secret, or cancels. Returns whether it did either.
    pub(super) fn bring_up_to_date(&mut self) -> bool {
        if self.is_current() {
            return false;
        }
        let (config, call) = (self.world.config, &self.operation.call);
        let kind = |tool: &Tool| (tool.is_write(), tool.mail.is_some());
        let obstacle = match config.tools.get(&call.tool).filter(|tool| kind(tool) == kind(self.world.tool)) {
            None => "Its tool was removed before it was sent.",
            _ if !config.live_keys.contains(&call.agent.key) => {
                "The key that made the call was revoked before it was sent."
            }
            _ if self.world.has_context_moved => "Its session's context changed before it was sent.",
            // An item's approval was the whole call's, and cannot be asked for again for one item alone.
            Some(tool)
                if self.operation.parent().is_some() || tool.behavior.bulk.is_some() != self.operation.is_parent() =>
            {
                "Its tool or a secret changed before it was sent."
            }
            Some(tool) => {
                (self.world.tool, self.world.reader) = (tool, tool);
                self.note(Kind::Queued, "Its tool or a secret has changed, so it is prepared again.");
                self.start_over();
                let arguments = self.operation.arguments().value();
                let begun = tool.schema.accept(&arguments).and_then(|arguments| self.begin_plan(&arguments));
                self.end_if_refused(begun, Status::Cancelled);
                return true;
            }
        };
        self.end_unsent(Status::Cancelled, None, obstacle);
        true
    }

    /// Drops the plan and its approvals. Safe only while nothing can have been applied.
    pub(super) fn start_over(&mut self) {
        let World { tool, config, random, .. } = self.world;
        self.operation.plan =
            Arc::new(Plan { inputs: self.operation.plan.inputs.to_read_again(), ..Plan::new(tool, config, random) });
        if let Some(Approval::Person { .. }) = self.operation.progress.approval.take() {
            self.require_a_person();
        }
        let progress = &mut self.operation.progress;
        progress.signatures.clear();
        (progress.escalation, progress.asking) = (None, None);
        (progress.attempts, progress.first_sent_at, progress.reads, progress.reader_version) = (0, None, None, None);
    }
}
