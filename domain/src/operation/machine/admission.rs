//! The first revision of an operation, and of each item of a bulk one.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::{Step, Turn, World};
use crate::call::{Call, GuardHash, IdempotencyKey, Origin};
use crate::fingerprint::fingerprint;
use crate::id::OperationId;
use crate::json::Json;
use crate::operation::guard::{Claim, Rivals};
use crate::operation::{Item, Operation, Phase, Plan, Progress, trail};
use crate::refusal::{Code, Refusal};
use crate::tool::Bulk;
use crate::value::effort::metered;

/// `arguments` have passed the tool's schema. `rivals` is what is known of the guards' holders: if
/// there are others, the commit fails, and the call is admitted again with them.
pub fn admit(id: OperationId, call: Call, arguments: &Value, rivals: &Rivals, world: World) -> Result<Step, Refusal> {
    metered(|| first_step(id, call, arguments, rivals, world))
}

fn first_step(
    id: OperationId,
    mut call: Call,
    arguments: &Value,
    rivals: &Rivals,
    world: World,
) -> Result<Step, Refusal> {
    let needs_a_person = matches!(call.origin, Some(Origin::Resubmission { .. }));
    if world.config.pause.holds(&call.tool) && world.tool.is_write() && !needs_a_person {
        let hint = "Tell the user. Once the pause is lifted, call again with the same key.";
        return Err(Refusal::new(Code::Paused, "An administrator has paused these writes.", hint));
    }
    if world.has_context_moved {
        return Err(Refusal::new(
            Code::AuthRequired,
            "A newer token has given this session another context.",
            "Use the newer token.",
        ));
    }
    let mut turn = match &world.tool.behavior.bulk {
        Some(bulk) => Turn::begin(id, call, None, world).with_items(bulk, arguments, rivals)?,
        None if !world.tool.is_write() => Turn::begin(id, call, None, world),
        None if world.tool.mail.is_some() && arguments["action"] == "draft" => Turn::begin(id, call, None, world),
        None => {
            let (claim, origin) = rivals
                .claim(GuardHash::of(world.tool, call.subject(), arguments), world.now)
                .map_err(|duplicate| *duplicate.refusal)?;
            match &mut call.origin {
                Some(Origin::Resubmission { repeats, .. }) => *repeats = origin.and_then(|it| it.repeats()),
                other => *other = origin,
            }
            Turn::begin(id, call, Some(claim), world)
        }
    };
    turn.operation.progress.review_deadline = needs_a_person.then(|| world.now + world.tool.behavior.review.within);
    turn.begin_plan(arguments)?;
    if turn.entries == trail::plain_start(turn.operation.call.at) {
        turn.entries.clear();
    }
    Ok(turn.finish())
}

impl<'a> Turn<'a> {
    fn begin(id: OperationId, call: Call, claim: Option<Claim>, world: World<'a>) -> Self {
        let plan = Arc::new(Plan::new(world.tool, world.config, world.random));
        let operation = Operation { id, revision: 0, call: Arc::new(call), plan, progress: Progress::default() };
        Self { claim, ..Self::new(operation, world) }
    }

    /// An item that is guarded gets no operation of its own: the earlier one stands in its place.
    fn with_items(mut self, bulk: &Bulk, arguments: &Value, rivals: &Rivals) -> Result<Self, Refusal> {
        let (parent, world) = (self.operation.id, self.world);
        let mut guards = HashSet::new();
        for (index, (key, arguments)) in bulk.split(arguments)?.into_iter().enumerate() {
            let guard = GuardHash::of(world.tool, self.operation.call.subject(), &arguments);
            if !guards.insert(guard) {
                return Err(Refusal::invalid_input(format!(
                    "{}[{index}] is the same write as an earlier item.",
                    bulk.items_path
                )));
            }
            let item = match rivals.claim(guard, world.now) {
                Err(duplicate) => Item::of(key, duplicate.earlier, true),
                Ok((claim, origin)) => {
                    let call = Call {
                        tool: self.operation.call.tool.clone(),
                        key: IdempotencyKey::Item { parent, key: key.clone() },
                        arguments: Json::of(&arguments),
                        fingerprint: fingerprint(&arguments),
                        agent: self.operation.call.agent.clone(),
                        at: self.operation.call.at,
                        reason: None,
                        metadata: None,
                        origin,
                        user: self.operation.call.user.clone(),
                        files: None,
                        traceparent: self.operation.call.traceparent.clone(),
                    };
                    let mut turn = Self::begin(parent.of_item(index), call, Some(claim), world);
                    turn.enter(Phase::Held);
                    turn.note(trail::Kind::Queued, format!("It is item {} of {parent}.", index + 1));
                    let item = Item::of(key, &turn.operation, false);
                    self.items.push(turn);
                    item
                }
            };
            self.operation.progress.items.push(item);
        }
        Ok(self)
    }
}
