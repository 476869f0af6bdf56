//! Keeps secrets and private fields out of what agents and reviewers see.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine as _};
use percent_encoding::utf8_percent_encode;
use serde_json::Value;

use crate::refusal::Refusal;
use crate::text::RESERVED_IN_URLS;

pub const MASK: &str = "[hidden]";
const FEW_SPELLINGS: usize = 16;
/// A shorter one, such as the `X` that stands in for a password, is removed only as a whole word.
const SHORT_SECRET: usize = 8;
const TELLING_RUN: usize = 16;

/// Endings of names that hold a credential. A bare `token` does too; `slot_token` does not.
const CREDENTIAL_ENDINGS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "secretkey",
    "apikey",
    "accesskey",
    "privatekey",
    "accesstoken",
    "refreshtoken",
    "authtoken",
    "apitoken",
    "bearertoken",
    "sessiontoken",
    "authorization",
    "credential",
    "credentials",
];

pub fn is_credential_like(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    letters == "token" || letters.starts_with("password") || CREDENTIAL_ENDINGS.iter().any(|end| letters.ends_with(end))
}

/// The names that a tool declares private, at any depth.
#[derive(Clone, Debug, Default)]
pub struct PrivateFields(pub Vec<String>);

impl PrivateFields {
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|private| private == name)
    }

    pub fn hides_from_reviewers(&self, name: &str) -> bool {
        self.contains(name) || is_credential_like(name)
    }

    /// For agents: private members are gone.
    pub fn remove(&self, value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.retain(|name, _| !self.contains(name));
                members.values_mut().for_each(|member| self.remove(member));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.remove(item)),
            _ => {}
        }
    }

    /// Teaches `redactor` the values of the private members.
    pub fn collect(&self, value: &Value, redactor: &mut Redactor) {
        match value {
            Value::Object(members) => {
                for (name, member) in members {
                    if self.contains(name) { redactor.add_all_in(member) } else { self.collect(member, redactor) }
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.collect(item, redactor)),
            _ => {}
        }
    }

    /// For reviewers: private and credential-like members stay, so that they are seen to be there.
    pub fn mask(&self, value: &mut Value, on_hidden: &mut impl FnMut(&Value)) {
        match value {
            Value::Object(members) => {
                for (name, member) in members {
                    if self.hides_from_reviewers(name) && !member.is_boolean() && !member.is_null() {
                        on_hidden(&std::mem::replace(member, MASK.into()))
                    } else {
                        self.mask(member, on_hidden)
                    }
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask(item, on_hidden)),
            _ => {}
        }
    }
}

/// Puts back what a reviewer could not see. Rows of a list can move, so a mask is restored only in one that is unchanged.
pub fn unmask(edited: &mut Value, original: &Value) -> Result<(), Refusal> {
    restore(edited, original).map(drop).ok_or_else(|| {
        Refusal::invalid_input(format!("It is not clear which value {MASK} stands for. Give the value itself."))
    })
}

/// Says whether there was a mask, or gives nothing if one is ambiguous.
fn restore(edited: &mut Value, original: &Value) -> Option<bool> {
    match edited {
        Value::String(text) if text == MASK => {
            edited.clone_from(original);
            (!original.is_null()).then_some(true)
        }
        Value::Object(members) => {
            members.iter_mut().try_fold(false, |any, (name, member)| Some(restore(member, &original[name])? || any))
        }
        Value::Array(items) => {
            let length = items.len();
            let original =
                if original.as_array().is_some_and(|it| it.len() == length) { original } else { &Value::Null };
            items.iter_mut().enumerate().try_fold(false, |any, (index, item)| {
                let had_mask = restore(item, &original[index])?;
                (!had_mask || length == 1 || *item == original[index]).then_some(had_mask || any)
            })
        }
        _ => Some(false),
    }
}

/// Removes credentials from an upstream's words, in each spelling that an echo commonly has.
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
    fn credential_like_names_are_recognised_in_any_style() {
        for name in
            ["password", "api_key", "X-Api-Key", "accessToken", "client_secret", "token", "password_confirmation"]
        {
            assert!(is_credential_like(name), "{name}");
        }
        for name in ["slot_token", "token_count", "secretary", "key", "customer"] {
            assert!(!is_credential_like(name), "{name}");
        }
    }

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
