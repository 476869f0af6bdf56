//! A tool's inputs: parameters and the body's fields, side by side.

use serde_json::{Map, Value, json};

use crate::names::{Names, legal_input, member_path};

#[derive(Default)]
pub struct Inputs {
    names: Names,
    properties: Map<String, Value>,
    required: Vec<String>,
}

/// A declared input, and the ways to read it in a tool file.
#[derive(Clone)]
pub struct Input(String);

impl Inputs {
    /// If the name is taken, the `place` of the newcomer tells the two apart, as in `body_id`.
    pub fn add(&mut self, place: &str, name: &str, schema: Value, is_required: bool) -> Input {
        let name = legal_input(name);
        let name = self.names.claim(&if self.names.has(&name) { format!("{place}_{name}") } else { name });
        self.properties.insert(name.clone(), schema);
        self.required.extend(is_required.then(|| name.clone()));
        Input(name)
    }

    pub fn into_schema(self) -> Value {
        let mut schema = json!({"type": "object"});
        schema["properties"] = self.properties.into();
        if !self.required.is_empty() {
            schema["required"] = self.required.into();
        }
        schema
    }
}

impl Input {
    pub fn path(&self) -> String {
        member_path("$", &self.0)
    }

    /// In CEL. An index, since the name may be a keyword.
    pub fn value(&self) -> String {
        format!("args['{}']", self.0)
    }

    /// In CEL.
    pub fn is_given(&self) -> String {
        format!("'{}' in args", self.0)
    }
}
