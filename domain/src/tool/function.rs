//! A tool as a function that a model calls. A model sets no headers, so the key is one more argument.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::Tool;
use crate::call::CallBody;
use crate::refusal::{Code, Refusal};

/// Starts the names of the built-in functions, and of the arguments that Writgate adds.
pub const OWN_PREFIX: &str = "writgate_";
const KEY: &str = "idempotency_key";
const REPEAT_OF: &str = "writgate_repeat_of";
const REASON: &str = "writgate_reason";

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub description: String,
    pub parameters: Arc<Map<String, Value>>,
}

/// A model's arguments, taken apart into the key and the body of the same call over HTTP.
pub struct FunctionCall {
    /// The argument that the key belongs in.
    pub key_name: String,
    pub key: Option<Value>,
    pub body: Value,
}

impl Tool {
    /// Built when it is first asked for, since most tools are listed far more often than they change.
    pub fn function(&self) -> &Function {
        self.function.get_or_init(|| {
            let mut schema = self.schema.for_models();
            let mut add = |wanted, description: &str| {
                let name = free_name(Some(self), wanted);
                schema["properties"][&name] = json!({"type": "string", "description": description});
                name
            };
            if self.is_write() {
                add(
                    REPEAT_OF,
                    "Leave this out, unless the user wants the same write once more: then the earlier operation's id.",
                );
                add(REASON, "Why you are making this write, for the person who reviews it.");
            }
            if self.is_write() && self.behavior.derived_key.is_none() {
                let name =
                    add(KEY, "A key of your choice, without spaces: one per intended write; reuse it on every retry.");
                match &mut schema["required"] {
                    Value::Array(required) => required.push(name.into()),
                    absent => *absent = json!([name]),
                }
            }
            let Value::Object(parameters) = schema else { unreachable!("the root of a schema is an object") };
            Function {
                name: self.id.clone(),
                description: format!("{}\n\n{}", self.description.trim_end(), self.guarantees().join("\n")),
                parameters: Arc::new(parameters),
            }
        })
    }
}

impl FunctionCall {
    /// `tool` is nothing if it has been removed, which a retry must outlive.
    pub fn split(tool: Option<&Tool>, arguments: &[u8]) -> Result<Self, Refusal> {
        let mut arguments = read_arguments(arguments)?;
        let key_name = free_name(tool, KEY);
        // The longer name is good for any tool, so a retry still has its key after the tool's own field has gone.
        let key = arguments.remove(&free_name(tool, &format!("{OWN_PREFIX}{KEY}")));
        let key = key.or_else(|| arguments.remove(&key_name)).filter(|key| !key.is_null());
        // Models fill an optional text with an empty one.
        let mut take = |name| arguments.remove(&free_name(tool, name)).filter(|value| value != "");
        let body =
            [("repeat_of", take(REPEAT_OF).into()), ("reason", take(REASON).into()), ("arguments", arguments.into())];
        Ok(Self { key_name, key, body: Value::from_iter::<[(&str, Value); 3]>(body) })
    }

    pub fn key_bytes(&self) -> Result<Option<&[u8]>, Refusal> {
        let not_text = || Refusal::new(Code::IdempotencyKeyInvalid, "An idempotency key is a string.", self.key_hint());
        self.key.as_ref().map(|key| key.as_str().map(str::as_bytes).ok_or_else(not_text)).transpose()
    }

    pub fn key_hint(&self) -> String {
        format!(
            "Give the argument `{}`: a new value for each intended write, and the same value on every retry of it.",
            self.key_name
        )
    }
}

/// Reads them in the place that they have in a call's body, so that they meet the very same limits.
pub fn read_arguments(text: &[u8]) -> Result<Map<String, Value>, Refusal> {
    match CallBody::parse(&[b"{\"arguments\":", text, b"}"].concat())?.arguments {
        Value::Object(arguments) => Ok(arguments),
        _ => unreachable!("a body's arguments are an object"),
    }
}

/// An input of the tool's own keeps its name, and ours gives way.
fn free_name(tool: Option<&Tool>, wanted: &str) -> String {
    let mut name = wanted.to_owned();
    while tool.is_some_and(|tool| tool.schema.has_input(&name)) {
        name.insert_str(0, OWN_PREFIX);
    }
    name
}
