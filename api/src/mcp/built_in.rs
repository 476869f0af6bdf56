//! The tools by which an agent follows and steers its operations. None of them confirms.

use std::sync::{Arc, LazyLock};

use rmcp::model::object;
use serde_json::{Value, json};
use writgate_domain::json::Json;
use writgate_domain::tool::{Function, InputSchema, OWN_PREFIX, read_arguments};
use writgate_engine::access::Principal;
use writgate_engine::{Engine, Result, Wait};

#[derive(Clone, Copy, PartialEq)]
pub enum BuiltIn {
    GetOperation,
    Select,
    Cancel,
    Escalate,
}

pub struct Defined {
    tool: BuiltIn,
    function: Function,
    schema: InputSchema,
}

static DEFINED: LazyLock<[Defined; 4]> = LazyLock::new(|| {
    let text = |description: &str| json!({"type": "string", "description": description});
    let wait = "How long to wait for it to settle, up to 50. Do not wait for a person: end your turn.";
    [
        BuiltIn::GetOperation.define(
            "get_operation",
            "Reads an operation, to learn the outcome of a write that was pending or unknown. It writes nothing.",
            json!({"wait_seconds": {"type": "number", "minimum": 0, "default": 0, "description": wait}}),
        ),
        BuiltIn::Select.define(
            "select",
            "Gives the user's choice to an operation whose status is needs_selection. A choice is not an approval.",
            json!({"selection_id": text("The operation's selection.id."), "choice": text("The id of one of its options.")}),
        ),
        BuiltIn::Cancel.define(
            "cancel",
            "Withdraws an operation that is known not to have been applied. It cannot undo a write.",
            json!({}),
        ),
        BuiltIn::Escalate.define(
            "escalate",
            "Asks a person to settle an operation whose outcome is unknown or saved-unverified.",
            json!({"note": text("What the person should know.")}),
        ),
    ]
});

impl BuiltIn {
    pub fn all<'a>() -> impl Iterator<Item = (Self, &'a Function)> {
        DEFINED.iter().map(|defined| (defined.tool, &defined.function))
    }

    pub fn named(name: &str) -> Option<&'static Defined> {
        DEFINED.iter().find(|defined| defined.function.name == name)
    }

    /// Each takes `operation_id`, and needs every input that has no default.
    fn define(self, name: &str, description: &str, mut inputs: Value) -> Defined {
        inputs["operation_id"] = json!({"type": "string", "description": "The `id` in an earlier result."});
        let required = inputs.as_object().into_iter().flatten().filter(|(_, input)| input.get("default").is_none());
        let schema = json!({"required": Vec::from_iter(required.map(|(name, _)| name)), "properties": inputs});
        let schema = InputSchema::compile(schema).expect("the built-in schemas are valid");
        let parameters = Arc::new(object(schema.for_models()));
        let function = Function { name: format!("{OWN_PREFIX}{name}"), description: description.into(), parameters };
        Defined { tool: self, function, schema }
    }
}

impl Defined {
    pub async fn call(&self, engine: &Engine, agent: Principal, arguments: &[u8]) -> Result<Json> {
        let arguments = read_arguments(arguments)?.into();
        let arguments = self.schema.accept(&arguments)?;
        let text = |name: &str| arguments[name].as_str().unwrap_or_default();
        let id = text("operation_id");
        let operation = match self.tool {
            BuiltIn::GetOperation => {
                let seconds = arguments["wait_seconds"].as_f64().unwrap_or(f64::MAX).ceil();
                engine.operation(&agent.require().await?, id, Wait::seconds(seconds as u64)).await?
            }
            BuiltIn::Select => {
                let (selection, choice) = (text("selection_id").into(), text("choice").into());
                engine.select(&agent.require().await?, id, selection, choice, Wait::USUAL).await?
            }
            BuiltIn::Cancel => engine.cancel(&agent.require().await?, id).await?,
            BuiltIn::Escalate => engine.escalate(&agent.require().await?, id, text("note")).await?,
        };
        Ok(Json::of(&engine.envelope(&operation)))
    }
}
