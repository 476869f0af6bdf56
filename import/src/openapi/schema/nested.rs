//! The keywords that hold other schemas.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{ONE_SCHEMA, SCHEMA_LISTS, SCHEMAS_BY_NAME, Schemas};
use crate::openapi::document::{entries, list, one_or_many};

impl Schemas<'_> {
    pub(super) fn own_keywords(&mut self, schema: &Value, place: &str, depth: usize) -> Value {
        let (mut converted, mut loosened) = (self.assertions(schema, place), BTreeSet::new());
        for (keyword, value) in entries(schema) {
            let keyword = match keyword {
                "items" if value.is_array() => "prefixItems",
                "additionalItems" if schema["items"].is_array() => "items",
                "dependencies" => "dependentSchemas",
                other => other,
            };
            let losses = self.losses;
            let inner: Value = if ONE_SCHEMA.contains(&keyword) {
                self.at_depth(value, place, depth + 1)
            } else if SCHEMA_LISTS.contains(&keyword) && !list(value).is_empty() {
                list(value).iter().map(|item| self.at_depth(item, place, depth + 1)).collect()
            } else if SCHEMAS_BY_NAME.contains(&keyword) {
                self.by_name(keyword, value, place, depth).into()
            } else {
                continue;
            };
            loosened.extend((self.losses > losses).then_some(keyword));
            converted.insert(keyword.to_owned(), inner);
        }
        if schema.get("discriminator").is_some() && converted.contains_key("oneOf") {
            loosened.insert("oneOf");
        }
        self.keep_valid_values(&mut converted, &loosened, place);
        self.set_required(&mut converted, schema);
        converted.into()
    }

    fn by_name(&mut self, keyword: &str, members: &Value, place: &str, depth: usize) -> Map<String, Value> {
        let mut converted = Map::new();
        for (name, member) in entries(members) {
            let inner = match keyword {
                "properties" if self.is_read_only(member) => {
                    self.read_only.insert(name.to_owned());
                    continue;
                }
                "properties" => self.at_depth(member, name, depth + 1),
                "patternProperties" if !self.patterns.allows(name) => {
                    self.loosen(place, format_args!("members named like {name} are not checked"));
                    continue;
                }
                _ if member.is_array() => json!({"required": member}),
                _ => self.at_depth(member, place, depth + 1),
            };
            converted.insert(name.to_owned(), inner);
        }
        converted
    }

    fn is_read_only(&self, property: &Value) -> bool {
        property["readOnly"] == true || self.document.peek(property)["readOnly"] == true
    }

    /// Under `oneOf`, `not` and `if`, a schema that takes more would make the whole refuse what is valid.
    fn keep_valid_values(&mut self, converted: &mut Map<String, Value>, loosened: &BTreeSet<&str>, place: &str) {
        if loosened.contains("oneOf")
            && let Some(alternatives) = converted.remove("oneOf")
        {
            self.loosen(place, "a value may fit several of the alternatives");
            if let Some(other) = converted.insert("anyOf".into(), alternatives) {
                let all = converted.entry("allOf").or_insert(json!([]));
                all.as_array_mut().into_iter().for_each(|all| all.push(json!({"anyOf": other})));
            }
        }
        for keyword in ["not", "if"].into_iter().filter(|keyword| loosened.contains(keyword)) {
            self.loosen(place, format_args!("`{keyword}` is not checked"));
            converted.remove(keyword);
        }
    }

    /// Swagger's parameters, and many documents by mistake, say `required: true` on the property itself.
    fn set_required(&self, converted: &mut Map<String, Value>, schema: &Value) {
        let flagged = entries(&schema["properties"]).filter(|(_, it)| it["required"] == true).map(|(name, _)| name);
        let required = one_or_many(&schema["required"]).iter().filter_map(Value::as_str).chain(flagged);
        let required = BTreeSet::from_iter(required.filter(|name| !self.is_read_only(&schema["properties"][*name])));
        if !required.is_empty() {
            converted.insert("required".into(), required.into_iter().collect());
        }
    }
}
