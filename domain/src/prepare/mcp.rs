//! The call of an MCP tool. What is prepared and approved is its `params`; the frame is added on sending.

use serde_json::Value;

use super::PrepareError;
use crate::json::scalar_text;
use crate::mcp::{NAME_HEADER, header_value};
use crate::tool::McpTool;

/// The headers that repeat parts of `params`.
pub fn headers(tool: &McpTool, params: Option<&Value>) -> Result<Vec<(String, String)>, PrepareError> {
    let arguments = params.map(|params| &params["arguments"]).filter(|arguments| arguments.is_object());
    let arguments = arguments.ok_or_else(|| PrepareError("`mcp.map` must give an object".into()))?;
    let repeated = tool.repeated_in_headers.iter().filter_map(|(header, names)| {
        let value = names.iter().try_fold(arguments, |value, name| value.get(name))?;
        Some((header.clone(), header_value(&scalar_text(value)?)))
    });
    Ok(repeated.chain([(NAME_HEADER.into(), header_value(&tool.name))]).collect())
}
