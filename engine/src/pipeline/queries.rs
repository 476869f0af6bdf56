//! Reading operations and tools, within the reader's tenant and scope.

use std::collections::HashMap;
use std::sync::Arc;

use writgate_domain::envelope::Action;
use writgate_domain::id::OperationId;
use writgate_domain::operation::trail::{self, Entry};
use writgate_domain::operation::{Operation, Queue};
use writgate_domain::refusal::Refusal;
use writgate_domain::tool::Tool;

use super::wait::Wait;
use crate::access::{Access, MayRead, Principal};
use crate::error::in_time;
use crate::share::footprint;
use crate::{Engine, Filter, Listing, Paging, Result};

/// A page of large operations ends early, once it has this much.
const MAX_PAGE_BYTES: i64 = 8 << 20;

type Reader = Access<MayRead>;

impl Principal {
    pub(super) async fn operation(&self, id: &str) -> Result<Arc<Operation>> {
        let not_found = || Refusal::not_found("operation");
        Ok(self.visible(id.parse().map_err(|_| not_found())?).await?.ok_or_else(not_found)?)
    }

    pub(super) async fn visible(&self, id: OperationId) -> Result<Option<Arc<Operation>>> {
        let operation = in_time(self.tenant.store.operation(id)).await?.filter(|it| self.may_see(&it.call));
        operation.iter().try_for_each(|it| self.tenant.share.count_operation(&self.taken, it))?;
        Ok(operation)
    }
}

impl Engine {
    /// With a wait, it answers once the operation is neither under way nor waiting for a person.
    pub async fn operation(&self, reader: &Reader, id: &str, wait: Wait) -> Result<Arc<Operation>> {
        let operation = in_time(self.summed_up(&reader.tenant, reader.operation(id).await?)).await?;
        let watched = self.watch_stored(&reader.tenant, operation);
        Ok(self.wait_while(&reader.tenant, watched, &[Action::Poll, Action::Wait], wait).await)
    }

    pub async fn operations(
        &self,
        reader: &Reader,
        filter: Filter,
        paging: &Paging,
    ) -> Result<Listing<Arc<Operation>>> {
        if filter.tool.as_ref().is_some_and(|tool| !writgate_domain::config::is_name(tool)) {
            return Err(Refusal::invalid_input("`tool` is not a tool's id.").into());
        }
        let (store, filter) = (&reader.tenant.store, Filter { cursor: paging.after()?, ..filter });
        let may_use = |tool: &str| reader.may_use(tool);
        let is_scoped = reader.key().is_some_and(|key| key.tools.0.is_some() || reader.user().is_some());
        let ids = in_time(store.find_operations(
            &filter,
            is_scoped.then_some(&may_use),
            reader.subject(),
            paging.size()? + 1,
        ))
        .await?;
        let Listing { items: mut ids, mut next_cursor } = paging.cut(ids, ToString::to_string)?;
        let fitting = in_time(store.count_fitting(&ids, MAX_PAGE_BYTES)).await?;
        if fitting < ids.len() {
            ids.truncate(fitting);
            next_cursor = ids.last().map(ToString::to_string);
        }
        let mut items = in_time(store.operations_by_id(ids.into_iter())).await?;
        reader.tenant.share.count(&reader.taken, items.iter().map(|it| footprint(it)).sum())?;
        if !filter.oldest_first {
            items.reverse();
        }
        Ok(Listing { items, next_cursor })
    }

    pub async fn trail(&self, reader: &Reader, operation: &Operation) -> Result<Vec<Entry>> {
        Ok(trail::assemble(operation, in_time(reader.tenant.store.stored_entries(operation)).await?))
    }

    pub async fn queue_lengths(&self, reader: &Reader) -> Result<HashMap<Queue, u64>> {
        in_time(reader.tenant.store.queue_lengths()).await
    }

    /// The version of the tool that the operation was prepared under.
    pub async fn tool_of(&self, reader: &Reader, operation: &Operation) -> Result<Arc<Tool>> {
        in_time(reader.tenant.tool_version(&reader.snapshot, &operation.call.tool, operation.plan.tool_version)).await
    }

    /// The tools in the reader's scope. A tool that was registered a moment ago is among them.
    pub async fn tools(&self, reader: &Reader) -> Result<Vec<Arc<Tool>>> {
        let snapshot = in_time(reader.tenant.current_snapshot()).await?;
        Ok(snapshot.config.tools.values().filter(|tool| !tool.is_hidden && reader.may_use(&tool.id)).cloned().collect())
    }
}
