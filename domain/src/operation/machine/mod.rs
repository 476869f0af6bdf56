//! The state machine: `(operation, event, world) → step`.
//!
//! Nothing here acts. A [`Step`] holds the next revision of the operation and at most one
//! [`Effect`]; the engine commits the first and only then performs the second, whose result comes
//! back as another [`Event`]. A call, a reviewer's click and the worker's timer all take this way,
//! so each promise is kept in one place:
//!
//! - [`Effect::Send`] is made only by `sending::begin_attempt`, together with the phase that records
//!   it. A crash at any point leaves either no attempt or one whose lease runs out into doubt.
//! - A first send needs an approval of the plan as it stands (`approval::proceed`). A later one needs
//!   every earlier attempt to be known not applied, or an upstream that knows our key (`doubt`).
//! - Doubt ends only by evidence or by a person, and every phase has a timer or an escalation.

mod admission;
mod approval;
mod bulk;
mod choosing;
mod doubt;
mod mailing;
mod people;
mod reading;
mod restoring;
mod reviewing;
mod sending;
mod settling;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

pub use admission::admit;
pub use people::Resolution;
pub use sending::LEASE_MARGIN;

use super::guard::{Claim, Rivals};
use super::trail::{Actor, Entry, Kind};
use super::{Approver, Operation, Phase, Queue};
use crate::Random;
use crate::config::Config;
use crate::evidence::{Finding, Purpose, Verdict};
use crate::id::{AttemptId, ConfirmationId};
use crate::mail::Upload;
use crate::prepare::Request;
use crate::refusal::Refusal;
use crate::time::Timestamp;
use crate::tool::{Connection, Tool};
use crate::value::effort::metered;

/// Everything outside the operation that a decision may depend on.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub now: Timestamp,
    pub config: &'a Config,
    /// The version of the tool that the operation was prepared under.
    pub tool: &'a Arc<Tool>,
    /// The version whose reads are used: the same, unless a reviewer chose a later one.
    pub reader: &'a Arc<Tool>,
    /// For how long sends must wait, if this process has no room or the upstream's circuit is open.
    pub hold: Option<Duration>,
    /// For a bulk write, the operations of its items, in the order of their ids.
    pub items: &'a [Arc<Operation>],
    /// The budgets that the ledger has found to have no room for this step.
    pub full_budgets: &'a [String],
    /// Whether a newer token has given its session another context.
    pub has_context_moved: bool,
    pub random: Random<'a>,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The database's clock has passed the due time of this revision.
    Due {
        revision: i32,
    },
    Answered {
        attempt: AttemptId,
        verdict: Verdict,
    },
    Read {
        ticket: ReadTicket,
        finding: Finding,
    },
    /// An item of this bulk write has moved.
    ItemMoved,
    /// The ledger has been put back to an earlier time.
    Restored,
    Select {
        id: String,
        choice: String,
        by: Actor,
    },
    Edit {
        id: ConfirmationId,
        by: Approver,
        arguments: Value,
        /// An email's new attachments.
        files: Vec<Upload>,
        rivals: Box<Rivals>,
    },
    KeepDraft {
        id: ConfirmationId,
        by: Approver,
    },
    /// The refresh of a draft, which must take its guard again.
    Revive {
        by: Actor,
        rivals: Box<Rivals>,
    },
    Confirm {
        id: ConfirmationId,
        by: Approver,
    },
    Reject {
        id: ConfirmationId,
        by: Approver,
        reason: String,
    },
    Refresh {
        by: Actor,
    },
    Cancel {
        by: Actor,
    },
    Escalate {
        by: Actor,
        note: String,
    },
    Own {
        by: Actor,
    },
    Recheck {
        by: Actor,
        use_current_tool: bool,
    },
    Resolve {
        by: Actor,
        resolution: Resolution,
    },
}

/// Says which read a finding comes from.
#[derive(Clone, Debug)]
pub struct ReadTicket {
    pub purpose: Purpose,
    pub began_at: Timestamp,
    /// The revision that asked for it.
    pub revision: i32,
}

#[derive(Debug)]
pub enum Effect {
    /// Send the operation's request, unless more than `start_within` has passed since deciding to.
    Send {
        attempt: AttemptId,
        tool: Arc<Tool>,
        start_within: Duration,
    },
    Read {
        ticket: ReadTicket,
        tool: Arc<Tool>,
        request: Request,
        connection: Arc<Connection>,
    },
}

#[derive(Debug)]
pub struct Step {
    pub operation: Operation,
    pub entries: Vec<Entry>,
    pub effect: Option<Effect>,
    /// The guard that a new or edited operation takes.
    pub claim: Option<Claim>,
    /// The steps of the items that move with it, in the same commit. They have no effects.
    pub items: Vec<Step>,
}

/// No step means that the event has been overtaken and changes nothing.
pub fn decide(operation: &Operation, event: &Event, world: World) -> Result<Option<Step>, Refusal> {
    metered(|| take_turn(operation, event, world))
}

fn take_turn(operation: &Operation, event: &Event, world: World) -> Result<Option<Step>, Refusal> {
    let mut turn = Turn::new(operation.clone(), world);
    match event {
        Event::Due { revision } if *revision != operation.revision => return Ok(None),
        Event::Due { .. } => turn.on_due(),
        Event::Answered { attempt, verdict } => turn.on_answer(*attempt, verdict.clone()),
        Event::Read { ticket, finding } => turn.on_finding(ticket, finding.clone()),
        Event::ItemMoved => {}
        Event::Restored => {
            turn.on_restored();
            turn = turn.without_effect();
        }
        Event::Select { id, choice, by } => turn.select(id, choice, by)?,
        Event::Edit { id, by, arguments, files, rivals } => turn.edit(*id, by, arguments, files, rivals)?,
        Event::KeepDraft { id, by } => turn.keep_draft(*id, by)?,
        Event::Revive { by, rivals } => turn.revive(by, rivals)?,
        Event::Confirm { id, by } => turn.confirm(*id, by)?,
        Event::Reject { id, by, reason } => turn.reject(*id, by, reason)?,
        Event::Refresh { by } => turn.refresh(by)?,
        Event::Cancel { by } => turn.cancel(by)?,
        Event::Escalate { by, note } => turn.escalate_on_request(by, note)?,
        Event::Own { by } => turn.take_ownership(by)?,
        Event::Recheck { by, use_current_tool } => turn.recheck(by, *use_current_tool)?,
        Event::Resolve { by, resolution } => turn.resolve(by, resolution)?,
    }
    let step = turn.finish();
    // A due operation is always committed, since that is what sets its next due time.
    Ok(Some(step).filter(|step| matches!(event, Event::Due { .. }) || step.changes(operation)))
}

impl Step {
    fn changes(&self, earlier: &Operation) -> bool {
        !self.entries.is_empty()
            || !self.items.is_empty()
            || self.operation.progress != earlier.progress
            || self.operation.plan != earlier.plan
    }
}

/// One decision in the making.
struct Turn<'a> {
    operation: Operation,
    entries: Vec<Entry>,
    effect: Option<Effect>,
    claim: Option<Claim>,
    /// Of a bulk write's own items, in order.
    items: Vec<Turn<'a>>,
    world: World<'a>,
}

impl<'a> Turn<'a> {
    fn new(mut operation: Operation, world: World<'a>) -> Self {
        operation.revision += 1;
        let own_items = world.items.iter().filter(|item| item.parent() == Some(operation.id));
        let items = own_items.map(|item| Self::new(Operation::clone(item), World { items: &[], ..world })).collect();
        Self { operation, entries: Vec::new(), effect: None, claim: None, items, world }
    }

    fn finish(mut self) -> Step {
        if self.operation.is_parent() {
            self.sum_up_items();
        }
        let (stored, extended) =
            (self.world.items, if self.operation.is_parent() { self.keep_replays_guarded() } else { Vec::new() });
        let has_moved = |step: &Step| {
            stored
                .binary_search_by_key(&step.operation.id, |item| item.id)
                .ok()
                .is_none_or(|at| step.changes(&stored[at]))
        };
        let items = self
            .items
            .into_iter()
            .map(|item| item.without_effect().finish())
            .filter(has_moved)
            .chain(extended)
            .collect();
        Step { operation: self.operation, entries: self.entries, effect: self.effect, claim: self.claim, items }
    }

    fn on_due(&mut self) {
        // Where this clock is behind the database's, the timer that brought us here still counts.
        let may_be_early = self.operation.queue().is_some_and(|queue| Queue::WOKEN_BY_CONFIG.contains(&queue));
        if let Some(due_at) = self.operation.due_at().filter(|_| !may_be_early) {
            self.world.now = self.world.now.max(due_at);
        }
        match self.operation.progress.phase {
            Phase::Review(_) | Phase::Selecting(_) => self.keep_review_current(),
            Phase::Queued { .. } | Phase::Paused { .. } | Phase::Preparing => self.proceed(),
            Phase::Sending { attempt, .. } => self.on_lease_expired(attempt),
            Phase::InDoubt { .. } => self.work_on_doubt(),
            Phase::Held | Phase::Draft | Phase::FollowingItems { .. } => {}
            Phase::Accepted { .. } => self.keep_polling(),
            Phase::Verifying { .. } | Phase::Settled(_) => self.read_if_due(Purpose::Verify),
        }
    }

    fn enter(&mut self, phase: Phase) {
        self.operation.progress.phase = phase;
    }

    fn note(&mut self, kind: Kind, detail: impl Into<String>) {
        self.note_by(&Actor::Writgate, kind, detail);
    }

    fn note_by(&mut self, actor: &Actor, kind: Kind, detail: impl Into<String>) {
        self.entries.push(Entry { at: self.world.now, kind, actor: actor.clone(), detail: detail.into() });
    }
}
