//! Every way that a command ends other than well, in the one form that is printed.

use serde::Serialize;
use serde_json::{Map, Value, json};
use writgate_domain::refusal::Refusal;
use writgate_engine::Error;

/// The exit status, when it is not 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Refused, or `failed`.
    Failed = 1,
    WrongUsage = 2,
    Pending = 3,
    /// The outcome is `unknown`, or the gateway's own answer was lost.
    Unknown = 4,
    SavedUnverified = 5,
    Partial = 6,
}

/// Serialises as the `error` of a command's document.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    #[serde(skip)]
    pub exit: Exit,
    pub code: String,
    pub message: String,
    pub hint: String,
    /// What else a refusal has: `errors`, `operation_id` and `next`.
    #[serde(flatten)]
    pub more: Map<String, Value>,
    /// What there is to show all the same, as data and in words.
    #[serde(skip)]
    pub result: Option<Box<(Value, String)>>,
}

impl Failure {
    pub fn new(exit: Exit, code: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { exit, code: code.into(), message: message.into(), hint: hint.into(), more: Map::new(), result: None }
    }

    pub fn with_result(self, data: Value, words: String) -> Self {
        Self { result: Some(Box::new((data, words))), ..self }
    }

    /// Nothing if the body is not a refusal, as when something in front of the gateway answered.
    pub fn of_refusal(body: &Value) -> Option<Self> {
        let text = |name| body.get(name)?.as_str();
        let more = ["errors", "operation_id", "next"]
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), body.get(name)?.clone())))
            .collect();
        Some(Self { more, ..Self::new(Exit::Failed, text("code")?, text("detail")?, text("hint")?) })
    }

    /// Nothing for an error that has no code and hint of its own.
    pub fn within(error: &anyhow::Error) -> Option<Self> {
        match (error.downcast_ref::<Self>(), error.downcast_ref()) {
            (Some(failure), _) => Some(failure.clone()),
            (_, Some(Error::Refused(refusal))) => Self::of_refusal(&json!(refusal)),
            _ => Self::of_refusal(&json!(error.downcast_ref::<Refusal>()?)),
        }
    }
}
