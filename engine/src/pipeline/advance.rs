//! Puts an event to the state machine and commits the step, deciding again if another got there first.

use std::mem::take;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};
use tracing::Instrument;
use writgate_domain::operation::machine::{self, Effect, Event, Step, World};
use writgate_domain::operation::trail::{self, Entry};
use writgate_domain::operation::{Operation, Status};
use writgate_domain::preview::Disclosure;
use writgate_domain::refusal::Refusal;
use writgate_domain::text::shorten;
use writgate_domain::time::{Timestamp, backoff};
use writgate_domain::tool::Tool;

use super::effects::{Job, Pending};
use crate::access::Session;
use crate::clock::{now, random};
use crate::error::in_time;
use crate::permits::Permit;
use crate::share::{footprint, sending_footprint};
use crate::store::{AuditRow, Change, Committed, Displaced, NewFiles, Riders, Spend};
use crate::tenant::{Snapshot, Tenant};
use crate::{Engine, Error, Result, notify};

/// Each round is lost to another commit that did succeed, so this is reached only in a storm.
pub const MAX_ROUNDS: usize = 20;
/// How soon a send that found no permit asks again. The worker then waits in line for one.
const NO_PERMIT_HOLD: Duration = Duration::from_millis(50);

/// The changes to commit for a step, its own first, and the job to run once they are committed.
pub type Staged = (Vec<Change>, Option<Job>);

/// What one decision is made under.
pub struct Setting {
    pub tenant: Arc<Tenant>,
    pub snapshot: Arc<Snapshot>,
    pub tool: Arc<Tool>,
    reader: Arc<Tool>,
    items: Vec<Arc<Operation>>,
    pub session: Session,
    pub full_budgets: Vec<String>,
    pub now: Timestamp,
    /// Taken before the commit, like the permit, so that a lease cannot run out unnoticed during it.
    pub decided_at: Instant,
    pub permit: Option<Permit>,
}

impl Setting {
    pub fn new(tenant: &Arc<Tenant>, snapshot: &Arc<Snapshot>, tool: Arc<Tool>, bytes: usize) -> Self {
        Self {
            permit: snapshot.send_permits.take_now(bytes),
            tenant: Arc::clone(tenant),
            snapshot: Arc::clone(snapshot),
            reader: Arc::clone(&tool),
            items: Vec::new(),
            session: Session::default(),
            full_budgets: Vec::new(),
            tool,
            decided_at: Instant::now(),
            now: now(),
        }
    }

    pub async fn of(tenant: &Arc<Tenant>, snapshot: &Arc<Snapshot>, operation: &Operation) -> Result<Self> {
        let version = |version| tenant.tool_version(snapshot, &operation.call.tool, version);
        let tool = version(operation.plan.tool_version).await?;
        let reader = match operation.progress.reader_version {
            Some(later) => version(later).await?,
            None => Arc::clone(&tool),
        };
        let items = tenant.store.operations_by_id(operation.progress.items.iter().map(|item| item.id)).await?;
        let session = tenant.session_of(operation.call.user.as_ref()).await?;
        Ok(Self { reader, items, session, ..Self::new(tenant, snapshot, tool, sending_footprint(operation)) })
    }

    /// The changes that an event makes, if any. It may have waited for its turn, so the time is taken anew.
    fn decide(mut self, operation: &Arc<Operation>, event: &Event) -> Result<Option<Staged>, Refusal> {
        (self.decided_at, self.now) = (Instant::now(), now());
        let Some(step) = machine::decide(operation, event, self.world())? else { return Ok(None) };
        // What an upstream answered is true under any configuration, and must not wait for one.
        let is_plain_fact =
            matches!(event, Event::Answered { .. }) && !matches!(step.effect, Some(Effect::Send { .. }));
        let (mut changes, job) = self.stage(Some(operation), step);
        changes.iter_mut().filter(|_| is_plain_fact).for_each(|change| change.epoch = None);
        if let Event::Edit { files, .. } = event {
            changes[0].files = NewFiles::Uploaded(files.clone());
        }
        Ok(Some((changes, job)))
    }

    pub fn world(&self) -> World<'_> {
        let circuit = self.tenant.breakers.hold(&self.tool.request.connection, self.decided_at.into_std());
        let hold =
            circuit.or_else(|| self.permit.is_none().then(|| backoff(NO_PERMIT_HOLD, 1, NO_PERMIT_HOLD, random())));
        World {
            now: self.now,
            config: &self.snapshot.config,
            tool: &self.tool,
            reader: &self.reader,
            hold,
            items: &self.items,
            full_budgets: &self.full_budgets,
            has_context_moved: self.session.has_moved,
            random: &random,
        }
    }

    pub fn stage(mut self, previous: Option<&Arc<Operation>>, mut step: Step) -> Staged {
        let (effect, items, stored) = (step.effect.take(), take(&mut step.items), take(&mut self.items));
        let change = |previous: Option<&Arc<Operation>>, step: Step, is_own| Change {
            spends: Spend::between(previous.map(|it| &**it), &step.operation, &self.snapshot.config.policies, self.now),
            riders: self.riders(previous.map(|it| &**it), &step, is_own),
            operation: Arc::new(step.operation),
            previous: previous.cloned(),
            entries: step.entries,
            files: NewFiles::None,
            epoch: Some(self.snapshot.epoch),
            guard: step.claim.as_ref().map(|claim| claim.guard),
            displaces: Vec::from_iter(
                step.claim.and_then(|claim| Some(Displaced::Guard(claim.guard, claim.displaces?))),
            ),
        };
        let of_item = |item: Step| {
            change(stored.binary_search_by_key(&item.operation.id, |it| it.id).ok().map(|at| &stored[at]), item, false)
        };
        let changes = Vec::from_iter([change(previous, step, true)].into_iter().chain(items.into_iter().map(of_item)));
        let job = effect.map(|effect| Pending::new(self, Arc::clone(&changes[0].operation), effect));
        (changes, job)
    }

    /// A decision on a bulk write is recorded once, and not for each item that moves with it.
    fn riders(&self, before: Option<&Operation>, step: &Step, is_own: bool) -> Riders {
        let (after, decisions) = (
            &step.operation,
            if is_own { trail::decisions(before, &step.operation, &step.entries) } else { Vec::new() },
        );
        let record = |(what, entry): (&str, Entry)| {
            let about = format!("{}: {}", after.call.tool, shorten(&Disclosure::summary(after, &self.tool), 300));
            AuditRow::new(
                self.tenant.id,
                entry.actor,
                &format!("operation.{what}"),
                after.id,
                &format!("{about}\n{}", entry.detail),
            )
        };
        Riders {
            audit: decisions.into_iter().map(record).collect(),
            deliveries: notify::deliveries(&self.tenant, &self.snapshot, &self.tool, before, after),
        }
    }
}

/// An operation after an event, and what is still to be done for it.
pub struct Advanced {
    pub operation: Arc<Operation>,
    pub job: Option<Job>,
}

impl Engine {
    /// Must not be dropped midway, or an attempt could be committed and never sent: see [`Engine::detach`].
    pub(super) async fn advance(
        &self,
        tenant: &Arc<Tenant>,
        mut operation: Arc<Operation>,
        event: Arc<Event>,
        mut permit: Option<Permit>,
    ) -> Result<Advanced> {
        let (mut snapshot, mut full_budgets) = (tenant.last_snapshot(), Vec::new());
        for _ in 0..MAX_ROUNDS {
            let mut setting = in_time(Setting::of(tenant, &snapshot, &operation)).await?;
            setting.permit = permit.take().or(setting.permit);
            setting.full_budgets.clone_from(&full_budgets);
            let rivals = async |arguments| {
                let former = tenant.former_tools(&snapshot, &operation.call.tool).await?;
                Box::pin(tenant.rivals(&setting.tool, &former, operation.call.subject(), &arguments))
                    .await
                    .map(Box::new)
            };
            let with_rivals = match &*event {
                Event::Edit { id, by, arguments, files, .. } => {
                    let rivals = rivals(arguments.clone()).await?;
                    Some(Event::Edit {
                        id: *id,
                        by: by.clone(),
                        arguments: arguments.clone(),
                        files: files.clone(),
                        rivals,
                    })
                }
                Event::Refresh { by } if operation.status() == Status::Draft => {
                    Some(Event::Revive { by: by.clone(), rivals: rivals(operation.arguments().value()).await? })
                }
                _ => None,
            };
            let (before, event) = (Arc::clone(&operation), with_rivals.map_or_else(|| Arc::clone(&event), Arc::new));
            let staged = tenant.share.compute(footprint(&operation), move || setting.decide(&before, &event));
            let Some((mut changes, job)) = staged.await?? else { return Ok(Advanced { operation, job: None }) };
            match self.commit(tenant, &changes).await? {
                Committed::Applied => return Ok(Advanced { operation: changes.swap_remove(0).operation, job }),
                Committed::OverBudget(budget) => full_budgets.push(budget),
                Committed::Lost => full_budgets.clear(),
            }
            drop(job);
            operation =
                in_time(tenant.store.operation(operation.id)).await?.ok_or_else(|| Refusal::not_found("operation"))?;
            snapshot = in_time(tenant.current_snapshot()).await?;
        }
        Err(Error::unavailable("the operation keeps changing"))
    }

    /// A bulk write that has settled has no timer, but late evidence can still move its items.
    pub(super) async fn summed_up(&self, tenant: &Arc<Tenant>, operation: Arc<Operation>) -> Result<Arc<Operation>> {
        if operation.settlement().is_none() || operation.progress.items.iter().all(|item| item.is_final) {
            return Ok(operation);
        }
        Ok(Box::pin(self.advance(tenant, operation, Event::ItemMoved.into(), None)).await?.operation)
    }

    /// Runs `work`, and then its job, in a task of their own: a caller that hangs up changes nothing.
    /// A caller that would only wait for the job can ask not to be woken before it is done, for up to `hold`.
    pub(super) async fn detach<T: Send + 'static>(
        &self,
        hold: Duration,
        work: BoxFuture<'static, Result<(T, Option<Job>)>>,
    ) -> Result<T> {
        // Counted before the check, or a drain could end between the check and the spawn.
        let counted = self.shared.tasks.token();
        self.refuse_if_draining()?;
        let (reply, answer) = oneshot::channel();
        let engine = self.clone();
        let detached = async move {
            let (outcome, job) = match work.await {
                Ok((value, job)) => (Ok(value), job),
                Err(error) => (Err(error), None),
            };
            let mut running = pin!(engine.run(job));
            let is_done = !hold.is_zero() && timeout(hold, &mut running).await.is_ok();
            let _ = reply.send(outcome);
            if !is_done {
                running.await;
            }
        };
        self.shared.tasks.spawn(detached.in_current_span());
        drop(counted);
        in_time(async {
            answer.await.unwrap_or_else(|_| Err(Error::Internal("a task ended without an answer".into())))
        })
        .await
    }
}
