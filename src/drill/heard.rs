//! What the fixture said to a request.

use serde_json::Value;
use writgate_domain::evidence::McpAnswer;
use writgate_domain::json::parse_answer;
use writgate_domain::text::shorten;

use crate::show::text;

#[derive(Clone)]
pub struct Heard {
    pub status: u16,
    /// As a tool's paths and rules see it.
    pub body: Value,
    /// An MCP server says so inside a 200.
    is_error: bool,
}

impl Heard {
    pub fn of_http(status: u16, bytes: &[u8]) -> Self {
        let body = parse_answer(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).into());
        Self { status, body, is_error: false }
    }

    /// The response is the body, or the last event of a stream that is one.
    pub fn of_mcp(status: u16, bytes: &[u8]) -> Self {
        let events = bytes.split(|byte| *byte == b'\n').filter_map(|line| parse_answer(line.strip_prefix(b"data:")?));
        let response = parse_answer(bytes).into_iter().chain(events).rfind(|message| message.get("method").is_none());
        let mut body = response.unwrap_or_default();
        let id = body["id"].as_u64().and_then(|id| id.try_into().ok()).unwrap_or_default();
        let answer = McpAnswer::read(status, &mut body, id);
        Self { status, body, is_error: !answer.is_result() || answer.is_error() }
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status) && !self.is_error
    }

    /// Not for the rate, which says nothing of the request.
    pub fn is_refusal(&self) -> bool {
        !self.is_success() && matches!(self.status, 200 | 400..429)
    }

    pub fn in_brief(&self) -> String {
        format!("{} {}", self.status, shorten(&text(&self.body), 300))
    }
}
