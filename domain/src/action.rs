//! What a caller is told to do next, by an envelope and by a refusal alike.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Continue,
    Select,
    Wait,
    Poll,
    LookUp,
    Fix,
    Stop,
    RetrySameKey,
}
