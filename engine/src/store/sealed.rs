//! Whatever is sealed under the master key, as a rotation of the key sees it.

use sqlx::AssertSqlSafe;

use super::{Database, Store};
use crate::Result;
use crate::secrets::Sealed;

#[derive(sqlx::FromRow)]
pub struct SealedRow {
    /// Tells it from the tenant's other rows of its kind.
    pub place: String,
    /// What its label is made from.
    pub name: String,
    pub sealed: Vec<u8>,
}

/// The table, and the SQL for each field of a [`SealedRow`].
fn columns(kind: Sealed) -> [&'static str; 4] {
    match kind {
        Sealed::Secret => ["secret", "name", "name", "sealed"],
        Sealed::Grant => ["oauth_grant", "secret || ' ' || secret_version", "secret", "sealed"],
        Sealed::UserToken => ["host_session", "id", "subject", "sealed_token"],
    }
}

impl Database {
    /// The stored checks, end to end. The first process to start stores its own.
    pub async fn master_key_checks(&self, own: &[u8]) -> Result<Vec<u8>> {
        let sql = "INSERT INTO installation (id, master_key_check) VALUES (true, $1)
                   ON CONFLICT (id) DO UPDATE SET id = true RETURNING master_key_check";
        Ok(sqlx::query_scalar(sql).bind(own).fetch_one(&self.pool).await?)
    }

    pub async fn stored_master_key_checks(&self) -> Result<Option<Vec<u8>>> {
        Ok(sqlx::query_scalar("SELECT master_key_check FROM installation").fetch_optional(&self.pool).await?)
    }

    pub async fn add_master_key_check(&self, check: &[u8]) -> Result<()> {
        let sql = "UPDATE installation SET master_key_check = master_key_check || $1 WHERE id";
        Ok(sqlx::query(sql).bind(check).execute(&self.pool).await.map(drop)?)
    }

    pub async fn keep_only_master_key_check(&self, check: &[u8]) -> Result<()> {
        let sql = "UPDATE installation SET master_key_check = $1 WHERE id";
        Ok(sqlx::query(sql).bind(check).execute(&self.pool).await.map(drop)?)
    }
}

impl Store {
    /// In the order of their places.
    pub async fn sealed_values(&self, kind: Sealed, after: &str, limit: u32) -> Result<Vec<SealedRow>> {
        let [table, place, name, sealed] = columns(kind);
        let sql = format!(
            "SELECT {place} AS place, {name} AS name, {sealed} AS sealed FROM {table}
             WHERE tenant_id = $1 AND {place} > $2 AND {sealed} IS NOT NULL ORDER BY place LIMIT $3"
        );
        let rows = sqlx::query_as(AssertSqlSafe(sql)).bind(self.tenant.0).bind(after).bind(i64::from(limit));
        Ok(rows.fetch_all(&self.database.pool).await?)
    }

    /// A value that has been replaced since it was read stays. Returns how many rows changed.
    pub async fn replace_sealed(&self, kind: Sealed, row: &SealedRow, resealed: Vec<u8>) -> Result<u64> {
        let [table, place, _, sealed] = columns(kind);
        let sql = format!("UPDATE {table} SET {sealed} = $4 WHERE tenant_id = $1 AND {place} = $2 AND {sealed} = $3");
        let replace = sqlx::query(AssertSqlSafe(sql)).bind(self.tenant.0).bind(&row.place).bind(&row.sealed);
        Ok(replace.bind(resealed).execute(&self.database.pool).await?.rows_affected())
    }
}
