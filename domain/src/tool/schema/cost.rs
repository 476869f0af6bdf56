//! What checking some arguments against a schema could cost at worst, counted before the validator starts.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::shape::referred;
use crate::value::effort::{NODE, Room, TooHeavy, pattern_price, weight};

const VISIT: usize = 64;
/// Each visit may leave an error, with its place and a copy of its keyword.
const EXPLAINED_VISIT: usize = 512;
/// Such a number is compared or divided as a fraction of long integers.
const LONG_NUMBER: usize = 8 << 10;
const SHORT_NUMBER: usize = 256;

#[derive(Debug)]
pub struct Prices {
    patterns: HashMap<String, usize>,
    /// No argument costs more than this for each unit of its weight, if the schema has such a bound.
    ceiling: Option<usize>,
    /// `unevaluatedProperties` and `unevaluatedItems` apply their neighbours a second time.
    repeats: bool,
}

impl Prices {
    pub fn of(schema: &Value, text: &str) -> Self {
        let (mut patterns, mut waiting) = (HashMap::new(), vec![schema]);
        let mut uses = 0usize;
        // A reference may lead anywhere in the document, so this looks everywhere.
        while let Some(part) = waiting.pop() {
            let names = part["patternProperties"].as_object().into_iter().flat_map(|it| it.keys().map(String::as_str));
            for pattern in names.chain(part["pattern"].as_str()) {
                uses =
                    uses.saturating_add(*patterns.entry(pattern.to_owned()).or_insert_with(|| pattern_price(pattern)));
            }
            waiting.extend(
                part.as_array().into_iter().flatten().chain(part.as_object().into_iter().flat_map(|it| it.values())),
            );
        }
        let repeats = text.contains("\"unevaluated");
        let ceiling = (!repeats && !text.contains("\"$ref\"")).then(|| uses.saturating_add(text.len() * NODE));
        Self { patterns, ceiling, repeats }
    }

    pub fn allow_checking(&self, schema: &Value, arguments: &Value) -> bool {
        let is_small = |ceiling: usize| { Room::FULL }.spend(ceiling.saturating_mul(weight(arguments))).is_ok();
        self.ceiling.is_some_and(is_small) || self.walk(schema, arguments, false)
    }

    pub fn allow_explaining(&self, schema: &Value, arguments: &Value) -> bool {
        self.walk(schema, arguments, true)
    }

    fn walk(&self, root: &Value, arguments: &Value, is_explaining: bool) -> bool {
        Walk { prices: self, root, is_explaining, room: Room::FULL, seen: HashSet::new() }
            .visit(root, arguments)
            .is_ok()
    }
}

/// Applies every subschema that might apply, and decides nothing.
struct Walk<'a> {
    prices: &'a Prices,
    root: &'a Value,
    is_explaining: bool,
    room: Room,
    /// The validator remembers whether a list or mapping fits a reference, but not why.
    seen: HashSet<[*const Value; 2]>,
}

impl Walk<'_> {
    fn visit(&mut self, schema: &Value, value: &Value) -> Result<(), TooHeavy> {
        self.room.spend(if self.is_explaining { EXPLAINED_VISIT } else { VISIT })?;
        let times = if self.prices.repeats && has_unevaluated(schema) { 2 } else { 1 };
        for (keyword, setting) in schema.as_object().into_iter().flatten() {
            self.room.spend(self.price(keyword, setting, value))?;
            (0..times).try_for_each(|_| self.descend(schema, keyword, setting, value))?;
        }
        Ok(())
    }

    fn price(&self, keyword: &str, setting: &Value, value: &Value) -> usize {
        let of_pattern = |pattern: &str| self.prices.patterns.get(pattern).copied().unwrap_or(1);
        let own = match (keyword, value) {
            ("enum" | "const" | "not" | "required" | "dependentRequired", _) if self.is_explaining => {
                weight(setting) * 16
            }
            ("enum", Value::String(_)) => setting.as_array().map_or(0, Vec::len),
            ("enum" | "const", Value::Number(number)) if is_long(number.as_str()) => {
                weight(setting) / NODE * LONG_NUMBER
            }
            ("enum" | "const" | "required" | "dependentRequired" | "dependencies", _) => weight(setting),
            ("pattern", Value::String(text)) => {
                of_pattern(setting.as_str().unwrap_or_default()).saturating_mul(text.len())
            }
            ("minLength" | "maxLength", Value::String(text)) => text.len(),
            ("format" | "contentEncoding" | "contentMediaType", Value::String(text)) => text.len() * 16,
            ("uniqueItems", Value::Array(_)) => weight(value) * 8,
            ("properties" | "dependentSchemas", Value::Object(members)) => {
                NODE * (members.len() + setting.as_object().map_or(0, |it| it.len()) / 8)
            }
            ("patternProperties", Value::Object(members)) => {
                let patterns = setting.as_object().into_iter().flat_map(|it| it.keys());
                let names: usize = members.keys().map(|name| name.len() + 1).sum();
                patterns.map(|pattern| of_pattern(pattern)).fold(0, usize::saturating_add).saturating_mul(names)
            }
            (
                "type" | "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf",
                Value::Number(it),
            ) => {
                match is_long(it.as_str()) || setting.as_number().is_some_and(|it| is_long(it.as_str()) && !it.is_i64())
                {
                    true => LONG_NUMBER,
                    false => usize::from(keyword == "multipleOf" || !it.is_i64()) * SHORT_NUMBER,
                }
            }
            _ => 0,
        };
        own.saturating_add(8)
    }

    fn descend(&mut self, schema: &Value, keyword: &str, setting: &Value, value: &Value) -> Result<(), TooHeavy> {
        let listed = setting.as_array().map_or(std::slice::from_ref(setting), Vec::as_slice);
        let named = || setting.as_object().into_iter().flat_map(|it| it.values());
        match (keyword, value) {
            ("$ref", _) => {
                self.room.spend(4 * VISIT + setting.as_str().map_or(0, str::len))?;
                let Some(target) = referred(self.root, schema) else { return Ok(()) };
                let is_remembered =
                    !self.is_explaining && !self.prices.repeats && (value.is_array() || value.is_object());
                if is_remembered && !self.seen.insert([target, value]) { Ok(()) } else { self.visit(target, value) }
            }
            ("allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else", _) => {
                listed.iter().try_for_each(|each| self.visit(each, value))
            }
            ("dependentSchemas" | "dependencies", Value::Object(_)) => {
                named().try_for_each(|each| self.visit(each, value))
            }
            ("properties", Value::Object(members)) => (members.iter())
                .try_for_each(|(name, member)| setting.get(name).map_or(Ok(()), |each| self.visit(each, member))),
            ("patternProperties", Value::Object(members)) => {
                named().try_for_each(|each| members.values().try_for_each(|member| self.visit(each, member)))
            }
            ("additionalProperties" | "unevaluatedProperties", Value::Object(members)) => (members.iter())
                .filter(|(name, _)| schema["properties"].get(name).is_none())
                .try_for_each(|(_, member)| self.visit(setting, member)),
            ("propertyNames", Value::Object(members)) => members.keys().try_for_each(|name| {
                self.room.spend(name.len()).and_then(|()| self.visit(setting, &name.as_str().into()))
            }),
            ("items" | "prefixItems", Value::Array(items)) if setting.is_array() => {
                listed.iter().zip(items).try_for_each(|(each, item)| self.visit(each, item))
            }
            ("items" | "additionalItems" | "unevaluatedItems" | "contains", Value::Array(items)) => {
                items.iter().try_for_each(|item| self.visit(setting, item))
            }
            _ => Ok(()),
        }
    }
}

fn has_unevaluated(schema: &Value) -> bool {
    schema.get("unevaluatedProperties").or(schema.get("unevaluatedItems")).is_some()
}

fn is_long(number: &str) -> bool {
    number.len() > 24 || number.contains(['e', 'E'])
}
