//! The JSON Schemas of what is read and what is written.
//!
//! One type can differ between the two: a member with a default may be left out of a request, and is always in an
//! answer. So only answers have named schemas, and a request's is spelled out where it is used.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

const NAMED: &str = "/components/schemas";

pub struct Schemas {
    requests: SchemaGenerator,
    answers: SchemaGenerator,
}

impl Schemas {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = NAMED.into());
        Self {
            requests: settings.clone().for_deserialize().with(|it| it.inline_subschemas = true).into_generator(),
            answers: settings.for_serialize().into_generator(),
        }
    }

    pub fn read<T: JsonSchema>(&mut self) -> Value {
        self.requests.subschema_for::<T>().into()
    }

    pub fn written<T: JsonSchema>(&mut self) -> Value {
        self.answers.subschema_for::<T>().into()
    }

    /// Returns a reference to it.
    pub fn name(&mut self, name: &str, schema: Value) -> Value {
        self.answers.definitions_mut().insert(name.into(), schema);
        json!({"$ref": format!("#{NAMED}/{name}")})
    }

    pub fn into_named(mut self) -> Map<String, Value> {
        self.answers.take_definitions(true)
    }
}
