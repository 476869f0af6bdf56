//! Finds the operation that a call is a retry of, in the cache or the ledger, and those in its way.

use std::sync::Arc;

use writgate_domain::call::KeyHash;
use writgate_domain::operation::Operation;
use writgate_domain::operation::guard::{self, KeyUse, Rivals};
use writgate_domain::refusal::Refusal;
use writgate_domain::tool::Tool;

use super::submit::{Reply, Submission};
use crate::access::Principal;
use crate::cache::{CachedResult, ResultName};
use crate::store::Holder;
use crate::{Engine, Result, now};

fn result_name(caller: &Principal, key: KeyHash) -> ResultName {
    ResultName { tenant: caller.tenant.id, era: caller.snapshot.era(), key }
}

impl Engine {
    /// Keeps a replay for the next retry, if nothing can change it.
    pub(super) fn cache_replay(&self, caller: &Principal, operation: &Operation, reply: &Reply) {
        if operation.is_final()
            && !guard::frees_its_key(operation)
            && let Some(key) = operation.call.key.hash(&operation.call.tool, operation.call.subject())
        {
            let (key_use, envelope) = (KeyUse::of(operation), reply.envelope.clone());
            let cached = CachedResult { key_use, http_status: reply.http_status, envelope };
            self.shared.cache.keep_result(result_name(caller, key), &cached);
        }
    }
}

impl Submission {
    /// Notes whether this process has met the key before. Only then is the cache asked.
    pub(super) async fn find_cached(&mut self) -> Result<Option<Reply>> {
        let (cache, key) = (&self.engine.shared.cache, self.tool().and_then(|tool| self.key_hash_under(tool)));
        let Some(key) = key.filter(|key| cache.has_seen(self.caller.tenant.id, *key)) else { return Ok(None) };
        self.is_seen = true;
        let Some(cached) = cache.result(result_name(&self.caller, key)).await else { return Ok(None) };
        cached.key_use.check_replay(self.fingerprint, self.subject(), now())?;
        Ok(Some(Reply { http_status: cached.http_status, is_replay: true, envelope: cached.envelope.clone() }))
    }

    fn key_hash_under(&self, tool: &Tool) -> Option<KeyHash> {
        self.key_under(tool).ok().filter(|_| tool.is_write())?.hash(&self.tool_id, self.subject())
    }

    /// Reads the ledger first if the call may be a retry, or if no conflict would show that it is.
    pub(super) async fn find_early(&mut self) -> Result<Option<Arc<Operation>>> {
        let Some(tool) = self.tool() else { return Ok(None) };
        let (former, arguments) =
            (self.caller.tenant.former_tools(&self.caller.snapshot, &self.tool_id).await?, &self.body.arguments);
        let had_other_hashes = former.iter().any(|then| {
            self.key_hash_under(then) != self.key_hash_under(tool)
                || guard::needed_by(then, self.subject(), arguments)
                    != guard::needed_by(tool, self.subject(), arguments)
        });
        if had_other_hashes || self.is_seen { Box::pin(self.find(had_other_hashes)).await } else { Ok(None) }
    }

    /// Finds out why a call was refused or not applied. Nothing means that it is worth another round.
    pub(super) async fn look_into(&mut self, refusal: Option<Refusal>) -> Result<Option<Arc<Operation>>> {
        let has_config_moved = self.caller.catch_up().await?;
        let refusal = refusal.filter(|_| !has_config_moved);
        self.full_budgets.retain(|_| !has_config_moved);
        match (self.find(refusal.is_none()).await?, refusal) {
            (None, Some(refusal)) => Err(refusal.into()),
            (known, _) => Ok(known),
        }
    }

    /// The operation that this call is a retry of, under the tool's key or one that it had before.
    async fn find(&mut self, with_rivals: bool) -> Result<Option<Arc<Operation>>> {
        let tenant = Arc::clone(&self.caller.tenant);
        let former = tenant.former_tools(&self.caller.snapshot, &self.tool_id).await?;
        // Read before the key, so that a twin which lands in between is replayed and not taken for a duplicate.
        if let Some(tool) = self.tool().filter(|_| with_rivals) {
            self.rivals = Rivals {
                repeat_of: self.body.repeat_of,
                ..tenant.rivals(tool, &former, self.subject(), &self.body.arguments).await?
            };
        }
        let mut keys =
            Vec::from_iter(self.tool().into_iter().chain(&former).filter_map(|tool| self.key_hash_under(tool)));
        keys.dedup();
        self.key_holder = None;
        for key in keys {
            match tenant.store.key_holder(key).await? {
                Some(Holder::Purged(id)) => return Err(guard::expired_key(id).into()),
                Some(Holder::Operation(holder)) if guard::frees_its_key(&holder) => {
                    self.key_holder = self.key_holder.take().or(Some(holder))
                }
                Some(Holder::Operation(holder)) => {
                    KeyUse::of(&holder).check_replay(self.fingerprint, self.subject(), now())?;
                    return self.engine.summed_up(&tenant, holder).await.map(Some);
                }
                None => {}
            }
        }
        Ok(None)
    }
}
