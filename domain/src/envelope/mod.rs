//! An operation as its caller sees it: the outcome, and what to do next.

mod advice;

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

pub use self::advice::{Next, next_action};
pub use crate::action::Action;
pub use crate::as_text::AsText;
use crate::call::{IdempotencyKey, Origin};
use crate::id::{ConfirmationId, OperationId};
use crate::json::Json;
use crate::operation::{self, Evidence, Operation, Outcome, Phase, Queue, Status};
use crate::policy::Demand;
use crate::time::Timestamp;

/// Fields that do not apply are null or absent.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Envelope {
    /// Null for a read that was not stored.
    pub id: Option<OperationId>,
    pub tool: String,
    pub idempotency_key: Option<String>,
    /// This answers a retry.
    pub replayed: bool,
    /// A person has changed the arguments.
    pub edited: bool,
    pub status: Status,
    /// Null for a read that succeeded.
    pub outcome: Option<Outcome>,
    pub evidence: Option<Evidence>,
    /// For an email: `Draft saved`, `Sent` or `Outcome unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<&'static str>,
    pub next: Next,
    pub record_id: Option<String>,
    /// The upstream's record, never an echo of the request.
    pub data: Option<Json>,
    pub error: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Item>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_of: Option<OperationId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<Confirmation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selection: Option<Selection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escalation: Option<Escalation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resubmitted_as: Option<OperationId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resubmission_of: Option<OperationId>,
    /// When the result stops being replayed.
    pub key_expires_at: Option<AsText<Timestamp>>,
    pub metadata: Option<Json>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Failure {
    pub code: &'static str,
    pub message: String,
}

/// One item of a bulk write, which is an operation of its own.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "BulkItem")]
pub struct Item {
    pub id: OperationId,
    pub key: String,
    pub outcome: Outcome,
    pub record_id: Option<String>,
    pub error: Option<Failure>,
    pub replayed: bool,
}

/// Of a deletion.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Receipt {
    pub record_id: Option<String>,
    pub deleted_at: AsText<Timestamp>,
    pub record: Option<Json>,
}

/// The approval that a prepared write waits for.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Confirmation {
    pub id: ConfirmationId,
    pub expires_at: AsText<Timestamp>,
    pub summary: String,
    pub preview: Json,
    pub url: String,
    pub approvals: Approvals,
    /// Those that hold it, and why.
    pub policies: Vec<Demand>,
}

/// A choice that the user must make before the write is prepared.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Selection {
    pub id: String,
    pub expires_at: AsText<Timestamp>,
    pub options: Vec<Choice>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Choice {
    pub id: String,
    pub label: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Approvals {
    pub needed: u32,
    pub by: Vec<String>,
    pub group: Option<String>,
}

/// Why a person has been asked to find out what happened.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Escalation {
    pub reason: String,
    pub opened_at: AsText<Timestamp>,
    pub reference: String,
    #[schemars(with = "String", extend("format" = "uuid"))]
    pub upstream_key: Uuid,
    pub runbook: Option<String>,
    pub owner: Option<String>,
}

impl Envelope {
    /// `public_url` is where people reach the dashboard, with no slash at its end.
    pub fn of(operation: &Operation, public_url: &str) -> Self {
        let (call, plan, settlement) = (&operation.call, &operation.plan, operation.settlement());
        let is_read = call.key == IdempotencyKey::None;
        let record = settlement.map(|settlement| settlement.record.clone()).unwrap_or_default();
        Self {
            id: Some(operation.id),
            tool: call.tool.clone(),
            idempotency_key: (!is_read).then(|| call.key.text().to_owned()),
            replayed: false,
            edited: plan.inputs.edited.is_some(),
            status: operation.status(),
            outcome: Some(operation.outcome()).filter(|outcome| !is_read || *outcome != Outcome::Saved),
            evidence: settlement.and_then(|settlement| settlement.evidence),
            report: operation.report(),
            next: advice::next(operation),
            error: failure(operation.status(), operation.outcome(), operation.trouble()),
            items: items(operation),
            item_of: operation.parent(),
            receipt: settlement.and_then(|settlement| settlement.receipt.as_ref()).map(|receipt| Receipt {
                record_id: record.id.clone(),
                deleted_at: AsText(receipt.deleted_at),
                record: receipt.record.clone(),
            }),
            record_id: record.id,
            data: record.data,
            confirmation: operation.confirmation().zip(plan.preview()).map(|(confirmation, preview)| Confirmation {
                id: confirmation.id,
                expires_at: AsText(confirmation.expires_at),
                summary: preview.summary.clone(),
                preview: preview.fields.clone(),
                url: format!("{public_url}/operations/{}", operation.id),
                approvals: Approvals {
                    needed: operation.progress.signatures.len() as u32 + operation.approvals_lacking(),
                    by: operation.progress.signatures.iter().map(|signature| signature.by.actor.to_string()).collect(),
                    group: operation.demands().iter().find_map(|demand| demand.quorum.group.clone()),
                },
                policies: operation.demands().to_vec(),
            }),
            selection: operation.selection().map(|selection| Selection {
                id: selection.id.clone(),
                expires_at: AsText(selection.expires_at),
                options: selection
                    .options
                    .iter()
                    .map(|(id, offer)| Choice {
                        id: id.clone(),
                        label: offer.label.clone().unwrap_or_else(|| id.clone()),
                    })
                    .collect(),
            }),
            escalation: escalation(operation),
            resubmitted_as: settlement.and_then(|settlement| settlement.resubmitted_as),
            resubmission_of: match call.origin {
                Some(Origin::Resubmission { of, .. }) => Some(of),
                _ => None,
            },
            key_expires_at: settlement.map(|settlement| AsText(settlement.replay_until)),
            metadata: call.metadata.clone(),
        }
    }

    /// The status with which a call is answered.
    pub fn http_status(&self) -> u16 {
        match self.outcome {
            Some(Outcome::Pending | Outcome::Unknown) => 202,
            Some(Outcome::Failed) => 424,
            Some(Outcome::Saved | Outcome::SavedUnverified | Outcome::Partial) | None => 200,
        }
    }
}

fn failure(status: Status, outcome: Outcome, reason: Option<&str>) -> Option<Failure> {
    let code = match (status, outcome) {
        (_, Outcome::Unknown) => "TOOL_EXECUTION_UNCERTAIN",
        (Status::Rejected, _) => "OPERATION_REJECTED",
        (Status::Cancelled, _) => "OPERATION_CANCELLED",
        (Status::Expired, _) => "OPERATION_EXPIRED",
        (_, Outcome::Failed) => "TOOL_EXECUTION_FAILED",
        _ => return None,
    };
    Some(Failure { code, message: reason.unwrap_or_default().to_owned() })
}

fn escalation(operation: &Operation) -> Option<Escalation> {
    let (reason, opened_at, runbook) = match (&operation.progress.escalation, &operation.progress.phase) {
        (Some(own), _) => (own.reason.clone(), own.opened_at, own.runbook.clone()),
        (None, Phase::FollowingItems { since, .. }) if operation.status() == Status::Escalated => {
            ("A person must settle each item whose outcome is unknown.".into(), *since, None)
        }
        _ => return None,
    };
    let plan = &operation.plan;
    Some(Escalation {
        reason,
        opened_at: AsText(opened_at),
        reference: plan.reference.clone(),
        upstream_key: plan.upstream_key,
        runbook,
        owner: operation.progress.owner.as_ref().map(|owner| owner.by.to_string()),
    })
}

fn items(parent: &Operation) -> Vec<Item> {
    // Items that are still held by a request in doubt are as much in doubt as it is.
    let holds_doubt = matches!(parent.queue(), Some(Queue::Doubt | Queue::Escalation));
    let show = |item: &operation::Item| {
        let (outcome, reason) = if holds_doubt && !item.is_replayed {
            (Outcome::Unknown, parent.trouble())
        } else {
            (item.outcome, item.reason.as_deref())
        };
        let error = failure(item.status, outcome, reason);
        Item {
            id: item.id,
            key: item.key.clone(),
            outcome,
            record_id: item.record_id.clone(),
            error,
            replayed: item.is_replayed,
        }
    };
    parent.progress.items.iter().map(show).collect()
}
