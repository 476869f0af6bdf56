//! The JSON Schema of tool files, for editors. It knows their shape; only the compiler knows if one is right.

use serde_json::Value;

use crate::document::{Problems, parse};

const SOURCE: &[u8] = include_bytes!("file_schema.yaml");

pub fn file_schema() -> Value {
    parse(SOURCE, &Problems::default()).expect("the schema is YAML").to_json()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;
    use crate::compile::{Catalog, compile};

    /// Like no word that the compiler knows, so that its hint lists them all.
    const STRANGER: &str = "000";

    /// The words that the compiler offers when this value is planted at `path` in a tool that writes.
    fn offered(path: &[&str], planted: Value) -> Option<BTreeSet<String>> {
        let mut tool = json!({
            "id": "tool", "tool": {"description": "Writes.", "input_schema": {}},
            "behavior": {"effect": "side-effect", "confirmation": {"required": true}},
            "depends_on": [{"tool": "read"}],
        });
        tool[if path.get(2) == Some(&"mcp") { "mcp" } else { "request" }] = json!({"url": "https://shop.test"});
        if path.get(2) == Some(&"email") {
            tool["email"] = json!({"account": "orders@northwind.test"});
        }
        if path.contains(&"bulk") {
            tool["behavior"]["bulk"] = json!({"mode": "native"});
        }
        let read = json!({"id": "read", "tool": {"description": "Reads.", "input_schema": {}}, "request": {"method": "GET", "url": "https://shop.test"}});
        let mut file = json!({"tools": [tool, read]});
        let place = path.iter().fold(&mut file, |value, step| match *step {
            "[]" if value.is_null() => {
                *value = json!([null]);
                &mut value[0]
            }
            "[]" => &mut value[0],
            name => &mut value[name],
        });
        match (place, planted) {
            (Value::Object(members), Value::Object(more)) => members.extend(more),
            (place, planted) => *place = planted,
        }
        let errors = compile(file.to_string().as_bytes(), &Catalog::default(), None).err()?.errors;
        let is_about_it = |message: &str| {
            [format!("unknown key `{STRANGER}`"), format!("`{STRANGER}` is not a known")]
                .iter()
                .any(|it| message.starts_with(it))
        };
        let hint = errors.into_iter().find(|problem| is_about_it(&problem.message))?.hint?;
        Some(hint.strip_prefix("Use one of: ")?.trim_end_matches('.').split(", ").map(str::to_owned).collect())
    }

    /// Returns how many blocks and lists of words were compared.
    fn compare<'a>(root: &'a Value, schema: &'a Value, path: &mut Vec<&'a str>) -> usize {
        let reference = schema["$ref"].as_str();
        let schema = reference.map_or(schema, |reference| root.pointer(&reference[1..]).unwrap());
        let properties = schema["properties"].as_object().filter(|_| schema["additionalProperties"] == false);
        let keys = properties.map(|properties| properties.keys().cloned().collect());
        assert_eq!(offered(path, json!({STRANGER: 1})), keys, "the keys of {path:?}");
        let words = offered(path, STRANGER.into());
        if words.is_some() {
            let listed = schema["enum"].as_array().or(schema["anyOf"][0]["enum"].as_array());
            let listed = listed.map(|words| words.iter().map(|word| word.as_str().unwrap().to_owned()).collect());
            assert_eq!(words, listed, "the words of {path:?}");
        }
        let named = properties.into_iter().flatten().map(|(name, inner)| (name.as_str(), inner));
        let others = [("[]", &schema["items"]), ("any", &schema["additionalProperties"])];
        let inner = named.chain(others.into_iter().filter(|(_, inner)| inner.is_object())).map(|(step, inner)| {
            path.push(step);
            let count = compare(root, inner, path);
            path.pop();
            count
        });
        inner.sum::<usize>() + usize::from(keys.is_some() || words.is_some())
    }

    #[test]
    fn the_schema_has_the_keys_and_words_that_the_compiler_knows_and_no_others() {
        let (schema, problems) = (file_schema(), Problems::default());
        parse(SOURCE, &problems);
        assert!(problems.finish().is_ok());
        let compared = compare(&schema, &schema, &mut Vec::new());
        assert!(compared > 80, "only {compared} places were compared");
    }
}
