//! Reads what an upstream said, and says no more than that proves.
//!
//! Conditions see the answer as it came. Whatever leaves this module, to be stored or shown, has had
//! secrets and private fields removed.

mod answer;
mod mcp;
mod options;
mod private_inputs;
mod reads;
mod write;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use answer::Answer;
pub use mcp::McpAnswer;
pub use options::Offer;
pub use reads::judge_read;
pub use write::judge_write;

use crate::fingerprint::Digest;
use crate::json::Json;

/// Each send ends in one of these ways.
#[expect(clippy::large_enum_variant, reason = "nearly every send is answered, so a box would only add work")]
pub enum Exchange {
    /// Nothing reached the upstream. If it `is_final`, trying again would not help.
    NotSent {
        reason: String,
        is_final: bool,
    },
    Answered(Answer),
    InDoubt {
        reason: String,
    },
}

/// What became of one attempt to write.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// `is_complete` is false if the record's id should be known and is not.
    Saved {
        record: Record,
        is_complete: bool,
        leads: Leads,
    },
    /// The upstream has taken the write and will finish it later.
    Accepted {
        record: Record,
        leads: Leads,
    },
    /// It has taken the write, and there is no way to follow it to its end.
    Unfinished {
        reason: String,
        needs_a_person: bool,
    },
    /// Not applied, and it would be refused again.
    Failed {
        reason: String,
        is_conclusive: bool,
    },
    /// Not applied, because a value that it looked up is no longer good.
    Stale {
        reason: String,
    },
    /// Not applied, and worth another try.
    Retry {
        reason: String,
        is_conclusive: bool,
        after: Option<Duration>,
    },
    Unknown {
        reason: String,
        after: Option<Duration>,
    },
    /// For a bulk write in one request: one for each item that was sent, in order.
    Items(Vec<Verdict>),
}

impl Verdict {
    pub fn not_sent(reason: impl Into<String>) -> Self {
        Self::Retry { reason: reason.into(), is_conclusive: false, after: None }
    }
}

/// The upstream's record, as agents may see it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: Option<String>,
    pub data: Option<Json>,
}

/// What a write's answer leaves for the reads that follow it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Leads {
    pub response: Option<Json>,
    pub poll_url: Option<String>,
}

/// Why the upstream is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Dependency,
    /// The read that a read-only tool is.
    Result,
    Target,
    /// The members of an email's group, or the readers of a document that it links to.
    Audience,
    Poll,
    Verify,
    LookUp,
}

/// What one read showed.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Offers(Vec<Offer>),
    Target(TargetRecord),
    Listed(Vec<String>),
    Saved(Record),
    Failed {
        reason: String,
        is_conclusive: bool,
    },
    /// A whole list, without the record. It proves something only once no request can still land.
    Absent,
    /// The record is not as it should be, or the upstream says that it does not know.
    Differs(String),
    /// A person must see this, whatever else is tried.
    Alarming(String),
    Nothing {
        reason: String,
        after: Option<Duration>,
    },
}

impl Finding {
    /// For a finding that settles nothing: what to note, and how long the upstream asks us to wait.
    pub fn into_reason(self) -> (String, Option<Duration>) {
        match self {
            Self::Nothing { reason, after } => (reason, after),
            Self::Failed { reason, .. } | Self::Differs(reason) | Self::Alarming(reason) => (reason, None),
            Self::Offers(_) | Self::Target(_) | Self::Listed(_) | Self::Saved(_) | Self::Absent => {
                ("The answer does not settle it.".into(), None)
            }
        }
    }
}

/// The record that a write is about to change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetRecord {
    pub id: Option<String>,
    /// With its private fields, which requests may use.
    pub record: Json,
    pub headers: Json,
    /// Of the parts whose change needs a new review.
    pub watched: Digest,
}
