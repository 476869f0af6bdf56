//! Setting a password: by an invitation, by a link in a mail, or by giving the present one.
//!
//! A link is signed over the credentials that it replaces, so it works once.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use writgate_domain::fingerprint::{Digest, Hasher};
use writgate_domain::id::{MemberId, TenantId};
use writgate_domain::refusal::{Code, Refusal};

use super::{Login, Principal};
use crate::clock::now;
use crate::error::in_time;
use crate::secrets::Signed;
use crate::store::{Letter, MemberRow, NewDelivery};
use crate::{Engine, Result};

const INVITATION_LIFE: Duration = Duration::from_hours(7 * 24);
const RESET_LIFE: Duration = Duration::from_hours(1);
/// A member is mailed one link in this many milliseconds, however often it is asked for.
const RESET_EVERY_MS: i64 = 5 * 60 * 1000;

#[derive(Serialize, JsonSchema)]
pub struct Invitation {
    pub id: MemberId,
    pub invite_token: String,
    pub invite_url: String,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    org: TenantId,
    sub: MemberId,
    replaces: Digest,
    exp: i64,
}

fn credentials(member: &MemberRow) -> Digest {
    match member.has_joined() {
        true => Hasher::new("password").bytes(&member.password_hash).finish(),
        // Whoever made an invitation has its link, so it is good only for what they could give.
        false => Hasher::new("invitation").bytes(&member.invited_by).bytes([u8::from(member.is_owner())]).finish(),
    }
}

impl Engine {
    pub(crate) fn password_link(&self, member: &MemberRow) -> Result<Invitation> {
        let (life, page) = if member.has_joined() { (RESET_LIFE, "reset") } else { (INVITATION_LIFE, "invitation") };
        let (org, sub, exp) = (TenantId(member.tenant_id), MemberId(member.id), (now() + life).millis() / 1000);
        let token = self
            .shared
            .settings
            .master_key
            .sign(Signed::Invitation, &Claims { org, sub, replaces: credentials(member), exp })?;
        Ok(Invitation {
            id: sub,
            invite_url: format!("{}/{page}?token={token}", self.public_url()),
            invite_token: token,
        })
    }

    /// Also mails it, if this service sends mail.
    pub(crate) async fn invitation_for(&self, member: &MemberRow) -> Result<Invitation> {
        if let Err(error) = self.mail_password_link(member).await {
            tracing::warn!(%error, "an invitation is made, but will not be mailed");
        }
        self.password_link(member)
    }

    /// Answers the same whether or not there is such a member.
    pub async fn ask_for_reset(&self, org: &str, email: &str) -> Result<()> {
        if !self.can_mail() {
            let hint = "Ask an administrator to remove you and invite you again.";
            return Err(Refusal::conflict(format!("This service sends no mail. {hint}"), hint).into());
        }
        match self.find_member(org, email).await? {
            Some(member) if member.has_joined() => self.mail_password_link(&member).await,
            _ => Ok(()),
        }
    }

    async fn mail_password_link(&self, member: &MemberRow) -> Result<()> {
        let (tenant, period) = (TenantId(member.tenant_id), now().millis() / RESET_EVERY_MS);
        let delivery = NewDelivery {
            tenant,
            news: Hasher::new("password link")
                .bytes(member.id)
                .bytes(credentials(member).0)
                .bytes(period.to_be_bytes())
                .finish(),
            destination: format!("email to {}", member.email),
            letter: Letter::PasswordLink(MemberId(member.id)),
            delay: None,
        };
        if self.can_mail() {
            in_time(self.shared.database.of(tenant).post(&[delivery])).await?;
            self.shared.hints.deliveries.ring_in(Duration::ZERO);
        }
        Ok(())
    }

    /// Takes the token of an invitation or a reset, and returns that of a new session.
    pub async fn set_password(&self, token: &str, password: String) -> Result<String> {
        let spent = || Refusal::new(Code::AuthRequired, "This link is used, expired or replaced.", "Ask for another.");
        let claims: Claims = self.shared.settings.master_key.verify(Signed::Invitation, token).ok_or_else(spent)?;
        let member = in_time(self.shared.database.of(claims.org).member(claims.sub)).await?;
        let member = member.filter(|member| credentials(member) == claims.replaces).ok_or_else(spent)?;
        self.replace_password(member, password).await
    }

    /// Ends the member's sessions, and returns the token of a new one.
    pub async fn change_password(&self, member: &Principal, present: String, new: String) -> Result<String> {
        let email = member
            .approver()
            .ok_or_else(|| Refusal::new(Code::Forbidden, "A key has no password.", "Rotate it instead."))?
            .actor
            .to_string();
        let member =
            self.check_password(Login { org: member.organisation().to_owned(), email, password: present }).await?;
        self.replace_password(member, new).await
    }

    async fn replace_password(&self, member: MemberRow, password: String) -> Result<String> {
        let action = if member.has_joined() { "member.password_changed" } else { "member.joined" };
        let changed = MemberRow {
            password_hash: self.shared.logins.hash(Some(TenantId(member.tenant_id)), password).await?,
            ..member.clone()
        };
        self.open_password_session(&member, changed, action).await
    }
}
