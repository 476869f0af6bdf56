//! JSON with every digit kept.

mod number;
mod strict;

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

pub use number::Decimal;
pub use strict::{MAX_DEPTH, parse, parse_answer, parse_as};

use crate::schemas::written_as;

/// Growing a buffer takes longer than filling it.
const USUAL_BYTES: usize = 768;

/// A value that is carried and stored as its text, and parsed only when something looks inside.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Json(Arc<RawValue>);

written_as!(Json, true);

impl Json {
    pub fn of(value: &impl Serialize) -> Self {
        let text = String::from_utf8(to_bytes(value)).expect("JSON is text");
        Self(RawValue::from_string(text).expect("it was just written").into())
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    /// Its text, if it was built too deep to be parsed again.
    pub fn value(&self) -> Value {
        serde_json::from_str(self.text()).unwrap_or_else(|_| self.text().into())
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(USUAL_BYTES);
    serde_json::to_writer(&mut bytes, value).expect("maps have string keys");
    bytes
}

/// A string, number or boolean as it is written in an address or a header.
pub fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(number) => Some(number.as_str().into()),
        Value::Bool(flag) => Some(flag.to_string().into()),
        _ => None,
    }
}

/// Editors on Windows, and some servers, put a byte-order mark before their text.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.trim_prefix("\u{feff}".as_bytes())
}
