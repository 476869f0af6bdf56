//! Why a request was not taken. A refusal never says `failed`: it knows nothing of earlier attempts.

use schemars::JsonSchema;
use serde::Serialize;
use strum::{EnumIter, IntoStaticStr};

use crate::action::Action;
use crate::id::OperationId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, IntoStaticStr, EnumIter, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    AuthRequired,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    IdempotencyKeyRequired,
    IdempotencyKeyInvalid,
    IdempotencyKeyReused,
    IdempotencyKeyExpired,
    InputInvalid,
    InputSchemaViolation,
    InputSelectionInvalid,
    InputSelectionStale,
    PolicyDenied,
    DuplicateSuspected,
    ConfirmationStale,
    StateConflict,
    TooLarge,
    Paused,
    RateLimited,
    Unavailable,
    Internal,
    ConfigInvalid,
    ConfigToolDuplicate,
    ConfigSchemaInvalid,
    ConfigSecretMissing,
    ConfigAuthInvalid,
    ConfigUrlInvalid,
    ConfigEffectInvalid,
    ConfigConfirmationInvalid,
    ConfigMappingInvalid,
    ConfigDependencyInvalid,
    ConfigDependencyCycle,
}

impl Code {
    pub fn http_status(self) -> u16 {
        use Code::*;
        match self {
            IdempotencyKeyRequired
            | IdempotencyKeyInvalid
            | InputInvalid
            | InputSchemaViolation
            | InputSelectionInvalid => 400,
            AuthRequired => 401,
            Forbidden | PolicyDenied => 403,
            NotFound => 404,
            MethodNotAllowed => 405,
            DuplicateSuspected | ConfirmationStale | InputSelectionStale | StateConflict => 409,
            IdempotencyKeyExpired => 410,
            TooLarge => 413,
            IdempotencyKeyReused
            | ConfigInvalid
            | ConfigToolDuplicate
            | ConfigSchemaInvalid
            | ConfigSecretMissing
            | ConfigAuthInvalid
            | ConfigUrlInvalid
            | ConfigEffectInvalid
            | ConfigConfirmationInvalid
            | ConfigMappingInvalid
            | ConfigDependencyInvalid
            | ConfigDependencyCycle => 422,
            Paused => 423,
            RateLimited => 429,
            Internal => 500,
            Unavailable => 503,
        }
    }

    pub fn next_action(self) -> Action {
        use Code::*;
        match self {
            RateLimited | Unavailable | Internal => Action::RetrySameKey,
            DuplicateSuspected | IdempotencyKeyExpired | ConfirmationStale | InputSelectionStale | StateConflict => {
                Action::LookUp
            }
            AuthRequired | Forbidden | PolicyDenied | Paused => Action::Stop,
            _ => Action::Fix,
        }
    }
}

/// A place in a file. Both counts start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// One of several faults in a file (with a position) or in a call's arguments (with a pointer).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[schemars(rename = "Fault")]
pub struct Problem {
    #[serde(flatten)]
    pub position: Option<Position>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointer: Option<String>,
    pub code: Code,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

#[derive(Clone, Debug, Serialize, thiserror::Error, JsonSchema)]
#[error("{detail}")]
pub struct Refusal {
    pub code: Code,
    pub detail: String,
    pub hint: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation_id: Option<OperationId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Problem>,
    /// Seconds, where a limit says how long it holds.
    #[serde(skip)]
    pub retry_after: Option<u64>,
}

impl Refusal {
    pub fn new(code: Code, detail: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            code,
            detail: detail.into(),
            hint: hint.into(),
            operation_id: None,
            errors: Vec::new(),
            retry_after: None,
        }
    }

    pub fn about(self, operation: OperationId) -> Self {
        Self { operation_id: Some(operation), ..self }
    }

    pub fn rate_limited(detail: impl Into<String>, seconds: u64) -> Self {
        Self {
            retry_after: Some(seconds),
            ..Self::new(Code::RateLimited, detail, format!("Wait {seconds} s, and send the same request again."))
        }
    }

    pub fn conflict(detail: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::StateConflict, detail, hint)
    }

    pub fn invalid_input(detail: impl Into<String>) -> Self {
        Self::new(Code::InputInvalid, detail, "Correct the request and send it again. Nothing was done.")
    }

    pub fn too_large(limit: usize) -> Self {
        let size = if limit < 1 << 20 { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
        Self::new(Code::TooLarge, format!("The body is larger than {size}."), "Send less. Nothing was done.")
    }

    /// The same words whether the thing is missing, another organisation's or out of scope.
    pub fn not_found(what: &str) -> Self {
        Self::new(
            Code::NotFound,
            format!("There is no such {what}."),
            "Check the id, and that this credential may see it.",
        )
    }

    pub fn stale_confirmation() -> Self {
        Self::new(
            Code::ConfirmationStale,
            "This confirmation is used, expired, replaced or unknown. Nothing was decided.",
            "Read the operation. If it still needs confirmation, refresh it and review the new preview.",
        )
    }
}
