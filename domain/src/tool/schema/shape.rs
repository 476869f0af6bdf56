//! Walks over a schema's own structure.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// Bounds the subschemas that are followed for one value.
const MAX_BRANCHES: usize = 256;
/// The validator recurses once for each link of such a chain, at each level of the arguments.
const MAX_CHAIN: usize = 16;
const IN_PLACE: &[&str] = &["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const NAMED_SUBSCHEMAS: &[&str] =
    &["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];
const NESTED: &[&str] = &[
    "items",
    "prefixItems",
    "additionalItems",
    "contains",
    "additionalProperties",
    "propertyNames",
    "unevaluatedProperties",
    "unevaluatedItems",
];
const PLAIN_KEYWORDS: &[&str] = &[
    "$schema",
    "$id",
    "$ref",
    "$comment",
    "title",
    "description",
    "default",
    "examples",
    "example",
    "deprecated",
    "readOnly",
    "writeOnly",
    "type",
    "enum",
    "const",
    "format",
    "pattern",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
    "required",
    "dependentRequired",
    "contentEncoding",
    "contentMediaType",
];

pub fn keywords() -> impl Iterator<Item = &'static str> {
    [IN_PLACE, NAMED_SUBSCHEMAS, NESTED, PLAIN_KEYWORDS].into_iter().flatten().copied()
}

/// Every subschema that is written in `schema`, itself first, each with its JSON pointer.
pub fn subschemas(schema: &Value) -> Vec<(String, &Value)> {
    let mut found = vec![(String::new(), schema)];
    let mut next = 0;
    while let Some((place, schema)) = found.get(next).cloned() {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let is_nested = IN_PLACE.contains(&keyword.as_str()) || NESTED.contains(&keyword.as_str());
            match value {
                Value::Object(members) if NAMED_SUBSCHEMAS.contains(&keyword.as_str()) => {
                    found.extend(members.iter().map(|(name, it)| {
                        (format!("{place}/{keyword}/{}", name.replace('~', "~0").replace('/', "~1")), it)
                    }));
                }
                Value::Array(items) if is_nested => {
                    found.extend(items.iter().enumerate().map(|(at, it)| (format!("{place}/{keyword}/{at}"), it)))
                }
                Value::Object(_) if is_nested => found.push((format!("{place}/{keyword}"), value)),
                _ => {}
            }
        }
        next += 1;
    }
    found
}

pub fn referred<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(&percent_decode_str(schema.get("$ref")?.as_str()?.strip_prefix('#')?).decode_utf8_lossy())
}

fn in_place<'a>(root: &'a Value, schema: &'a Value, keywords: &[&str]) -> impl Iterator<Item = &'a Value> {
    let combined = keywords.iter().filter_map(|keyword| schema.get(keyword));
    combined.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice)).chain(referred(root, schema))
}

/// A schema, and those that apply to the same value through references and these keywords.
pub fn branches<'a>(root: &'a Value, schema: &'a Value, keywords: &[&str]) -> Vec<&'a Value> {
    let mut found = vec![schema];
    let mut next = 0;
    while let Some(&schema) = found.get(next).filter(|_| next < MAX_BRANCHES) {
        found.extend(in_place(root, schema, keywords).take(MAX_BRANCHES));
        next += 1;
    }
    found
}

/// The place and the cause of the first reference that cannot be followed, or only too far.
pub fn check_references(root: &Value) -> Result<(), (String, String)> {
    /// Nothing if the chain from here is longer than `room`.
    fn length(root: &Value, schema: &Value, room: usize, known: &mut HashMap<*const Value, usize>) -> Option<usize> {
        if let Some(length) = known.get(&std::ptr::from_ref(schema)) {
            return (*length <= room).then_some(*length);
        }
        let dependent = ["dependentSchemas", "dependencies"].into_iter().filter_map(|it| schema[it].as_object());
        let dependent = dependent.flat_map(|members| members.values());
        let longest = in_place(root, schema, IN_PLACE)
            .chain(dependent)
            .try_fold(0, |longest, next| Some(longest.max(1 + length(root, next, room.checked_sub(1)?, known)?)))?;
        known.insert(schema, longest);
        Some(longest)
    }
    let mut known = HashMap::new();
    let mut waiting = subschemas(root);
    while let Some((place, schema)) = waiting.pop() {
        let is_indirect = schema
            .get("$dynamicRef")
            .or(schema.get("$recursiveRef"))
            .or(schema.get("$id").filter(|_| !place.is_empty()))
            .is_some();
        if is_indirect || (schema.get("$ref").is_some() && referred(root, schema).is_none()) {
            return Err((place, "a reference must point into this schema, as #/$defs/name does".into()));
        }
        // It may lead to a part of the document that is not under any known keyword.
        if let Some(target) = referred(root, schema).filter(|target| !known.contains_key(&std::ptr::from_ref(*target)))
        {
            waiting.extend(subschemas(target).into_iter().skip(1).map(|(_, it)| (place.clone(), it)));
        }
        if length(root, schema, MAX_CHAIN, &mut known).is_none() {
            return Err((
                place,
                format!("references and combinations form a loop, or a chain of more than {MAX_CHAIN}"),
            ));
        }
    }
    Ok(())
}
