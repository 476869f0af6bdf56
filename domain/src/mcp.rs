//! The words of the Model Context Protocol that the gateway, its bridge and its importer must agree on.

use base64::prelude::{BASE64_STANDARD, Engine as _};

/// The first revision without `initialize`. Revisions are dates, so they compare as text.
pub const STATELESS_REVISION: &str = "2026-07-28";
/// Those that open with `initialize`, newest first.
pub const HANDSHAKE_REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const ACCEPT: &str = "application/json, text/event-stream";
pub const REVISION_HEADER: &str = "mcp-protocol-version";
pub const SESSION_HEADER: &str = "mcp-session-id";
pub const METHOD_HEADER: &str = "mcp-method";
pub const NAME_HEADER: &str = "mcp-name";
/// In a request's `_meta`.
pub const REVISION_MEMBER: &str = "io.modelcontextprotocol/protocolVersion";
/// On an input's schema: the server wants its value in a header too.
pub const HEADER_ANNOTATION: &str = "x-mcp-header";

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub const UNSUPPORTED_REVISION: i64 = -32022;

/// A value as it is repeated in a header: as it is, or in base64 if a header would change it.
pub fn header_value(text: &str) -> String {
    let looks_wrapped = text.starts_with("=?base64?") && text.ends_with("?=");
    if crate::text::is_header_text(text) && text.trim() == text && !looks_wrapped {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    }
}
