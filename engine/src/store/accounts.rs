//! Members, and their sessions.

use chrono::{DateTime, Utc};
use sea_orm::sea_query::Expr;
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder};
use writgate_domain::id::{MemberId, SessionId, TenantId};

use super::entities::{member, session};
use super::{AuditRow, ConfigChange, MemberRow, Store};
use crate::Result;

impl MemberRow {
    pub fn has_joined(&self) -> bool {
        !self.password_hash.is_empty() || self.sso_identity.is_some()
    }
}

impl Store {
    pub async fn members(&self) -> Result<Vec<MemberRow>> {
        members(&self.database.orm, self.tenant).await
    }

    pub async fn member(&self, id: MemberId) -> Result<Option<MemberRow>> {
        Ok(member::Entity::find_by_id((self.tenant.0, id.0)).one(&self.database.orm).await?)
    }

    pub async fn member_named(&self, email: &str) -> Result<Option<MemberRow>> {
        let of_tenant = member::Entity::find().filter(member::Column::TenantId.eq(self.tenant.0));
        Ok(of_tenant.filter(member::Column::Email.eq(email)).one(&self.database.orm).await?)
    }

    /// Stores the credentials of `signed_in`, unless they are no longer those of `judged`. A new
    /// password ends every other session.
    pub async fn open_session(
        &self,
        id: SessionId,
        judged: &MemberRow,
        signed_in: MemberRow,
        expires_at: DateTime<Utc>,
        audit: AuditRow,
    ) -> Result<bool> {
        use member::Column::*;
        let transaction = self.database.orm.begin().await?;
        let is_new_password = signed_in.password_hash != judged.password_hash;
        let same_identity = judged.sso_identity.clone().map_or_else(|| SsoIdentity.is_null(), |it| SsoIdentity.eq(it));
        let update = member::Entity::update_many()
            .col_expr(PasswordHash, Expr::value(signed_in.password_hash))
            .col_expr(SsoIdentity, Expr::value(signed_in.sso_identity))
            .col_expr(SignedInAt, Expr::value(Utc::now()))
            .filter(TenantId.eq(self.tenant.0))
            .filter(Id.eq(judged.id))
            .filter(PasswordHash.eq(&judged.password_hash))
            .filter(same_identity);
        if update.exec(&transaction).await?.rows_affected == 0 {
            return Ok(false);
        }
        let own = session::Entity::delete_many()
            .filter(session::Column::TenantId.eq(self.tenant.0))
            .filter(session::Column::MemberId.eq(judged.id));
        let ended = if is_new_password { own } else { own.filter(session::Column::ExpiresAt.lt(Utc::now())) };
        ended.exec(&transaction).await?;
        let session = session::Model { tenant_id: self.tenant.0, id: id.0, member_id: judged.id, expires_at };
        session.into_active_model().insert(&transaction).await?;
        audit.into_active_model().insert(&transaction).await?;
        transaction.commit().await?;
        Ok(true)
    }

    pub async fn member_of_session(&self, id: SessionId) -> Result<Option<MemberRow>> {
        match session::Entity::find_by_id((self.tenant.0, id.0)).one(&self.database.orm).await? {
            Some(session) => self.member(MemberId(session.member_id)).await,
            None => Ok(None),
        }
    }

    pub async fn close_session(&self, id: SessionId) -> Result<()> {
        session::Entity::delete_by_id((self.tenant.0, id.0)).exec(&self.database.orm).await?;
        Ok(())
    }
}

impl ConfigChange {
    pub async fn members(&self) -> Result<Vec<MemberRow>> {
        members(&self.transaction, self.tenant).await
    }

    pub async fn add_member(&self, member: MemberRow) -> Result<()> {
        MemberRow { tenant_id: self.tenant.0, ..member }.into_active_model().insert(&self.transaction).await?;
        Ok(())
    }

    pub async fn set_standing(&self, member: &MemberRow) -> Result<()> {
        use member::Column::*;
        let set = member::Entity::update_many()
            .col_expr(Role, Expr::value(&member.role))
            .col_expr(Groups, Expr::value(&member.groups));
        set.filter(TenantId.eq(self.tenant.0)).filter(Id.eq(member.id)).exec(&self.transaction).await?;
        Ok(())
    }

    /// Of the invitations that this member or key made. Those who were invited stay, and can be invited again.
    pub async fn void_links_of(&self, author: &str) -> Result<()> {
        use member::Column::*;
        let void = member::Entity::update_many().col_expr(InvitedBy, Expr::value(""));
        Ok(void
            .filter(TenantId.eq(self.tenant.0))
            .filter(InvitedBy.eq(author))
            .exec(&self.transaction)
            .await
            .map(drop)?)
    }

    /// Their sessions go with them.
    pub async fn remove_member(&self, id: MemberId) -> Result<()> {
        Ok(member::Entity::delete_by_id((self.tenant.0, id.0)).exec(&self.transaction).await.map(drop)?)
    }

    pub async fn end_sessions_but_owners(&self) -> Result<()> {
        let sql = "DELETE FROM session WHERE tenant_id = $1
            AND member_id = ANY (array(SELECT id FROM member WHERE tenant_id = $1 AND role <> 'owner'))";
        Ok(self.transaction.execute_raw(self.statement(sql)).await.map(drop)?)
    }
}

async fn members(connection: &impl ConnectionTrait, tenant: TenantId) -> Result<Vec<MemberRow>> {
    let of_tenant = member::Entity::find().filter(member::Column::TenantId.eq(tenant.0));
    Ok(of_tenant.order_by_asc(member::Column::Email).all(connection).await?)
}
