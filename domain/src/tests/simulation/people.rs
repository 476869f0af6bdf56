//! Agents that retry and mint keys, reviewers who race each other, and an administrator who changes things.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::gateway::{Asked, Cause, Work};
use super::history::{Happening, History};
use super::ledger::Snapshot;
use super::tools::{Kind, Rule, SECRET, SKUS, TOOL};
use crate::id::{KeyId, OperationId};
use crate::operation::machine::{Event, Resolution};
use crate::operation::trail::Actor;
use crate::operation::{Approver, Operation, Phase, Queue};

const LAST_VERSION: i32 = 3;
const RULES: [Rule; 4] = [Rule::None, Rule::Deny, Rule::TwoApprovals, Rule::Finance];
const AGENTS: [KeyId; 2] = [KeyId(Uuid::from_u128(1)), KeyId(Uuid::from_u128(2))];

impl History<'_> {
    pub fn set_up(&mut self) {
        let (storm, dice) = (self.weather.calm_at.since(self.weather.now), &self.weather.dice);
        let (calls, looks, changes) = (1 + dice.below(5), dice.below(5), dice.pick(&[0, 0, 1, 2, 4]));
        let rule = dice.pick(&[Rule::None, Rule::None, Rule::None, Rule::TwoApprovals, Rule::Finance]);
        let mut snapshot = Snapshot { epoch: 1, rule, ..Snapshot::default() };
        snapshot.config.policies = self.toolbox.policies(rule, i64::from(rule != Rule::None));
        snapshot.config.tools.insert(TOOL.into(), self.toolbox.tool(self.shape, 1));
        snapshot.config.live_keys.extend(AGENTS);
        self.former = Rc::new(snapshot);
        self.ledger.snapshot = Rc::clone(&self.former);
        self.after(Duration::ZERO, Happening::AgentCalls);
        (1..calls).for_each(|_| self.within(storm, Happening::AgentCalls));
        (0..looks).for_each(|_| self.within(storm, Happening::PersonLooks(None)));
        (0..changes).for_each(|_| self.within(storm / self.weather.dice.pick(&[1, 8]), Happening::AdminChanges));
    }

    pub fn agent_calls(&mut self) {
        let dice = &self.weather.dice;
        let mut asked = Asked {
            agent: dice.pick(&AGENTS),
            key: format!("k{}", self.calls.len()),
            arguments: self.some_arguments(),
            repeat_of: None,
        };
        if self.shape.kind == Kind::Mail && dice.percent(15) {
            asked.arguments["action"] = "draft".into();
        }
        let earlier = self.calls.get(dice.below(self.calls.len())).cloned();
        let (what, asked) = match (earlier, dice.below(10)) {
            (Some(earlier), 0..2) => ("retry", earlier),
            (Some(earlier), 2..5) => ("retry under a new key", Asked { key: asked.key, ..earlier }),
            (Some(earlier), 5) => ("other arguments under an old key", Asked { key: earlier.key, ..asked }),
            (Some(earlier), 6) => {
                let repeat_of = self.some_operation().map(|it| it.id);
                ("repeat on purpose", Asked { key: asked.key, repeat_of, ..earlier })
            }
            _ => ("new write", asked),
        };
        self.weather.count("call", what);
        self.calls.push(asked.clone());
        self.next(Work::Decide { cause: Cause::Call(asked), is_fresh: false });
        if self.weather.strikes("twin call", 2) {
            self.within(Duration::from_millis(20), Happening::AgentCalls);
        }
    }

    fn some_arguments(&self) -> serde_json::Value {
        let dice = &self.weather.dice;
        let (first, count) = (dice.below(SKUS.len()), if self.shape.is_bulk() { 1 + dice.below(3) } else { 1 });
        self.shape.arguments(&Vec::from_iter(SKUS.into_iter().cycle().skip(first).take(count)))
    }

    fn some_operation(&self) -> Option<Arc<Operation>> {
        self.ledger.operations.values().nth(self.weather.dice.below(self.ledger.operations.len())).cloned()
    }

    /// Two may come at once. In the calm only reviews are attended to, so that doubt must end by itself.
    pub fn tell_people(&mut self, operation: &Operation) {
        let visitors = match operation.queue() {
            Some(Queue::Review) => self.weather.dice.pick(&[0, 1, 1, 1, 1, 2, 2, 2]),
            Some(Queue::Escalation | Queue::Draft) if self.weather.is_stormy() => self.weather.dice.below(2),
            _ => 0,
        };
        let longest = Duration::from_millis(self.weather.dice.pick(&[50, 3000, 20_000]));
        (0..visitors).for_each(|_| self.within(longest, Happening::PersonLooks(Some(operation.id))));
    }

    pub fn person_looks(&mut self, at: Option<OperationId>) {
        let Some(operation) = at.map(|id| self.ledger.get(id)).or_else(|| self.some_operation()) else { return };
        let dice = &self.weather.dice;
        let (name, group) = dice.pick(&[("first", "finance"), ("second", "finance"), ("third", "sales")]);
        let actor = Actor::Member(format!("{name}@northwind.test"));
        let by = Approver { actor: actor.clone(), groups: vec![group.into()], session: None };
        let (what, event) = match (&operation.progress.phase, dice.below(20)) {
            (Phase::Review(it), 0) => ("reject", Event::Reject { id: it.id, by, reason: "No.".into() }),
            (Phase::Review(it), 1..4) => {
                let (arguments, rivals) = (self.some_arguments(), Box::default());
                ("edit", Event::Edit { id: it.id, by, arguments, files: Vec::new(), rivals })
            }
            (Phase::Review(it), 4..6) if self.shape.kind == Kind::Mail => {
                ("keep draft", Event::KeepDraft { id: it.id, by })
            }
            (Phase::Review(_), 6) => ("refresh", Event::Refresh { by: actor }),
            (Phase::Review(it), 8..) => ("confirm", Event::Confirm { id: it.id, by }),
            (Phase::Draft, 3..) => ("revive", Event::Revive { by: actor, rivals: Box::default() }),
            (_, 0..8) => ("cancel", Event::Cancel { by: actor }),
            (_, 8) => ("escalate", Event::Escalate { by: actor, note: "Look.".into() }),
            (_, 9..14) => ("recheck", Event::Recheck { by: actor, use_current_tool: dice.percent(30) }),
            _ => ("resolve", Event::Resolve { by: actor, resolution: self.resolution(&operation) }),
        };
        self.weather.count("person", what);
        self.witness.note_shown(&operation, self.ledger.items_of(&operation));
        // The page was read a while before the click, which meets the operation as it is by then.
        let thinking = self.weather.dice.up_to(Duration::from_millis(self.weather.dice.pick(&[10, 2000])));
        self.next_after(thinking, Work::Decide { cause: Cause::Event(operation, event), is_fresh: true });
    }

    /// By what the upstream shows now. A request that is still on its way can prove `failed` wrong.
    fn resolution(&self, operation: &Operation) -> Resolution {
        let (dice, note) = (&self.weather.dice, "Looked.".to_owned());
        match self.orders_of(operation).find(|order| order.at <= self.weather.now) {
            Some(order) => Resolution::Saved { record_id: Some(order.id.clone()), note },
            None => {
                let resubmitted_as = dice.percent(40).then(|| OperationId::new(self.weather.now, &|| dice.bits()));
                Resolution::Failed { note, resubmitted_as }
            }
        }
    }

    pub fn admin_changes(&mut self) {
        let mut next = self.next_snapshot();
        let (config, dice) = (&mut next.config, &self.weather.dice);
        let what = match dice.below(20) {
            0..5 => {
                let version = config.tools.get(TOOL).map_or(LAST_VERSION, |tool| LAST_VERSION.min(tool.version + 1));
                config.tools.insert(TOOL.into(), self.toolbox.tool(self.shape, version));
                "tool changed"
            }
            5 => {
                config.tools.clear();
                "tool removed"
            }
            6..11 => {
                next.rule = dice.pick(&RULES);
                config.policies = self.toolbox.policies(next.rule, next.epoch);
                "policies changed"
            }
            11..14 => {
                config.secret_versions.insert(SECRET.into(), next.epoch);
                "secret changed"
            }
            14..16 => {
                config.live_keys.remove(&dice.pick(&AGENTS));
                "key revoked"
            }
            _ => {
                config.pause.everything = true;
                self.within(Duration::from_secs(40), Happening::PauseEnds);
                "paused"
            }
        };
        self.weather.count("change", what);
        self.publish(next);
    }

    pub fn end_pause(&mut self) {
        let mut next = self.next_snapshot();
        next.config.pause.everything = false;
        self.weather.count("change", "pause lifted");
        self.publish(next);
    }

    fn next_snapshot(&self) -> Snapshot {
        Snapshot { epoch: self.ledger.snapshot.epoch + 1, ..Snapshot::clone(&self.ledger.snapshot) }
    }

    fn publish(&mut self, next: Snapshot) {
        self.former = std::mem::replace(&mut self.ledger.snapshot, Rc::new(next));
        if !self.weather.strikes("wake-up lost", 4) {
            let is_woken =
                |it: &&Arc<Operation>| it.queue().is_some_and(|queue| Queue::WOKEN_BY_CONFIG.contains(&queue));
            for operation in Vec::from_iter(self.ledger.operations.values().filter(is_woken).cloned()) {
                self.within(
                    Duration::from_secs(1),
                    Happening::Timer { id: operation.id, revision: operation.revision },
                );
            }
        }
    }
}
