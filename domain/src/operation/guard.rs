//! What happens when a call meets an earlier operation: under the same key, or with the same arguments.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Operation, Outcome, Status};
use crate::call::{GuardHash, IdempotencyKey, Origin};
use crate::fingerprint::Digest;
use crate::id::OperationId;
use crate::refusal::{Code, Refusal};
use crate::time::Timestamp;
use crate::tool::Tool;

/// A key that the tool derives is free again once its operation has failed.
pub fn frees_its_key(holder: &Operation) -> bool {
    matches!(holder.call.key, IdempotencyKey::Derived(_)) && holder.is_closed() && holder.outcome() == Outcome::Failed
}

/// What decides whether a call under a known key is answered with the operation.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct KeyUse {
    pub operation: OperationId,
    pub fingerprint: Digest,
    pub subject: String,
    /// Nothing while the operation is open.
    pub replay_until: Option<Timestamp>,
}

impl KeyUse {
    pub fn of(holder: &Operation) -> Self {
        let replay_until = holder.settlement().filter(|_| holder.is_closed()).map(|settlement| settlement.replay_until);
        Self {
            operation: holder.id,
            fingerprint: holder.call.fingerprint,
            subject: holder.call.subject().to_owned(),
            replay_until,
        }
    }

    pub fn check_replay(&self, fingerprint: Digest, subject: &str, now: Timestamp) -> Result<(), Refusal> {
        // Only a derived key is shared between subjects, who must not learn of each other's operations.
        if subject != self.subject {
            return Err(Refusal::new(
                Code::DuplicateSuspected,
                "This write has already been made, for someone else.",
                "Tell the user.",
            ));
        }
        if fingerprint != self.fingerprint {
            let hint = "To retry, send the first call's arguments. For another write, use a new key.";
            return Err(Refusal::new(
                Code::IdempotencyKeyReused,
                "This key was used with other arguments or another context.",
                hint,
            )
            .about(self.operation));
        }
        match self.replay_until {
            Some(until) if now >= until => Err(expired_key(self.operation)),
            _ => Ok(()),
        }
    }
}

pub fn expired_key(operation: OperationId) -> Refusal {
    let hint = "Read the operation to see how it ended. Use a new key only if another write is intended.";
    Refusal::new(
        Code::IdempotencyKeyExpired,
        "This key's result is no longer replayed, and the write is not run again.",
        hint,
    )
    .about(operation)
}

/// The guards of a call, from its arguments as they were sent: its own, or one for each item.
pub fn needed_by(tool: &Tool, subject: &str, arguments: &Value) -> Vec<GuardHash> {
    let arguments = tool.schema.with_defaults(arguments);
    match &tool.behavior.bulk {
        Some(bulk) => bulk
            .split(&arguments)
            .unwrap_or_default()
            .iter()
            .map(|(_, item)| GuardHash::of(tool, subject, item))
            .collect(),
        None => vec![GuardHash::of(tool, subject, &arguments)],
    }
}

/// Each of `guards`, with any other hash that an earlier version of the tool gave the same write.
pub fn aliases(
    guards: &[GuardHash],
    former: &[Arc<Tool>],
    subject: &str,
    arguments: &Value,
) -> Vec<(GuardHash, GuardHash)> {
    let then = former.iter().map(|tool| needed_by(tool, subject, arguments)).filter(|then| then.len() == guards.len());
    then.flat_map(|then| guards.iter().copied().zip(then)).filter(|(guard, alias)| guard != alias).collect()
}

/// The operations that hold the guards which a new call needs.
#[derive(Clone, Debug, Default)]
pub struct Rivals {
    pub holders: HashMap<GuardHash, Arc<Operation>>,
    /// The latest operation with the same arguments: the holder, or one under an earlier version.
    pub latest: HashMap<GuardHash, Arc<Operation>>,
    /// The operations that those refer to: see [`Rivals::relatives_of`].
    pub relatives: HashMap<OperationId, Arc<Operation>>,
    /// The one that the caller repeats on purpose.
    pub repeat_of: Option<OperationId>,
}

/// A guard that a new operation takes, and who had it.
#[derive(Debug)]
pub struct Claim {
    pub guard: GuardHash,
    pub displaces: Option<Arc<Operation>>,
}

pub(super) struct Duplicate<'a> {
    pub earlier: &'a Operation,
    pub refusal: Box<Refusal>,
}

impl Rivals {
    /// The bulk write that a holder is an item of, and the operation that it repeated.
    pub fn relatives_of(holder: &Operation) -> impl Iterator<Item = OperationId> {
        holder.parent().into_iter().chain(repeated_by(holder).map(|(id, _)| id))
    }

    /// Takes a guard that is free, has lapsed, or is held by what the caller repeats on purpose.
    pub(super) fn claim(&self, guard: GuardHash, now: Timestamp) -> Result<(Claim, Option<Origin>), Duplicate<'_>> {
        let claim = Claim { guard, displaces: self.holders.get(&guard).cloned() };
        let Some(holder) = self.latest.get(&guard) else { return Ok((claim, None)) };
        if holder.settlement().is_none() && holder.status() != Status::Draft {
            let hint = "Follow that operation. It cannot be repeated until it has settled.";
            return duplicate(holder, format!("The same write is under way as {}.", holder.id), hint);
        }
        // The call that completes a partial one may come much later, and must not repeat what was saved.
        let parent = holder.parent().and_then(|id| self.relatives.get(&id)).map(|parent| parent.outcome());
        let is_saved_part =
            holder.outcome() != Outcome::Failed && parent.is_some_and(|it| it == Outcome::Partial || !it.is_settled());
        let own = holder
            .settlement()
            .map(|it| (holder, if is_saved_part { it.guard_until.max(it.replay_until) } else { it.guard_until }));
        let inherited = repeated_by(holder).and_then(|(id, until)| Some((self.relatives.get(&id)?, until)));
        let Some((earlier, guarded_until)) = own.into_iter().chain(inherited).find(|(_, until)| now < *until) else {
            return Ok((claim, None));
        };

        let is_settled = |id| self.relatives.get(&id).is_none_or(|parent| parent.outcome().is_settled());
        let names = |it: &Operation| {
            self.repeat_of.is_some_and(|named| named == it.id || (Some(named) == it.parent() && is_settled(named)))
        };
        if names(holder) || names(earlier) {
            return Ok((claim, Some(Origin::Repeat { of: earlier.id, guarded_until })));
        }
        let detail = match earlier.status() {
            Status::Rejected => {
                format!("The same write was rejected as {}: {}", earlier.id, earlier.trouble().unwrap_or_default())
            }
            _ => format!("The same write was already made as {}.", earlier.id),
        };
        duplicate(
            earlier,
            detail,
            "If this is a retry, use that operation's result. To write again on purpose, name it in repeat_of.",
        )
    }
}

fn duplicate<'a, T>(earlier: &'a Operation, detail: String, hint: &str) -> Result<T, Duplicate<'a>> {
    Err(Duplicate {
        earlier,
        refusal: Box::new(Refusal::new(Code::DuplicateSuspected, detail, hint).about(earlier.id)),
    })
}

fn repeated_by(operation: &Operation) -> Option<(OperationId, Timestamp)> {
    operation.call.origin.as_ref()?.repeats()
}
