//! Sets what callers were told, and what reviewers approved, against what the upstream did.

use std::collections::{HashMap, HashSet};

use super::Value;

#[derive(Default)]
pub struct Witness {
    /// The upstream's records. A record's id is its place here.
    pub records: Vec<Value>,
    record_of_operation: HashMap<String, usize>,
    written_intents: HashSet<String>,
    /// Each with the edition of its tool that the preview showed.
    approved: HashSet<(String, u64)>,
    told_failed: HashSet<String>,
    pub operation_of_key: HashMap<String, String>,
    /// The outcomes that a webhook has told of each operation, with the ids of their deliveries.
    pub notified: HashMap<String, HashMap<String, String>>,
    pub answers: usize,
    pub broken_promises: Vec<String>,
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

impl Witness {
    pub fn require(&mut self, holds: bool, promise: &str, case: &impl std::fmt::Display) {
        if !holds {
            self.broken_promises.push(format!("{promise}: {case}"));
        }
    }

    pub fn has_landed(&self, operation: &str) -> bool {
        self.record_of_operation.contains_key(operation)
    }

    pub fn record_id(&self, operation: &str) -> Option<String> {
        self.record_of_operation.get(operation).map(usize::to_string)
    }

    /// Before the approval is sent, since it may hold although its answer is lost.
    pub fn approves(&mut self, envelope: &Value) {
        let edition = envelope["confirmation"]["preview"]["edition"].as_u64().unwrap();
        self.approved.insert((text(&envelope["id"]), edition));
    }

    pub fn sees_send(&mut self, write: &Value) {
        let edition = write["edition"].as_u64().unwrap();
        let is_approved = write["tool"] != "reviewed" || self.approved.contains(&(text(&write["operation"]), edition));
        self.require(is_approved, "unapproved send", write);
        self.require(write["known_edition"].as_u64() <= Some(edition), "sent under a replaced tool", write);
    }

    /// Returns the new record's id.
    pub fn sees_effect(&mut self, mut write: Value) -> usize {
        let (id, operation) = (self.records.len(), text(&write["operation"]));
        write["id"] = id.into();
        let is_first = self.written_intents.insert(text(&write["intent"]));
        self.require(is_first, "duplicate effect", &write);
        self.require(!self.told_failed.contains(&operation), "effect after `failed`", &write);
        self.record_of_operation.insert(operation, id);
        self.records.push(write);
        id
    }

    pub fn hears_answer(&mut self, envelope: &Value) {
        self.answers += 1;
        let (key, operation) = (text(&envelope["idempotency_key"]), text(&envelope["id"]));
        let is_same = *self.operation_of_key.entry(key).or_insert_with(|| operation.clone()) == operation;
        self.require(is_same, "two operations for one key", envelope);
        let Some(items) = envelope["items"].as_array() else { return self.hears_outcome(envelope) };
        items.iter().for_each(|item| self.hears_outcome(item));
        if envelope["outcome"] == "saved" || envelope["outcome"] == "failed" {
            self.require(items.iter().all(|item| item["outcome"] == envelope["outcome"]), "false sum", envelope);
        }
    }

    /// Anything with an `id`, an `outcome` and a `record_id`.
    pub fn hears_outcome(&mut self, told: &Value) {
        let operation = text(&told["id"]);
        let record = self.record_id(&operation);
        match told["outcome"].as_str().unwrap() {
            "saved" | "saved-unverified" => {
                self.require(record.is_some() && record.as_deref() == told["record_id"].as_str(), "false `saved`", told)
            }
            "failed" => {
                self.require(record.is_none(), "false `failed`", told);
                self.told_failed.insert(operation);
            }
            _ => {}
        }
    }

    pub fn hears_webhook(&mut self, delivery: &str, notice: &Value) {
        let outcomes = self.notified.entry(text(&notice["data"]["operation_id"])).or_default();
        let is_same = outcomes.entry(text(&notice["data"]["outcome"])).or_insert_with(|| delivery.into()) == delivery;
        self.require(is_same, "one end told under two ids", notice);
    }

    #[track_caller]
    pub fn assert_promises_kept(&self, context: &str) {
        let first = &self.broken_promises[..self.broken_promises.len().min(10)];
        assert!(first.is_empty(), "{context}: {} broken promises, among them {first:#?}", self.broken_promises.len());
    }
}
