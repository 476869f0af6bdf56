//! What an envelope tells its caller to do next, and in which words.

use schemars::JsonSchema;
use serde::Serialize;

use crate::action::Action;
use crate::call::IdempotencyKey;
use crate::operation::{Operation, Outcome, Phase, Status};

const POLL_AFTER_MS: u64 = 1000;

/// What the caller should do now.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Next {
    pub action: Action,
    pub message: String,
    pub after_ms: Option<u64>,
}

pub fn next_action(operation: &Operation) -> Action {
    match (operation.status(), operation.outcome()) {
        (Status::NeedsSelection, _) => Action::Select,
        (Status::NeedsConfirmation, _) => Action::Wait,
        (Status::Executing | Status::Reconciling, _) => Action::Poll,
        (Status::Completed, Outcome::Saved) => Action::Continue,
        (Status::Completed, Outcome::SavedUnverified) => Action::LookUp,
        (Status::Completed, _) => Action::Fix,
        (Status::Draft | Status::Escalated | Status::Rejected | Status::Cancelled | Status::Expired, _) => Action::Stop,
    }
}

pub(super) fn next(operation: &Operation) -> Next {
    let action = next_action(operation);
    let resubmitted_as = operation.settlement().and_then(|settlement| settlement.resubmitted_as);
    let message = match (action, operation.outcome(), operation.record_id(), resubmitted_as) {
        (Action::Continue, ..) if operation.call.key == IdempotencyKey::None => "The data is here.",
        (Action::Fix, ..) if operation.call.key == IdempotencyKey::None => {
            "The read failed. It changed nothing, and is safe to make again."
        }
        (Action::Continue, ..) if operation.report().is_some() => "It was sent. Do not send it again.",
        (Action::Stop, Outcome::Pending, ..) => {
            "The draft is saved, and nothing was sent. Tell the user. To have it reviewed for sending, refresh this operation."
        }
        (Action::Select, ..) => "Show the user the options, and select the one that they choose.",
        (Action::Continue, _, Some(id), _) => {
            return Next { action, message: format!("It is saved as record {id}. Use this id."), after_ms: None };
        }
        (_, _, _, Some(id)) => {
            return Next {
                action,
                message: format!("It failed, and a reviewer has resubmitted it. Do not call again: follow {id}."),
                after_ms: None,
            };
        }
        (Action::Continue, ..) if operation.is_parent() => "Every item is saved. Use the record ids in `items`.",
        (Action::Continue, ..) => "It is saved.",
        (Action::Wait, ..) => {
            "Nothing has been sent. A person must approve it: tell the user, end your turn, and read this operation later."
        }
        (Action::Poll, Outcome::Unknown, ..) => {
            "It is not yet known whether it was saved, and Writgate is finding out. Do not write again: read this operation."
        }
        (Action::Poll, ..) if matches!(operation.progress.phase, Phase::Paused { .. }) => {
            "It is approved, and waits for writes to be resumed. Read this operation later."
        }
        (Action::Poll, ..)
            if operation.progress.items.iter().any(|item| item.is_replayed && item.outcome == Outcome::Pending) =>
        {
            "Some items are an earlier call's, which may be waiting for a person. Read this operation later."
        }
        (Action::Poll, ..) => "It is under way. Read this operation, or call again with the same key.",
        (Action::LookUp, ..) => "It was written, but could not be confirmed. Look the record up; do not write again.",
        (Action::Stop, Outcome::Unknown, ..) => {
            "It is not known whether it was saved, and a person has been asked. Do not write again: tell the user."
        }
        (Action::Stop, ..) => "It was never applied. Tell the user; do not try again unless they ask.",
        (_, Outcome::Partial, ..) => {
            "Some items were saved and some failed. Fix those, and call again with a new key: the saved ones are not repeated."
        }
        (Action::Fix | Action::RetrySameKey, ..) => "It had no effect. Fix the cause, and call again with a new key.",
    };
    Next { action, message: message.into(), after_ms: (action == Action::Poll).then_some(POLL_AFTER_MS) }
}
