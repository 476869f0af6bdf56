//! The schemas of any version of OpenAPI, as the JSON Schema 2020-12 of one tool.
//!
//! Each referred schema is converted once, so the work is linear however often it is used. A reference back to
//! one that is still being converted is where recursion is cut: many model APIs refuse a recursive schema.

mod assemble;
mod keywords;
mod nested;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};

pub use self::assemble::Fields;

use super::document::{Document, Version, entries, list};
use crate::names::{Names, legal_id};
use crate::note::Remarks;
use crate::patterns::Patterns;
use crate::tool_file::prose;

/// How much of each schema is written. The first of [`DETAILS`] whose file fits is used.
#[derive(Clone, Copy)]
pub struct Detail {
    describes: bool,
    /// Schemas inside schemas. With two levels of YAML for each, the most stays within a tool file's 64.
    depth: usize,
    pub caveat: Option<&'static str>,
}

const SHORTENED: &str = "The inputs' descriptions are left out, so that the file fits in 16 MiB. Import fewer tools, with --only, to keep them.";
pub const DETAILS: [Detail; 3] = [
    Detail { describes: true, depth: 20, caveat: None },
    Detail { describes: false, depth: 20, caveat: Some(SHORTENED) },
    Detail { describes: false, depth: 2, caveat: Some(SHORTENED) },
];

/// Bounds the work and the stack for one tool.
const MAX_SCHEMAS: usize = 50_000;
const MAX_OPEN_REFERENCES: usize = 40;
const MAX_DESCRIPTION_CHARACTERS: usize = 500;
const MAX_EXAMPLE_BYTES: usize = 100;

const ONE_SCHEMA: &[&str] = &[
    "items",
    "additionalProperties",
    "unevaluatedProperties",
    "unevaluatedItems",
    "propertyNames",
    "contains",
    "not",
    "if",
    "then",
    "else",
];
const SCHEMA_LISTS: &[&str] = &["allOf", "anyOf", "oneOf", "prefixItems"];
const SCHEMAS_BY_NAME: &[&str] = &["properties", "patternProperties", "dependentSchemas"];
const DEFINITIONS: &str = "#/$defs/";

pub struct Schemas<'a> {
    document: &'a Document,
    patterns: &'a Patterns,
    detail: Detail,
    /// In a multipart body, binary text is a file.
    pub takes_files: bool,
    definitions: BTreeMap<String, Value>,
    names: Names,
    /// By reference: the definition's name, and whether anything in it was loosened.
    converted: HashMap<String, (String, bool)>,
    open: Vec<String>,
    /// The properties that were dropped because only answers have them.
    read_only: BTreeSet<String>,
    count: usize,
    losses: usize,
    remarks: Remarks,
}

impl<'a> Schemas<'a> {
    pub fn new(document: &'a Document, patterns: &'a Patterns, detail: Detail) -> Self {
        Self {
            document,
            patterns,
            detail,
            takes_files: false,
            definitions: BTreeMap::new(),
            names: Names::default(),
            converted: HashMap::new(),
            open: Vec::new(),
            read_only: BTreeSet::new(),
            count: 0,
            losses: 0,
            remarks: Remarks::default(),
        }
    }

    /// `place` names it in notes.
    pub fn convert(&mut self, schema: &Value, place: &str) -> Value {
        self.at_depth(schema, place, 0)
    }

    fn loosen(&mut self, place: &str, how: impl std::fmt::Display) {
        self.losses += 1;
        self.remarks.loosened(format!("In `{place}`, {how}."));
    }

    fn at_depth(&mut self, schema: &Value, place: &str, depth: usize) -> Value {
        self.count += 1;
        let members = match schema {
            Value::Object(members) => members,
            Value::Bool(_) => return schema.clone(),
            Value::Null => return json!({}),
            _ => return self.cut(&Value::Null, place, "what stands for a schema is not one, so anything is taken"),
        };
        if depth > self.detail.depth || self.count > MAX_SCHEMAS {
            return self.cut(
                schema,
                "the innermost values",
                "only the type is checked: the schema is too deep or too large",
            );
        }
        let is_file = schema["type"] == "file"
            || schema["format"] == "binary"
            || (members.contains_key("contentMediaType") && !members.contains_key("contentEncoding"));
        let mut converted = match schema["$ref"].as_str() {
            None if self.takes_files && is_file => file(),
            None => self.own_keywords(schema, place, depth),
            Some(reference) => {
                let referred = self.reference(reference, place, depth);
                // Before 3.1, whatever stands beside a reference is ignored.
                let mut beside = if self.document.version == Version::OpenApi31 {
                    self.own_keywords(schema, place, depth)
                } else {
                    json!({})
                };
                if entries(&beside).next().is_none() {
                    referred
                } else {
                    beside["allOf"] = [referred].into_iter().chain(list(&beside["allOf"]).iter().cloned()).collect();
                    beside
                }
            }
        };
        if schema["nullable"] == true || schema["x-nullable"] == true {
            allow_null(&mut converted);
        }
        self.annotate(&mut converted, schema);
        converted
    }

    fn cut(&mut self, schema: &Value, place: &str, why: &str) -> Value {
        self.loosen(place, why);
        let mut cut = self
            .document
            .type_of(schema)
            .and_then(keywords::known_type)
            .map_or(json!({}), |kind| json!({"type": kind}));
        let schema = self.document.peek(schema);
        if schema["nullable"] == true || list(&schema["type"]).contains(&"null".into()) {
            allow_null(&mut cut);
        }
        cut
    }

    fn reference(&mut self, reference: &str, place: &str, depth: usize) -> Value {
        if !self.converted.contains_key(reference) {
            let target = match self.document.target(reference) {
                Ok(target) => target,
                Err(cause) => return self.cut(&Value::Null, place, &format!("anything is taken, since {cause}")),
            };
            let name = legal_id(reference.rsplit('/').next().unwrap_or_default()).unwrap_or("schema".into());
            if self.open.iter().any(|open| open == reference) {
                return self.cut(
                    target,
                    place,
                    &format!("`{name}` contains itself, so only the type of the inner one is checked"),
                );
            }
            if self.open.len() == MAX_OPEN_REFERENCES {
                return self.cut(target, place, "only the type is checked: its references lead too far");
            }
            self.open.push(reference.to_owned());
            let (losses, name) = (self.losses, self.names.claim(&name));
            let definition = self.at_depth(target, &name, depth);
            self.open.pop();
            self.definitions.insert(name.clone(), definition);
            self.converted.insert(reference.to_owned(), (name, self.losses > losses));
        }
        let (name, is_loosened) = &self.converted[reference];
        self.losses += usize::from(*is_loosened);
        json!({"$ref": format!("{DEFINITIONS}{name}")})
    }

    /// A default becomes words. As a keyword the gateway would send it, and an update would overwrite
    /// whatever its caller had left alone.
    pub fn annotate(&self, converted: &mut Value, source: &Value) {
        if !converted.is_object() || !self.detail.describes {
            return;
        }
        let is_short = |value: &&Value| !value.is_null() && value.to_string().len() <= MAX_EXAMPLE_BYTES;
        let default = source.get("default").filter(is_short).map(|default| format!("(The API's default: {default})"));
        let deprecated = (source["deprecated"] == true).then(|| "Deprecated.".to_owned());
        let earlier = converted["description"].as_str().map(str::to_owned);
        let description = prose(&source["description"], MAX_DESCRIPTION_CHARACTERS);
        let words = Vec::from_iter([deprecated, description, earlier, default].into_iter().flatten());
        if !words.is_empty() {
            converted["description"] = words.join(" ").into();
        }
        let example = source.get("example").or(list(&source["examples"]).first()).filter(is_short);
        if let Some(example) = example.filter(|example| !example.is_object() && !example.is_array()) {
            converted["examples"] = json!([example]);
        }
    }
}

fn allow_null(schema: &mut Value) {
    if ["$ref", "allOf", "anyOf", "oneOf", "const"].iter().any(|keyword| schema.get(keyword).is_some()) {
        return *schema = json!({"anyOf": [schema.take(), {"type": "null"}]});
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        match schema.get_mut(keyword) {
            Some(Value::Array(allowed)) if !allowed.contains(&null) => allowed.push(null),
            Some(one @ Value::String(_)) if *one != null => *one = vec![one.take(), null].into(),
            _ => {}
        }
    }
}

/// What the gateway sends as a file in a multipart body.
fn file() -> Value {
    let text = json!({"type": "string"});
    json!({
        "type": "object",
        "required": ["filename"],
        "properties": {"filename": text, "content": text, "content_base64": text, "content_type": text},
        "oneOf": [{"required": ["content"]}, {"required": ["content_base64"]}],
        "additionalProperties": false,
    })
}
