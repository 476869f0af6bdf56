//! What a call answers. Some clients show the model only the structured content, and some only the text.

use std::sync::{Arc, LazyLock};

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, object};
use serde_json::{Value, json};
use writgate_domain::json::Json;
use writgate_domain::refusal::Refusal;

use crate::problem::next_after;

/// It fits refusals too, since some clients check errors against it. It is short, since every tool repeats it.
pub static OUTPUT_SCHEMA: LazyLock<Arc<JsonObject>> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let or_null = |kind: &str| json!({"type": [kind, "null"]});
    Arc::new(object(json!({
        "type": "object",
        "required": ["next"],
        "properties": {
            "id": or_null("string"),
            "status": text,
            "outcome": {"enum": ["saved", "saved-unverified", "partial", "failed", "pending", "unknown", null]},
            "report": {"enum": ["Draft saved", "Sent", "Outcome unknown"]},
            "replayed": {"type": "boolean"},
            "next": {"type": "object", "required": ["action", "message"], "properties": {"action": text, "message": text}},
            "record_id": or_null("string"),
            "data": {"description": "The upstream's record."},
            "error": {"type": ["object", "null"], "properties": {"code": text, "message": text}},
            "confirmation": {"type": "object", "properties": {"summary": text, "url": text}},
            "selection": {"type": "object", "properties": {"id": text, "options": {"type": "array"}}},
            "items": {"type": "array"},
        },
    })))
});

pub fn of_envelope(envelope: Json) -> CallToolResult {
    let structured = envelope.value();
    result(structured["outcome"] == "failed", envelope.text().to_owned(), structured)
}

pub fn of_refusal(refusal: &Refusal) -> CallToolResult {
    let mut structured = json!({"error": refusal, "next": next_after(refusal)});
    // An envelope's error has its words under this name.
    structured["error"]["message"] = refusal.detail.clone().into();
    structured["error"].as_object_mut().map(|error| error.remove("detail"));
    result(true, structured.to_string(), structured)
}

fn result(is_error: bool, text: String, structured: Value) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    (result.structured_content, result.is_error) = (Some(structured), Some(is_error));
    result
}
