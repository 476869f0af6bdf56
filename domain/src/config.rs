//! An organisation's configuration, as far as the rules depend on it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::id::KeyId;
use crate::policy::Policies;
use crate::tool::Tool;

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub tools: BTreeMap<String, Arc<Tool>>,
    /// The epoch at which each secret last changed.
    pub secret_versions: HashMap<String, i64>,
    pub live_keys: HashSet<KeyId>,
    pub pause: Pause,
    pub policies: Policies,
}

impl Config {
    /// Moves whenever any secret of the tool changes.
    pub fn secrets_version(&self, tool: &Tool) -> i64 {
        tool.secrets.iter().filter_map(|name| self.secret_versions.get(name)).copied().max().unwrap_or(0)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pause {
    pub everything: bool,
    pub tools: BTreeSet<String>,
}

impl Pause {
    pub fn holds(&self, tool: &str) -> bool {
        self.everything || self.tools.contains(tool)
    }
}

/// The tools that a key may use: all, or those that match a pattern such as `refund_*`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct ToolScope(pub Option<Vec<String>>);

impl ToolScope {
    /// Whether it is a tool's id, or one with `*` in it.
    pub fn is_pattern(text: &str) -> bool {
        is_name(&text.replace('*', "_"))
    }

    pub fn includes(&self, tool: &str) -> bool {
        let matches = |pattern: &String| {
            pattern == tool || (pattern.contains('*') && wildmatch::WildMatch::new(pattern).matches(tool))
        };
        self.0.as_ref().is_none_or(|patterns| patterns.iter().any(matches))
    }
}

/// Tools, upstreams and secrets are named with 1 to 64 letters, digits, `_` and `-`.
pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
