//! Tools as MCP lists them.

use std::sync::Arc;

use rmcp::model::{Tool as Listed, ToolAnnotations};
use writgate_domain::tool::{EffectKind, Function, Method, Tool};

use super::BuiltIn;
use super::results::OUTPUT_SCHEMA;

pub fn of(tools: &[Arc<Tool>]) -> Vec<Listed> {
    let own = tools.iter().map(|tool| {
        // In MCP, a write that is not destructive only adds.
        let overwrites = tool.behavior.effect == EffectKind::Destructive
            || (tool.is_write() && matches!(tool.request.method, Method::Put | Method::Patch | Method::Delete));
        let mut listed = list(tool.function(), hints(!tool.is_write(), overwrites).open_world(true));
        listed.title.clone_from(&tool.title);
        listed
    });
    let built_in = BuiltIn::all().map(|(tool, function)| {
        // A selection lets a write go on to its upstream.
        let hints = hints(tool == BuiltIn::GetOperation, tool == BuiltIn::Cancel).open_world(tool == BuiltIn::Select);
        list(function, hints)
    });
    own.chain(built_in).collect()
}

/// The key is among the arguments, so the same arguments never have a second effect.
fn hints(is_read_only: bool, is_destructive: bool) -> ToolAnnotations {
    ToolAnnotations::new().read_only(is_read_only).destructive(is_destructive).idempotent(true)
}

fn list(function: &Function, hints: ToolAnnotations) -> Listed {
    let Function { name, description, parameters } = function.clone();
    Listed::new(name, description, parameters)
        .with_raw_output_schema(Arc::clone(&OUTPUT_SCHEMA))
        .with_annotations(hints)
}
