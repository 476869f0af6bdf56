//! Earlier calls to the same tool that a reviewer may want to compare a write with.

use std::sync::Arc;

use serde_json::{Map, Value};
use writgate_domain::fingerprint::fingerprint;
use writgate_domain::operation::Operation;
use writgate_domain::tool::Tool;

use crate::access::{Access, MayOversee};
use crate::error::in_time;
use crate::{Engine, Filter, Result};

const LOOKED_THROUGH: usize = 50;
const SHOWN: usize = 3;

pub struct Similar {
    pub operation: Arc<Operation>,
    /// The names of the arguments that are not the same.
    pub differs_in: Vec<String>,
}

impl Engine {
    /// Of the calls just before it, those that share most arguments with it.
    pub async fn similar(
        &self,
        reader: &Access<MayOversee>,
        operation: &Operation,
        tool: &Tool,
    ) -> Result<Vec<Similar>> {
        let filter = Filter { tool: Some(tool.id.clone()), cursor: Some(operation.id), ..Filter::default() };
        let ids = in_time(reader.tenant.store.find_operations(&filter, None, None, LOOKED_THROUGH)).await?;
        let own = arguments(operation, tool);
        let mut similar = Vec::new();
        for earlier in in_time(reader.tenant.store.operations_by_id(ids.into_iter())).await?.into_iter().rev() {
            let mut theirs = arguments(&earlier, tool);
            let mut differs_in = Vec::from_iter(
                own.iter()
                    .filter(|(name, value)| {
                        theirs.remove(*name).is_none_or(|it| fingerprint(&it) != fingerprint(value))
                    })
                    .map(|(name, _)| name.clone()),
            );
            if earlier.parent().is_none() && (differs_in.len() < own.len() || own.is_empty()) {
                differs_in.extend(theirs.into_iter().map(|(name, _)| name));
                similar.push(Similar { operation: earlier, differs_in });
            }
        }
        similar.sort_by_key(|it| it.differs_in.len());
        similar.truncate(SHOWN);
        Ok(similar)
    }
}

fn arguments(operation: &Operation, tool: &Tool) -> Map<String, Value> {
    tool.schema.with_defaults(&operation.arguments().value()).as_object().cloned().unwrap_or_default()
}
