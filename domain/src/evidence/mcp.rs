//! What an MCP server's answer to a call is: the tool's own result, or something that stands in its way.

use serde_json::Value;

use crate::json::parse_answer;
use crate::mcp::{INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR};
use crate::tool::{Rule, RuleOutcome};
use crate::value::Variable;

pub enum McpAnswer {
    /// The variables of these names.
    Result { is_error: Value, text: Value },
    /// A protocol error which says that the tool was never run.
    Refused,
    /// An HTTP error, any other protocol error, or a result that is not the tool's last word.
    NoResult,
}

impl McpAnswer {
    /// Takes a JSON-RPC message apart, and leaves the `body` that conditions see in its place.
    pub fn read(status: u16, message: &mut Value, request_id: u32) -> Self {
        let is_ours = message["id"] == request_id;
        if message["error"]["code"].is_i64() {
            let is_refusal = (is_ours || message["id"].is_null()) && message.get("result").is_none();
            *message = message["error"].take();
            return if status == 200 && is_refusal && was_never_run(message) { Self::Refused } else { Self::NoResult };
        }
        let result = &message["result"];
        let is_complete = result["resultType"].is_null() || result["resultType"] == "complete";
        let is_a_tools = ["content", "structuredContent", "isError"].iter().any(|name| result.get(name).is_some());
        if !(status == 200 && is_ours && is_complete && is_a_tools) {
            return Self::NoResult;
        }
        let blocks = result["content"].as_array().into_iter().flatten().filter(|block| block["type"] == "text");
        let texts = Vec::from_iter(blocks.filter_map(|block| block["text"].as_str()));
        let text = Value::from(texts.join("\n"));
        let is_error = !matches!(result["isError"], Value::Null | Value::Bool(false));
        *message = match (&result["structuredContent"], texts.first()) {
            (Value::Null, Some(first)) => parse_answer(first.as_bytes()).unwrap_or_else(|| text.clone()),
            _ => message["result"]["structuredContent"].take(),
        };
        Self::Result { is_error: is_error.into(), text }
    }

    pub fn is_result(&self) -> bool {
        matches!(self, Self::Result { .. })
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Result { is_error, .. } if is_error == true)
    }

    /// A rule about a tool's result must not take a proxy's 502 for one, and only a result shows a save.
    pub fn is_judged_by(&self, status: u16, rule: &Rule) -> bool {
        let is_about_http =
            || rule.reads(Variable::Status) && !rule.reads(Variable::IsError) && !rule.reads(Variable::Text);
        self.is_result() || (status >= 300 && rule.outcome != RuleOutcome::Saved && is_about_http())
    }
}

fn was_never_run(error: &Value) -> bool {
    // The TypeScript SDK also says "invalid params" when a tool has run, and its output does not fit its schema.
    let words = error["message"].as_str().unwrap_or_default().to_lowercase();
    let is_about_output = words.contains("output validation") || words.contains("structured content");
    matches!(error["code"].as_i64(), Some(PARSE_ERROR | INVALID_REQUEST | METHOD_NOT_FOUND | INVALID_PARAMS))
        && !is_about_output
}
