//! Which master keys the database is under, and moving it from one to another.
//!
//! The database keeps a check, which is nothing but a sealed empty text, for each key that a process
//! may have sealed something under. A process starts only if it can open them all. So none can run
//! with half of the secrets unreadable, and the old key cannot be dropped before a rotation has ended.

use aws_lc_rs::aead::{MAX_TAG_LEN, NONCE_LEN};
use futures_util::future::try_join_all;
use serde::Serialize;
use strum::VariantArray;
use writgate_domain::id::TenantId;

use crate::secrets::Sealed;
use crate::store::Database;
use crate::{Engine, Error, MasterKey, Result};

const CHECK_OWNER: TenantId = TenantId(uuid::Uuid::nil());
const CHECK_LABEL: &str = "master key check";
const CHECK_BYTES: usize = NONCE_LEN + MAX_TAG_LEN;
/// A value can have 64 KiB.
const VALUES_AT_ONCE: u32 = 100;

/// How many stored values a rotation found of each kind.
#[derive(Default, Serialize)]
pub struct Rekeyed {
    pub resealed: u64,
    pub already_current: u64,
    /// Under neither key. They were of no use before, and are left as they are.
    pub unreadable: u64,
}

pub async fn take_up_key(database: &Database, key: &MasterKey) -> Result<()> {
    let checks = database.master_key_checks(&check_of(key)).await?;
    require_fit(&checks, key)?;
    if count_open(&checks, &key.without_spare()) == 0 {
        database.add_master_key_check(&check_of(key)).await?;
    }
    Ok(())
}

pub fn require_fit(checks: &[u8], key: &MasterKey) -> Result<()> {
    match count_open(checks, key) {
        0 => Err(Error::Setting("WRITGATE_MASTER_KEY is not the key that this database was set up with".into())),
        open if open * CHECK_BYTES < checks.len() => Err(Error::Setting(
            "this database is under two master keys: give the other one as WRITGATE_SPARE_MASTER_KEY until `writgate rekey` has finished".into(),
        )),
        _ => Ok(()),
    }
}

fn count_open(checks: &[u8], key: &MasterKey) -> usize {
    checks.chunks(CHECK_BYTES).filter(|check| key.open(CHECK_OWNER, CHECK_LABEL, check).is_some()).count()
}

fn check_of(key: &MasterKey) -> Vec<u8> {
    key.seal(CHECK_OWNER, CHECK_LABEL, "")
}

impl Engine {
    /// No version or epoch moves, so this is no change of any secret. It can be stopped and run again.
    pub async fn rekey(&self) -> Result<Rekeyed> {
        let (database, mut found) = (&self.shared.database, Rekeyed::default());
        for (tenant, ..) in database.tenants().await? {
            for kind in Sealed::VARIANTS {
                self.reseal_all(tenant, *kind, &mut found).await?;
            }
        }
        database.keep_only_master_key_check(&check_of(&self.shared.settings.master_key)).await?;
        Ok(found)
    }

    async fn reseal_all(&self, tenant: TenantId, kind: Sealed, found: &mut Rekeyed) -> Result<()> {
        let (store, key) = (self.shared.database.of(tenant), &self.shared.settings.master_key);
        let (current, mut after) = (key.without_spare(), String::new());
        loop {
            let rows = store.sealed_values(kind, &after, VALUES_AT_ONCE).await?;
            let Some(last) = rows.last() else { return Ok(()) };
            after.clone_from(&last.place);
            let mut replacing = Vec::new();
            for row in &rows {
                let label = kind.label(&row.name);
                match key.open(tenant, &label, &row.sealed) {
                    None => found.unreadable += 1,
                    Some(_) if current.open(tenant, &label, &row.sealed).is_some() => found.already_current += 1,
                    Some(plain) => replacing.push(store.replace_sealed(kind, row, key.seal(tenant, &label, &plain))),
                }
            }
            found.resealed += try_join_all(replacing).await?.into_iter().sum::<u64>();
        }
    }
}
