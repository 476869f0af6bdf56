//! The document as a JSON value, and the references inside it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use writgate_domain::document::{Problems, parse};
use writgate_domain::json::{parse_answer, scalar_text, without_bom};
use writgate_domain::refusal::{Code, Problem, Refusal};
use writgate_domain::text::shorten;

use super::MAX_DOCUMENT_BYTES;
use crate::note::Remarks;

/// Each value needs one of these, so their count bounds the memory before any is taken.
/// A real 47 MB document has 3.7 million.
const STRUCTURE_MARKS: &[u8] = b",:[{-";
const MAX_STRUCTURE_MARKS: usize = 6_000_000;
/// References that lead straight to other references.
const MAX_HOPS: usize = 32;
/// The schemas that are looked at to find the members of one answer.
const MAX_PARTS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Swagger2,
    OpenApi30,
    /// Its schemas are JSON Schema 2020-12.
    OpenApi31,
}

pub struct Document {
    pub root: Value,
    pub version: Version,
}

impl Document {
    pub fn read(bytes: &[u8], remarks: &mut Remarks) -> Result<Self, Refusal> {
        if bytes.len() > MAX_DOCUMENT_BYTES {
            return Err(Refusal::new(Code::TooLarge, "An OpenAPI document has at most 64 MiB.", "Split it."));
        }
        if bytes.iter().filter(|byte| STRUCTURE_MARKS.contains(byte)).nth(MAX_STRUCTURE_MARKS).is_some() {
            let detail = "An OpenAPI document has at most 6 million commas, colons, dashes and opening brackets.";
            return Err(Refusal::new(Code::TooLarge, detail, "Split it, or take its examples out."));
        }
        let is_empty = without_bom(bytes).trim_ascii().is_empty();
        let root = if is_empty { Value::Null } else { tree(bytes, remarks)? };
        let declared = |name| scalar_text(&root[name]).unwrap_or_default();
        let (swagger, openapi) = (declared("swagger"), declared("openapi"));
        let version = match (Vec::from_iter(openapi.split('.')).as_slice(), &*swagger) {
            (["3"] | ["3", "0", ..], _) => Version::OpenApi30,
            (["3", ..], _) => Version::OpenApi31,
            (_, "2" | "2.0") => Version::Swagger2,
            _ => {
                let hint = "Give a document that has `openapi: 3.x` or `swagger: \"2.0\"` at its top.";
                return Err(Refusal::new(Code::InputInvalid, "This is not an OpenAPI 3 or Swagger 2 document.", hint));
            }
        };
        Ok(Self { root, version })
    }

    /// What a reference points to, or why it cannot be followed.
    pub fn target(&self, reference: &str) -> Result<&Value, String> {
        let cannot = |cause| format!("`{}` {cause}", shorten(reference, 150));
        let pointer = reference.strip_prefix('#').ok_or_else(|| cannot("is in another file, which is not read"))?;
        self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()).ok_or_else(|| cannot("leads nowhere"))
    }

    pub fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
            value = self.target(reference)?;
        }
        Err("its references form a loop".into())
    }

    /// For what is only looked at: null where a reference is broken.
    pub fn peek<'a>(&'a self, value: &'a Value) -> &'a Value {
        self.resolve(value).unwrap_or(&Value::Null)
    }

    /// The one type that a schema allows beside null, or nothing.
    pub fn type_of<'a>(&'a self, schema: &'a Value) -> Option<&'a str> {
        let schema = self.peek(schema);
        let schema = match list(&schema["allOf"]) {
            [first, ..] if schema["type"].is_null() => self.peek(first),
            _ => schema,
        };
        match Vec::from_iter(one_or_many(&schema["type"]).iter().filter(|name| *name != "null"))[..] {
            [only] => only.as_str(),
            _ if schema["properties"].is_object() => Some("object"),
            _ => None,
        }
    }

    /// The members that an object of this schema has, whichever of its alternatives it takes.
    pub fn members<'a>(&'a self, schema: &'a Value) -> BTreeMap<&'a str, &'a Value> {
        self.members_within(schema, &mut { MAX_PARTS })
    }

    fn members_within<'a>(&'a self, schema: &'a Value, room: &mut usize) -> BTreeMap<&'a str, &'a Value> {
        let Some(left) = room.checked_sub(1) else { return BTreeMap::new() };
        *room = left;
        let schema = self.peek(schema);
        let mut members = BTreeMap::from_iter(entries(&schema["properties"]));
        for part in list(&schema["allOf"]) {
            members.append(&mut self.members_within(part, room));
        }
        let alternatives = list(&schema["oneOf"]).iter().chain(list(&schema["anyOf"]));
        let shared = alternatives.map(|it| self.members_within(it, room)).reduce(|mut shared, next| {
            shared.retain(|name, _| next.contains_key(name));
            shared
        });
        members.extend(shared.into_iter().flatten());
        members
    }
}

/// Read as tool files are, but what is an error there is only a note here, since the document is someone else's.
fn tree(bytes: &[u8], remarks: &mut Remarks) -> Result<Value, Refusal> {
    let problems = Problems::default();
    let root = parse(bytes, &problems).map(|node| node.to_json());
    let Err(refusal) = problems.finish() else { return Ok(root.unwrap_or_default()) };
    // JSON allows a few things that YAML does not, such as very long keys.
    let Some(root) = root.or_else(|| parse_answer(bytes)) else {
        let errors = Vec::from_iter(refusal.errors.last().map(|it| Problem { code: Code::InputInvalid, ..it.clone() }));
        let cause = errors.first().map(|it| format!("line {}: {}", it.position.map_or(1, |at| at.line), it.message));
        let detail = format!("The document cannot be read as JSON or YAML: {}.", cause.unwrap_or_default());
        return Err(Refusal { errors, ..Refusal::new(Code::InputInvalid, detail, refusal.hint) });
    };
    for repeated in refusal.errors.iter().filter(|problem| problem.message.ends_with("is repeated")) {
        let line = repeated.position.map_or(1, |at| at.line);
        remarks.decide(format!("In line {line} of the document, {}. Only the first is read.", repeated.message));
    }
    Ok(root)
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(name, member)| (name.as_str(), member))
}

/// Empty for anything that is not a scalar.
pub fn text(value: &Value) -> Cow<'_, str> {
    scalar_text(value).unwrap_or_default()
}
