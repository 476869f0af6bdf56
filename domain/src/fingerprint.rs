//! Hashes that say whether two things are the same.
//!
//! JSON is hashed as a value: member order, escapes and the spelling of a number do not count.
//! RFC 8785 would do the same, but it rounds numbers to 64-bit floats, and two amounts that differ
//! in their seventeenth digit are two different payments. Every part is tagged and carries its
//! length, so no two values share an encoding. These hashes are stored: the encoding cannot change.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::json::Decimal;
use crate::schemas::written_as;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

written_as!(Digest, {"type": "string", "pattern": "^[0-9a-f]{64}$"});

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut digits = [0; 64];
        hex::encode_to_slice(self.0, &mut digits).expect("each byte has two digits");
        f.write_str(str::from_utf8(&digits).expect("digits are ASCII"))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        hex::deserialize(deserializer).map(Self)
    }
}

pub fn fingerprint(value: &Value) -> Digest {
    Hasher::new("value").json(value).finish()
}

pub struct Hasher(Sha256);

impl Hasher {
    /// Hashes made for different purposes never match.
    pub fn new(purpose: &str) -> Self {
        Self(Sha256::new()).bytes(purpose)
    }

    pub fn bytes(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.part(b'b', bytes.as_ref());
        self
    }

    pub fn json(mut self, value: &Value) -> Self {
        self.value(value);
        self
    }

    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }

    fn tag(&mut self, tag: u8, length: usize) {
        let [a, b, c, d] = (length as u32).to_be_bytes();
        self.0.update([tag, a, b, c, d]);
    }

    fn part(&mut self, tag: u8, bytes: &[u8]) {
        self.tag(tag, bytes.len());
        self.0.update(bytes);
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.tag(b'n', 0),
            Value::Bool(flag) => self.tag(b't', usize::from(*flag)),
            Value::String(text) => self.part(b's', text.as_bytes()),
            Value::Number(number) => match Decimal::parse(number.as_str()) {
                Some(decimal) => {
                    self.part(if decimal.is_negative { b'-' } else { b'+' }, decimal.digits.as_bytes());
                    self.0.update(decimal.exponent.to_be_bytes());
                }
                None => self.part(b'#', number.as_str().as_bytes()),
            },
            Value::Array(items) => {
                self.tag(b'[', items.len());
                items.iter().for_each(|item| self.value(item));
            }
            // serde_json keeps members sorted by name; a test fails if a dependency turns that off.
            Value::Object(members) => {
                self.tag(b'{', members.len());
                for (name, member) in members {
                    self.part(b's', name.as_bytes());
                    self.value(member);
                }
            }
        }
    }
}
