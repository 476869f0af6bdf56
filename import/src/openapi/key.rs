//! Finds where an operation takes an idempotency key. Writgate fills it, so it is no input.

use serde_json::{Value, json};
use writgate_domain::value::Path;

use super::tool::Draft;
use crate::key::takes_ours;

impl Draft<'_, '_> {
    /// Declares the key at `place`, unless this is a read, it has one already, or ours would not fit.
    pub fn take_key(&mut self, place: &str, name: &str, schema: &Value) -> bool {
        if !self.operation.is_write() || self.request.get("idempotency").is_some() || Path::is_meant(name) {
            return false;
        }
        let mut probe = json!({"properties": {"key": self.schemas.convert(schema, name)}});
        self.schemas.attach_definitions(&mut probe);
        if !takes_ours(probe) {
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
