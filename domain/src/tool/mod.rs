//! A compiled tool: everything that its file says, checked and with the defaults filled in.

mod behavior;
mod bulk;
mod dependency;
mod function;
mod guarantees;
mod mail;
mod request;
mod schema;

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::Duration;

pub use behavior::*;
pub use bulk::*;
pub use dependency::*;
pub use function::{Function, FunctionCall, OWN_PREFIX, read_arguments};
pub use guarantees::Description;
pub use mail::*;
pub use request::*;
pub use schema::{InputSchema, schema_keywords, subschemas};

use crate::privacy::PrivateFields;
use crate::value::{Expression, Path, Template, Variable};

#[derive(Debug)]
pub struct Tool {
    pub id: String,
    pub version: i32,
    pub title: Option<String>,
    pub description: String,
    pub schema: InputSchema,
    /// Kept from agents. Other tools still read through it.
    pub is_hidden: bool,
    pub dependencies: Vec<Dependency>,
    pub vars: Vec<(String, Template)>,
    pub request: RequestTemplate,
    pub mail: Option<Mail>,
    pub upstream_key: Option<UpstreamKey>,
    pub retry: Retry,
    pub response: Response,
    pub behavior: Behavior,
    /// The names of the secrets that its requests use, reads included.
    pub secrets: BTreeSet<String>,
    /// Whether a read uses the write's answer, which must then be stored.
    pub reads_response: bool,
    pub(crate) function: OnceLock<Function>,
}

impl Tool {
    pub fn is_write(&self) -> bool {
        self.behavior.effect != EffectKind::ReadOnly
    }

    pub fn is_deletion(&self) -> bool {
        self.request.method == Method::Delete
            || (self.behavior.effect == EffectKind::Destructive && self.behavior.target.is_some())
    }

    pub fn name(&self) -> &str {
        self.title.as_deref().unwrap_or(&self.id)
    }
}

/// Where the upstream takes our idempotency key, and how long it surely remembers one.
#[derive(Clone, Debug)]
pub struct UpstreamKey {
    pub place: KeyPlace,
    pub window: Duration,
}

#[derive(Clone, Debug)]
pub enum KeyPlace {
    Header(String),
    Query(String),
    Body(Vec<String>),
}

#[derive(Clone, Copy, Debug)]
pub struct Retry {
    pub attempts: u32,
    pub backoff: Duration,
}

#[derive(Debug, Default)]
pub struct Response {
    pub id: Option<Template>,
    pub data: Option<Template>,
    pub private_fields: PrivateFields,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub when: Expression,
    pub outcome: RuleOutcome,
    pub message_path: Option<Path>,
    /// Seconds to wait, for an upstream that does not send `Retry-After`.
    pub retry_after: Option<Template>,
    /// The answer speaks for earlier attempts too.
    pub is_conclusive: bool,
}

impl Rule {
    pub fn reads(&self, variable: Variable) -> bool {
        self.when.accesses().iter().any(|access| access.variable == variable)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum RuleOutcome {
    Saved,
    Failed,
    Unknown,
    Pending,
    Retry,
}
