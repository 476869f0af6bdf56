//! API keys. A key names its tenant and is stored only as a hash.

use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use chrono::Utc;
use uuid::Uuid;
use writgate_domain::config::ToolScope;
use writgate_domain::fingerprint::{Digest, Hasher};
use writgate_domain::id::{KeyId, TenantId};
use writgate_domain::time::Timestamp;

use super::{Identity, KeyRole, Principal};
use crate::clock::{now, random, shown};
use crate::error::stored;
use crate::store::KeyRow;
use crate::tenant::{Snapshot, Tenant};
use crate::{Engine, Error, Result};

const PREFIX: &str = "wg_";

pub struct Key {
    pub id: KeyId,
    pub name: String,
    pub role: KeyRole,
    pub tools: ToolScope,
    pub hash: Digest,
    expires_at: Option<Timestamp>,
}

impl Key {
    /// One for each text that may stand for it: two, while a rotation's overlap lasts.
    pub fn restore(row: KeyRow) -> Result<Vec<Self>> {
        let texts =
            [(row.hash, row.expires_at)].into_iter().chain(row.former_hash.map(|hash| (hash, row.former_expires_at)));
        let restore = |(hash, expires_at): (Vec<u8>, Option<_>)| {
            Ok(Self {
                id: KeyId(row.id),
                name: row.name.clone(),
                role: stored(&row.role)?,
                tools: serde_json::from_str(&row.tools)?,
                hash: Digest(
                    hash.try_into()
                        .map_err(|_| Error::Internal(format!("the stored key {} cannot be read", KeyId(row.id))))?,
                ),
                expires_at: expires_at.map(|at| shown(at).0),
            })
        };
        texts.map(restore).collect()
    }
}

impl Snapshot {
    pub fn live_key(&self, hash: &Digest) -> Option<&Arc<Key>> {
        self.keys.get(hash).filter(|key| key.expires_at.is_none_or(|at| now() < at))
    }
}

impl Tenant {
    /// The live key with this hash, and a snapshot that has it.
    pub(super) async fn use_key(&self, hash: &Digest) -> Result<Option<(Arc<Key>, Arc<Snapshot>)>> {
        let mut snapshot = self.recent_snapshot().await?;
        if snapshot.live_key(hash).is_none() || snapshot.is_suspended {
            // It may have been made or reinstated a moment ago, on another replica.
            snapshot = self.current_snapshot().await?;
        }
        let key = snapshot.live_key(hash).cloned().inspect(|key| self.tally.note_use(key.id));
        Ok(key.map(|key| (key, snapshot)))
    }
}

/// The text, which is shown once, and the hash to store.
pub fn new_text(tenant: TenantId) -> (String, Vec<u8>) {
    let secret: [u8; 32] = rand::random();
    let text = format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode([&tenant.0.as_bytes()[..], &secret].concat()));
    let hash = hash(&text).0.to_vec();
    (text, hash)
}

/// A new key's text, and the row to store.
pub fn issue(tenant: TenantId, name: &str, role: KeyRole, tools: &ToolScope) -> Result<(String, KeyRow)> {
    let (text, hash) = new_text(tenant);
    let row = KeyRow {
        tenant_id: tenant.0,
        id: KeyId::new(now(), &random).0,
        name: name.to_owned(),
        role: <&str>::from(role).to_owned(),
        tools: serde_json::to_string(tools)?,
        hash,
        created_at: Utc::now(),
        revoked_at: None,
        expires_at: None,
        used_at: None,
        former_hash: None,
        former_expires_at: None,
    };
    Ok((text, row))
}

pub fn tenant_of(token: &str) -> Option<TenantId> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(token.strip_prefix(PREFIX)?).ok()?;
    Some(TenantId(Uuid::from_bytes(*bytes.first_chunk()?)))
}

/// A key has 256 random bits, so a fast hash is enough.
fn hash(text: &str) -> Digest {
    Hasher::new("api key").bytes(text).finish()
}

impl Engine {
    pub(super) async fn authenticate_key(&self, tenant: TenantId, token: &str) -> Result<Option<Principal>> {
        let Some(tenant) = self.tenant(tenant).await? else { return Ok(None) };
        let found = tenant.use_key(&hash(token)).await?;
        Ok(found.map(|(key, snapshot)| Principal::new(tenant, snapshot, Identity::Key(key))))
    }
}
