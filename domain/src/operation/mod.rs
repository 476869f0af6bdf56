//! An operation: one intended write, from the call to its outcome.
//!
//! It has three parts, which change at different rates and are stored apart. The [`Call`] is what
//! was asked. The [`Plan`] is the exact request, replaced only when a new approval is needed. The
//! [`Progress`] is moved by the [`machine`], and every move raises the revision by one.

mod approvals;
mod facts;
pub mod guard;
mod inputs;
mod item;
pub mod machine;
mod plan;
mod progress;
pub mod trail;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};

pub use approvals::{Approver, Signature};
pub use facts::Facts;
pub use inputs::{Inputs, Need, Resolved, Route};
pub use item::Item;
pub use plan::{Plan, Prepared};
pub use progress::*;

use crate::call::{Call, IdempotencyKey};
use crate::config::Config;
use crate::id::OperationId;
use crate::json::Json;
use crate::mail::File;
use crate::time::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    pub id: OperationId,
    pub revision: i32,
    pub call: Arc<Call>,
    pub plan: Arc<Plan>,
    pub progress: Progress,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr, VariantNames, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    NeedsSelection,
    NeedsConfirmation,
    Draft,
    Executing,
    Reconciling,
    Escalated,
    Completed,
    Rejected,
    Cancelled,
    Expired,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr, VariantNames, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Pending,
    Unknown,
    Saved,
    SavedUnverified,
    /// Some items of a bulk write were saved, and some failed.
    Partial,
    Failed,
}

impl Status {
    /// Whether it goes on without anyone's help.
    pub fn is_moving(self) -> bool {
        matches!(self, Self::Executing | Self::Reconciling)
    }
}

impl Outcome {
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Pending | Self::Unknown)
    }
}

/// What an operation is waiting in, where people may want to see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Queue {
    Selection,
    Review,
    Paused,
    Doubt,
    Escalation,
    /// An item that moves with its parent.
    Held,
    Draft,
}

impl Queue {
    /// A change of configuration makes these due ahead of their time.
    pub const WOKEN_BY_CONFIG: [Self; 3] = [Self::Selection, Self::Review, Self::Paused];
}

impl Operation {
    pub fn settlement(&self) -> Option<&Settlement> {
        match &self.progress.phase {
            Phase::Settled(settlement) => Some(settlement),
            _ => None,
        }
    }

    pub fn confirmation(&self) -> Option<&Confirmation> {
        match &self.progress.phase {
            Phase::Review(confirmation) => Some(confirmation),
            _ => None,
        }
    }

    pub fn selection(&self) -> Option<&Selection> {
        match &self.progress.phase {
            Phase::Selecting(selection) => Some(selection),
            _ => None,
        }
    }

    /// The call's, unless a reviewer has edited them.
    pub fn arguments(&self) -> &Json {
        self.plan.inputs.edited.as_ref().unwrap_or(&self.call.arguments)
    }

    /// The attachments that it has, or had before an edit.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.call.files.iter().flatten().chain(&self.plan.inputs.files)
    }

    pub fn file(&self, sha256: &str) -> Option<&File> {
        self.files().find(|file| file.sha256 == sha256)
    }

    /// The attachments that its arguments name.
    pub fn attached(&self) -> impl Iterator<Item = &File> {
        self.files().filter(|file| self.arguments().text().contains(&file.sha256))
    }

    /// What may be told of an email, by the evidence alone.
    pub fn report(&self) -> Option<&'static str> {
        self.call.files.as_ref()?;
        match (self.status(), self.outcome()) {
            (Status::Draft, _) => Some("Draft saved"),
            (_, Outcome::Saved | Outcome::SavedUnverified) => Some("Sent"),
            (_, Outcome::Unknown) => Some("Outcome unknown"),
            _ => None,
        }
    }

    pub fn status(&self) -> Status {
        let progress = &self.progress;
        match &progress.phase {
            Phase::Settled(settlement) => settlement.status,
            _ if progress.escalation.is_some() => Status::Escalated,
            Phase::Selecting(_) => Status::NeedsSelection,
            Phase::Review(_) => Status::NeedsConfirmation,
            Phase::Draft => Status::Draft,
            Phase::FollowingItems { .. } => Item::status_of_all(&progress.items),
            Phase::InDoubt { .. } => Status::Reconciling,
            Phase::Sending { .. } if progress.doubt.is_some() => Status::Reconciling,
            _ => Status::Executing,
        }
    }

    pub fn outcome(&self) -> Outcome {
        match (self.settlement(), self.status()) {
            (Some(settlement), _) => settlement.outcome,
            (None, Status::Reconciling | Status::Escalated) => Outcome::Unknown,
            (None, _) => Outcome::Pending,
        }
    }

    /// Whether it is a bulk write, made of items.
    pub fn is_parent(&self) -> bool {
        !self.progress.items.is_empty()
    }

    /// The bulk write that it is an item of.
    pub fn parent(&self) -> Option<OperationId> {
        match self.call.key {
            IdempotencyKey::Item { parent, .. } => Some(parent),
            _ => None,
        }
    }

    /// Why it failed, or is in doubt.
    pub fn trouble(&self) -> Option<&str> {
        let progress = &self.progress;
        let own = match self.outcome() {
            Outcome::Failed => self.settlement()?.reason.as_ref(),
            Outcome::Unknown => {
                progress.doubt.as_ref().map(|it| &it.reason).or(progress.escalation.as_ref().map(|it| &it.reason))
            }
            _ => return None,
        };
        let of_item = || {
            progress.items.iter().filter(|item| item.outcome == self.outcome()).find_map(|item| item.reason.as_ref())
        };
        own.or_else(of_item).map(String::as_str)
    }

    pub fn record_id(&self) -> Option<&str> {
        let known = match &self.progress.phase {
            Phase::Settled(settlement) => &settlement.record,
            Phase::Accepted { record, .. } | Phase::Verifying { record, .. } => record,
            _ => return self.plan.target()?.id.as_deref(),
        };
        known.id.as_deref()
    }

    /// When the worker must next look at it, if ever.
    pub fn due_at(&self) -> Option<Timestamp> {
        let progress = &self.progress;
        let next_read = progress.reads.as_ref().map(|reads| reads.next_at);
        let escalation = |at: Timestamp| progress.escalation.is_none().then_some(at);
        let timers = match &progress.phase {
            Phase::Selecting(selection) => [Some(selection.abandon_at), None, None],
            Phase::Held | Phase::Draft => [None; 3],
            Phase::Review(_) => [progress.review_deadline, None, None],
            Phase::Queued { send_at }
            | Phase::Paused { check_at: send_at }
            | Phase::FollowingItems { check_at: send_at, .. } => [Some(*send_at), None, None],
            Phase::Sending { lease_until, .. } => [Some(*lease_until), None, None],
            Phase::InDoubt { resend_at } => {
                [*resend_at, next_read, progress.doubt.as_ref().and_then(|doubt| escalation(doubt.escalate_at))]
            }
            Phase::Accepted { escalate_at, .. } => [next_read, escalation(*escalate_at), None],
            Phase::Preparing | Phase::Verifying { .. } | Phase::Settled(_) => [next_read, None, None],
        };
        timers.into_iter().flatten().min()
    }

    /// Whether its key, tool and secrets are still the ones that it was prepared under.
    pub fn is_current(&self, config: &Config) -> bool {
        config.live_keys.contains(&self.call.agent.key)
            && config.tools.get(&self.call.tool).is_some_and(|tool| self.plan.is_current(tool, config))
    }

    pub fn queue(&self) -> Option<Queue> {
        match self.progress.phase {
            _ if self.progress.escalation.is_some() => Some(Queue::Escalation),
            Phase::Selecting(_) => Some(Queue::Selection),
            Phase::Review(_) => Some(Queue::Review),
            Phase::Paused { .. } => Some(Queue::Paused),
            Phase::Held => Some(Queue::Held),
            Phase::Draft => Some(Queue::Draft),
            // It is the items that need attention.
            Phase::FollowingItems { .. } => None,
            _ => (self.outcome() == Outcome::Unknown).then_some(Queue::Doubt),
        }
    }

    pub fn is_doubted_since_restore(&self) -> bool {
        self.progress.doubt.as_ref().is_some_and(|doubt| doubt.is_restored)
    }

    /// Whether a send or a first read-back is under way, or a resend is about to be.
    pub fn is_busy(&self) -> bool {
        matches!(
            self.progress.phase,
            Phase::Sending { .. } | Phase::Verifying { .. } | Phase::InDoubt { resend_at: Some(_) }
        )
    }

    /// Settled, with nothing left for the worker or a person to do.
    pub fn is_closed(&self) -> bool {
        self.settlement().is_some() && self.progress.reads.is_none() && self.progress.escalation.is_none()
    }

    /// Closed, and no late answer or later read can change that. Only such a result may be cached.
    pub fn is_final(&self) -> bool {
        self.is_closed()
            && !self.is_parent()
            && self.progress.doubt.is_none()
            && self.outcome() != Outcome::SavedUnverified
    }
}
