//! Works on converted schemas: takes a body apart into fields, and puts a tool's input schema together.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};

use super::{DEFINITIONS, ONE_SCHEMA, SCHEMA_LISTS, SCHEMAS_BY_NAME, Schemas};
use crate::note::Remarks;
use crate::openapi::document::{entries, list, one_or_many};

/// By name: each field's schema, and whether it is required.
pub type Fields = BTreeMap<String, (Value, bool)>;

/// The parts of an `allOf` that are merged into one list of fields.
const MAX_PARTS: usize = 100;
/// A definition is written in place only this far down, so that the two depths cannot add up to too much.
const MAX_INLINE_DEPTH: usize = 6;

impl Schemas<'_> {
    /// Nothing unless the schema is an object that a plain list of its fields says everything about.
    pub fn fields(&self, schema: &Value) -> Option<Fields> {
        let (mut parts, mut fields, mut required, mut is_closed) =
            (vec![schema], Fields::new(), BTreeSet::new(), false);
        for next in 0..=MAX_PARTS {
            let Some(&part) = parts.get(next) else { break };
            for (keyword, value) in part.as_object().filter(|_| next < MAX_PARTS)? {
                match keyword.as_str() {
                    "$ref" => parts.push(&self.definitions[referred(part)?]),
                    "allOf" => parts.extend(list(value)),
                    "required" => required.extend(list(value).iter().filter_map(Value::as_str)),
                    "properties" => entries(value).for_each(|(name, property)| add_field(&mut fields, name, property)),
                    "additionalProperties" if value.is_boolean() => is_closed |= value == false,
                    "type" if one_or_many(value).contains(&"object".into()) => {}
                    "description" | "examples" => {}
                    _ => return None,
                }
            }
        }
        if fields.is_empty() && !is_closed {
            return None;
        }
        for name in required {
            if fields.contains_key(name) || !self.read_only.contains(name) {
                fields.entry(name.to_owned()).or_insert((json!({}), true)).1 = true;
            }
        }
        Some(fields)
    }

    /// With the definitions that it uses more than once. The others are written where they are used.
    pub fn finish(self, mut root: Value, remarks: &mut Remarks) -> Value {
        remarks.extend(&self.remarks);
        self.attach_definitions(&mut root);
        root
    }

    pub fn attach_definitions(&self, root: &mut Value) {
        let (mut uses, mut waiting) = (HashMap::<&str, usize>::new(), vec![&*root]);
        while let Some(schema) = waiting.pop() {
            waiting.extend(inner(schema));
            if let Some((name, definition)) = referred(schema).and_then(|name| self.definitions.get_key_value(name)) {
                let count = uses.entry(name).or_default();
                *count += 1;
                waiting.extend((*count == 1).then_some(definition));
            }
        }
        let (mut shared, mut wanted) = (BTreeMap::new(), Vec::new());
        self.inline(root, 0, &uses, &mut wanted);
        while let Some(name) = wanted.pop() {
            shared.entry(name).or_insert_with_key(|name| {
                let mut definition = self.definitions[name].clone();
                self.inline(&mut definition, 0, &uses, &mut wanted);
                definition
            });
        }
        if !shared.is_empty() {
            root["$defs"] = shared.into_iter().collect();
        }
    }

    fn inline(&self, schema: &mut Value, depth: usize, uses: &HashMap<&str, usize>, wanted: &mut Vec<String>) {
        while let Some(name) = referred(schema) {
            let Some(definition) =
                self.definitions[name].as_object().filter(|_| uses[name] == 1 && depth <= MAX_INLINE_DEPTH)
            else {
                return wanted.push(name.to_owned());
            };
            // Only annotations stand beside a converted reference, and they are nearer to the point than the definition's.
            let beside = entries(schema)
                .filter(|(keyword, _)| *keyword != "$ref")
                .map(|(keyword, it)| (keyword.to_owned(), it.clone()));
            *schema = definition.clone().into_iter().chain(beside).collect();
        }
        for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
            let children: Vec<&mut Value> = match (ONE_SCHEMA.contains(&keyword.as_str()), value) {
                (true, only) => vec![only],
                (_, Value::Array(items)) if SCHEMA_LISTS.contains(&keyword.as_str()) => items.iter_mut().collect(),
                (_, Value::Object(members)) if SCHEMAS_BY_NAME.contains(&keyword.as_str()) => {
                    members.values_mut().collect()
                }
                _ => continue,
            };
            children.into_iter().for_each(|child| self.inline(child, depth + 1, uses, wanted));
        }
    }
}

fn add_field(fields: &mut Fields, name: &str, property: &Value) {
    let schema = match fields.remove(name) {
        Some((earlier, _)) if earlier != *property => json!({"allOf": [earlier, property]}),
        _ => property.clone(),
    };
    fields.insert(name.to_owned(), (schema, false));
}

fn referred(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix(DEFINITIONS)
}

fn inner(schema: &Value) -> impl Iterator<Item = &Value> {
    let single = ONE_SCHEMA.iter().filter_map(|keyword| schema.get(keyword));
    let listed = SCHEMA_LISTS.iter().flat_map(|keyword| list(&schema[keyword]));
    single.chain(listed).chain(SCHEMAS_BY_NAME.iter().flat_map(|keyword| entries(&schema[keyword]).map(|(_, it)| it)))
}
