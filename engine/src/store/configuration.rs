//! A change to an organisation's configuration, and its keys, secrets and settings. Each change raises its epoch.

use chrono::Utc;
use sea_orm::sea_query::{Expr, OnConflict};
use sea_orm::{
    ColumnTrait, ConnectionTrait, DatabaseTransaction, DbBackend, EntityTrait, IntoActiveModel, QueryFilter,
    QueryOrder, QuerySelect, Statement,
};
use serde_json::Value;
use writgate_domain::config::Pause;
use writgate_domain::id::{KeyId, TenantId};
use writgate_domain::refusal::Refusal;

use super::entities::{api_key, organisation, secret, source};
use super::patience::Limited;
use super::{AuditRow, KeyRow, Store};
use crate::Result;
use crate::organisation::{Limits, Preferences, State};
use crate::share::Taken;

/// Keeps a statement under Postgres's limit of 65,535 parameters.
const ROWS_PER_INSERT: usize = 2000;

impl Store {
    /// Those that are not revoked.
    pub async fn keys(&self) -> Result<Vec<KeyRow>> {
        let of_tenant = api_key::Entity::find().filter(api_key::Column::TenantId.eq(self.tenant.0));
        Ok(of_tenant
            .filter(api_key::Column::RevokedAt.is_null())
            .order_by_asc(api_key::Column::Id)
            .all(&self.database.orm)
            .await?)
    }

    pub async fn secrets(&self) -> Result<Vec<secret::Model>> {
        secrets(&self.database.orm, self.tenant).await
    }

    /// A file as it was typed.
    pub async fn source(&self, name: &str) -> Result<Option<String>> {
        let row = source::Entity::find_by_id((self.tenant.0, name.to_owned())).one(&self.database.orm).await?;
        Ok(row.map(|row| String::from_utf8_lossy_owned(row.text)))
    }

    /// Changes to one organisation take turns. Calls are not held up until the change commits.
    pub async fn begin_change(&self, turn: Taken) -> Result<ConfigChange> {
        let transaction = Limited(self.database.orm.begin().await?);
        let organisation = self.live().lock_exclusive().one(&transaction).await?;
        let organisation = organisation.ok_or_else(|| Refusal::not_found("organisation"))?;
        Ok(ConfigChange { transaction, tenant: self.tenant, organisation, _turn: turn })
    }
}

pub struct ConfigChange {
    pub(super) transaction: Limited<DatabaseTransaction>,
    pub(super) tenant: TenantId,
    organisation: organisation::Model,
    _turn: Taken,
}

impl ConfigChange {
    pub async fn commit(self, audit: Vec<AuditRow>) -> Result<()> {
        self.insert_all(audit, OnConflict::new().do_nothing()).await?;
        // In one message: every tenant's grouped commits can wait behind this lock, so a process that
        // freezes must not be left holding it. The chained transaction is empty, and is rolled back.
        let raise_and_commit = format!("SELECT raise_epoch('{}'); COMMIT AND CHAIN", self.tenant.0);
        Ok(self.transaction.execute_unprepared(&raise_and_commit).await.map(drop)?)
    }

    pub async fn secrets(&self) -> Result<Vec<secret::Model>> {
        secrets(&self.transaction, self.tenant).await
    }

    pub async fn put_secret(&self, name: &str, sealed: Vec<u8>) -> Result<()> {
        use secret::Column::*;
        let row = secret::Model {
            tenant_id: self.tenant.0,
            name: name.to_owned(),
            version: self.organisation.epoch + 1,
            sealed,
            changed_at: Utc::now(),
        };
        self.insert_all([row], OnConflict::columns([TenantId, Name]).update_columns([Version, Sealed, ChangedAt])).await
    }

    /// Returns false if there is no such secret.
    pub async fn remove_secret(&self, name: &str) -> Result<bool> {
        Ok(secret::Entity::delete_by_id((self.tenant.0, name.to_owned())).exec(&self.transaction).await?.rows_affected
            > 0)
    }

    /// Nothing if it is revoked.
    pub async fn key(&self, id: KeyId) -> Result<Option<KeyRow>> {
        let key = api_key::Entity::find_by_id((self.tenant.0, id.0)).one(&self.transaction).await?;
        Ok(key.filter(|key| key.revoked_at.is_none()))
    }

    pub async fn put_key(&self, key: KeyRow) -> Result<()> {
        use api_key::Column::*;
        let changing = [Hash, ExpiresAt, RevokedAt, FormerHash, FormerExpiresAt];
        self.insert_all(
            [KeyRow { tenant_id: self.tenant.0, ..key }],
            OnConflict::columns([TenantId, Id]).update_columns(changing),
        )
        .await
    }

    pub fn pause(&self) -> Result<Pause> {
        Ok(serde_json::from_str(&self.organisation.pause)?)
    }

    pub fn preferences(&self) -> Result<Preferences> {
        Ok(serde_json::from_str(&self.organisation.preferences)?)
    }

    pub fn is_suspended(&self) -> bool {
        self.organisation.state == <&str>::from(State::Suspended)
    }

    pub fn policies_version(&self) -> i64 {
        self.organisation.policies_version
    }

    pub async fn set_pause(&self, pause: &Pause) -> Result<()> {
        self.set(organisation::Column::Pause, serde_json::to_string(pause)?).await
    }

    pub async fn set_preferences(&self, preferences: &Preferences) -> Result<()> {
        self.set(organisation::Column::Preferences, serde_json::to_string(preferences)?).await
    }

    pub async fn set_limits(&self, limits: &Limits) -> Result<()> {
        self.set(organisation::Column::Limits, serde_json::to_string(limits)?).await
    }

    pub async fn set_state(&self, state: State) -> Result<()> {
        self.set(organisation::Column::State, <&str>::from(state)).await
    }

    pub async fn set_policies(&self, policies: &Value) -> Result<()> {
        self.set(organisation::Column::Policies, policies.to_string()).await?;
        self.set(organisation::Column::PoliciesVersion, self.organisation.epoch + 1).await
    }

    /// Returns the text that it replaces.
    pub async fn put_source(&self, name: &str, text: &[u8]) -> Result<Option<String>> {
        use source::Column::*;
        let earlier = source::Entity::find_by_id((self.tenant.0, name.to_owned())).one(&self.transaction).await?;
        let row = source::Model { tenant_id: self.tenant.0, name: name.to_owned(), text: text.to_vec() };
        self.insert_all([row], OnConflict::columns([TenantId, Name]).update_column(Text)).await?;
        Ok(earlier.map(|row| String::from_utf8_lossy_owned(row.text)))
    }

    async fn set(&self, column: organisation::Column, value: impl Into<sea_orm::Value>) -> Result<()> {
        let set = organisation::Entity::update_many().col_expr(column, Expr::value(value.into()));
        Ok(set.filter(organisation::Column::Id.eq(self.tenant.0)).exec(&self.transaction).await.map(drop)?)
    }

    /// With the tenant as its one parameter.
    pub(super) fn statement(&self, sql: &str) -> Statement {
        Statement::from_sql_and_values(DbBackend::Postgres, sql, [self.tenant.0.into()])
    }

    pub(super) async fn insert_all<M>(&self, rows: impl Into<Vec<M>>, on_conflict: &OnConflict) -> Result<()>
    where
        M: sea_orm::ModelTrait<Entity: EntityTrait<Model = M>>
            + IntoActiveModel<<M::Entity as EntityTrait>::ActiveModel>,
    {
        let mut rows = rows.into();
        while !rows.is_empty() {
            let some = rows.split_off(rows.len().saturating_sub(ROWS_PER_INSERT));
            let insert = M::Entity::insert_many(some.into_iter().map(M::into_active_model));
            insert.on_conflict(on_conflict.clone()).exec_without_returning(&self.transaction).await?;
        }
        Ok(())
    }
}

async fn secrets(connection: &impl ConnectionTrait, tenant: TenantId) -> Result<Vec<secret::Model>> {
    Ok(secret::Entity::find().filter(secret::Column::TenantId.eq(tenant.0)).all(connection).await?)
}
