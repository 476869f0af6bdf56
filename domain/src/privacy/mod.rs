//! Keeps secrets and private fields out of what agents and reviewers see.

mod redactor;

use serde_json::Value;

pub use self::redactor::Redactor;
use crate::refusal::Refusal;

pub const MASK: &str = "[hidden]";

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
    let mut letters = name.to_ascii_lowercase();
    letters.retain(|character| character.is_ascii_alphabetic());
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

#[cfg(test)]
mod tests {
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
}
