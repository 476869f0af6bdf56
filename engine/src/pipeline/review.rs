//! What people and agents decide about an operation.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use writgate_domain::call::{Call, IdempotencyKey, MAX_BODY_BYTES, Origin};
use writgate_domain::envelope::Action;
use writgate_domain::id::{ConfirmationId, OperationId};
use writgate_domain::json::Json;
use writgate_domain::operation::machine::{self, Event, Resolution};
use writgate_domain::operation::trail::Actor;
use writgate_domain::operation::{Approver, Operation, Outcome, guard};
use writgate_domain::privacy::unmask;
use writgate_domain::refusal::{Code, Refusal};

use super::advance::{Advanced, MAX_ROUNDS, Setting};
use super::attachments::take_files;
use super::effects::Job;
use super::wait::{Wait, Watched};
use crate::access::{Access, MayConfirm, MayDecide, MayRefresh, MaySteer, Principal, UserAuth};
use crate::clock::{now, random};
use crate::error::in_time;
use crate::share::{aside_if_large, sending_footprint};
use crate::store::{Committed, Displaced, NewFiles};
use crate::{Engine, Error, Result};

const MAX_NOTE_CHARACTERS: usize = 4000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResolveRequest {
    #[schemars(extend("enum" = ["saved", "failed"]), with = "String")]
    pub outcome: Outcome,
    pub record_id: Option<String>,
    pub note: String,
    /// Opens a linked operation for review, if this one failed.
    #[serde(default)]
    pub resubmit: bool,
}

/// The body of a confirmation, a rejection or an edit.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    /// Only for a rejection.
    pub reason: Option<String>,
    /// Only for an edit, which needs them.
    pub arguments: Option<Value>,
    /// A host names the session that is deciding.
    pub session: Option<String>,
    /// A host names the person who decided.
    pub approver: Option<String>,
    /// A host may renew the end user's own token.
    pub auth: Option<UserAuth>,
}

impl Engine {
    pub async fn confirm(
        &self,
        access: &Access<MayConfirm>,
        id: &str,
        decision: Decision,
        wait: Wait,
    ) -> Result<Arc<Operation>> {
        let (id, operation, by) = decision.on(access, id, &[]).await?;
        // Only for a confirmation that is the host's to give: a stale one changes nothing.
        let is_live = operation.confirmation().is_some_and(|it| it.id == id);
        if let Some((user, auth)) = operation
            .call
            .user
            .as_ref()
            .zip(decision.auth.as_ref())
            .filter(|(user, _)| is_live && by.session.as_ref() == Some(&user.session))
        {
            in_time(access.tenant.store.put_user_token(user, access.tenant.seal_token(user, auth))).await?;
        }
        self.put(access, operation, Event::Confirm { id, by }, wait).await
    }

    pub async fn reject(&self, access: &Access<MayConfirm>, id: &str, decision: Decision) -> Result<Arc<Operation>> {
        let (id, operation, by) = decision.on(access, id, &["reason"]).await?;
        let reason = words(
            "reason",
            decision.reason.as_deref().filter(|it| !it.trim().is_empty()).unwrap_or("No reason was given."),
        )?;
        self.put(access, operation, Event::Reject { id, by, reason }, Wait::NONE).await
    }

    /// A value that is left as the mask that the reviewer saw stays what it was.
    pub async fn edit(
        &self,
        access: &Access<MayConfirm>,
        id: &str,
        decision: Decision,
        wait: Wait,
    ) -> Result<Arc<Operation>> {
        let (id, operation, by) = decision.on(access, id, &["arguments"]).await?;
        let mut arguments = decision
            .arguments
            .filter(Value::is_object)
            .ok_or_else(|| Refusal::invalid_input("`arguments` must be a JSON object."))?;
        unmask(&mut arguments, &operation.arguments().value())?;
        let mut files = match operation.call.files {
            Some(_) => take_files(&access.tenant, &mut arguments).await??,
            None if Json::of(&arguments).text().len() > MAX_BODY_BYTES => {
                return Err(Refusal::too_large(MAX_BODY_BYTES).into());
            }
            None => Vec::new(),
        };
        files.retain(|upload| operation.file(&upload.file.sha256).is_none());
        self.put(access, operation, Event::Edit { id, by, arguments, files, rivals: Box::default() }, wait).await
    }

    pub async fn keep_draft(
        &self,
        access: &Access<MayConfirm>,
        id: &str,
        decision: Decision,
    ) -> Result<Arc<Operation>> {
        let (id, operation, by) = decision.on(access, id, &[]).await?;
        self.put(access, operation, Event::KeepDraft { id, by }, Wait::NONE).await
    }

    pub async fn select(
        &self,
        access: &Access<MaySteer>,
        id: &str,
        selection: String,
        choice: String,
        wait: Wait,
    ) -> Result<Arc<Operation>> {
        self.put(access, access.operation(id).await?, Event::Select { id: selection, choice, by: access.actor() }, wait)
            .await
    }

    pub async fn refresh(&self, access: &Access<MayRefresh>, id: &str, wait: Wait) -> Result<Arc<Operation>> {
        self.put(access, access.operation(id).await?, Event::Refresh { by: access.actor() }, wait).await
    }

    pub async fn cancel(&self, access: &Access<MaySteer>, id: &str) -> Result<Arc<Operation>> {
        self.put(access, access.operation(id).await?, Event::Cancel { by: access.actor() }, Wait::NONE).await
    }

    pub async fn escalate(&self, access: &Access<MaySteer>, id: &str, note: &str) -> Result<Arc<Operation>> {
        let operation = access.operation(id).await?;
        self.put(access, operation, Event::Escalate { by: access.actor(), note: words("note", note)? }, Wait::NONE)
            .await
    }

    pub async fn take_ownership(&self, reviewer: &Access<MayDecide>, id: &str) -> Result<Arc<Operation>> {
        self.put(reviewer, reviewer.operation(id).await?, Event::Own { by: reviewer.actor() }, Wait::NONE).await
    }

    /// Answers once the look has been taken, or the wait is over.
    pub async fn recheck(
        &self,
        reviewer: &Access<MayDecide>,
        id: &str,
        use_current_tool: bool,
        wait: Wait,
    ) -> Result<Arc<Operation>> {
        let (operation, event) =
            (reviewer.operation(id).await?, Event::Recheck { by: reviewer.actor(), use_current_tool });
        let (watched, has_job) = self.put_detached(reviewer, operation, event).await?;
        let asked_at = watched.revision();
        Ok(self
            .wait_until(&reviewer.tenant, watched, wait, |operation| {
                !has_job || (operation.revision > asked_at && !operation.is_busy())
            })
            .await)
    }

    pub async fn resolve(
        &self,
        reviewer: &Access<MayDecide>,
        id: &str,
        request: ResolveRequest,
    ) -> Result<Arc<Operation>> {
        let operation = reviewer.operation(id).await?;
        let note = words("note", &request.note)?;
        let record_id =
            request.record_id.filter(|id| !id.trim().is_empty()).map(|id| words("record_id", &id)).transpose()?;
        let resubmitted_as = request.resubmit.then(|| OperationId::new(now(), &random));
        let resolution = match request.outcome {
            Outcome::Saved if request.resubmit => {
                return Err(Refusal::invalid_input("Only a write that failed can be resubmitted.").into());
            }
            Outcome::Saved => Resolution::Saved { record_id, note },
            Outcome::Failed if record_id.is_some() => {
                return Err(Refusal::invalid_input("A write that failed has no record id.").into());
            }
            Outcome::Failed => Resolution::Failed { note, resubmitted_as },
            _ => return Err(Refusal::invalid_input("`outcome` must be saved or failed.").into()),
        };
        let event = Event::Resolve { by: reviewer.actor(), resolution };
        match resubmitted_as {
            None => self.put(reviewer, operation, event, Wait::NONE).await,
            Some(new_id) => {
                self.detach(
                    Duration::ZERO,
                    Box::pin(self.clone().resolve_and_resubmit(Principal::clone(reviewer), operation, event, new_id)),
                )
                .await
            }
        }
    }

    async fn put(
        &self,
        principal: &Principal,
        operation: Arc<Operation>,
        event: Event,
        wait: Wait,
    ) -> Result<Arc<Operation>> {
        let (watched, _) = self.put_detached(principal, operation, event).await?;
        Ok(self.wait_while(&principal.tenant, watched, &[Action::Poll], wait).await)
    }

    /// Also says whether the event set any work going.
    async fn put_detached(
        &self,
        principal: &Principal,
        operation: Arc<Operation>,
        event: Event,
    ) -> Result<(Watched, bool)> {
        let (engine, tenant) = (self.clone(), Arc::clone(&principal.tenant));
        let bytes = if let Event::Edit { files, .. } = &event { files.iter().map(|it| it.file.bytes).sum() } else { 0 };
        let work = Box::pin(async move {
            let Advanced { operation, job } = engine.advance(&tenant, operation, event.into(), None).await?;
            Ok(((engine.watch_own(&tenant, operation), job.is_some()), job))
        });
        self.detach(Duration::ZERO, aside_if_large(bytes, work)).await
    }

    /// One commit fails the operation and opens its successor, so that neither is left without the other.
    async fn resolve_and_resubmit(
        self,
        mut reviewer: Principal,
        mut failed: Arc<Operation>,
        event: Event,
        new_id: OperationId,
    ) -> Result<(Arc<Operation>, Option<Job>)> {
        let tenant = Arc::clone(&reviewer.tenant);
        let cannot = |why: &str| {
            Refusal::new(
                Code::StateConflict,
                format!("It cannot be resubmitted: {why}."),
                "Resolve it without `resubmit`.",
            )
        };
        let mut full_budgets = Vec::new();
        for _ in 0..MAX_ROUNDS {
            let (snapshot, call) = (Arc::clone(&reviewer.snapshot), Arc::clone(&failed.call));
            let setting = Setting::of(&tenant, &snapshot, &failed).await?;
            let step = machine::decide(&failed, &event, setting.world())?.ok_or_else(|| cannot("it has not failed"))?;
            let (mut changes, _) = setting.stage(Some(&failed), step);

            let tool = snapshot
                .config
                .tools
                .get(&call.tool)
                .filter(|tool| tool.is_write() && tool.mail.is_some() == call.files.is_some())
                .ok_or_else(|| cannot("its tool has been removed"))?;
            if !snapshot.config.live_keys.contains(&call.agent.key) {
                return Err(cannot("the key that made the call has been revoked").into());
            }
            let sent_arguments = failed.arguments().value();
            let arguments = tool.schema.accept(&sent_arguments)?;
            let resolved = Arc::clone(&changes[0].operation);
            let mut rivals = tenant
                .rivals(tool, &tenant.former_tools(&snapshot, &tool.id).await?, call.subject(), &sent_arguments)
                .await?;
            rivals
                .holders
                .values_mut()
                .chain(rivals.latest.values_mut())
                .filter(|holder| holder.id == failed.id)
                .for_each(|holder| *holder = Arc::clone(&resolved));
            // The reviewer asks for it on purpose, whatever guard the failed one had taken over.
            rivals.repeat_of = Some(failed.id);
            let key = match call.key {
                IdempotencyKey::Derived(_) => call.key.clone(),
                _ => IdempotencyKey::Given(new_id.to_string()),
            };
            let mut setting = Setting::new(&tenant, &snapshot, Arc::clone(tool), sending_footprint(&failed));
            setting.full_budgets.clone_from(&full_budgets);
            let again = Call {
                key,
                arguments: failed.arguments().clone(),
                at: setting.now,
                files: call.files.as_ref().map(|_| failed.attached().cloned().collect()),
                origin: Some(Origin::Resubmission { of: failed.id, repeats: None }),
                ..Call::clone(&call)
            };
            let step = machine::admit(new_id, again, &arguments, &rivals, setting.world())?;
            let (mut admitted, job) = setting.stage(None, step);
            admitted[0]
                .displaces
                .extend(guard::frees_its_key(&resolved).then(|| Displaced::Key(Arc::clone(&resolved))));

            admitted[0].files = NewFiles::SameAs(failed.id);
            changes.append(&mut admitted);
            match self.commit(&tenant, &changes).await? {
                Committed::Applied => return Ok((resolved, job)),
                Committed::OverBudget(budget) => full_budgets.push(budget),
                Committed::Lost => {}
            }
            reviewer.catch_up().await?;
            failed = reviewer.operation(&failed.id.to_string()).await?;
        }
        Err(Error::unavailable("the operation keeps changing"))
    }
}

impl Decision {
    /// Whatever is wrong with a confirmation's id, it is just stale: that tells nothing of other tenants.
    async fn on(
        &self,
        principal: &Principal,
        id: &str,
        takes: &[&str],
    ) -> Result<(ConfirmationId, Arc<Operation>, Approver)> {
        let given = [("reason", self.reason.is_some()), ("arguments", self.arguments.is_some())];
        if let Some((name, _)) = given.iter().find(|(name, is_given)| *is_given && !takes.contains(name)) {
            return Err(Refusal::invalid_input(format!("This decision takes no `{name}`.")).into());
        }
        let approver = match (principal.approver(), &self.session, &self.approver) {
            (Some(member), None, None) if self.auth.is_none() => member,
            (None, Some(session), Some(name)) => Approver {
                actor: Actor::User(words("approver", name)?),
                groups: Vec::new(),
                session: Some(session.clone()),
            },
            _ => {
                return Err(Refusal::invalid_input(
                    "A host gives `session` and `approver`, and may give `auth`. A member gives none of them.",
                )
                .into());
            }
        };
        let id: ConfirmationId = id.parse().map_err(|_| Refusal::stale_confirmation())?;
        let operation = principal.visible(id.operation).await?;
        Ok((id, operation.ok_or_else(Refusal::stale_confirmation)?, approver))
    }
}

fn words(name: &str, text: &str) -> Result<String, Refusal> {
    let text = text.trim().replace("\r\n", "\n");
    if text.is_empty() || text.chars().count() > MAX_NOTE_CHARACTERS {
        return Err(Refusal::invalid_input(format!("`{name}` must have 1 to {MAX_NOTE_CHARACTERS} characters.")));
    }
    Ok(text)
}
