//! The schema that models are shown. Calls are still checked against the one that the tool's file has.
//!
//! Arguments are added to its root, so nothing else may constrain the root or refer to it. The model
//! APIs also refuse a root with `allOf`, `anyOf` or `oneOf`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::shape::{branches, subschemas};
use super::{DECLARING, InputSchema};
use crate::mcp::HEADER_ANNOTATION;

const ON_THE_WHOLE: &[&str] = &[
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "enum",
    "const",
    "minProperties",
    "maxProperties",
    "propertyNames",
];
const ORIGINAL: &str = "writgate_arguments";

impl InputSchema {
    pub fn for_models(&self) -> Value {
        let mut schema = self.document.clone();
        let mut refers_to_root = false;
        for (place, _) in subschemas(&self.document) {
            let Some(Value::Object(keywords)) = schema.pointer_mut(&place) else { continue };
            // It is about the upstream's headers. A client would take it to be about ours.
            keywords.remove(HEADER_ANNOTATION);
            if let Some(Value::String(target)) = keywords.get_mut("$ref")
                && !["#/$defs/", "#/definitions/"].iter().any(|start| target.starts_with(start))
            {
                target.replace_range(..1, &format!("#/$defs/{ORIGINAL}"));
                refers_to_root = true;
            }
        }
        if let Some(mut original) = schema.as_object().filter(|_| refers_to_root).cloned() {
            original.retain(|keyword, _| !["$id", "$schema", "$defs", "definitions"].contains(&keyword.as_str()));
            schema["$defs"][ORIGINAL] = original.into();
        }
        if ON_THE_WHOLE.iter().any(|keyword| schema.get(keyword).is_some()) {
            self.flatten(&mut schema);
        }
        if schema.get("properties").is_none() {
            schema["properties"] = json!({});
        }
        schema
    }

    /// Lifts the inputs of all branches to the root, and puts the rules that bind them in its description.
    fn flatten(&self, schema: &mut Value) {
        let mut inputs = BTreeMap::<&str, Vec<&Value>>::new();
        for branch in branches(schema, schema, DECLARING) {
            for (name, input) in branch["properties"].as_object().into_iter().flatten() {
                let forms = inputs.entry(name).or_default();
                if *input != json!({}) && !forms.contains(&input) {
                    forms.push(input);
                }
            }
        }
        inputs.retain(|name, _| !self.reserved.iter().any(|input| input.names() == [*name]));
        let always = branches(schema, schema, &["allOf"]);
        let required = always.iter().filter_map(|branch| branch["required"].as_array()).flatten();
        let required =
            json!(BTreeSet::from_iter(required.filter_map(Value::as_str).filter(|it| inputs.contains_key(it))));
        let properties = Value::from_iter(inputs.iter().map(|(name, forms)| match forms[..] {
            [] => (*name, json!({})),
            [only] => (*name, only.clone()),
            _ => (*name, json!({"anyOf": forms})),
        }));
        let rules = Value::from(Map::from_iter(
            ON_THE_WHOLE.iter().filter_map(|keyword| schema.as_object_mut()?.remove_entry(*keyword)),
        ));
        let said = schema["description"].as_str().unwrap_or_default();
        schema["description"] = format!("{said} The tool's own arguments must also fit: {rules}").trim_start().into();
        (schema["properties"], schema["required"]) = (properties, required);
    }
}
