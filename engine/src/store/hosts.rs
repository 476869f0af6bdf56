//! The sessions that hosts have opened for their end users.

use chrono::{DateTime, Utc};
use writgate_domain::call::User;

use super::Store;
use crate::Result;
use crate::error::in_time;

impl Store {
    /// The identity of the session's latest token, and its user's own token, sealed.
    pub async fn host_session(&self, id: &str) -> Result<Option<(Vec<u8>, Option<Vec<u8>>)>> {
        let sql = "SELECT identity, sealed_token FROM host_session WHERE (tenant_id, id) = ($1, $2)";
        let session = sqlx::query_as(sql).bind(self.tenant.0).bind(id);
        in_time(async { Ok(session.fetch_optional(&self.database.pool).await?) }).await
    }

    /// An earlier token is kept only for the same subject.
    pub async fn put_host_session(
        &self,
        user: &User,
        sealed_token: Option<Vec<u8>>,
        ends_at: DateTime<Utc>,
    ) -> Result<()> {
        let sql = "INSERT INTO host_session AS s VALUES ($1, $2, $3, $4, $5, $6)
                   ON CONFLICT (tenant_id, id) DO UPDATE SET subject = $3, identity = $4, ends_at = greatest(s.ends_at, $6),
                       sealed_token = coalesce($5, CASE WHEN s.subject = $3 THEN s.sealed_token END)";
        let put = sqlx::query(sql)
            .bind(self.tenant.0)
            .bind(&user.session)
            .bind(&user.subject)
            .bind(user.identity().0)
            .bind(sealed_token)
            .bind(ends_at);
        Ok(put.execute(&self.database.pool).await.map(drop)?)
    }

    pub async fn put_user_token(&self, user: &User, sealed_token: Vec<u8>) -> Result<()> {
        let sql = "UPDATE host_session SET sealed_token = $4 WHERE (tenant_id, id, subject) = ($1, $2, $3)";
        let put = sqlx::query(sql).bind(self.tenant.0).bind(&user.session).bind(&user.subject).bind(sealed_token);
        Ok(put.execute(&self.database.pool).await.map(drop)?)
    }

    /// Forgets sessions that have ended and whose user has nothing open, and buckets that no period reaches.
    pub async fn purge_sessions_and_buckets(&self) -> Result<()> {
        let sql = "WITH buckets AS (DELETE FROM budget_bucket WHERE tenant_id = $1 AND needed_until_ms < extract(epoch FROM now() - interval '31 days') * 1000)
                   DELETE FROM host_session WHERE tenant_id = $1 AND ends_at < now() AND (subject IN (
                       SELECT (SELECT subject FROM operation o WHERE (o.tenant_id, o.id) = (w.tenant_id, w.id))
                       FROM open_work w WHERE tenant_id = $1)) IS NOT TRUE";
        Ok(sqlx::query(sql).bind(self.tenant.0).execute(&self.database.pool).await.map(drop)?)
    }
}
