//! Block YAML in the order in which people write tool files.
//!
//! A serialiser would sort `id` into the middle, and respell long numbers. Here a scalar never spans lines,
//! so no text of a document can pass for structure, to a parser or to a person who reads the file.

use std::fmt::Write;

use crate::text::is_invisible;
use serde_json::{Map, Value};

/// Other keys follow these, by name.
const KEY_ORDER: &str = "id upstream tool title type description input_schema effect confirmation target required \
    properties request method base_url url mcp auth headers encoding source path query body map header secret \
    idempotency response behavior";
/// A list or mapping of scalars goes on one line if it is no longer than this.
const SHORT_LINE: usize = 90;
/// Words that some version of YAML reads as other than text, and one that a search of the file must not find as a key.
const ALWAYS_QUOTED: &[&str] = &["true", "false", "null", "yes", "no", "on", "off", "y", "n", "auto_approve"];

/// `value` is a list or mapping that is not empty, and `level` its indentation.
pub fn to_yaml(value: &Value, level: usize) -> String {
    let mut text = "  ".repeat(level);
    write_block(&mut text, value, level);
    text
}

/// The first line is already indented.
fn write_block(text: &mut String, value: &Value, level: usize) {
    let items = value.as_array().into_iter().flatten().map(|item| (None, item));
    let members = value.as_object().into_iter().flat_map(in_order).map(|(name, member)| (Some(name), member));
    for (index, (name, child)) in items.chain(members).enumerate() {
        if index > 0 {
            text.push_str(&"  ".repeat(level));
        }
        text.push_str(&name.map_or("-".into(), |name| string(name, false) + ":"));
        match (one_line(child), name) {
            (Some(line), _) => _ = writeln!(text, " {line}"),
            (None, None) => {
                text.push(' ');
                write_block(text, child, level + 1);
            }
            (None, Some(_)) => {
                _ = write!(text, "\n{}", "  ".repeat(level + 1));
                write_block(text, child, level + 1);
            }
        }
    }
}

fn in_order(members: &Map<String, Value>) -> Vec<(&String, &Value)> {
    let mut ordered = Vec::from_iter(members);
    ordered.sort_by_cached_key(|(name, _)| KEY_ORDER.split(' ').position(|known| known == *name).unwrap_or(usize::MAX));
    ordered
}

fn one_line(value: &Value) -> Option<String> {
    let (open, parts, close): (_, Option<Vec<String>>, _) = match value {
        Value::Array(items) => ('[', items.iter().map(|item| scalar(item, true)).collect(), ']'),
        Value::Object(members) => {
            let member =
                |(name, member): (&String, _)| Some(format!("{}: {}", string(name, true), scalar(member, true)?));
            ('{', in_order(members).into_iter().map(member).collect(), '}')
        }
        other => return scalar(other, false),
    };
    Some(format!("{open}{}{close}", parts?.join(", "))).filter(|line| line.len() <= SHORT_LINE)
}

fn scalar(value: &Value, is_in_brackets: bool) -> Option<String> {
    match value {
        Value::Array(_) | Value::Object(_) => None,
        Value::String(text) => Some(string(text, is_in_brackets)),
        other => Some(other.to_string()),
    }
}

fn string(text: &str, is_in_brackets: bool) -> String {
    let is_harmless = |character: char| match character {
        ',' | '[' | ']' | '{' | '}' | ':' | '?' => !is_in_brackets,
        '#' | '\n' | '\t' => false,
        _ => character.is_ascii_graphic() || !is_invisible(character),
    };
    let is_plain = text.starts_with(|first: char| first.is_alphabetic() || matches!(first, '$' | '/' | '_'))
        && text.chars().all(is_harmless)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !ALWAYS_QUOTED.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\t' => quoted.extend(character.escape_default()),
            _ if character.is_ascii_graphic() || !is_invisible(character) => quoted.push(character),
            ..='\u{ffff}' => _ = write!(quoted, "\\u{:04x}", u32::from(character)),
            _ => _ = write!(quoted, "\\U{:08x}", u32::from(character)),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use crate::document::{Problems, parse};
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn text() -> impl Strategy<Value = String> {
        let awkward = "[-a0 :#,'\"\\\\\\[\\]{}?*&!|>%@`$.~=\n\r\t\u{85}\u{a0}\u{2028}\u{feff}\u{e0041}é]{0,6}";
        prop_oneof![
            awkward,
            "\\PC{0,60}",
            "(?s).{0,4}",
            "(null|No|true|1e3|0x1f|007|\\.5|inf|NaN|---|\\.\\.\\.|a: b|a #b)"
        ]
    }

    fn value() -> impl Strategy<Value = Value> {
        let long = serde_json::from_str::<Value>("123456789012345678901234567890.10").unwrap();
        let leaf = prop_oneof![
            text().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            Just(long),
            Just(Value::Null)
        ];
        leaf.prop_recursive(4, 40, 5, |inner| {
            let members =
                prop::collection::vec((text().prop_filter("a merge", |name| name != "<<"), inner.clone()), 0..5);
            prop_oneof![prop::collection::vec(inner, 0..5).prop_map(Value::from), members.prop_map(Value::from_iter)]
        })
    }

    proptest! {
        #[test]
        fn whatever_is_written_reads_back_the_same(value in value()) {
            let (file, problems) = (json!({"tools": value}), Problems::default());
            let written = to_yaml(&file, 0);
            let read = parse(written.as_bytes(), &problems).map(|node| node.to_json());
            prop_assert_eq!((read, problems.finish().is_ok()), (Some(file), true), "{}", written);
            prop_assert!(!written.contains(is_invisible));
        }
    }
}
