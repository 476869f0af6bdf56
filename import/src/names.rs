//! Names that a tool file allows, made from any text.

use std::collections::HashMap;

use writgate_domain::config::is_name;

const MAX_NAME_CHARACTERS: usize = 64;

/// A legal id is kept. In any other, letters become ASCII and each run of other characters becomes `_`.
pub fn legal_id(text: &str) -> Option<String> {
    if is_name(text) {
        return Some(text.to_owned());
    }
    joined(&deunicode::deunicode(text), |character| character.is_ascii_alphanumeric() || character == '-')
}

/// An input's name needs no escape in a JSONPath or in CEL.
pub fn legal_input(text: &str) -> String {
    let is_kept = |character: char| character.is_alphanumeric() || matches!(character, '_' | '-' | '.');
    joined(text, is_kept).unwrap_or_else(|| "input".into())
}

fn joined(text: &str, is_kept: impl Fn(char) -> bool) -> Option<String> {
    let words = Vec::from_iter(text.split(|character| !is_kept(character)).filter(|word| !word.is_empty()));
    (!words.is_empty()).then(|| words.join("_").chars().take(MAX_NAME_CHARACTERS).collect())
}

/// Lower-case letters and digits alone, so that `Idempotency-Key` and `idempotencyKey` compare equal.
pub fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// The JSONPath of a member, below `parent`.
pub fn member_path(parent: &str, name: &str) -> String {
    let is_word = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    if is_word { format!("{parent}.{name}") } else { format!("{parent}['{name}']") }
}

/// Hands out each name once.
#[derive(Default)]
pub struct Names(HashMap<String, usize>);

impl Names {
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// `wanted`, or else `wanted_2` and so on, within 64 characters.
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut name = String::from_iter(wanted.chars().take(MAX_NAME_CHARACTERS));
        let first = name.clone();
        while self.has(&name) {
            let tries = self.0.entry(first.clone()).and_modify(|tries| *tries += 1).or_insert(2);
            let suffix = format!("_{tries}");
            name = first.chars().take(MAX_NAME_CHARACTERS - suffix.len()).chain(suffix.chars()).collect();
        }
        self.0.insert(name.clone(), 1);
        name
    }
}
