//! Tests that cross the domain's modules, and the bench that they share.

mod compile;
mod dice;
mod evidence;
mod fingerprint;
mod fuzz;
mod heavy;
mod mail;
mod prepare;
mod reviews;
mod rules;
mod simulation;
mod transitions;
mod values;

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::call::{Agent, Call, IdempotencyKey};
use crate::compile::Catalog;
use crate::config::Config;
use crate::evidence::{Finding, Leads, Purpose, Record, TargetRecord, Verdict};
use crate::fingerprint::fingerprint;
use crate::id::{AttemptId, ConfirmationId, KeyId, OperationId};
use crate::json::Json;
use crate::operation::guard::Rivals;
use crate::operation::machine::{self, Effect, Event, ReadTicket, Step, World};
use crate::operation::trail::Actor;
use crate::operation::{Approver, Operation, Phase};
use crate::refusal::Refusal;
use crate::time::Timestamp;
use crate::tool::Tool;

const KEY: KeyId = KeyId(Uuid::from_u128(7));

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// A tool that a rule approves, with `changes` merged in. A null removes a member.
fn source(changes: &[Value]) -> Value {
    fn merge(base: &mut Value, change: &Value) {
        let (Value::Object(members), Value::Object(changes)) = (&mut *base, change) else {
            return *base = change.clone();
        };
        for (name, change) in changes {
            if change.is_null() {
                drop(members.remove(name))
            } else {
                merge(members.entry(name).or_insert(Value::Null), change)
            }
        }
    }
    let mut tool = json!({
        "id": "order",
        "tool": {"description": "Orders.", "input_schema": {"properties": {"id": {}, "quantity": {}, "lines": {}, "extra": {}}}},
        "request": {"method": "POST", "url": "https://shop.test/orders", "map": {"body": "$"}},
        "response": {"id_path": "$.id"},
        "behavior": {"effect": "side-effect", "confirmation": {"required": true, "auto_approve": true}},
    });
    changes.iter().for_each(|change| merge(&mut tool, change));
    tool
}

fn tool(changes: &[Value]) -> Tool {
    let slots = json!({"id": "slots", "tool": {"description": "Lists slots.", "input_schema": {}}, "request": read(), "response": {"private_fields": ["token"]}});
    let file = json!({"tools": [source(changes), slots]}).to_string();
    let compiled = crate::compile::compile(file.as_bytes(), &Catalog::default(), None).unwrap();
    crate::compile::load(&compiled.definitions["order"], 1).unwrap()
}

fn read() -> Value {
    json!({"method": "GET", "url": "https://shop.test/orders"})
}

fn reviewed() -> Value {
    json!({"behavior": {"confirmation": {"auto_approve": null}}})
}

fn keyed() -> Value {
    json!({"request": {"idempotency": {"header": "Idempotency-Key"}}})
}

fn looked_up() -> Value {
    let absence = json!({"after": "1m", "complete_when": "!body.more"});
    json!({"behavior": {"reconcile": {
        "request": read(), "items_path": "$.orders", "match": "item.quantity == args.quantity", "id_path": "$.id", "absence": absence,
    }}})
}

fn verified() -> Value {
    json!({"behavior": {"verify": {"request": read()}}})
}

fn polled() -> Value {
    let rules = json!([{"when": "body.state == 'done'", "outcome": "saved"}, {"when": "body.state == 'refused'", "outcome": "failed"}]);
    json!({"behavior": {"poll": {"location_header": "Location", "rules": rules}}})
}

fn targeted() -> Value {
    json!({"behavior": {"target": {"request": read()}}})
}

fn bulk(mode: &str) -> Value {
    let results = (mode == "native").then_some("$.results");
    json!({"behavior": {"bulk": {"items_path": "$.lines", "key_path": "$.sku", "mode": mode, "results_path": results}}})
}

fn record(id: &str) -> Record {
    Record { id: Some(id.into()), data: None }
}

fn saved() -> Verdict {
    Verdict::Saved { record: record("1"), is_complete: true, leads: Leads::default() }
}

fn accepted() -> Verdict {
    Verdict::Accepted {
        record: Record::default(),
        leads: Leads { response: None, poll_url: Some("https://shop.test/jobs/1".into()) },
    }
}

fn failed() -> Verdict {
    Verdict::Failed { reason: "refused".into(), is_conclusive: false }
}

fn unknown() -> Verdict {
    Verdict::Unknown { reason: "lost".into(), after: None }
}

fn nothing() -> Finding {
    Finding::Nothing { reason: "nothing".into(), after: None }
}

fn target(record: Value) -> Finding {
    Finding::Target(TargetRecord {
        id: Some("1".into()),
        watched: fingerprint(&record),
        record: Json::of(&record),
        headers: Json::of(&json!({})),
    })
}

fn reviewer() -> Actor {
    Actor::Member("reviewer@northwind.test".into())
}

fn approver() -> Approver {
    Approver { actor: reviewer(), groups: Vec::new(), session: None }
}

/// One operation, moved as the engine would move it, with time and configuration in the test's hands.
#[derive(Clone)]
struct Bench {
    operation: Operation,
    items: Vec<Arc<Operation>>,
    config: Config,
    versions: Vec<Arc<Tool>>,
    now: Timestamp,
    hold: Option<Duration>,
    dice: Cell<u128>,
    /// Every attempt that the machine has asked for.
    attempts: Vec<AttemptId>,
    last_read: Option<ReadTicket>,
}

impl Bench {
    fn new(changes: &[Value]) -> Self {
        Self::admit(tool(changes), json!({"quantity": 2, "lines": [{"sku": "a"}, {"sku": "b"}]})).unwrap()
    }

    fn admit(tool: Tool, arguments: Value) -> Result<Self, Refusal> {
        let (tool, now, dice) = (Arc::new(tool), Timestamp::from_millis(1_800_000_000_000), Cell::new(0));
        let config = Config {
            tools: [(tool.id.clone(), Arc::clone(&tool))].into(),
            live_keys: [KEY].into(),
            ..Config::default()
        };
        let call = Call {
            files: None,
            tool: tool.id.clone(),
            key: IdempotencyKey::Given("k".into()),
            arguments: Json::of(&arguments),
            fingerprint: fingerprint(&arguments),
            agent: Agent { key: KEY, name: "agent".into() },
            at: now,
            reason: None,
            metadata: None,
            origin: None,
            user: None,
            traceparent: None,
        };
        let world = World {
            now,
            config: &config,
            tool: &tool,
            reader: &tool,
            hold: None,
            items: &[],
            full_budgets: &[],
            has_context_moved: false,
            random: &|| roll(&dice),
        };
        let step = machine::admit(
            OperationId::new(now, world.random),
            call,
            &*tool.schema.accept(&arguments)?,
            &Rivals::default(),
            world,
        )?;
        let (operation, versions) = (step.operation.clone(), vec![tool]);
        let mut bench = Self {
            operation,
            items: Vec::new(),
            config,
            versions,
            now,
            hold: None,
            dice,
            attempts: Vec::new(),
            last_read: None,
        };
        bench.commit(step);
        Ok(bench)
    }

    fn tool(&self) -> &Arc<Tool> {
        &self.versions[self.operation.plan.tool_version as usize - 1]
    }

    fn change_tool(&mut self, changes: &[Value]) {
        let changed = Arc::new(Tool { version: self.versions.len() as i32 + 1, ..tool(changes) });
        self.config.tools.insert(changed.id.clone(), Arc::clone(&changed));
        self.versions.push(changed);
    }

    fn decide(&self, event: &Event) -> Result<Option<Step>, Refusal> {
        let (tool, random) = (self.tool(), &|| roll(&self.dice));
        let reader =
            self.operation.progress.reader_version.map_or(tool, |version| &self.versions[version as usize - 1]);
        let world = World {
            now: self.now,
            config: &self.config,
            tool,
            reader,
            hold: self.hold,
            items: &self.items,
            full_budgets: &[],
            has_context_moved: false,
            random,
        };
        machine::decide(&self.operation, event, world)
    }

    /// Each revision goes through its stored form, so that nothing can depend on what is not stored.
    fn commit(&mut self, step: Step) {
        let progress = serde_json::from_str(Json::of(&step.operation.progress).text()).unwrap();
        self.operation = Operation { progress, ..step.operation };
        for item in step.items {
            self.items.retain(|stored| stored.id != item.operation.id);
            self.items.push(Arc::new(item.operation));
        }
        self.items.sort_by_key(|item| item.id);
        match step.effect {
            Some(Effect::Send { attempt, .. }) => self.attempts.push(attempt),
            Some(Effect::Read { ticket, .. }) => self.last_read = Some(ticket),
            None => {}
        }
    }

    fn on(mut self, event: Event) -> Self {
        if let Some(step) = self.decide(&event).unwrap() {
            self.commit(step);
        }
        self
    }

    fn after(mut self, seconds: u64) -> Self {
        self.now = self.now + Duration::from_secs(seconds);
        self
    }

    /// Waits for the operation's own timer.
    fn due(mut self) -> Self {
        self.now = self.now.max(self.operation.due_at().unwrap());
        self.woken()
    }

    fn woken(self) -> Self {
        let revision = self.operation.revision;
        self.on(Event::Due { revision })
    }

    fn answered(self, verdict: Verdict) -> Self {
        let event = self.answer(verdict);
        self.on(event)
    }

    fn found(self, finding: Finding) -> Self {
        let event = self.finding(finding);
        self.on(event)
    }

    fn confirmed(self) -> Self {
        let event = Event::Confirm { id: self.confirmation_id(), by: approver() };
        self.on(event)
    }

    /// To the latest attempt, or to one that was never made.
    fn answer(&self, verdict: Verdict) -> Event {
        Event::Answered { attempt: self.attempts.last().copied().unwrap_or(AttemptId(0)), verdict }
    }

    fn finding(&self, finding: Finding) -> Event {
        let purpose = if matches!(self.operation.progress.phase, Phase::Accepted { .. }) {
            Purpose::Poll
        } else {
            Purpose::LookUp
        };
        Event::Read {
            ticket: self.last_read.clone().unwrap_or(ReadTicket { purpose, began_at: self.now, revision: 0 }),
            finding,
        }
    }

    fn confirmation_id(&self) -> ConfirmationId {
        self.operation
            .confirmation()
            .map_or(ConfirmationId { operation: self.operation.id, nonce: 0 }, |confirmation| confirmation.id)
    }

    /// The same world, around one of a bulk write's items.
    fn item(&self, index: usize) -> Self {
        Self { operation: Operation::clone(&self.items[index]), items: Vec::new(), ..self.clone() }
    }

    /// The status and the outcome.
    fn state(&self) -> String {
        format!("{} {}", <&str>::from(self.operation.status()), <&str>::from(self.operation.outcome()))
    }
}

fn roll(dice: &Cell<u128>) -> u128 {
    dice.set(dice.get().wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1));
    dice.get()
}
