//! Arguments for a tool that gives no sample.

use serde_json::{Map, Value, json};

use super::samples::UNIQUE;
use crate::show::items;

/// Bound a made-up value, whatever its schema asks for.
const MAX_INVENTED_DEPTH: usize = 8;
const MAX_INVENTED_LENGTH: u64 = 1000;

/// A value for the required parts of a schema. Where the schema leaves it open, it differs from turn to turn.
pub fn invent(schema: &Value, root: &Value, depth: usize, turn: usize) -> Value {
    if depth > MAX_INVENTED_DEPTH {
        return Value::Null;
    }
    let inner = |schema| invent(schema, root, depth + 1, turn);
    let told = [&schema["const"], &schema["examples"][0], &schema["example"], &schema["default"], &schema["enum"][0]];
    if let Some(told) = told.into_iter().find(|value| !value.is_null()) {
        return told.clone();
    }
    let referred = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].get(0));
    let mut members = Map::new();
    for part in referred.into_iter().chain(items(&schema["allOf"]).iter().take(MAX_INVENTED_DEPTH)).chain(alternatives)
    {
        match inner(part) {
            Value::Object(more) => members.extend(more),
            other if schema["type"].is_null() => return other,
            _ => {}
        }
    }
    let size = |keyword| schema[keyword].as_u64().map(|size| size.min(MAX_INVENTED_LENGTH) as usize);
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    match kind.unwrap_or(if members.is_empty() && schema["required"].is_null() { "string" } else { "object" }) {
        "object" => {
            let required = items(&schema["required"]).iter().filter_map(Value::as_str);
            members.extend(required.map(|name| (name.to_owned(), inner(&schema["properties"][name]))));
            members.into()
        }
        "array" => json!([inner(&schema["items"])]),
        "boolean" => false.into(),
        "integer" | "number" => {
            let bound = |keyword| schema[keyword].as_f64();
            let least =
                bound("minimum").or(bound("exclusiveMinimum").map(|it| it.floor() + 1.0)).unwrap_or(1.0).ceil() as i64;
            let most = bound("maximum").map_or(i64::MAX, |most| most as i64);
            least.max(1).saturating_add(turn as i64).min(most).into()
        }
        _ => match schema["format"].as_str() {
            Some("email") => format!("drill-{UNIQUE}@example.com").into(),
            Some("uri" | "url") => format!("https://example.com/{UNIQUE}").into(),
            Some("date") => "2030-01-15".into(),
            Some("date-time") => "2030-01-15T10:00:00Z".into(),
            Some("uuid") => format!("00000000-0000-4000-8000-{turn:012}").into(),
            _ if size("minLength") > Some(15) || size("maxLength").is_some_and(|most| most < 15) => {
                "x".repeat(size("minLength").unwrap_or(1).max(1)).into()
            }
            _ => format!("drill{UNIQUE}").into(),
        },
    }
}
