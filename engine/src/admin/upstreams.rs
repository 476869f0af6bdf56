//! Listing and removing upstreams. A tool file adds and changes them.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use writgate_domain::refusal::Refusal;

use super::{Admin, Affects, diff};
use crate::error::in_time;
use crate::{Engine, Listing, Paging, Result};

#[derive(Serialize, JsonSchema)]
pub struct UpstreamInfo {
    pub name: String,
    /// As it is in a tool file.
    pub definition: Value,
}

impl Engine {
    pub async fn upstreams(&self, admin: &Admin, paging: &Paging) -> Result<Listing<UpstreamInfo>> {
        let page = paging.pick(in_time(admin.tenant.store.upstreams()).await?, |(name, _)| name.clone())?;
        Ok(page.map(|(name, definition)| UpstreamInfo { name, definition }))
    }

    /// A tool file with that upstream alone.
    pub async fn upstream_file(&self, admin: &Admin, name: &str) -> Result<String> {
        let definition = in_time(admin.tenant.store.upstreams()).await?.remove(name);
        Ok(diff::as_file(&json!({"upstreams": {name: definition.ok_or_else(|| Refusal::not_found("upstream"))?}})))
    }

    pub async fn remove_upstream(&self, admin: &Admin, name: &str) -> Result<()> {
        let change = admin.tenant.begin_change().await?;
        let (catalog, _) = change.catalog().await?;
        let upstream = catalog.upstreams.get(name).ok_or_else(|| Refusal::not_found("upstream"))?;
        if let Some((user, _)) =
            catalog.definitions.iter().find(|(_, definition)| definition["upstreams"].get(name).is_some())
        {
            return Err(
                Refusal::conflict(format!("The tool `{user}` uses it."), "Change or remove that tool first.").into()
            );
        }
        change.remove_upstream(name).await?;
        let audit = admin.did("upstream.removed", name, &diff::of_values(Some(upstream), None));
        self.finish(&admin.tenant, change, [audit], Affects::Nothing).await
    }
}
