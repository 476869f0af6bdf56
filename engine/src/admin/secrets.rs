//! Secrets, which can be stored, listed and removed, and never read.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use writgate_domain::config::is_name;
use writgate_domain::envelope::AsText;
use writgate_domain::refusal::Refusal;
use writgate_domain::text::shorten;
use writgate_domain::time::Timestamp;

use super::{Admin, Affects};
use crate::clock::shown;
use crate::error::in_time;
use crate::tenant::Snapshot;
use crate::{Engine, Listing, Paging, Result};

/// Room for a chain of certificates.
const MAX_SECRET_BYTES: usize = 64 << 10;

#[derive(Serialize, JsonSchema)]
pub struct SecretInfo {
    pub name: String,
    pub changed_at: AsText<Timestamp>,
    pub used_by: Vec<String>,
}

impl Engine {
    /// Storing the value that it already has is no change, so it makes no confirmation stale.
    pub async fn put_secret(&self, admin: &Admin, name: &str, value: &str) -> Result<()> {
        if !is_name(name) {
            return Err(Refusal::invalid_input("A secret's name is 1 to 64 letters, digits, _ and -.").into());
        }
        // A line break that came along with a pasted token is never part of it.
        let value = value.trim_matches(['\r', '\n']);
        if value.trim().is_empty() || value.len() > MAX_SECRET_BYTES {
            return Err(Refusal::invalid_input("A secret's `value` is text of 1 byte to 64 KiB.").into());
        }
        let (tenant, change) = (&admin.tenant, admin.tenant.begin_change().await?);
        let stored = change.secrets().await?.into_iter().find(|row| row.name == name);
        if stored.as_ref().and_then(|row| tenant.master_key.open(tenant.id, name, &row.sealed)).as_deref()
            == Some(value)
        {
            return Ok(());
        }
        change.put_secret(name, tenant.master_key.seal(tenant.id, name, value)).await?;
        let (action, affects) = if stored.is_some() {
            ("secret.changed", Affects::Everything)
        } else {
            ("secret.created", Affects::Nothing)
        };
        self.finish(tenant, change, [admin.did(action, name, "")], affects).await
    }

    pub async fn secrets(&self, admin: &Admin, paging: &Paging) -> Result<Listing<SecretInfo>> {
        let upstreams = in_time(admin.tenant.store.upstreams()).await?;
        let page = paging.pick(in_time(admin.tenant.store.secrets()).await?, |row| row.name.clone())?;
        Ok(page.map(|row| SecretInfo {
            used_by: users(&admin.snapshot, &upstreams, &row.name),
            changed_at: shown(row.changed_at),
            name: row.name,
        }))
    }

    pub async fn remove_secret(&self, admin: &Admin, name: &str) -> Result<()> {
        let change = admin.tenant.begin_change().await?;
        let upstreams = in_time(admin.tenant.store.upstreams()).await?;
        let users = users(&*in_time(admin.tenant.current_snapshot()).await?, &upstreams, name);
        if !users.is_empty() {
            let detail = format!("The secret is used by {}.", shorten(&users.join(", "), 300));
            return Err(Refusal::conflict(detail, "Change or remove those first.").into());
        }
        if !is_name(name) || !change.remove_secret(name).await? {
            return Err(Refusal::not_found("secret").into());
        }
        self.finish(&admin.tenant, change, [admin.did("secret.removed", name, "")], Affects::Nothing).await
    }
}

fn users(snapshot: &Snapshot, upstreams: &BTreeMap<String, Value>, name: &str) -> Vec<String> {
    let preferences = &snapshot.preferences;
    let tools = snapshot.config.tools.values().filter(|tool| tool.secrets.contains(name)).map(|tool| tool.id.clone());
    let is_notifying = preferences.notifications.iter().any(|it| it.to.secret().is_some_and(|secret| secret == name));
    let is_signing_in = preferences.sso.as_ref().is_some_and(|sso| sso.secret == name);
    let upstreams = upstreams
        .iter()
        .filter(|(_, it)| names_secret(it, name))
        .map(|(upstream, _)| format!("the upstream {upstream}"));
    upstreams
        .chain(tools)
        .chain(is_notifying.then(|| "notifications".into()))
        .chain(is_signing_in.then(|| "single sign-on".into()))
        .collect()
}

fn names_secret(settings: &Value, name: &str) -> bool {
    settings
        .as_object()
        .into_iter()
        .flatten()
        .any(|(key, value)| (key.ends_with("secret") && value == name) || names_secret(value, name))
}
