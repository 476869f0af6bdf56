//! Bodies that are files, in YAML or JSON. The compiler reads these, so no Rust type has their shape.

use std::future::{Ready, ready};

use actix_web::web::Bytes;
use actix_web::{FromRequest, HttpRequest, dev};
use serde_json::{Value, json};
use strum::VariantNames;
use writgate_domain::compile::{MAX_FILE_BYTES, MAX_POLICY_FILE_BYTES, file_schema};
use writgate_domain::notification::Topic;
use writgate_domain::policy::Over;
use writgate_engine::Result;
use writgate_engine::access::Principal;

use super::Body;
use crate::openapi::{Describe, JSON, Operation};

pub trait Kind {
    const NAME: &str;
    const MAX_BYTES: usize;

    fn schema() -> Value;
}

pub struct File<K>(Body<K>);

impl<K: Kind> File<K> {
    pub async fn bytes(self, sender: &Principal) -> Result<Bytes> {
        self.0.bytes(K::MAX_BYTES, sender).await
    }
}

impl<K> FromRequest for File<K> {
    type Error = actix_web::Error;
    type Future = Ready<Result<Self, Self::Error>>;

    fn from_request(request: &HttpRequest, payload: &mut dev::Payload) -> Self::Future {
        ready(Body::from_request(request, payload).into_inner().map(Self))
    }
}

impl<K: Kind> Describe for File<K> {
    fn describe(operation: &mut Operation) {
        let schema = operation.schemas.name(K::NAME, K::schema());
        operation.takes(&[JSON, "application/yaml"], schema);
        operation.refuses(&[422]);
    }
}

pub struct ToolFile;

impl Kind for ToolFile {
    const NAME: &str = "ToolFile";
    const MAX_BYTES: usize = MAX_FILE_BYTES;

    /// The one that editors use. Its references are to its own root, which it no longer is here.
    fn schema() -> Value {
        let root = file_schema();
        let mut schema = without_references(&root, &root);
        schema.as_object_mut().into_iter().for_each(|it| it.retain(|key, _| key != "definitions" && key != "$schema"));
        schema
    }
}

fn without_references(value: &Value, root: &Value) -> Value {
    let inner = |value| without_references(value, root);
    match (value["$ref"].as_str().and_then(|reference| root.pointer(&reference[1..])), value) {
        (Some(target), _) => inner(target),
        (None, Value::Object(members)) => members.iter().map(|(name, member)| (name, inner(member))).collect(),
        (None, Value::Array(items)) => items.iter().map(inner).collect(),
        (None, _) => value.clone(),
    }
}

pub struct PolicyFile;

impl Kind for PolicyFile {
    const NAME: &str = "PolicyFile";
    const MAX_BYTES: usize = MAX_POLICY_FILE_BYTES;

    fn schema() -> Value {
        list_of(
            "policies",
            &["name"],
            json!({
                "name": {"type": "string"},
                "tools": tool_patterns(),
                "effects": {"type": "array", "items": {"enum": ["side-effect", "destructive"]}},
                "when": {"type": ["string", "boolean"], "description": "A CEL expression."},
                "deny": {"type": "string", "description": "Refuses the write, for this reason."},
                "review": {"type": "object", "properties": {
                    "approvals": {"type": "integer", "minimum": 1, "maximum": 10},
                    "group": {"type": "string"},
                }},
                "budget": {"type": "object", "required": ["sum", "limit", "per"], "properties": {
                    "sum": {"type": ["string", "number"], "description": "A CEL expression: what one write spends."},
                    "limit": {"type": ["number", "string"]},
                    "per": {"type": "string", "description": "Such as `24h`."},
                    "over": {"enum": Over::VARIANTS},
                }},
            }),
        )
    }
}

pub struct NotificationFile;

impl Kind for NotificationFile {
    const NAME: &str = "NotificationFile";
    const MAX_BYTES: usize = MAX_POLICY_FILE_BYTES;

    fn schema() -> Value {
        list_of(
            "notifications",
            &["type", "events"],
            json!({
                "type": {"enum": ["webhook", "slack", "email"]},
                "events": {"type": "array", "items": {"enum": Topic::VARIANTS}},
                "tools": tool_patterns(),
                "remind_after": {"type": "string", "description": "Such as `1h`."},
                "url": {"type": "string", "description": "For a webhook."},
                "secret": {"type": "string", "description": "The name of the secret that signs a webhook, or that holds Slack's address."},
                "group": {"type": "string", "description": "For email: the members to write to."},
            }),
        )
    }
}

fn list_of(name: &str, required: &[&str], properties: Value) -> Value {
    let item = json!({"type": "object", "required": required, "properties": properties});
    json!({"type": "object", "required": [name], "additionalProperties": false, "properties": {name: {"type": "array", "items": item}}})
}

fn tool_patterns() -> Value {
    json!({"type": "array", "items": {"type": "string"}, "description": "Ids, or patterns such as `refund_*`. Without it, every tool."})
}
