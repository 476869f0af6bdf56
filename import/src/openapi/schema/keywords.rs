//! The keywords that hold no schema. One that cannot be carried over is dropped with a note.

use std::collections::BTreeSet;

use serde_json::{Map, Number, Value};

use super::Schemas;
use crate::openapi::document::{entries, list, one_or_many};

const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];
const BOUNDS: [&str; 5] = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const COUNTS: [&str; 8] =
    ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains"];

pub fn known_type(name: &str) -> Option<&'static str> {
    TYPES.into_iter().find(|known| known.eq_ignore_ascii_case(name))
}

impl Schemas<'_> {
    pub(super) fn assertions(&mut self, schema: &Value, place: &str) -> Map<String, Value> {
        let mut converted = Map::new();
        for (keyword, value) in entries(schema) {
            let kept = match keyword {
                "type" => types(value),
                "const" => Some(value.clone()),
                "enum" => (!list(value).is_empty()).then(|| choices(value, &schema["type"])),
                "format" | "contentEncoding" | "contentMediaType" => value.is_string().then(|| value.clone()),
                "uniqueItems" => value.as_bool().map(Value::from),
                "dependentRequired" => value.is_object().then(|| value.clone()),
                "pattern" => value.as_str().filter(|pattern| self.patterns.allows(pattern)).map(Value::from),
                "exclusiveMinimum" | "exclusiveMaximum" if value.is_boolean() => continue,
                "multipleOf" => number(value).filter(|step| step.as_f64().is_some_and(|step| step > 0.0)),
                "$dynamicRef" | "$recursiveRef" => None,
                _ if BOUNDS.contains(&keyword) => number(value),
                _ if COUNTS.contains(&keyword) => number(value).filter(Value::is_u64),
                _ => continue,
            };
            match kept {
                Some(kept) => drop(converted.insert(keyword.to_owned(), kept)),
                None if value.is_null() => {}
                None => self.loosen(
                    place,
                    format_args!("`{keyword}: {value}` is not checked, since the gateway cannot use it"),
                ),
            }
        }
        // Before 3.1, these are flags on the plain bounds.
        for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
            if schema[flag] == true
                && let Some(limit) = converted.remove(bound)
            {
                converted.insert(flag.into(), limit);
            }
        }
        converted
    }
}

fn types(written: &Value) -> Option<Value> {
    let name = |it: &Value| if it.is_null() { Some("null") } else { known_type(it.as_str()?) };
    let names: BTreeSet<_> = one_or_many(written).iter().map(name).collect::<Option<_>>()?;
    if names.len() > 1 { Some(names.into_iter().collect()) } else { names.first().copied().map(Value::from) }
}

/// In YAML, `enum: [1, true]` under `type: string` is text that nobody quoted.
fn choices(written: &Value, kind: &Value) -> Value {
    let spelled = |choice: &Value| match choice {
        Value::Number(_) | Value::Bool(_) if kind == "string" => choice.to_string().into(),
        other => other.clone(),
    };
    list(written).iter().map(spelled).collect()
}

/// Also from text, which is how `"10"`, and YAML's `.5` and `+1`, arrive.
fn number(written: &Value) -> Option<Value> {
    match written {
        Value::Number(_) => Some(written.clone()),
        Value::String(text) => text.parse().ok().or_else(|| Number::from_f64(text.parse().ok()?)).map(Value::Number),
        _ => None,
    }
}
