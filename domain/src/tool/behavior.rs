//! What a tool's writes need before they are sent, and how their outcome is established.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

use super::{Bulk, Recovery, RequestTemplate, Rule, Tool};
use crate::value::{Expression, Path, Template};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, EnumString, VariantNames, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum EffectKind {
    #[default]
    ReadOnly,
    SideEffect,
    Destructive,
}

#[derive(Debug)]
pub struct Behavior {
    pub effect: EffectKind,
    pub review: Review,
    /// How long a result is replayed, from settling.
    pub replay_window: Duration,
    /// Derives the idempotency key from the arguments, in place of the caller's.
    pub derived_key: Option<Path>,
    pub duplicates: Duplicates,
    /// How long doubt may last before a person is asked.
    pub escalate_after: Duration,
    pub runbook: Option<String>,
    pub verify: Option<Verify>,
    pub reconcile: Option<Reconcile>,
    pub poll: Option<Poll>,
    pub target: Option<Target>,
    pub bulk: Option<Bulk>,
    pub recovery: Option<Recovery>,
}

#[derive(Debug)]
pub struct Review {
    pub ttl: Duration,
    pub within: Duration,
    pub summary: Option<Template>,
    pub preview: Option<Vec<(String, Template)>>,
    pub auto_approve: AutoApprove,
    pub approvers: Approvers,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approvers {
    pub reviewer: bool,
    pub host: bool,
}

#[derive(Debug, Default)]
pub enum AutoApprove {
    #[default]
    Never,
    Always,
    When(Expression),
}

#[derive(Debug)]
pub struct Duplicates {
    pub window: Duration,
    /// The arguments that make two calls the same. Empty means all.
    pub by: Vec<Path>,
}

#[derive(Debug)]
pub enum Read {
    Inline(Box<RequestTemplate>),
    Tool { tool: Arc<Tool>, arguments: Template },
}

impl Read {
    pub fn request(&self) -> &RequestTemplate {
        match self {
            Self::Inline(request) => request,
            Self::Tool { tool, .. } => &tool.request,
        }
    }
}

#[derive(Debug)]
pub struct Verify {
    pub read: Read,
    pub expect: Expectation,
    pub every: Duration,
}

#[derive(Debug)]
pub enum Expectation {
    Exists,
    Gone,
    When(Expression),
}

#[derive(Debug)]
pub struct Reconcile {
    pub read: Read,
    pub proof: Proof,
    pub id_path: Option<Path>,
    pub every: Duration,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a tool has one, and it is never moved")]
pub enum Proof {
    /// The record is one item of a list.
    Match { items_path: Path, matches: Expression, rules: Vec<Rule>, absence: Option<Absence> },
    /// The answer as a whole shows the effect.
    SavedWhen(Expression),
    /// The account's mailbox has a sent copy or a delivery receipt.
    Mailbox,
}

#[derive(Debug)]
pub struct Absence {
    pub after: Duration,
    pub complete_when: Expression,
}

#[derive(Debug)]
pub struct Poll {
    pub source: PollSource,
    pub rules: Vec<Rule>,
    pub id_path: Option<Path>,
    pub every: Duration,
    pub escalate_after: Duration,
}

#[derive(Debug)]
pub enum PollSource {
    LocationHeader(String),
    Read(Read),
}

#[derive(Debug)]
pub struct Target {
    pub read: Read,
    pub id_path: Option<Path>,
    /// The parts of the record whose change needs a new review. Empty means all.
    pub watch: Vec<Path>,
}
