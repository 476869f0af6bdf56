//! Which patterns the gateway can run.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::json;
use writgate_domain::tool::InputSchema;

/// Remembers each answer, since a document repeats a few patterns many times.
#[derive(Default)]
pub struct Patterns(RefCell<HashMap<String, bool>>);

impl Patterns {
    pub fn allows(&self, pattern: &str) -> bool {
        let compiles = || InputSchema::compile(json!({"properties": {"text": {"pattern": pattern}}})).is_ok();
        *self.0.borrow_mut().entry(pattern.to_owned()).or_insert_with(compiles)
    }
}
