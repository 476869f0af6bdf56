//! The promises, judged by the upstream's orders and by what people saw and did.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::gateway::{Asked, Cause, LONGEST_STALL};
use super::history::History;
use super::tools::{GUARD_WINDOW, Kind, LookUp, Rule, SKUS, TOOL, known_sku, skus_of};
use super::trace::{self, name};
use super::upstream::{Order, SKEW};
use crate::call::Origin;
use crate::evidence::{Finding, Verdict};
use crate::id::{ConfirmationId, OperationId};
use crate::json::Json;
use crate::operation::machine::{Event, Resolution};
use crate::operation::trail::Actor;
use crate::operation::{Approver, Evidence, Operation, Outcome, Phase, Progress, Queue, Status};
use crate::prepare::Request;
use crate::time::Timestamp;

pub const LANDED: &str = "doubtful write that landed, with a key or a look-up";
pub const BY_ITSELF: &str = "settled without a person";
pub const BY_A_PERSON: &str = "needed a person";

/// What is known of an operation apart from the machine's own account of it.
#[derive(Default)]
struct Story {
    skus: Vec<&'static str>,
    /// When it was last admitted, edited or revived, which is when its guard was judged.
    guarded_at: Timestamp,
    /// The place of that commit among all, since clocks a second apart can give another order.
    guarded_in_turn: u64,
    editors: Vec<Actor>,
    approvals: Vec<(Approver, ConfirmationId)>,
    /// What its last first send went out under.
    account: i64,
    last_read_at: Timestamp,
    was_in_doubt: bool,
    /// Whether the machine had asked for a person when one first stepped in.
    was_escalated: Option<bool>,
    /// A person said that it had failed. If they were wrong, what follows from that is theirs.
    was_written_off: bool,
}

#[derive(Default)]
pub struct Witness {
    stories: BTreeMap<OperationId, Story>,
    shown: Vec<(ConfirmationId, Request)>,
}

impl Witness {
    pub fn note_shown(&mut self, operation: &Operation, items: Vec<Arc<Operation>>) {
        let Some(confirmation) = operation.confirmation() else { return };
        let requests = items.iter().map(|item| &**item).chain([operation]).filter_map(|it| it.plan.request());
        self.shown.extend(requests.map(|request| (confirmation.id, request.clone())));
    }

    pub fn note_read(&mut self, id: OperationId, at: Timestamp) {
        self.stories.entry(id).or_default().last_read_at = at;
    }

    pub fn last_read_at(&self, id: OperationId) -> Timestamp {
        self.stories[&id].last_read_at
    }
}

impl History<'_> {
    pub fn orders_of(&self, operation: &Operation) -> impl Iterator<Item = &Order> {
        let (sender, story) = (self.sender_of(operation), &self.witness.stories[&operation.id]);
        let is_whole = operation.parent().is_none();
        self.upstream.orders.iter().filter(move |it| it.operation == sender && (is_whole || story.skus == [it.sku]))
    }

    fn sender_of(&self, operation: &Operation) -> OperationId {
        operation.parent().filter(|_| self.shape.kind == Kind::BulkNative).unwrap_or(operation.id)
    }

    pub fn note_revision(&mut self, cause: &Cause, operation: &Operation) {
        self.weather.trace(|| format!("{} → {}", trace::of_cause(cause), trace::of_revision(operation)));
        self.weather.tally.add("total", "revisions");
        let story = self.witness.stories.entry(operation.id).or_default();
        let event = match cause {
            Cause::Event(subject, event) if subject.id == operation.id => Some((subject, event)),
            _ => None,
        };
        if operation.revision == 1 || matches!(event, Some((_, Event::Edit { .. } | Event::Revive { .. }))) {
            (story.skus, story.guarded_at) = (skus_of(&operation.arguments().value()), operation.call.at);
            story.guarded_in_turn = self.weather.tally.of("total", "revisions");
        }
        if let Some((before, Event::Resolve { .. } | Event::Escalate { .. } | Event::Recheck { .. })) = event {
            story.was_escalated.get_or_insert(before.status() == Status::Escalated);
        }
        match event.map(|(_, event)| event) {
            Some(Event::Confirm { id, by }) => story.approvals.push((by.clone(), *id)),
            Some(Event::Edit { by, .. }) => {
                story.editors.push(by.actor.clone());
                story.guarded_at = self.weather.now;
            }
            Some(Event::Revive { .. }) => story.guarded_at = self.weather.now,
            Some(Event::Resolve { resolution: Resolution::Failed { .. }, .. }) => story.was_written_off = true,
            _ => {}
        }
        story.was_in_doubt |= operation.outcome() == Outcome::Unknown;

        let is_attended = matches!(operation.queue(), Some(Queue::Escalation | Queue::Held | Queue::Draft));
        assert!(
            operation.is_closed() || operation.due_at().is_some() || is_attended,
            "{} is forgotten",
            name(operation)
        );
        if self.weather.dice.percent(10) {
            let stored: Progress = serde_json::from_str(Json::of(&operation.progress).text()).unwrap();
            assert_eq!(stored, operation.progress, "the stored form loses something");
        }
    }

    pub fn check_commit(&mut self, cause: &Cause, before: Option<&Operation>, after: &Operation, is_send: bool) {
        if is_send {
            assert!(!self.ledger.snapshot.config.pause.everything, "{} is sent during a pause", name(after));
            assert!(!self.witness.stories[&after.id].was_written_off, "{} is sent after it was resolved", name(after));
            if before.is_none_or(|it| it.progress.doubt.is_none()) {
                self.check_first_send(after);
            }
            let account = &mut self.witness.stories.get_mut(&after.id).unwrap().account;
            *account = self.ledger.snapshot.account();
        }
        self.check_was_heard(cause);
        self.check_outcomes();
    }

    fn check_first_send(&self, operation: &Operation) {
        let (snapshot, request) = (&self.ledger.snapshot, operation.plan.request().unwrap());
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        let version = snapshot.config.tools.get(TOOL).map_or(0, |tool| tool.version);
        assert_eq!(body["version"], version, "{} is sent under an old tool", name(operation));
        assert_eq!(operation.plan.secrets_version, snapshot.account(), "it was prepared under an old secret");
        assert!(snapshot.config.live_keys.contains(&operation.call.agent.key), "it is sent for a revoked key");

        let reviewed = self.ledger.get(operation.parent().unwrap_or(operation.id));
        let story = &self.witness.stories[&reviewed.id];
        let saw_it = |id| self.witness.shown.iter().any(|shown| shown.0 == id && shown.1 == *request);
        let approvers = Vec::from_iter(story.approvals.iter().filter(|(_, id)| saw_it(*id)).map(|(by, _)| by));
        let is_resubmitted = matches!(reviewed.call.origin, Some(Origin::Resubmission { .. }));
        let needs_review = self.shape.is_reviewed(version) || !story.editors.is_empty() || is_resubmitted;
        assert!(!needs_review || !approvers.is_empty(), "nobody approved these bytes of {}", name(operation));

        let is_covered = body["skus"].as_array().unwrap().iter().any(|sku| known_sku(sku) == Some(SKUS[0]));
        let impartial = approvers.iter().filter(|by| !story.editors.contains(&by.actor)).map(|by| by.actor.to_string());
        let is_allowed = match snapshot.rule {
            Rule::None => true,
            Rule::Deny => false,
            Rule::TwoApprovals => BTreeSet::from_iter(impartial).len() >= 2,
            Rule::Finance => approvers.iter().any(|by| by.groups == ["finance"]),
        };
        assert!(!is_covered || is_allowed, "{} is sent against the policy {:?}", name(operation), snapshot.rule);
    }

    /// Whoever said that it had failed, the upstream's word that it did not must count.
    pub fn check_was_heard(&self, cause: &Cause) {
        if let Cause::Event(operation, Event::Answered { verdict: Verdict::Saved { .. }, .. })
        | Cause::Event(operation, Event::Read { finding: Finding::Saved(_), .. }) = cause
            && self.ledger.snapshot.account() == operation.plan.secrets_version
        {
            let outcome = self.ledger.get(operation.id).outcome();
            assert_ne!(outcome, Outcome::Failed, "late evidence on {} was dropped", name(operation));
        }
    }

    pub fn check_replay(&self, asked: &Asked, holder: &Operation) {
        let is_resubmitted = matches!(holder.call.origin, Some(Origin::Resubmission { .. }));
        assert!(
            is_resubmitted || holder.call.arguments.value() == asked.arguments,
            "another call's result is replayed"
        );
    }

    fn check_outcomes(&self) {
        for operation in self.ledger.operations.values().filter(|operation| !operation.is_parent()) {
            let Some(settlement) = operation.settlement() else { continue };
            match (settlement.outcome, self.orders_of(operation).next()) {
                (Outcome::Failed, None) => {}
                (Outcome::Failed, Some(_)) => {
                    assert_eq!(settlement.evidence, Some(Evidence::Reviewer), "{} is falsely failed", name(operation))
                }
                (_, order) => {
                    let id = order.filter(|order| order.at <= self.weather.now).map(|order| &order.id);
                    assert!(id.is_some(), "{} is falsely saved", name(operation));
                    assert_eq!(id, settlement.record.id.as_ref(), "{} names another record", name(operation));
                }
            }
        }
    }

    pub fn check_the_upstream(&self) {
        let mut written = Vec::new();
        for operation in self.ledger.operations.values().filter(|operation| !operation.is_parent()) {
            let (orders, story) = (Vec::from_iter(self.orders_of(operation)), &self.witness.stories[&operation.id]);
            assert!(orders.len() <= 1, "{} is written twice", name(operation));
            assert!(orders.iter().all(|order| story.skus == [order.sku]), "{} wrote something else", name(operation));
            written.extend(orders.first().filter(|_| !story.was_written_off).map(|order| (operation, story, *order)));
        }
        written.sort_by_key(|(_, story, _)| story.guarded_in_turn);
        for (position, (later, story, order)) in written.iter().enumerate() {
            for (earlier, _, first) in &written[..position] {
                let pair = || format!("{} and {}", name(earlier), name(later));
                assert_ne!(earlier.call.key, later.call.key, "{} are two effects of one key", pair());
                let is_meant = [later.id, later.parent().unwrap_or(later.id)]
                    .iter()
                    .any(|id| self.ledger.get(*id).call.origin.is_some());
                let has_lapsed = story.guarded_at + SKEW * 2 >= first.at + GUARD_WINDOW;
                assert!(first.sku != order.sku || is_meant || has_lapsed, "{} got past the duplicate guard", pair());
            }
        }
        self.check_outcomes();
    }

    pub fn check_the_end(&mut self) {
        self.weather.tally.add("total", "histories");
        for operation in Vec::from_iter(self.ledger.operations.values().cloned()) {
            let is_at_rest = operation.settlement().is_some() || operation.progress.phase == Phase::Draft;
            assert!(is_at_rest || operation.status() == Status::Escalated, "{} is forgotten", name(&operation));
            self.weather.tally.add("total", "operations");
            self.weather.tally.add("ending", operation.outcome().into());
            if operation.is_parent() {
                self.check_parent(&operation);
            } else if let Some(ending) = self.how_doubt_ended(&operation) {
                self.weather.count(LANDED, ending);
            }
        }
    }

    fn check_parent(&self, parent: &Operation) {
        let items = self.ledger.items_of(parent);
        // The engine sums a parent up again whenever it is read, if an item has moved since.
        let is_current = parent.progress.items.iter().all(|it| self.ledger.get(it.id).outcome() == it.outcome);
        let failed = items.iter().filter(|item| item.outcome() == Outcome::Failed).count();
        let is_true = match parent.outcome() {
            Outcome::Unknown | Outcome::Pending => true,
            _ if items.iter().any(|item| item.settlement().is_none()) => false,
            Outcome::Saved | Outcome::SavedUnverified => failed == 0,
            Outcome::Partial => (1..items.len()).contains(&failed),
            Outcome::Failed => failed == items.len(),
        };
        assert!(is_true || !is_current, "{} misreports its items", name(parent));
    }

    fn how_doubt_ended(&self, operation: &Operation) -> Option<&'static str> {
        let story = &self.witness.stories[&operation.id];
        let sender = &self.witness.stories[&self.sender_of(operation)];
        let whole = &self.witness.stories[&operation.parent().unwrap_or(operation.id)];
        let has_a_way = self.shape.key_window.is_some() || self.shape.look_up != LookUp::None;
        let counts = has_a_way && (story.was_in_doubt || sender.was_in_doubt);
        self.orders_of(operation).next().filter(|_| counts)?;
        let has_brief_key = self.shape.key_window.is_some_and(|window| window < LONGEST_STALL);
        let is_by_evidence = operation.settlement().is_some_and(|it| it.evidence != Some(Evidence::Reviewer));
        Some(match whole.was_escalated.or(story.was_escalated) {
            None if is_by_evidence => BY_ITSELF,
            Some(false) => "a person stepped in unasked",
            _ if sender.account != self.ledger.snapshot.account() => "needed a person, since the secret changed",
            _ if self.shape.look_up == LookUp::None && has_brief_key => {
                "needed a person, with only a key that a stall can outlast"
            }
            _ => BY_A_PERSON,
        })
    }
}
