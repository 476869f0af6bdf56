//! Organisations as a whole, and the operator's sessions.

use chrono::{DateTime, Utc};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect, SqlErr,
};
use sqlx::AssertSqlSafe;
use uuid::Uuid;
use writgate_domain::config::Pause;
use writgate_domain::fingerprint::Digest;
use writgate_domain::id::TenantId;

use super::entities::{operator_session, organisation};
use super::{AuditRow, ConfigChange, Database, KeyRow, MemberRow, Store, hour_of};
use crate::Result;
use crate::clock::now;
use crate::organisation::{Limits, State};

/// Whatever could let someone in or make a send. It goes in the commit that deletes the organisation.
const FIRST_TO_GO: &[&str] = &["open_work", "member", "api_key", "secret", "oauth_grant", "host_session", "source"];
const LAST_TO_GO: &[&str] = &[
    "outbox",
    "result",
    "operation",
    "event",
    "attachment",
    "budget_bucket",
    "audit",
    "tally",
    "tool",
    "tool_version",
    "upstream",
];

#[derive(sqlx::FromRow)]
pub struct UsageRow {
    pub id: Uuid,
    pub slug: String,
    pub state: String,
    pub limits: String,
    pub created_at: DateTime<Utc>,
    pub members: i64,
    pub tools: i64,
    pub calls_24h: i64,
    pub calls_30d: i64,
    pub rate_limited_24h: i64,
}

impl Database {
    /// Returns false if the slug is taken.
    pub async fn create_organisation(
        &self,
        slug: &str,
        limits: &Limits,
        owner: MemberRow,
        admin_key: Option<KeyRow>,
        audit: AuditRow,
    ) -> Result<bool> {
        let organisation = organisation::Model {
            id: owner.tenant_id,
            slug: slug.to_owned(),
            epoch: 1,
            pause: serde_json::to_string(&Pause::default())?,
            policies: r#"{"policies": []}"#.into(),
            policies_version: 0,
            created_at: owner.created_at,
            state: <&str>::from(State::Active).into(),
            limits: serde_json::to_string(limits)?,
            preferences: "{}".into(),
        };
        let transaction = self.orm.begin().await?;
        match organisation.into_active_model().insert(&transaction).await {
            Err(error) if matches!(error.sql_err(), Some(SqlErr::UniqueConstraintViolation(_))) => return Ok(false),
            inserted => inserted?,
        };
        owner.into_active_model().insert(&transaction).await?;
        if let Some(key) = admin_key {
            key.into_active_model().insert(&transaction).await?;
        }
        audit.into_active_model().insert(&transaction).await?;
        transaction.commit().await?;
        Ok(true)
    }

    pub async fn tenant_named(&self, slug: &str) -> Result<Option<TenantId>> {
        let id = sqlx::query_scalar("SELECT id FROM organisation WHERE slug = $1 AND state <> 'deleted'").bind(slug);
        Ok(id.fetch_optional(&self.pool).await?.map(TenantId))
    }

    /// Each with whether it is deleted, and its preferences.
    pub async fn tenants(&self) -> Result<Vec<(TenantId, bool, String)>> {
        let all = sqlx::query_as("SELECT id, state = 'deleted', preferences FROM organisation");
        let rows: Vec<(Uuid, bool, String)> = all.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(id, is_deleted, preferences)| (TenantId(id), is_deleted, preferences)).collect())
    }

    /// In the order of their slugs, from `first` on.
    pub async fn usage(&self, first: &str, limit: usize) -> Result<Vec<UsageRow>> {
        let sql = "SELECT id, slug, state, limits, created_at, calls.*,
                (SELECT count(*) FROM member WHERE tenant_id = o.id) AS members,
                (SELECT count(*) FROM tool WHERE tenant_id = o.id AND NOT is_removed) AS tools
            FROM (SELECT * FROM organisation WHERE slug >= $1 AND state <> 'deleted' ORDER BY slug LIMIT $2) o,
                LATERAL (SELECT coalesce(sum(count), 0)::bigint AS calls_30d,
                        coalesce(sum(count) FILTER (WHERE hour > $3 - 24), 0)::bigint AS calls_24h,
                        coalesce(sum(count) FILTER (WHERE hour > $3 - 24 AND label = 'limited'), 0)::bigint AS rate_limited_24h
                    FROM tally WHERE tenant_id = o.id AND metric = 'call' AND hour > $3 - 720) calls
            ORDER BY slug";
        Ok(sqlx::query_as(sql).bind(first).bind(limit as i64).bind(hour_of(now())).fetch_all(&self.pool).await?)
    }

    /// Also forgets the sessions that have ended.
    pub async fn open_operator_session(&self, hash: Digest, expires_at: DateTime<Utc>) -> Result<()> {
        operator_session::Entity::delete_many()
            .filter(operator_session::Column::ExpiresAt.lt(Utc::now()))
            .exec(&self.orm)
            .await?;
        operator_session::Model { hash: hash.0.into(), expires_at }.into_active_model().insert(&self.orm).await?;
        Ok(())
    }

    pub async fn has_operator_session(&self, hash: Digest) -> Result<bool> {
        let session = operator_session::Entity::find_by_id(hash.0.to_vec()).one(&self.orm).await?;
        Ok(session.is_some_and(|session| session.expires_at > Utc::now()))
    }

    pub async fn close_operator_session(&self, hash: Digest) -> Result<()> {
        Ok(operator_session::Entity::delete_by_id(hash.0.to_vec()).exec(&self.orm).await.map(drop)?)
    }
}

impl Store {
    /// Nothing if there is no such organisation.
    pub async fn organisation(&self) -> Result<Option<organisation::Model>> {
        Ok(self.live().one(&self.database.orm).await?)
    }

    pub async fn epoch(&self) -> Result<Option<i64>> {
        Ok(self.live().select_only().column(organisation::Column::Epoch).into_tuple().one(&self.database.orm).await?)
    }

    pub(super) fn live(&self) -> sea_orm::Select<organisation::Entity> {
        organisation::Entity::find_by_id(self.tenant.0)
            .filter(organisation::Column::State.ne(<&str>::from(State::Deleted)))
    }

    /// Removes up to `limit` rows of each table of a deleted organisation, and its own once they are gone.
    pub async fn remove_remains(&self, limit: u32) -> Result<u64> {
        let mut removed = 0;
        for table in FIRST_TO_GO.iter().chain(LAST_TO_GO) {
            let sql = format!(
                "DELETE FROM {table} WHERE ctid = ANY (array(SELECT ctid FROM {table} WHERE tenant_id = $1 LIMIT $2))"
            );
            let some = sqlx::query(AssertSqlSafe(sql)).bind(self.tenant.0).bind(i64::from(limit));
            removed += some.execute(&self.database.pool).await?.rows_affected();
        }
        if removed == 0 {
            organisation::Entity::delete_by_id(self.tenant.0).exec(&self.database.orm).await?;
        }
        Ok(removed)
    }
}

impl ConfigChange {
    /// Writes that may have reached an upstream, and whose outcome is not known or is disputed.
    pub async fn count_in_doubt(&self) -> Result<i64> {
        let sql = "SELECT count(*) AS count FROM open_work WHERE tenant_id = $1
            AND (outcome = 'unknown' OR queue = 'escalation' OR (status = 'executing' AND queue IS NULL)) IS TRUE";
        let row = self.transaction.query_one_raw(self.statement(sql)).await?;
        Ok(row.map(|row| row.try_get("", "count")).transpose()?.unwrap_or(0))
    }

    /// Its slug is free again at once.
    pub async fn delete_organisation(&self) -> Result<()> {
        let sql = "UPDATE organisation SET state = 'deleted', slug = 'deleted ' || id WHERE id = $1";
        self.transaction.execute_raw(self.statement(sql)).await?;
        for table in FIRST_TO_GO {
            self.transaction.execute_raw(self.statement(&format!("DELETE FROM {table} WHERE tenant_id = $1"))).await?;
        }
        Ok(())
    }
}
