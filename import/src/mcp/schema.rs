//! A server's input schema is JSON Schema already, so it changes only where the gateway would read it differently.

use serde_json::Value;
use writgate_domain::tool::{schema_keywords, subschemas};

use crate::note::Remarks;
use crate::patterns::Patterns;

pub fn convert(listed: &Value, patterns: &Patterns, remarks: &mut Remarks) -> Value {
    let mut schema = listed.clone();
    for (place, _) in subschemas(listed) {
        let Some(Value::Object(keywords)) = schema.pointer_mut(&place) else { continue };
        // They check nothing, and the compiler would warn of each.
        keywords.retain(|name, _| {
            name.starts_with("x-") || name.starts_with('$') || schema_keywords().any(|it| it == name)
        });
        if let Some(pattern) = keywords.get("pattern").and_then(Value::as_str).filter(|it| !patterns.allows(it)) {
            remarks.loosened(format!(
                "At {place}, the pattern {pattern} is left to the server, since the gateway cannot run it."
            ));
            keywords.remove("pattern");
        }
        // As a keyword the gateway would send it, and the server could not tell that it was left out.
        if let Some(default) = keywords.remove("default").filter(|default| !default.is_null()) {
            let said = keywords.get("description").and_then(Value::as_str).unwrap_or_default();
            let words = format!("{said} The server's default is {default}.");
            keywords.insert("description".into(), words.trim_start().into());
        }
    }
    schema
}
