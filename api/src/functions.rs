//! Tool definitions in the forms that the model APIs take. A model's call of one goes to `/mcp` as it is.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use writgate_domain::tool::{Function, Tool};

use crate::mcp::BuiltIn;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// Chat Completions.
    Openai,
    OpenaiResponses,
    Anthropic,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "FunctionDefinition")]
pub enum Definition<'a> {
    /// For `openai`.
    Nested { r#type: &'static str, function: OpenaiFunction<'a> },
    /// For `openai-responses`.
    Flat {
        r#type: &'static str,
        #[serde(flatten)]
        function: OpenaiFunction<'a>,
    },
    /// For `anthropic`.
    Anthropic { name: &'a str, description: &'a str, input_schema: &'a Map<String, Value> },
}

#[derive(Serialize, JsonSchema)]
pub struct OpenaiFunction<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Map<String, Value>,
    /// Always false: strict mode has no optional arguments.
    strict: bool,
}

impl Format {
    pub fn definitions(self, tools: &[Arc<Tool>]) -> Vec<Definition<'_>> {
        let built_in = BuiltIn::all().map(|(_, function)| function);
        tools.iter().map(|tool| tool.function()).chain(built_in).map(|function| self.define(function)).collect()
    }

    fn define(self, Function { name, description, parameters }: &Function) -> Definition<'_> {
        let function = OpenaiFunction { name, description, parameters, strict: false };
        match self {
            Self::Openai => Definition::Nested { r#type: "function", function },
            Self::OpenaiResponses => Definition::Flat { r#type: "function", function },
            Self::Anthropic => Definition::Anthropic { name, description, input_schema: parameters },
        }
    }
}
