//! A call: replayed if its key is known, refused, or admitted as a new operation.
//!
//! A new call is not looked for first. It is inserted, and only a conflict or a refusal leads to the
//! ledger being read. No refusal is given before that read, or a saved write could look refused.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;
use writgate_domain::call::{Agent, Call, CallBody, IdempotencyKey, MAX_BODY_BYTES, User, fingerprint_of};
use writgate_domain::envelope::{Action, Envelope};
use writgate_domain::fingerprint::Digest;
use writgate_domain::id::OperationId;
use writgate_domain::json::Json;
use writgate_domain::mail::Upload;
use writgate_domain::operation::guard::Rivals;
use writgate_domain::operation::{Operation, machine};
use writgate_domain::refusal::{Code, Refusal};
use writgate_domain::time::Timestamp;
use writgate_domain::tool::Tool;

use super::advance::{MAX_ROUNDS, Setting, Staged};
use super::attachments::take_files;
use super::effects::Job;
use super::wait::{Wait, Watched};
use crate::access::{Access, Identity, Key, KeyRole, MayAdminister, MayCall, Principal, Session};
use crate::clock::random;
use crate::error::in_time;
use crate::share::aside_if_large;
use crate::store::{Committed, Displaced, NewFiles};
use crate::tally::Metric;
use crate::trace::Span;
use crate::{Engine, Error, Result};

pub struct CallRequest<'a> {
    pub tool: &'a str,
    pub idempotency_key: Option<&'a [u8]>,
    pub body: CallContent,
    pub wait: Wait,
    /// The W3C trace context that the call came with.
    pub traceparent: Option<&'a str>,
}

#[derive(Clone)]
pub enum CallContent {
    Text(Bytes),
    /// From an interface that has had to parse it, out of this many bytes.
    Parsed(Value, usize),
}

impl CallContent {
    fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Parsed(_, bytes) => *bytes,
        }
    }

    fn read(self) -> Result<CallBody, Refusal> {
        match self {
            Self::Text(text) => CallBody::parse(&text),
            Self::Parsed(value, _) => CallBody::from_parsed(value),
        }
    }
}

pub struct Reply {
    pub http_status: u16,
    pub is_replay: bool,
    pub envelope: Json,
}

impl Reply {
    pub(super) fn of(envelope: &Envelope) -> Self {
        Self { http_status: envelope.http_status(), is_replay: envelope.replayed, envelope: Json::of(envelope) }
    }
}

enum Intake {
    Answered(Reply),
    New(Watched),
    Replay(Watched),
}

enum Admission {
    Write(Intake),
    /// The read is made by the caller's task, so that it ends if the caller hangs up.
    ReadOnly(Box<Submission>, Arc<Tool>),
}

/// One call on its way in, with what has been learnt of the operations in its way.
pub(super) struct Submission {
    pub engine: Engine,
    pub caller: Principal,
    pub tool_id: String,
    given_key: Result<IdempotencyKey, Refusal>,
    pub body: CallBody,
    pub fingerprint: Digest,
    /// For an email tool, the attachments that have been taken out of the arguments.
    files: Option<Result<Vec<Upload>, Refusal>>,
    /// The size of the body as it was sent.
    pub bytes: usize,
    /// Held until it is admitted, if it is heavy.
    pub turn: Option<OwnedSemaphorePermit>,
    traceparent: Option<String>,
    pub is_seen: bool,
    pub key_holder: Option<Arc<Operation>>,
    pub rivals: Rivals,
    pub full_budgets: Vec<String>,
}

impl Engine {
    pub async fn call(&self, agent: Access<MayCall>, request: CallRequest<'_>) -> Result<Reply> {
        self.admit_call(&agent).await?;
        let span = self.shared.settings.is_traced.then(|| {
            // A span's name is not the caller's to make up.
            let tool = if agent.config().tools.contains_key(request.tool) { request.tool } else { "(unknown)" };
            Span::of_call(&agent.tenant.slug, tool, request.traceparent)
        });
        let reply = self.submit(&agent, request, span.as_ref()).await;
        if let Some(span) = span {
            span.end_call(reply.as_ref().map(|reply| &reply.envelope));
        }
        match &reply {
            Ok(reply) if reply.is_replay => agent.tenant.tally.add(Metric::Duplicate, "replayed", 1),
            Err(Error::Refused(refusal)) if refusal.code == Code::DuplicateSuspected => {
                agent.tenant.tally.add(Metric::Duplicate, "refused", 1)
            }
            _ => {}
        }
        reply
    }

    /// A call from the dashboard's console, in the name of one of the organisation's agent keys.
    pub async fn call_as(&self, admin: &Access<MayAdminister>, key: &str, request: CallRequest<'_>) -> Result<Reply> {
        let is_it = |it: &&Arc<Key>| {
            it.role == KeyRole::Agent && it.id.to_string() == key && admin.snapshot.live_key(&it.hash).is_some()
        };
        let key = admin.snapshot.keys.values().find(is_it).ok_or_else(|| Refusal::not_found("agent key"))?;
        if !request.body.clone().read()?.is_dry_run {
            let audit =
                admin.did("tool.called", request.tool, &format!("Asked from the console, as the key {}.", key.name));
            in_time(admin.tenant.store.add_to_audit(&audit)).await?;
        }
        let agent = Principal { identity: Identity::Key(Arc::clone(key)), ..Principal::clone(admin) };
        self.call(agent.require().await?, request).await
    }

    async fn submit(&self, agent: &Principal, request: CallRequest<'_>, span: Option<&Span>) -> Result<Reply> {
        let wait = request.wait;
        // Boxed, so that a caller who waits does not hold its memory.
        let (watched, is_replay) = match Box::pin(self.take_in(agent, request, span)).await? {
            Intake::Answered(reply) => return Ok(reply),
            Intake::New(watched) => (watched, false),
            Intake::Replay(watched) => (watched, true),
        };
        let operation = self.wait_while(&agent.tenant, watched, &[Action::Poll], wait).await;
        let reply = Reply::of(&Envelope { replayed: is_replay, ..self.envelope(&operation) });
        if is_replay {
            self.cache_replay(agent, &operation, &reply);
        }
        Ok(reply)
    }

    async fn take_in(&self, agent: &Principal, request: CallRequest<'_>, span: Option<&Span>) -> Result<Intake> {
        if !agent.may_use(request.tool) {
            return Err(Refusal::not_found("tool").into());
        }
        let (share, bytes, user) = (&agent.tenant.share, request.body.bytes(), agent.user().cloned());
        let turn = share.turn_to_admit(bytes).await?;
        let (body, fingerprint) = share.compute(bytes, move || read_body(request.body, user.as_ref())).await??;
        let mut submission = Box::new(Submission {
            engine: self.clone(),
            caller: agent.clone(),
            tool_id: request.tool.to_owned(),
            given_key: IdempotencyKey::from_header(request.idempotency_key),
            fingerprint,
            files: None,
            bytes,
            turn,
            rivals: Rivals { repeat_of: body.repeat_of, ..Rivals::default() },
            body,
            traceparent: span.and_then(|span| span.traceparent.clone()),
            is_seen: false,
            key_holder: None,
            full_budgets: Vec::new(),
        });
        if submission.tool().is_none_or(|tool| tool.mail.is_some()) {
            Box::pin(submission.take_files()).await?;
        }
        if submission.body.is_dry_run {
            return Box::pin(submission.dry_run_if_a_write()).await.map(Intake::Answered);
        }
        if let Some(reply) = submission.find_cached().await? {
            return Ok(Intake::Answered(reply));
        }
        let admission = aside_if_large(bytes, Box::pin(submission.admit()));
        match self.detach(request.wait.first_moment(), admission).await? {
            Admission::Write(intake) => Ok(intake),
            Admission::ReadOnly(submission, tool) => {
                Box::pin(submission.for_rehearsal().read(tool)).await.map(Intake::Answered)
            }
        }
    }
}

fn read_body(content: CallContent, user: Option<&User>) -> Result<(CallBody, Digest)> {
    let body = content.read()?;
    let fingerprint = fingerprint_of(&body.arguments, user);
    Ok((body, fingerprint))
}

impl Submission {
    /// A fault in them is kept for later, since a retry is answered from the ledger first.
    async fn take_files(&mut self) -> Result<()> {
        in_time(self.caller.catch_up()).await?;
        if self.tool().is_some_and(|tool| tool.mail.is_some()) {
            self.files = Some(take_files(&self.caller.tenant, &mut self.body.arguments).await?);
        }
        Ok(())
    }

    /// The arguments with their defaults, if the call fits the tool.
    pub(super) fn accepted_by(&self, tool: &Tool) -> Result<Cow<'_, Value>, Refusal> {
        match (&self.files, tool.mail.is_some()) {
            (None, false) if self.bytes > MAX_BODY_BYTES => Err(Refusal::too_large(MAX_BODY_BYTES)),
            (None, false) | (Some(Ok(_)), true) => tool.schema.accept(&self.body.arguments),
            (Some(Err(refusal)), true) => Err(refusal.clone()),
            _ => Err(Refusal::new(
                Code::Unavailable,
                "The tool has just been replaced.",
                "Call again with the same key.",
            )),
        }
    }

    fn uploads(&self) -> Option<&Vec<Upload>> {
        self.files.as_ref()?.as_ref().ok()
    }

    async fn admit(mut self: Box<Self>) -> Result<(Admission, Option<Job>)> {
        if let Some(known) = self.find_early().await? {
            return Ok((self.replay(known), None));
        }
        for _ in 0..MAX_ROUNDS {
            let staged = match self.tool().cloned() {
                Some(tool) if tool.is_write() => {
                    let session = self.caller.tenant.session_of(self.caller.user()).await?;
                    let staged;
                    (self, staged) = self.compute(|submission| submission.stage(tool, session)).await?;
                    staged
                }
                Some(tool) => {
                    let accepted;
                    (self, accepted) =
                        self.compute(|submission| submission.accepted_by(&tool).map(drop).map(|()| tool)).await?;
                    match accepted {
                        Ok(tool) => return Ok((Admission::ReadOnly(self, tool), None)),
                        Err(refusal) => Err(refusal),
                    }
                }
                None => Err(Refusal::not_found("tool")),
            };
            let refusal = match staged {
                Ok((mut changes, job)) => {
                    match self.engine.commit(&self.caller.tenant, &changes).await? {
                        Committed::Applied => {
                            let watched = self.engine.watch_own(&self.caller.tenant, changes.swap_remove(0).operation);
                            return Ok((Admission::Write(Intake::New(watched)), job));
                        }
                        Committed::OverBudget(budget) => self.full_budgets.push(budget),
                        Committed::Lost => {}
                    }
                    None
                }
                Err(refusal) => Some(refusal),
            };
            if let Some(known) = Box::pin(self.look_into(refusal)).await? {
                return Ok((self.replay(known), None));
            }
        }
        Err(Error::unavailable("the same call keeps being made"))
    }

    fn replay(&self, known: Arc<Operation>) -> Admission {
        Admission::Write(Intake::Replay(self.engine.watch_stored(&self.caller.tenant, known)))
    }

    /// The work may be done on another thread, so the submission goes with it and comes back.
    async fn compute<T: Send + 'static>(
        self: Box<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<(Box<Self>, T)> {
        let (share, bytes) = (Arc::clone(&self.caller.tenant.share), self.bytes);
        let work = move || {
            let outcome = work(&self);
            (self, outcome)
        };
        share.compute(bytes, work).await
    }

    pub(super) fn tool(&self) -> Option<&Arc<Tool>> {
        self.caller.snapshot.config.tools.get(&self.tool_id).filter(|tool| !tool.is_hidden)
    }

    pub(super) fn subject(&self) -> &str {
        self.caller.subject().unwrap_or_default()
    }

    pub(super) fn call(&self, key: IdempotencyKey, at: Timestamp) -> Option<Call> {
        let agent = self.caller.key()?;
        Some(Call {
            tool: self.tool_id.clone(),
            key,
            arguments: Json::of(&self.body.arguments),
            fingerprint: self.fingerprint,
            agent: Agent { key: agent.id, name: agent.name.clone() },
            at,
            reason: self.body.reason.clone(),
            metadata: self.body.metadata.clone(),
            origin: None,
            user: self.caller.user().cloned(),
            traceparent: self.traceparent.clone(),
            files: self.uploads().map(|uploads| uploads.iter().map(|upload| upload.file.clone()).collect()),
        })
    }

    async fn dry_run_if_a_write(mut self: Box<Self>) -> Result<Reply> {
        in_time(self.caller.catch_up()).await?;
        match self.tool().cloned().ok_or_else(|| Refusal::not_found("tool"))? {
            tool if tool.is_write() => self.for_rehearsal().dry_run(tool).await,
            _ => Err(Refusal::invalid_input("`dry_run` is for writes, and this tool only reads.").into()),
        }
    }

    pub(super) fn key_under(&self, tool: &Tool) -> Result<IdempotencyKey, Refusal> {
        IdempotencyKey::derive(tool, &self.body.arguments).unwrap_or_else(|| self.given_key.clone())
    }

    fn stage(&self, tool: Arc<Tool>, session: Session) -> Result<Staged, Refusal> {
        let key = self.key_under(&tool)?;
        let arguments = self.accepted_by(&tool)?;
        let mut setting = Setting::new(&self.caller.tenant, &self.caller.snapshot, tool, 2 * self.bytes);
        (setting.session, setting.full_budgets) = (session, self.full_budgets.clone());
        let call = self.call(key, setting.now).ok_or_else(|| Refusal::not_found("tool"))?;
        let step =
            machine::admit(OperationId::new(setting.now, &random), call, &arguments, &self.rivals, setting.world())?;
        let (mut changes, job) = setting.stage(None, step);
        changes[0].displaces.extend(self.key_holder.clone().map(Displaced::Key));
        changes[0].files = self.uploads().cloned().map_or(NewFiles::None, NewFiles::Uploaded);
        Ok((changes, job))
    }
}
