//! Whether an input is an idempotency key, and whether ours would fit in it.

use serde_json::{Value, json};
use writgate_domain::tool::InputSchema;

use crate::names::letters;

/// As Writgate's own keys are made.
const SAMPLE_KEY: &str = "f81d4fae-7dec-41d0-a765-00a0c91e6bf6";

/// A wrong guess would have a write sent twice, so a name such as `request_id` counts only if its description agrees.
pub fn is_meant(name: &str, description: &str) -> bool {
    let (name, description) = (letters(name), description.to_lowercase());
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let is_denied = ["not idempoten", "non-idempoten", "no idempoten", "not an idempoten", "not used for idempoten"];
    let is_described = description.contains("idempoten") && !is_denied.iter().any(|words| description.contains(words));
    name == "paypalrequestid"
        || ends_with(&["idempotencykey", "idempotencytoken", "idempotencyid", "idempotencekey", "idempotentkey"])
        || (is_described
            && ends_with(&["requestid", "requesttoken", "clienttoken", "requestkey"])
            && !name.starts_with("repeatability"))
}

/// `probe` is a schema whose one input, `key`, is the one in question.
pub fn takes_ours(probe: Value) -> bool {
    InputSchema::compile(probe).is_ok_and(|probe| probe.accept(&json!({"key": SAMPLE_KEY})).is_ok())
}
