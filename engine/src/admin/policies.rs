//! Changing the policies, and showing beforehand what the change would have done.

use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;
use writgate_domain::call::IdempotencyKey;
use writgate_domain::compile;
use writgate_domain::fingerprint::{Digest, Hasher};
use writgate_domain::id::OperationId;
use writgate_domain::json::without_bom;
use writgate_domain::policy::Policies;
use writgate_domain::preview::Disclosure;
use writgate_domain::text::shorten;
use writgate_domain::what_if::{Judgement, WhatIf};

use super::{Admin, Affects, Apply, diff};
use crate::error::{in_time, off_thread};
use crate::{Engine, Filter, Result};

const SOURCE: &str = "policies";
const RECENT: usize = 500;
/// An operation can hold megabytes, so only a few are in memory at once.
const READ_AT_ONCE: usize = 50;

#[derive(Serialize, JsonSchema)]
pub struct PolicyChange {
    /// How many the file has.
    pub policies: usize,
    pub diff: String,
    pub plan: Digest,
    /// How many recent writes a dry run judged.
    pub judged: usize,
    /// Those that the change would have treated differently, newest first.
    pub effects: Vec<PolicyEffect>,
}

#[derive(Serialize, JsonSchema)]
pub struct PolicyEffect {
    pub operation_id: OperationId,
    pub summary: String,
    pub now: Judgement,
    pub then: Judgement,
}

impl Engine {
    pub async fn policies_file(&self, admin: &Admin) -> Result<String> {
        let store = &admin.tenant.store;
        if let Some(typed) = in_time(store.source(SOURCE)).await? {
            return Ok(typed);
        }
        let stored = in_time(store.organisation()).await?.map(|row| serde_json::from_str(&row.policies)).transpose()?;
        Ok(diff::as_file(&stored.unwrap_or_default()))
    }

    /// Replaces the whole list.
    pub async fn put_policies(&self, admin: &Admin, file: Bytes, apply: Apply) -> Result<PolicyChange> {
        let checked = file.clone();
        let (stored, policies) = off_thread(move || {
            let stored = compile::check_policies(&checked)?;
            let policies = compile::load_policies(&stored, 1)?;
            Ok((stored, policies))
        })
        .await?;
        let (file, earlier) = (without_bom(&file), self.policies_file(admin).await?);
        let change = admin.tenant.begin_change().await?;
        let plan = Hasher::new(SOURCE).bytes(change.policies_version().to_be_bytes()).json(&stored).finish();
        apply.check(plan)?;
        let diff = diff::between(&earlier, &String::from_utf8_lossy(file));
        let answer = PolicyChange { policies: policies.list.len(), diff, plan, judged: 0, effects: Vec::new() };
        if apply.dry_run {
            drop(change);
            return with_effects(admin, policies, answer).await;
        }
        change.set_policies(&stored).await?;
        change.put_source(SOURCE, file).await?;
        self.finish(&admin.tenant, change, [admin.did("policies.changed", SOURCE, &answer.diff)], Affects::Everything)
            .await?;
        Ok(answer)
    }
}

async fn with_effects(admin: &Admin, proposed: Policies, mut answer: PolicyChange) -> Result<PolicyChange> {
    let (tenant, mut judges) = (&admin.tenant, [admin.config().policies.clone(), proposed].map(WhatIf::under));
    let recent = in_time(tenant.store.find_operations(&Filter::default(), None, None, RECENT)).await?;
    for ids in recent.rchunks(READ_AT_ONCE) {
        let mut writes = Vec::new();
        for operation in in_time(tenant.store.operations_by_id(ids.iter().copied())).await? {
            // Policies judge a bulk write as a whole.
            if operation.parent().is_none() && operation.call.key != IdempotencyKey::None {
                let tool =
                    in_time(tenant.tool_version(&admin.snapshot, &operation.call.tool, operation.plan.tool_version))
                        .await?;
                writes.push((operation, tool));
            }
        }
        (judges, answer) = off_thread(move || {
            answer.judged += writes.len();
            for (operation, tool) in writes {
                let [now, then] = judges.each_mut().map(|judge| judge.judge(&operation, &tool));
                if now != then {
                    let summary = shorten(&Disclosure::summary(&operation, &tool), 160).into();
                    answer.effects.push(PolicyEffect { operation_id: operation.id, summary, now, then });
                }
            }
            Ok((judges, answer))
        })
        .await?;
    }
    answer.effects.reverse();
    Ok(answer)
}
