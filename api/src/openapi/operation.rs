//! The description of one route, as its handler's types fill it in.

use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use super::{JSON, Schemas, refusals};
use crate::route::Route;

pub struct Operation<'a> {
    pub schemas: &'a mut Schemas,
    object: Value,
    parameters: Vec<Value>,
}

impl<'a> Operation<'a> {
    pub fn of(route: &Route, tag: &str, schemas: &'a mut Schemas) -> Value {
        let object = json!({
            "operationId": id_of(route), "summary": route.summary, "tags": [tag],
            "description": "Needs no credential.", "security": [],
        });
        let parameters = route.path.split('/').filter_map(parameter_in).map(
            |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string", "minLength": 1}}),
        );
        let mut operation = Self { schemas, object, parameters: parameters.collect() };
        operation.refuses(route.refusals);
        (route.describe)(&mut operation);
        operation.object["parameters"] = operation.parameters.into();
        operation.object
    }

    pub fn needs(&mut self, holders: &str, security: Value) {
        self.object["description"] = format!("Needs {holders}.").into();
        self.object["security"] = security;
    }

    pub fn header(&mut self, name: &str, description: &str, schema: Value) {
        self.parameters.push(json!({"name": name, "in": "header", "description": description, "schema": schema}));
    }

    /// Each member of `T` is a parameter.
    pub fn query<T: JsonSchema>(&mut self) {
        let members = self.schemas.read::<T>();
        for (name, schema) in members["properties"].as_object().into_iter().flatten() {
            let mut schema = never_null(schema);
            let is_required = members["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
            let mut parameter = json!({"name": name, "in": "query", "required": is_required});
            if let Some(description) = schema.remove("description") {
                parameter["description"] = description;
            }
            parameter["schema"] = schema.into();
            self.parameters.push(parameter);
        }
        self.refuses(&[400]);
    }

    pub fn takes(&mut self, media_types: &[&str], schema: Value) {
        let may_be_empty = schema["additionalProperties"] == false && schema["properties"].is_null();
        let content = Value::from_iter(media_types.iter().map(|name| (*name, json!({"schema": schema}))));
        self.object["requestBody"] = json!({"required": !may_be_empty, "content": content});
        self.refuses(&[400, 413]);
    }

    /// Returns the Response Object, for its content and headers.
    pub fn answers(&mut self, status: u16, description: &str) -> &mut Value {
        let response = &mut self.object["responses"][status.to_string()];
        *response = json!({"description": description});
        response
    }

    pub fn answers_with<T: JsonSchema>(&mut self, status: u16, description: &str) -> &mut Value {
        let schema = self.schemas.written::<T>();
        let response = self.answers(status, description);
        response["content"][JSON]["schema"] = schema;
        response
    }

    /// For a status that is a refusal, and sometimes something else.
    pub fn refuses_or(&mut self, status: u16, other: &str) -> &mut Value {
        let mut response = refusals::response(status, self.schemas);
        response["description"] =
            format!("{} Or: {other}", response["description"].as_str().unwrap_or_default()).into();
        let place = &mut self.object["responses"][status.to_string()];
        *place = response;
        place
    }

    pub fn refuses(&mut self, statuses: &[u16]) {
        for status in statuses {
            self.object["responses"][status.to_string()] = refusals::reference(*status);
        }
    }
}

fn parameter_in(segment: &str) -> Option<&str> {
    segment.strip_circumfix('{', '}')
}

/// From the method and path, so that renaming a handler renames nothing in a generated client.
fn id_of(route: &Route) -> String {
    let words = route.path.split('/').filter(|it| !["", "v1"].contains(it) && parameter_in(it).is_none());
    let last = route.path.rsplit('/').next().and_then(parameter_in).into_iter().flat_map(|name| ["by", name]);
    let words = Vec::from_iter([route.method.as_str()].into_iter().chain(words).chain(last));
    words.join("_").replace(['-', '.'], "_").to_lowercase()
}

/// An optional parameter is absent, since a query string has no null.
fn never_null(schema: &Value) -> Map<String, Value> {
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    schema.retain(|_, value| !value.is_null());
    for keyword in ["type", "enum", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
            choices.retain(|choice| !choice.is_null() && choice != "null" && choice["type"] != "null");
        }
    }
    if let Some(only) = schema.get("type").and_then(|types| types.get(0).filter(|_| types.get(1).is_none())) {
        schema.insert("type".into(), only.clone());
    }
    schema
}
