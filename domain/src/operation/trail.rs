//! What happened to an operation, in order.
//!
//! The first and last entries are derived from the operation itself, and only what lies between is
//! stored. So a write that a rule approves and the upstream saves stores no entry at all.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Evidence, Operation, Outcome, Settlement, Status};
use crate::as_text::AsText;
use crate::call::Origin;
use crate::schemas::written_as;
use crate::time::Timestamp;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    Writgate,
    /// By the key's name.
    Key(String),
    /// By email address.
    Member(String),
    /// An end user, as a host names them.
    User(String),
}

written_as!(AsText<Actor>, {"type": "string"});

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Writgate => f.write_str("writgate"),
            Self::Key(name) => write!(f, "key {name}"),
            Self::User(name) => write!(f, "user {name}"),
            Self::Member(email) => f.write_str(email),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(rename = "EventKind")]
pub enum Kind {
    Received,
    SelectionRequested,
    Selected,
    ConfirmationRequested,
    Edited,
    Drafted,
    Approved,
    Queued,
    Paused,
    Sent,
    NotApplied,
    InDoubt,
    Accepted,
    Written,
    Read,
    LateEvidence,
    Rechecked,
    Escalated,
    Owned,
    Settled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    pub kind: Kind,
    pub actor: Actor,
    pub detail: String,
}

/// An entry as the API gives it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Event")]
pub struct Shown {
    at: AsText<Timestamp>,
    kind: Kind,
    actor: AsText<Actor>,
    detail: String,
}

impl From<Entry> for Shown {
    fn from(Entry { at, kind, actor, detail }: Entry) -> Self {
        Self { at: AsText(at), kind, actor: AsText(actor), detail }
    }
}

/// The whole trail, from the entries that were stored with each revision.
pub fn assemble(operation: &Operation, stored: Vec<(i32, Vec<Entry>)>) -> Vec<Entry> {
    let call = &operation.call;
    let detail = match &call.origin {
        None => format!("Called {}.", call.tool),
        Some(Origin::Repeat { of, .. }) => format!("Called {} to repeat {of} on purpose.", call.tool),
        Some(Origin::Resubmission { of, .. }) => {
            format!("Resubmitted by a reviewer, after {of} was found to have failed.")
        }
    };
    let mut trail =
        vec![Entry { at: call.at, kind: Kind::Received, actor: Actor::Key(call.agent.name.clone()), detail }];
    if stored.first().is_none_or(|(revision, _)| *revision > 1) {
        trail.extend(plain_start(call.at));
    }
    trail.extend(stored.into_iter().flat_map(|(_, entries)| entries));
    if let Some(settlement) = operation.settlement() {
        // Late evidence and later reads come after it.
        let after = trail.iter().rev().take_while(|entry| entry.at > settlement.at).count();
        trail.insert(trail.len() - after, of_settlement(settlement));
    }
    trail
}

/// What people and keys decided in one revision, each under the name that the audit trail gives it.
pub fn decisions(before: Option<&Operation>, after: &Operation, entries: &[Entry]) -> Vec<(&'static str, Entry)> {
    let ending = |status: Status| if status == Status::Completed { "resolved" } else { status.into() };
    let is_new = |settlement: &&Settlement| {
        before.and_then(Operation::settlement).is_none_or(|it| it.at != settlement.at || it.by != settlement.by)
    };
    let ended =
        after.settlement().filter(|it| it.by.is_some()).filter(is_new).map(|it| (ending(it.status), of_settlement(it)));
    // An earlier ending is written out when it is replaced, and a refresh decides nothing.
    let is_decision = |entry: &&Entry| {
        entry.actor != Actor::Writgate
            && !matches!(
                entry.kind,
                Kind::Settled | Kind::ConfirmationRequested | Kind::SelectionRequested | Kind::Read
            )
    };
    entries.iter().filter(is_decision).map(|entry| (entry.kind.into(), entry.clone())).chain(ended).collect()
}

pub(super) const APPROVED_BY_RULE: &str = "Approved by the tool's standing rule.";

pub(super) fn of_attempt(number: u32) -> String {
    format!("Attempt {number} began.")
}

/// How an operation began if its first revision stored no entries.
pub(super) fn plain_start(at: Timestamp) -> [Entry; 2] {
    [(Kind::Approved, APPROVED_BY_RULE.into()), (Kind::Sent, of_attempt(1))].map(|(kind, detail)| Entry {
        at,
        kind,
        actor: Actor::Writgate,
        detail,
    })
}

pub(super) fn of_settlement(settlement: &Settlement) -> Entry {
    Entry {
        at: settlement.at,
        kind: Kind::Settled,
        actor: settlement.by.clone().unwrap_or(Actor::Writgate),
        detail: settlement.in_words(),
    }
}

impl Settlement {
    pub fn in_words(&self) -> String {
        let ending = match (self.status, self.outcome) {
            (Status::Rejected, _) => "Rejected",
            (Status::Cancelled, _) => "Cancelled",
            (Status::Expired, _) => "Expired",
            (_, Outcome::Saved) => "Saved",
            (_, Outcome::SavedUnverified) => "Saved but not verified",
            (_, Outcome::Partial) => "Partly saved",
            _ => "Failed",
        };
        let record = self.record.id.as_ref().map(|id| format!(" as record {id}"));
        let evidence = self.evidence.map(|evidence| match evidence {
            Evidence::Response => ", by the upstream's answer",
            Evidence::ReadBack => ", by reading it back",
            Evidence::Poll => ", by polling",
            Evidence::LookUp => ", by a look-up",
            Evidence::Reviewer => ", by a reviewer's finding",
        });
        let reason = self.reason.as_ref().map(|reason| format!(" {reason}"));
        format!("{ending}{}{}.{}", record.unwrap_or_default(), evidence.unwrap_or_default(), reason.unwrap_or_default())
    }
}
