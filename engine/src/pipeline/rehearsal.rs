//! Calls that store nothing: a read-only tool, and a dry run. The machine takes the same steps, in memory.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use writgate_domain::call::IdempotencyKey;
use writgate_domain::envelope::{Choice, Envelope};
use writgate_domain::id::OperationId;
use writgate_domain::json::Json;
use writgate_domain::operation::guard::Rivals;
use writgate_domain::operation::machine::{self, Step, World};
use writgate_domain::operation::{Phase, Status};
use writgate_domain::policy::Demand;
use writgate_domain::preview::Disclosure;
use writgate_domain::refusal::{Code, Refusal};
use writgate_domain::tool::Tool;

use super::advance::Setting;
use super::submit::{Reply, Submission};
use crate::clock::{now, random};
use crate::error::in_time;
use crate::store::{Committed, Spend};
use crate::{Error, Result};

/// What a call would come to. Nothing was stored or sent.
#[derive(Default, Serialize, JsonSchema)]
pub struct DryRun {
    #[schemars(extend("const" = true))]
    dry_run: bool,
    tool: String,
    verdict: Verdict,
    reason: Option<String>,
    policies: Vec<Demand>,
    summary: Option<String>,
    preview: Option<Json>,
    options: Option<Vec<Choice>>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Send,
    Review,
    Select,
    Draft,
    #[default]
    Deny,
    Fail,
}

impl Submission {
    /// It is stored only if it ends in a choice, which its caller must come back to.
    pub(super) async fn read(self: Arc<Self>, tool: Arc<Tool>) -> Result<Reply> {
        let _in_flight = self.engine.shared.tasks.token();
        let (setting, mut step) = self.rehearse(tool, &[]).await?;
        if step.operation.selection().is_none() {
            return Ok(Reply::of(&Envelope {
                id: None,
                key_expires_at: None,
                ..self.engine.envelope(&step.operation)
            }));
        }
        step.operation.revision = 1;
        let (mut changes, _) = setting.stage(None, step);
        changes[0].epoch = None;
        match in_time(self.engine.commit(&self.caller.tenant, &changes)).await? {
            Committed::Applied => Ok(Reply::of(&self.engine.envelope(&changes[0].operation))),
            _ => Err(Error::unavailable("a selection could not be stored")),
        }
    }

    pub(super) async fn dry_run(self: Arc<Self>, tool: Arc<Tool>) -> Result<Reply> {
        let mut full = Vec::new();
        let report = loop {
            let operation = match self.rehearse(Arc::clone(&tool), &full).await {
                Err(Error::Refused(refusal)) if refusal.code == Code::PolicyDenied => {
                    break DryRun { verdict: Verdict::Deny, reason: Some(refusal.detail), ..DryRun::default() };
                }
                rehearsed => rehearsed?.1.operation,
            };
            let spends = Spend::between(None, &operation, &self.caller.config().policies, now());
            if let Some(budget) = in_time(self.caller.tenant.store.full_budget(&spends)).await? {
                full.push(budget);
                continue;
            }
            let verdict = match (operation.status(), &operation.progress.phase) {
                (Status::NeedsConfirmation, _) => Verdict::Review,
                (Status::NeedsSelection, _) => Verdict::Select,
                (Status::Draft, _) => Verdict::Draft,
                (Status::Rejected, _) => Verdict::Deny,
                (_, Phase::Preparing | Phase::Settled(_)) => Verdict::Fail,
                _ => Verdict::Send,
            };
            let (preview, options) = (
                Disclosure::of(&operation, &tool).preview,
                self.engine.envelope(&operation).selection.map(|it| it.options),
            );
            break DryRun {
                verdict,
                reason: operation.trouble().map(str::to_owned),
                policies: operation.demands().to_vec(),
                summary: Some(preview.summary),
                preview: Some(preview.fields),
                options,
                ..DryRun::default()
            };
        };
        let report = DryRun { dry_run: true, tool: tool.id.clone(), ..report };
        Ok(Reply { http_status: 200, is_replay: false, envelope: Json::of(&report) })
    }

    /// Makes the reads that preparing needs, and stops short of any send.
    async fn rehearse(self: &Arc<Self>, tool: Arc<Tool>, full_budgets: &[String]) -> Result<(Setting, Step)> {
        let (tenant, submission) = (&self.caller.tenant, Arc::clone(self));
        let mut setting = Setting::new(tenant, &self.caller.snapshot, tool, 0);
        (setting.permit, setting.full_budgets) = (None, full_budgets.to_vec());
        setting.session = in_time(tenant.session_of(self.caller.user())).await?;
        let admit = move || {
            let arguments = submission.accepted_by(&setting.tool)?;
            let call = submission.call(IdempotencyKey::None, setting.now).ok_or_else(|| Refusal::not_found("tool"))?;
            let id = OperationId::new(setting.now, &random);
            machine::admit(id, call, &arguments, &Rivals::default(), held(&setting)).map(|step| (setting, step))
        };
        let (mut setting, mut step) = self.caller.compute(self.bytes, admit).await?;
        while let Some(effect) = step.effect.take() {
            let operation = Arc::new(step.operation.clone());
            let event = self.engine.perform(&setting, &operation, &effect).await?;
            let decide = move || machine::decide(&operation, &event, held(&setting)).map(|next| (setting, next));
            let next;
            (setting, next) = self.caller.compute(self.bytes, decide).await?;
            let Some(mut next) = next else { break };
            next.entries.splice(..0, step.entries);
            step = next;
        }
        Ok((setting, step))
    }

    /// Its turn is given up, since reads may take as long as an upstream does.
    pub(super) fn for_rehearsal(self: Box<Self>) -> Arc<Self> {
        let mut submission = *self;
        submission.turn = None;
        Arc::new(submission)
    }
}

/// A world in which no send can begin.
fn held(setting: &Setting) -> World<'_> {
    World { now: now(), hold: Some(Duration::ZERO), ..setting.world() }
}
