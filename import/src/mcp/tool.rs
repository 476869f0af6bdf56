//! One listed tool as one of a tool file.

use serde_json::{Value, json};
use writgate_domain::value::Path;

use super::schema;
use crate::key;
use crate::note::{Remarks, one_line};
use crate::patterns::Patterns;
use crate::tool_file::prose;

/// Servers write whole manuals here, and the model needs them.
const MAX_DESCRIPTION_CHARACTERS: usize = 10_000;

/// All but its id and upstream. An error is the reason why there can be no tool.
pub fn of(listed: &Value, patterns: &Patterns, remarks: &mut Remarks) -> Result<Value, &'static str> {
    if listed["execution"]["taskSupport"] == "required" {
        return Err("It runs only as a task, which the gateway does not follow.");
    }
    if !listed["inputSchema"].is_object() {
        return Err("It has no input schema.");
    }
    let (hints, mut schema) = (&listed["annotations"], schema::convert(&listed["inputSchema"], patterns, remarks));
    let mut tool = json!({"mcp": {"tool": listed["name"]}});
    if hints["readOnlyHint"] == true {
        remarks.decide("The server says that this only reads, so it needs no key and no approval. Check that it does.");
        tool["behavior"] = json!({"effect": "read-only"});
    } else {
        let effect = if hints["destructiveHint"] == false { "side-effect" } else { "destructive" };
        tool["behavior"] = json!({"effect": effect, "confirmation": {"required": true}});
        if !hints["destructiveHint"].is_boolean() {
            remarks.decide("The server does not say what this does, so it counts as destructive. Lower `effect` if it only adds or reads.");
        }
        match take_key(&mut schema) {
            Some(name) => {
                remarks.decide(format!("`{name}` is taken for an idempotency key, so a write in doubt is sent again. Check that the server honours it, and set `idempotency.window` (5m)."));
                tool["mcp"]["idempotency"] = json!({"argument": name});
            }
            None => remarks.decide("It takes no idempotency key, so a lost answer goes to a person. Add `behavior.reconcile` if another tool can find the record."),
        }
        remarks.decide("A result with `isError` is unknown, and goes to a person. Add `response.rules` for the errors that mean that nothing was done.");
        if listed["outputSchema"]["required"].as_array().is_some_and(|required| required.contains(&"id".into())) {
            tool["response"] = json!({"id_path": "$.id"});
        }
    }
    let words = |value| prose(value, MAX_DESCRIPTION_CHARACTERS);
    let title = words(&listed["title"]).or_else(|| words(&hints["title"]));
    let description = words(&listed["description"]).or(title.clone()).or_else(|| words(&listed["name"]));
    tool["tool"] = json!({"description": description, "input_schema": schema});
    if let Some(title) = title {
        tool["tool"]["title"] = one_line(&title).into();
    }
    Ok(tool)
}

/// Removes the input that is the server's idempotency key, if ours fits it. Writgate fills it.
fn take_key(schema: &mut Value) -> Option<String> {
    let inputs = schema.get_mut("properties")?.as_object_mut()?;
    let (name, _) = inputs.iter().find(|(name, input)| {
        key::is_meant(name, input["description"].as_str().unwrap_or_default())
            && !Path::is_meant(name)
            && key::takes_ours(json!({"properties": {"key": input}}))
    })?;
    let name = name.clone();
    inputs.remove(&name);
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|it| *it != name);
    }
    Some(name)
}
