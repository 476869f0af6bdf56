//! The exact request of an operation, and what it was prepared from.

use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::Inputs;
use super::progress::is_zero;
use crate::Random;
use crate::config::Config;
use crate::evidence::TargetRecord;
use crate::fingerprint::{Digest, Hasher};
use crate::id::random_uuid;

use crate::prepare::Request;
use crate::preview::Preview;
use crate::tool::{Approvers, Tool};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub tool_version: i32,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub secrets_version: i64,
    /// A marker for the upstream to keep, by which the record can be found again.
    pub reference: String,
    /// Ours, never the caller's: callers of different tenants may choose the same key.
    pub upstream_key: Uuid,
    #[serde(default, skip_serializing_if = "Inputs::is_empty")]
    pub inputs: Inputs,
    /// Nothing until what it depends on has been read.
    pub prepared: Option<Prepared>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prepared {
    /// Nothing for a bulk write whose items each have their own.
    pub request: Option<Request>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<TargetRecord>,
    /// Made only if a person is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    /// For a bulk write, the binding of all its items' plans.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<Digest>,
    /// Who may give the tool's own approval. Nothing if its rule has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approvers: Option<Approvers>,
}

impl Plan {
    pub(super) fn new(tool: &Tool, config: &Config, random: Random) -> Self {
        Self {
            tool_version: tool.version,
            secrets_version: config.secrets_version(tool),
            reference: format!("wg{:022x}", random() >> 40),
            upstream_key: random_uuid(random),
            inputs: Inputs::default(),
            prepared: None,
        }
    }

    /// The marker as 18 digits, for an upstream that keeps or searches only numbers.
    pub fn reference_digits(&self) -> String {
        let bits = self.reference.get(8..).and_then(|hex| u64::from_str_radix(hex, 16).ok()).unwrap_or(0);
        (100_000_000_000_000_000 + bits % 900_000_000_000_000_000).to_string()
    }

    pub fn request(&self) -> Option<&Request> {
        self.prepared.as_ref()?.request.as_ref()
    }

    pub fn target(&self) -> Option<&TargetRecord> {
        self.prepared.as_ref()?.target.as_ref()
    }

    pub fn approvers(&self) -> Option<Approvers> {
        self.prepared.as_ref()?.approvers
    }

    pub fn preview(&self) -> Option<&Preview> {
        self.prepared.as_ref()?.preview.as_ref()
    }

    /// Whether the tool and its secrets are still the ones that this was made under.
    pub fn is_current(&self, tool: &Tool, config: &Config) -> bool {
        self.tool_version == tool.version && self.secrets_version == config.secrets_version(tool)
    }

    /// What a person's approval is bound to. The parts are listed, so that a new field cannot move it.
    pub fn binding(&self) -> Digest {
        let parts = self.prepared.as_ref().map(|Prepared { request, target, preview, items, .. }| {
            let preview = preview.as_ref().map(|preview| (&preview.summary, preview.fields.text()));
            let request = request.as_ref().map(|request| (request.method, &request.url, &request.headers));
            json!([request, target.as_ref().map(|target| target.watched), preview, items])
        });
        let looked_up = Vec::from_iter(self.inputs.resolved.iter().map(|resolved| resolved.item.text()));
        let body = self.request().map_or(&[][..], |request| &request.body);
        Hasher::new("plan")
            .json(&json!([self.tool_version, self.secrets_version, parts, looked_up]))
            .bytes(body)
            .finish()
    }
}
