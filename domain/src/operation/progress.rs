//! The changing state of an operation. It is stored as JSON, so its names are part of the format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::trail::Actor;
use super::{Item, Outcome, Route, Signature, Status};
use crate::evidence::{Leads, Offer, Record};
use crate::fingerprint::Digest;
use crate::id::{AttemptId, ConfirmationId, OperationId};
use crate::json::Json;
use crate::mail::Question;
use crate::policy::Ruling;
use crate::time::Timestamp;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub phase: Phase,
    /// Set once a person has been asked. From then on, no rule can approve in their place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review_deadline: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// The approvals given so far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signatures: Vec<Signature>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub editors: Vec<Actor>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruling: Option<Ruling>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub recoveries: u32,
    pub attempts: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_sent_at: Option<Timestamp>,
    /// Stays after settling, as the record of which attempts a late answer could belong to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
    /// Set once the upstream has acknowledged the write, while reads still follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leads: Option<Leads>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<Reads>,
    /// A later version of the tool, whose reads a reviewer chose to use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reader_version: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escalation: Option<Escalation>,
    /// The person who has said that they are finding out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    /// Of a bulk write, in the order of the call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Item>,
    /// The group or link of an email that is being read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asking: Option<Question>,
    /// It was a draft, and has been brought back to be sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_revived: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// What the request is made from is being read, or its target once more before sending.
    #[default]
    Preparing,
    /// A dependency offers a choice.
    Selecting(Box<Selection>),
    /// Prepared, and waiting for a person.
    Review(Confirmation),
    /// An email that is kept, and waits for nothing.
    Draft,
    /// Approved, and known not to have been applied.
    Queued {
        send_at: Timestamp,
    },
    /// The same, but held by the pause switch.
    Paused {
        check_at: Timestamp,
    },
    /// Bytes may be on their way. Only an answer or the end of the lease leads out of here.
    Sending {
        attempt: AttemptId,
        lease_until: Timestamp,
    },
    /// An attempt may or may not have been applied.
    InDoubt {
        resend_at: Option<Timestamp>,
    },
    /// The upstream is still working on it.
    Accepted {
        attempt: AttemptId,
        record: Record,
        escalate_at: Timestamp,
    },
    /// Written, and being read back for the first time.
    Verifying {
        record: Record,
        evidence: Evidence,
    },
    /// An item whose bulk write has not yet let it go.
    Held,
    /// A bulk write whose items are on their own ways.
    FollowingItems {
        since: Timestamp,
        check_at: Timestamp,
    },
    Settled(Box<Settlement>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confirmation {
    pub id: ConfirmationId,
    pub expires_at: Timestamp,
    /// Of the plan that is shown for approval.
    pub binding: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    Rule,
    Person { by: Actor, binding: Digest },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    /// The attempts that may have been applied.
    pub attempts: Vec<AttemptId>,
    pub reason: String,
    pub escalate_at: Timestamp,
    pub last_attempt_ended_at: Timestamp,
    /// The upstream said that it took the write, which may therefore land at any time.
    pub was_acknowledged: bool,
    /// The ledger was restored from a backup, so there may be attempts that it has forgotten.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_restored: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reads {
    pub next_at: Timestamp,
    pub count: u32,
    pub mismatches: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Escalation {
    pub reason: String,
    pub opened_at: Timestamp,
    pub runbook: Option<String>,
    /// No evidence closes it, only a person.
    pub is_alarm: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub by: Actor,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    Response,
    ReadBack,
    Poll,
    LookUp,
    Reviewer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settlement {
    pub status: Status,
    pub outcome: Outcome,
    pub evidence: Option<Evidence>,
    pub record: Record,
    pub at: Timestamp,
    pub replay_until: Timestamp,
    /// Until when the same write is refused under a new key.
    pub guard_until: Timestamp,
    /// Why it failed, or the note of the person who settled it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Actor>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resubmitted_as: Option<OperationId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// When the deletion became known.
    pub deleted_at: Timestamp,
    pub record: Option<Json>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub id: String,
    pub route: Route,
    pub expires_at: Timestamp,
    pub abandon_at: Timestamp,
    /// Each under the id that the agent sees.
    pub options: Vec<(String, Offer)>,
}

pub(super) fn is_zero<N: Default + PartialEq>(count: &N) -> bool {
    *count == N::default()
}
