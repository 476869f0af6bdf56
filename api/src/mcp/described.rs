//! `/mcp` as the OpenAPI document has it: the JSON-RPC frame. The protocol's own schema has the rest.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use crate::answer::Responses;
use crate::openapi::{JSON, Operation};

pub struct Message;

impl JsonSchema for Message {
    fn schema_name() -> Cow<'static, str> {
        "McpMessage".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "required": ["jsonrpc", "method"],
            "properties": {
                "jsonrpc": {"const": "2.0"},
                "id": {"type": ["integer", "string"], "description": "A notification has none."},
                "method": {"type": "string", "examples": ["initialize", "tools/list", "tools/call"]},
                "params": {"type": "object"},
            },
        })
    }
}

pub struct Exchange;

impl Responses for Exchange {
    fn describe(operation: &mut Operation) {
        let text = json!({"type": "string"});
        operation.header("MCP-Protocol-Version", "The revision that the client speaks, such as `2025-11-25`.", text);
        let answer = json!({"schema": operation.schemas.name("McpAnswer", answer())});
        operation.answers(202, "A notification was taken.");
        for (status, description) in [
            (200, "A result, or a JSON-RPC error."),
            (404, "There is no such method."),
            (415, "The body is not sent as `application/json`."),
        ] {
            operation.answers(status, description)["content"][JSON] = answer.clone();
        }
        for (status, other) in
            [(400, "a message or header that the protocol does not allow."), (403, "a page of another origin.")]
        {
            operation.refuses_or(status, other)["content"][JSON] = answer.clone();
        }
    }
}

fn answer() -> Value {
    json!({
        "type": "object",
        "required": ["jsonrpc"],
        "properties": {
            "jsonrpc": {"const": "2.0"},
            "id": {"type": ["integer", "string", "null"]},
            "result": {"type": "object", "description": "Of `tools/call`, its `structuredContent` is the envelope, or `error` and `next` for a refusal."},
            "error": {"type": "object", "required": ["code", "message"], "properties": {"code": {"type": "integer"}, "message": {"type": "string"}}},
        },
    })
}
