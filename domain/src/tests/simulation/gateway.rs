//! What the engine's processes do around the machine: decide, commit, act, and settle a commit in doubt.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::history::{Happening, History};
use super::ledger::{Change, Snapshot};
use super::tools::{Kind, TOOL};
use super::trace;
use super::wire::Job;
use crate::call::{Agent, Call, IdempotencyKey, Origin};
use crate::evidence::Verdict;
use crate::fingerprint::fingerprint;
use crate::id::{KeyId, OperationId};
use crate::json::Json;
use crate::operation::guard::{self, KeyUse, Rivals};
use crate::operation::machine::{self, Effect, Event, Resolution, Step, World};
use crate::operation::{Operation, Phase};
use crate::refusal::Refusal;
use crate::time::Timestamp;
use crate::tool::Tool;

const CLAIM: Duration = Duration::from_secs(10);
pub const LONGEST_STALL: Duration = Duration::from_secs(200);
const STEP: Duration = Duration::from_millis(30);
const HOLD: Duration = Duration::from_secs(3);

/// An agent's call.
#[derive(Clone)]
pub struct Asked {
    pub agent: KeyId,
    pub key: String,
    pub arguments: Value,
    pub repeat_of: Option<OperationId>,
}

#[derive(Clone)]
pub enum Cause {
    Call(Asked),
    /// With the revision that its process last saw.
    Event(Arc<Operation>, Event),
}

pub struct Staged {
    cause: Cause,
    changes: Vec<Change>,
    effect: Option<Effect>,
    snapshot: Rc<Snapshot>,
    decided_at: Timestamp,
    local_time: Timestamp,
}

pub enum Work {
    Decide { cause: Cause, is_fresh: bool },
    Commit { staged: Staged, is_repeat: bool },
    ReadBack(Staged),
    Perform(Job),
}

impl History<'_> {
    /// The process may die or stall before any step.
    pub fn next(&mut self, work: Work) {
        self.next_after(Duration::ZERO, work);
    }

    pub fn next_after(&mut self, wait: Duration, work: Work) {
        if self.weather.strikes("crash", 1) {
            return;
        }
        let is_stalled = self.weather.strikes("stall", 1);
        let longest = if is_stalled { LONGEST_STALL / self.weather.dice.pick(&[1, 6, 20]) } else { STEP };
        self.after(wait + self.weather.dice.up_to(longest), Happening::Work(work.into()));
    }

    pub fn put(&mut self, operation: Arc<Operation>, event: Event) {
        self.next(Work::Decide { cause: Cause::Event(operation, event), is_fresh: false });
    }

    pub fn work(&mut self, work: Work) {
        match work {
            Work::Decide { cause, is_fresh } => self.decide(cause, is_fresh),
            Work::Commit { staged, is_repeat } => self.commit(staged, is_repeat),
            Work::ReadBack(staged) => self.read_back(staged),
            Work::Perform(job) => self.perform(job),
        }
    }

    pub fn on_timer(&mut self, id: OperationId, revision: i32) {
        let operation = self.ledger.get(id);
        if operation.revision == revision && !self.is_left_to_a_person(&operation) {
            self.after(CLAIM, Happening::Timer { id, revision });
            self.put(operation, Event::Due { revision });
        }
    }

    fn decide(&mut self, mut cause: Cause, is_fresh: bool) {
        // The process that sent an attempt knows the secret that it sent it with.
        let knows_better = matches!(&cause, Cause::Event(sent, Event::Answered { .. })
            if sent.plan.secrets_version > self.former.account());
        let is_behind = !is_fresh && !knows_better && self.former.epoch < self.ledger.snapshot.epoch;
        let is_stale = is_behind && self.weather.strikes("old configuration", 4);
        let snapshot = Rc::clone(if is_stale { &self.former } else { &self.ledger.snapshot });
        if let (Cause::Event(operation, _), true) = (&mut cause, is_fresh) {
            *operation = self.ledger.get(operation.id);
        }
        let local_time = self.weather.local_time();
        let decided = match &cause {
            Cause::Call(asked) => self.submit(asked, &snapshot, local_time),
            Cause::Event(operation, event) => self.advance(operation, event, &snapshot, local_time),
        };
        match decided {
            Ok(Some((changes, effect))) => {
                let staged = Staged { cause, changes, effect, snapshot, decided_at: self.weather.now, local_time };
                self.next(Work::Commit { staged, is_repeat: false });
            }
            Ok(None) => self.check_was_heard(&cause),
            Err(refusal) => {
                self.weather.trace(|| format!("{} is refused: {}", trace::of_cause(&cause), refusal.detail))
            }
        }
    }

    fn submit(&mut self, asked: &Asked, snapshot: &Snapshot, now: Timestamp) -> Result<Option<Decided>, Refusal> {
        let tool = snapshot.config.tools.get(TOOL).ok_or_else(|| Refusal::not_found("tool"))?;
        snapshot.config.live_keys.get(&asked.agent).ok_or_else(|| Refusal::not_found("key"))?;
        let given = IdempotencyKey::Given(asked.key.clone());
        let key = IdempotencyKey::derive(tool, &asked.arguments).unwrap_or(Ok(given))?;
        let holder = self.ledger.key_holder(key.hash(TOOL, "").unwrap());
        if let Some(holder) = holder.as_ref().filter(|holder| !guard::frees_its_key(holder)) {
            KeyUse::of(holder).check_replay(fingerprint(&asked.arguments), "", now)?;
            self.check_replay(asked, holder);
            return Ok(None);
        }
        let call = Call {
            tool: TOOL.into(),
            key,
            arguments: Json::of(&asked.arguments),
            fingerprint: fingerprint(&asked.arguments),
            agent: Agent { key: asked.agent, name: "agent".into() },
            at: now,
            reason: None,
            metadata: None,
            origin: None,
            user: None,
            traceparent: None,
            files: (self.shape.kind == Kind::Mail).then(Vec::new),
        };
        let rivals = Rivals { repeat_of: asked.repeat_of, ..self.ledger.rivals(tool, &asked.arguments) };
        let id = OperationId::new(now, &|| self.weather.dice.bits());
        let (mut changes, effect) = self.admit(id, call, &rivals, snapshot)?;
        changes[0].displaces.extend(holder);
        Ok(Some((changes, effect)))
    }

    fn admit(&mut self, id: OperationId, call: Call, rivals: &Rivals, snapshot: &Snapshot) -> Result<Decided, Refusal> {
        let (tool, sent) = (&snapshot.config.tools[TOOL], call.arguments.value());
        let arguments = tool.schema.accept(&sent)?;
        self.in_world(snapshot, [tool, tool], &[], call.at, |world| machine::admit(id, call, &arguments, rivals, world))
            .map(split)
    }

    fn advance(
        &mut self,
        operation: &Operation,
        event: &Event,
        snapshot: &Snapshot,
        now: Timestamp,
    ) -> Result<Option<Decided>, Refusal> {
        let tool = self.toolbox.tool(self.shape, operation.plan.tool_version);
        let reader = self.toolbox.tool(self.shape, operation.progress.reader_version.unwrap_or(tool.version));
        let mut event = event.clone();
        match &mut event {
            Event::Edit { arguments, rivals, .. } => **rivals = self.ledger.rivals(&tool, arguments),
            Event::Revive { rivals, .. } => **rivals = self.ledger.rivals(&tool, &operation.arguments().value()),
            _ => {}
        }
        let items = self.ledger.items_of(operation);
        let step =
            self.in_world(snapshot, [&tool, &reader], &items, now, |it| machine::decide(operation, &event, it))?;
        match (step.map(split), event) {
            (
                Some((changes, _)),
                Event::Resolve { resolution: Resolution::Failed { resubmitted_as: Some(id), .. }, .. },
            ) => self.resubmit(changes, id, snapshot, now).map(Some),
            (decided, _) => Ok(decided),
        }
    }

    /// One commit fails an operation and opens its successor.
    fn resubmit(
        &mut self,
        mut changes: Vec<Change>,
        id: OperationId,
        snapshot: &Snapshot,
        now: Timestamp,
    ) -> Result<Decided, Refusal> {
        let failed = Arc::clone(&changes[0].operation);
        let tool = snapshot.config.tools.get(TOOL).ok_or_else(|| Refusal::not_found("tool"))?;
        snapshot.config.live_keys.get(&failed.call.agent.key).ok_or_else(|| Refusal::not_found("key"))?;
        let mut rivals = Rivals { repeat_of: Some(failed.id), ..self.ledger.rivals(tool, &failed.arguments().value()) };
        for holder in rivals.holders.values_mut().chain(rivals.latest.values_mut()).filter(|it| it.id == failed.id) {
            *holder = Arc::clone(&failed);
        }
        let is_derived = matches!(failed.call.key, IdempotencyKey::Derived(_));
        let again = Call {
            key: if is_derived { failed.call.key.clone() } else { IdempotencyKey::Given(id.to_string()) },
            arguments: failed.arguments().clone(),
            at: now,
            origin: Some(Origin::Resubmission { of: failed.id, repeats: None }),
            ..Call::clone(&failed.call)
        };
        let (mut admitted, effect) = self.admit(id, again, &rivals, snapshot)?;
        admitted[0].displaces.extend(is_derived.then_some(failed));
        admitted.append(&mut changes);
        Ok((admitted, effect))
    }

    fn in_world<T>(
        &mut self,
        snapshot: &Snapshot,
        [tool, reader]: [&Arc<Tool>; 2],
        items: &[Arc<Operation>],
        now: Timestamp,
        decide: impl FnOnce(World) -> T,
    ) -> T {
        let hold = self.weather.strikes("no room to send", 1).then_some(HOLD);
        let (config, random) = (&snapshot.config, &|| self.weather.dice.bits());
        decide(World { now, config, tool, reader, hold, items, full_budgets: &[], has_context_moved: false, random })
    }

    fn commit(&mut self, staged: Staged, is_repeat: bool) {
        let is_in_doubt = self.weather.strikes("commit in doubt", 1);
        let is_applied = !(is_in_doubt && self.weather.dice.percent(50)) && self.apply(&staged);
        match (is_in_doubt, is_applied) {
            (true, _) => self.next(Work::Commit { staged, is_repeat: true }),
            (_, true) => self.act(staged),
            _ if is_repeat => self.next(Work::ReadBack(staged)),
            _ => self.next(Work::Decide { cause: staged.cause, is_fresh: true }),
        }
    }

    fn apply(&mut self, staged: &Staged) -> bool {
        let is_send = matches!(staged.effect, Some(Effect::Send { .. }));
        let is_plain_fact = matches!(staged.cause, Cause::Event(_, Event::Answered { .. })) && !is_send;
        let before = self.ledger.operations.get(&staged.changes[0].operation.id).cloned();
        if !self.ledger.commit(&staged.changes, (!is_plain_fact).then_some(staged.snapshot.epoch)) {
            self.weather.count("race", "commit lost to a fence");
            return false;
        }
        for Change { operation, .. } in &staged.changes {
            self.note_revision(&staged.cause, operation);
            if let Some(due_at) = operation.due_at() {
                let timer = Happening::Timer { id: operation.id, revision: operation.revision };
                self.after(due_at.since(staged.local_time), timer);
            }
            self.tell_people(operation);
        }
        self.check_commit(&staged.cause, before.as_deref(), &staged.changes[0].operation, is_send);
        true
    }

    fn read_back(&mut self, staged: Staged) {
        let mut is_applied = true;
        for Change { operation, .. } in &staged.changes {
            let stored = self.ledger.operations.get(&operation.id).cloned();
            let is_ours = stored
                .as_ref()
                .is_some_and(|it| it.revision == operation.revision && it.progress == operation.progress);
            is_applied &= is_ours;
            if let (Phase::Sending { attempt, .. }, Some(stored), false) = (&operation.progress.phase, stored, is_ours)
            {
                self.put(stored, Event::Answered { attempt: *attempt, verdict: Verdict::not_sent("unacknowledged") });
            }
        }
        if is_applied { self.act(staged) } else { self.next(Work::Decide { cause: staged.cause, is_fresh: true }) }
    }

    fn act(&mut self, Staged { mut changes, effect, snapshot, decided_at, .. }: Staged) {
        let operation = changes.swap_remove(0).operation;
        if let Some(parent) = operation.parent().filter(|_| !operation.status().is_moving()) {
            self.put(self.ledger.get(parent), Event::ItemMoved);
        }
        if let Some(effect) = effect {
            self.next(Work::Perform(Job { operation, effect, account: snapshot.account(), decided_at }));
        }
    }
}

type Decided = (Vec<Change>, Option<Effect>);

fn split(mut step: Step) -> Decided {
    let effect = step.effect.take();
    (Change::all_of(step), effect)
}
