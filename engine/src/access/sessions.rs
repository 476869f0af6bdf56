//! Members' sessions. A token is a JWT that names a session, which signing out ends.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use writgate_domain::fingerprint::Hasher;
use writgate_domain::id::{MemberId, SessionId, TenantId};
use writgate_domain::refusal::{Code, Refusal};

use super::{Identity, MemberRole, Principal};
use crate::clock::{date_time, now, random};
use crate::error::{in_time, stored};
use crate::secrets::Signed;
use crate::store::{AuditRow, MemberRow};
use crate::{Engine, Result};

pub const SESSION_LIFE: Duration = Duration::from_hours(12);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub org: String,
    pub email: String,
    pub password: String,
}

/// A slug or an address, as it is stored.
pub(super) fn typed(name: &str) -> String {
    name.trim().to_lowercase().replace('\0', " ")
}

#[derive(Serialize, Deserialize)]
struct Claims {
    org: TenantId,
    sub: MemberId,
    sid: SessionId,
    exp: i64,
}

impl Engine {
    /// Opens a session, and returns its token.
    pub async fn login(&self, login: Login) -> Result<String> {
        let member = self.check_password(login).await?;
        self.open_password_session(&member, member.clone(), "member.signed_in").await
    }

    pub(super) async fn find_member(&self, org: &str, email: &str) -> Result<Option<MemberRow>> {
        self.member_of(self.find_tenant(org).await?, email).await
    }

    async fn find_tenant(&self, org: &str) -> Result<Option<TenantId>> {
        in_time(self.shared.database.tenant_named(&typed(org))).await
    }

    async fn member_of(&self, tenant: Option<TenantId>, email: &str) -> Result<Option<MemberRow>> {
        match tenant {
            Some(tenant) => in_time(self.shared.database.of(tenant).member_named(&typed(email))).await,
            None => Ok(None),
        }
    }

    pub(super) async fn check_password(&self, Login { org, email, password }: Login) -> Result<MemberRow> {
        let (logins, account) =
            (&self.shared.logins, Hasher::new("account").bytes(typed(&org)).bytes(typed(&email)).finish());
        let tenant = self.find_tenant(&org).await?;
        let member = self.member_of(tenant, &email).await?.filter(|member| !member.password_hash.is_empty());
        logins.count_try(account)?;
        let is_right =
            logins.is_password(tenant, password, member.as_ref().map(|member| member.password_hash.clone())).await?;
        Ok(member.filter(|_| is_right).inspect(|_| logins.forget_tries(&account)).ok_or_else(wrong_login)?)
    }

    /// Owners keep their passwords, so that a broken identity provider locks nobody out for good.
    pub(super) async fn open_password_session(
        &self,
        judged: &MemberRow,
        signed_in: MemberRow,
        action: &str,
    ) -> Result<String> {
        let tenant = in_time(self.tenant(TenantId(judged.tenant_id))).await?.ok_or_else(wrong_login)?;
        let needs_sso =
            in_time(tenant.current_snapshot()).await?.preferences.sso.as_ref().is_some_and(|sso| sso.required);
        if needs_sso && stored::<MemberRole>(&judged.role)? != MemberRole::Owner {
            return Err(Refusal::new(
                Code::Forbidden,
                "This organisation signs in by single sign-on, and not by password.",
                "Use that on the sign-in page.",
            )
            .into());
        }
        self.open_session(judged, signed_in, action, "").await
    }

    /// `judged` is the member as they were when their credential was checked.
    pub(crate) async fn open_session(
        &self,
        judged: &MemberRow,
        signed_in: MemberRow,
        action: &str,
        detail: &str,
    ) -> Result<String> {
        let (org, expires_at) = (TenantId(judged.tenant_id), now() + SESSION_LIFE);
        let claims = Claims {
            org,
            sub: MemberId(judged.id),
            sid: SessionId::new(now(), &random),
            exp: expires_at.millis() / 1000,
        };
        let audit = AuditRow::new(org, &judged.email, action, &judged.email, detail);
        if !in_time(self.shared.database.of(org).open_session(
            claims.sid,
            judged,
            signed_in,
            date_time(expires_at),
            audit,
        ))
        .await?
        {
            return Err(wrong_login().into());
        }
        self.shared.settings.master_key.sign(Signed::Session, &claims)
    }

    pub async fn logout(&self, principal: &Principal) -> Result<()> {
        match principal.identity {
            Identity::Member { session, .. } => in_time(principal.tenant.store.close_session(session)).await,
            _ => Err(Refusal::new(Code::Forbidden, "A key has no session to end.", "Revoke the key instead.").into()),
        }
    }

    /// Nothing unless `token` is that of a live session. An API key is not.
    pub async fn authenticate_session(&self, token: &str) -> Result<Option<Principal>> {
        let Some(Claims { org, sid, .. }) = self.shared.settings.master_key.verify(Signed::Session, token) else {
            return Ok(None);
        };
        in_time(async {
            let Some(tenant) = self.tenant(org).await? else { return Ok(None) };
            let Some(member) = tenant.store.member_of_session(sid).await? else { return Ok(None) };
            let role = stored(&member.role)?;
            let snapshot = tenant.current_snapshot().await?;
            let groups = serde_json::from_str(&member.groups)?;
            let identity = Identity::Member { email: member.email, role, groups, session: sid };
            Ok(Some(Principal::new(tenant, snapshot, identity)))
        })
        .await
    }

    /// A token for the forms of a browser that holds `cookie`.
    pub fn form_token(&self, cookie: &str) -> String {
        self.shared.settings.master_key.form_token(cookie)
    }

    pub fn is_form_token(&self, cookie: &str, token: &str) -> bool {
        self.shared.settings.master_key.is_form_token(cookie, token)
    }
}

fn wrong_login() -> Refusal {
    Refusal::new(Code::AuthRequired, "The organisation, email or password is wrong.", "Check all three.")
}
