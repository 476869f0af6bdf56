//! Finds where an operation takes an idempotency key. Writgate fills it, so it is no input.

use serde_json::{Value, json};
use writgate_domain::tool::InputSchema;
use writgate_domain::value::Path;

use super::tool::Draft;
use crate::names::letters;

/// As Writgate's own keys are made.
pub const SAMPLE_KEY: &str = "f81d4fae-7dec-41d0-a765-00a0c91e6bf6";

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

impl Draft<'_, '_> {
    /// Declares the key at `place`, unless this is a read, it has one already, or ours would not fit.
    pub fn take_key(&mut self, place: &str, name: &str, schema: &Value) -> bool {
        if !self.operation.is_write() || self.request.get("idempotency").is_some() || Path::is_meant(name) {
            return false;
        }
        let mut probe = json!({"properties": {"key": self.schemas.convert(schema, name)}});
        self.schemas.attach_definitions(&mut probe);
        if !InputSchema::compile(probe).is_ok_and(|it| it.accept(&json!({"key": SAMPLE_KEY})).is_ok()) {
            self.remarks.decide(format!(
                "`{name}` looks like an idempotency key, but does not take a UUID, so it is left as an input."
            ));
            return false;
        }
        self.request["idempotency"] = json!({place: name});
        self.remarks.decide(format!(
            "`{name}` is taken for an idempotency key, so a write in doubt is sent again. Check that with `writgate tools drill`, \
             and set `idempotency.window` (5m) to just under the time for which the API keeps a key."
        ));
        true
    }
}
