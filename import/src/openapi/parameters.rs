//! Parameters in the path, the query and headers: an input for each, and the value that sends it.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use writgate_domain::compile::is_mappable_header;
use writgate_domain::privacy::is_credential_like;

use super::document::{Document, Version, text};
use super::inputs::Input;
use super::operation::{placeholders, rename_placeholders};
use super::tool::Draft;
use crate::key;
use crate::names::{Names, legal_id, legal_input, member_path};

/// OpenAPI says that parameters of these names are to be ignored.
const IGNORED_HEADERS: [&str; 2] = ["accept", "content-type"];

/// A placeholder of the tool's `url`, and what fills it.
pub struct Slot {
    pub name: String,
    pub value: Value,
}

impl Draft<'_, '_> {
    /// `auth_header` is the one that `auth` fills, in lower case.
    pub fn add_parameters(&mut self, auth_header: Option<&str>) {
        let mut parameters = Vec::new();
        for parameter in self.operation.parameters(self.document) {
            match parameter {
                Ok(parameter) => parameters.push(parameter),
                Err(cause) => self.remarks.decide(format!("A parameter is left out: {cause}.")),
            }
        }
        self.add_path(&parameters);
        for parameter in parameters {
            let (place, name) = (text(&parameter["in"]), text(&parameter["name"]));
            let is_header = |it: &str| place == "header" && it.eq_ignore_ascii_case(&name);
            match &*place {
                "path" | "body" | "formData" => {}
                _ if IGNORED_HEADERS.into_iter().chain(auth_header).any(is_header) => {}
                "header" if !is_mappable_header(&name) => self
                    .remarks
                    .decide(format!("The header `{name}` cannot be an input. A credential belongs in `auth`.")),
                "header" | "query" if !name.is_empty() => self.add_named(&place, &name, parameter),
                _ => self.remarks.decide(format!("The {place} parameter `{name}` is left out: a tool cannot send it.")),
            }
        }
    }

    /// A placeholder that the document forgot to declare is text.
    fn add_path(&mut self, parameters: &[&Value]) {
        let (path, mut slot_names, mut slots) = (self.path, Names::default(), BTreeMap::new());
        let in_path = parameters.iter().filter(|it| it["in"] == "path");
        let (declared, forgotten) =
            (BTreeMap::from_iter(in_path.map(|it| (text(&it["name"]), *it))), json!({"schema": {"type": "string"}}));
        for name in placeholders(path) {
            let (slot, value) = slots.entry(name).or_insert_with(|| {
                let parameter = declared.get(name).copied().unwrap_or(&forgotten);
                if matches!(parameter["style"].as_str(), Some("label" | "matrix")) {
                    self.remarks.decide(format!(
                        "`{name}` is sent as a plain segment, not in the style that the document gives."
                    ));
                }
                let input = self.add_input("path", name, parameter, true);
                (slot_names.claim(&legal_id(name).unwrap_or("value".into())), self.value_of(&input, parameter))
            });
            self.request["map"]["path"][&*slot] = value.clone();
            self.slots.push(Slot { name: slot.clone(), value: value.clone() });
        }
        self.request["url"] = rename_placeholders(path, |name| slots[name].0.clone()).into();
    }

    fn add_named(&mut self, place: &str, name: &str, parameter: &Value) {
        let schema = schema_of(self.document, parameter);
        if key::is_meant(name, &text(&parameter["description"])) && self.take_key(place, name, schema) {
            return;
        }
        if is_credential_like(name) {
            self.remarks.decide(format!(
                "`{name}` looks like a credential, and is an input that the agent would have to hold."
            ));
        }
        let input = self.add_input(place, name, parameter, parameter["required"] == true);
        let value = self.value_of(&input, parameter);
        let is_bracketed = parameter["style"] == "deepObject";
        let is_plain_list =
            || !matches!(self.document.type_of(&self.document.peek(schema)["items"]), Some("object" | "array"));
        let map = &mut self.request["map"][if place == "header" { "headers" } else { "query" }];
        match (self.document.type_of(schema).filter(|_| parameter["content"].is_null()), place) {
            (Some("array"), "query") if is_bracketed && is_plain_list() => map[format!("{name}[]")] = value,
            (Some("object"), _) if !is_bracketed => {
                let members = self.document.members(schema);
                let is_spread = place == "query" && parameter["explode"] != false && !members.is_empty();
                if is_spread && members.keys().all(|member| legal_input(member) == *member) {
                    members.keys().for_each(|member| map[*member] = member_path(&input.path(), member).into());
                } else {
                    map[name] = value;
                    self.remarks
                        .decide(format!("The object `{name}` is not sent in the style that the document gives."));
                }
            }
            _ => map[name] = value,
        }
    }

    fn add_input(&mut self, place: &str, name: &str, parameter: &Value, is_required: bool) -> Input {
        let mut schema = match parameter["content"].as_object().and_then(|content| content.keys().next()) {
            Some(media_type) => {
                self.remarks.loosened(format!("`{name}` is any text: the {media_type} inside it is not checked."));
                json!({"type": "string", "contentMediaType": media_type})
            }
            None => self.schemas.convert(schema_of(self.document, parameter), name),
        };
        if self.document.version != Version::Swagger2 {
            self.schemas.annotate(&mut schema, parameter);
        }
        self.inputs.add(place, name, schema, is_required)
    }

    /// The gateway repeats a query parameter for each item of a list. Any other style is joined here.
    fn value_of(&self, input: &Input, parameter: &Value) -> Value {
        let is_list = self.document.type_of(schema_of(self.document, parameter)) == Some("array");
        let style = text(parameter.get("collectionFormat").unwrap_or(&parameter["style"]));
        let is_exploded = parameter["explode"].as_bool().unwrap_or(matches!(&*style, "" | "form"));
        let is_repeated = match self.document.version {
            Version::Swagger2 => style == "multi",
            _ => is_exploded || style == "deepObject",
        };
        if !is_list || (is_repeated && parameter["in"] == "query") {
            return input.path().into();
        }
        let separator = match &*style {
            "ssv" | "spaceDelimited" => " ",
            "pipes" | "pipeDelimited" => "|",
            "tsv" => "\\t",
            _ => ",",
        };
        json!({"expr": format!("{} ? {}.map(it, string(it)).join('{separator}') : null", input.is_given(), input.value())})
    }
}

/// In Swagger 2, a parameter is its own schema.
pub fn schema_of<'v>(document: &Document, parameter: &'v Value) -> &'v Value {
    match document.version {
        Version::Swagger2 => parameter.get("schema").unwrap_or(parameter),
        _ => &parameter["schema"],
    }
}
