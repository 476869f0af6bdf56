//! Making, rotating and revoking keys.

use std::time::Duration;

use chrono::Utc;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use writgate_domain::config::ToolScope;
use writgate_domain::envelope::AsText;
use writgate_domain::id::KeyId;
use writgate_domain::refusal::Refusal;
use writgate_domain::text::is_plain_line;
use writgate_domain::time::Timestamp;

use super::{Admin, Affects};
use crate::access::{KeyRole, issue_key, new_key_text};
use crate::clock::{date_time, now, shown, span};
use crate::error::{in_time, stored};
use crate::store::KeyRow;
use crate::{Engine, Listing, Paging, Result};

const MAX_NAME_CHARACTERS: usize = 100;
const LONGEST_OVERLAP: Duration = Duration::from_hours(30 * 24);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub name: String,
    pub role: KeyRole,
    #[serde(default)]
    pub tools: ToolScope,
    pub expires_at: Option<AsText<Timestamp>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotation {
    /// How long the old text still works, such as `24h`.
    pub overlap: Option<String>,
    /// Without it, the key keeps the expiry that it has.
    pub expires_at: Option<AsText<Timestamp>>,
}

#[derive(Serialize, JsonSchema)]
pub struct CreatedKey {
    pub id: KeyId,
    pub key: String,
}

#[derive(Serialize, JsonSchema)]
pub struct KeyInfo {
    pub id: KeyId,
    pub name: String,
    pub role: KeyRole,
    pub tools: ToolScope,
    pub created_at: AsText<Timestamp>,
    pub expires_at: Option<AsText<Timestamp>>,
    pub last_used_at: Option<AsText<Timestamp>>,
    /// Until when the text that a rotation replaced still works.
    pub former_expires_at: Option<AsText<Timestamp>>,
}

pub fn describe(row: KeyRow) -> Result<KeyInfo> {
    Ok(KeyInfo {
        id: KeyId(row.id),
        role: stored(&row.role)?,
        tools: serde_json::from_str(&row.tools)?,
        name: row.name,
        created_at: shown(row.created_at),
        expires_at: row.expires_at.map(shown),
        last_used_at: row.used_at.map(shown),
        former_expires_at: row.former_expires_at.filter(|at| *at > Utc::now()).map(shown),
    })
}

impl Engine {
    pub async fn create_key(&self, admin: &Admin, new: NewKey) -> Result<CreatedKey> {
        let name = new.name.trim();
        if name.is_empty() || name.chars().count() > MAX_NAME_CHARACTERS || !is_plain_line(name) {
            return Err(Refusal::invalid_input(format!(
                "A key's `name` is one line of 1 to {MAX_NAME_CHARACTERS} visible characters."
            ))
            .into());
        }
        match &new.tools.0 {
            Some(_) if new.role == KeyRole::Admin => {
                return Err(Refusal::invalid_input("An admin key takes no `tools`, since it can make any key.").into());
            }
            Some(patterns) if !patterns.iter().all(|pattern| ToolScope::is_pattern(pattern)) => {
                return Err(
                    Refusal::invalid_input("Each of `tools` is a tool's id, or a pattern such as refund_*.").into()
                );
            }
            _ => {}
        }
        let (key, row) = issue_key(admin.tenant.id, name, new.role, &new.tools)?;
        let row = KeyRow { expires_at: new.expires_at.map(in_future).transpose()?, ..row };
        let scope = new.tools.0.map_or("every tool".into(), |tools| tools.join(", "));
        let expiry = new.expires_at.map(|at| format!(", until {}", at.0)).unwrap_or_default();
        let (id, detail) = (KeyId(row.id), format!("{name}: {} key for {scope}{expiry}.", row.role));
        let change = admin.tenant.begin_change().await?;
        change.put_key(row).await?;
        self.finish(&admin.tenant, change, [admin.did("key.created", id, &detail)], Affects::Nothing).await?;
        Ok(CreatedKey { id, key })
    }

    pub async fn keys(&self, admin: &Admin, paging: &Paging) -> Result<Listing<KeyInfo>> {
        in_time(admin.tenant.flush_tally()).await?;
        paging.pick(in_time(admin.tenant.store.keys()).await?, |row| KeyId(row.id).to_string())?.try_map(describe)
    }

    /// The id and name of each live agent key that may call this tool.
    pub fn agent_keys_for(&self, admin: &Admin, tool: &str) -> Vec<(String, String)> {
        let live = admin.snapshot.keys.keys().filter_map(|hash| admin.snapshot.live_key(hash));
        let fit = live.filter(|key| key.role == KeyRole::Agent && key.tools.includes(tool));
        std::collections::BTreeMap::from_iter(fit.map(|key| (key.id.to_string(), key.name.clone())))
            .into_iter()
            .collect()
    }

    /// The key keeps its id, so what it has asked for goes on waiting.
    pub async fn rotate_key(&self, admin: &Admin, id: &str, rotation: Rotation) -> Result<CreatedKey> {
        let overlap = span("overlap", rotation.overlap.as_deref().unwrap_or("0s"), Duration::ZERO..=LONGEST_OVERLAP)?;
        let (id, change) = (key_id(id)?, admin.tenant.begin_change().await?);
        let old = change.key(id).await?.ok_or_else(|| Refusal::not_found("key"))?;
        let expires_at = rotation.expires_at.or(old.expires_at.map(shown)).map(in_future).transpose()?;
        let ((key, hash), overlap_ends) = (new_key_text(admin.tenant.id), date_time(now() + overlap));
        let detail = format!("{}: the old key works for {} more.", old.name, humantime::format_duration(overlap));
        let former_expires_at = Some(old.expires_at.map_or(overlap_ends, |at| at.min(overlap_ends)));
        let former_hash = (!overlap.is_zero()).then(|| old.hash.clone());
        change.put_key(KeyRow { hash, expires_at, former_hash, former_expires_at, ..old }).await?;
        self.finish(&admin.tenant, change, [admin.did("key.rotated", id, &detail)], Affects::Nothing).await?;
        Ok(CreatedKey { id, key })
    }

    pub async fn revoke_key(&self, admin: &Admin, id: &str) -> Result<()> {
        let (id, change) = (key_id(id)?, admin.tenant.begin_change().await?);
        let key = change.key(id).await?.ok_or_else(|| Refusal::not_found("key"))?;
        let audit = admin.did("key.revoked", id, &key.name);
        change.void_links_of(&id.to_string()).await?;
        change.put_key(KeyRow { revoked_at: Some(Utc::now()), ..key }).await?;
        self.finish(&admin.tenant, change, [audit], Affects::Everything).await
    }
}

fn key_id(text: &str) -> Result<KeyId, Refusal> {
    text.parse().map_err(|_| Refusal::not_found("key"))
}

fn in_future(AsText(at): AsText<Timestamp>) -> Result<chrono::DateTime<Utc>, Refusal> {
    (at > now())
        .then(|| date_time(at))
        .ok_or_else(|| Refusal::invalid_input("The key would have expired already. Give it a later `expires_at`."))
}
