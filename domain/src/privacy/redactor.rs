//! Removes credentials from an upstream's words, in each spelling that an echo commonly has.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine as _};
use percent_encoding::utf8_percent_encode;
use serde_json::Value;

use super::MASK;
use crate::text::RESERVED_IN_URLS;

const FEW_SPELLINGS: usize = 16;
/// A shorter one, such as the `X` that stands in for a password, is removed only as a whole word.
const SHORT_SECRET: usize = 8;
const TELLING_RUN: usize = 16;

#[derive(Clone, Default)]
pub struct Redactor {
    spellings: BTreeSet<String>,
    searcher: OnceLock<AhoCorasick>,
}

impl Redactor {
    pub fn add(&mut self, secret: &str) {
        if secret.is_empty() {
            return;
        }
        let quoted = Value::from(secret).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        let encoded = utf8_percent_encode(secret, RESERVED_IN_URLS).to_string();
        let in_lower_case = |part: &str| format!("%{}{}", part[..2].to_lowercase(), &part[2..]);
        let mut parts = encoded.split('%');
        self.searcher.take();
        self.spellings.extend([
            secret.to_owned(),
            escaped.to_owned(),
            escaped.replace('/', "\\/"),
            String::from_iter(parts.next().map(str::to_owned).into_iter().chain(parts.map(in_lower_case))),
            encoded.replace("%2F", "/"),
            url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;"),
            BASE64_STANDARD_NO_PAD.encode(secret),
        ]);
        self.spellings.insert(encoded);
        // Letters and digits come through any other escaping as they are.
        self.spellings.extend(
            secret
                .split(|it: char| !it.is_ascii_alphanumeric())
                .filter(|run| run.len() >= TELLING_RUN)
                .map(str::to_owned),
        );
    }

    /// What stands in `visible` anyway is not worth hiding, and hiding it would hide other things.
    pub fn forget_those_in(&mut self, visible: &str) {
        let searcher = AhoCorasick::new(&self.spellings).expect("far below the size limit");
        let found = BTreeSet::from_iter(searcher.find_overlapping_iter(visible).map(|found| &visible[found.range()]));
        self.spellings.retain(|spelling| !found.contains(spelling.as_str()));
        self.searcher.take();
    }

    pub fn add_all_in(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(number.as_str()),
            Value::Array(items) => items.iter().for_each(|item| self.add_all_in(item)),
            Value::Object(members) => members.values().for_each(|member| self.add_all_in(member)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    pub fn text(&self, text: String) -> String {
        // Few answers echo a secret, and finding that out costs less than building the searcher.
        if self.spellings.len() <= FEW_SPELLINGS && !self.spellings.iter().any(|spelling| text.contains(spelling)) {
            return text;
        }
        // The longest match wins, since one credential can contain another.
        let build = || {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(&self.spellings)
                .expect("far below the size limit")
        };
        let mut cleared = String::new();
        self.searcher.get_or_init(build).replace_all_with(&text, &mut cleared, |found, spelling, cleared| {
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            let is_chance = spelling.len() < SHORT_SECRET
                && (before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric));
            cleared.push_str(if is_chance { spelling } else { MASK });
            true
        });
        cleared
    }

    pub fn value(&self, value: Value) -> Value {
        match value {
            _ if self.is_empty() => value,
            Value::String(text) => self.text(text).into(),
            Value::Number(number) if self.spellings.contains(number.as_str()) => MASK.into(),
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(members) => {
                members.into_iter().map(|(name, member)| (self.text(name), self.value(member))).collect()
            }
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_short_secret_is_removed_only_as_a_word() {
        let mut redactor = Redactor::default();
        redactor.add("X");
        assert_eq!(redactor.text("ORD-X7 in XL, by user:X".into()), "ORD-X7 in XL, by user:[hidden]");
    }

    #[test]
    fn an_echoed_secret_is_removed_in_each_spelling() {
        let mut redactor = Redactor::default();
        redactor.add("a/b+c\"d");
        let echo = json!({"a/b+c\"d": ["is a/b+c\"d", "a%2Fb%2Bc%22d", "a%2fb%2bc%22d", "a/b%2Bc%22d", "a/b+c&quot;d",  "a\\/b+c\\\"d", "YS9iK2MiZA=="]});
        assert_eq!(redactor.value(echo), json!({MASK: ["is [hidden]", MASK, MASK, MASK, MASK, MASK, "[hidden]=="]}));
    }
}
