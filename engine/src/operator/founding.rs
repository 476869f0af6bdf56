//! The three ways in which an organisation comes to be: by the command, by invitation and by sign-up.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use writgate_domain::config::{ToolScope, is_name};
use writgate_domain::id::TenantId;
use writgate_domain::refusal::Refusal;

use super::{OPERATOR, Operator};
use crate::access::{KeyRole, Login, MemberRole, issue_key};
use crate::admin::NewMember;
use crate::clock::{now, random};
use crate::error::in_time;
use crate::organisation::Limits;
use crate::store::{AuditRow, KeyRow, MemberRow};
use crate::{Engine, Result};

/// In each process.
const SIGN_UPS_AN_HOUR: u32 = 30;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOrganisation {
    pub slug: String,
    /// An email address.
    pub owner: String,
    #[serde(default)]
    pub limits: Limits,
}

#[derive(Serialize, JsonSchema)]
pub struct CreatedOrganisation {
    pub org: String,
    pub invite_token: String,
    pub invite_url: String,
}

impl Engine {
    /// For whoever has the database. Returns the organisation's first admin key.
    pub async fn create_organisation(&self, new: NewOrganisation, owner_password: String) -> Result<String> {
        let tenant = TenantId::new(now(), &random);
        let (text, key) = issue_key(tenant, "first admin key", KeyRole::Admin, &ToolScope::default())?;
        self.found(tenant, &new, self.shared.logins.hash(None, owner_password).await?, Some(key), OPERATOR).await?;
        Ok(text)
    }

    /// The owner sets their own password, by the invitation.
    pub async fn invite_organisation(&self, _: &Operator, new: NewOrganisation) -> Result<CreatedOrganisation> {
        let owner = self.found(TenantId::new(now(), &random), &new, String::new(), None, OPERATOR).await?;
        let invitation = self.invitation_for(&owner).await?;
        Ok(CreatedOrganisation {
            org: new.slug,
            invite_token: invitation.invite_token,
            invite_url: invitation.invite_url,
        })
    }

    pub fn allows_sign_up(&self) -> bool {
        self.shared.settings.allows_sign_up
    }

    /// Returns the token of the owner's session. The limits are modest until the operator raises them.
    pub async fn sign_up(&self, Login { org, email, password }: Login) -> Result<String> {
        if !self.allows_sign_up() {
            return Err(Refusal::not_found("route").into());
        }
        let password_hash = self.shared.logins.hash(None, password).await?;
        let hour = Duration::from_hours(1);
        if !self.shared.sign_ups.allows(SIGN_UPS_AN_HOUR, hour, Instant::now()) {
            let wait = (hour / SIGN_UPS_AN_HOUR).as_secs();
            return Err(Refusal::rate_limited("Too many have signed up in the last hour.", wait).into());
        }
        let limits = Limits {
            calls_per_second: NonZeroU32::new(50),
            sends_in_flight: NonZeroU32::new(16),
            egress_allow: Vec::new(),
        };
        let new = NewOrganisation { slug: org.trim().to_lowercase(), owner: email, limits };
        let owner = self.found(TenantId::new(now(), &random), &new, password_hash, None, "sign-up").await?;
        self.open_session(&owner, owner.clone(), "member.joined", "").await
    }

    async fn found(
        &self,
        tenant: TenantId,
        new: &NewOrganisation,
        password_hash: String,
        key: Option<KeyRow>,
        by: &str,
    ) -> Result<MemberRow> {
        let slug = &new.slug;
        if !is_name(slug) || *slug != slug.to_lowercase() {
            return Err(Refusal::invalid_input(
                "An organisation's slug is 1 to 64 lower-case letters, digits, _ and -.",
            )
            .into());
        }
        let owner =
            NewMember { email: new.owner.clone(), role: MemberRole::Owner, groups: Vec::new() }.into_row(tenant)?;
        let audit = AuditRow::new(tenant, by, "organisation.created", slug, &format!("Its owner is {}.", owner.email));
        let owner = MemberRow { password_hash, ..owner };
        if !in_time(self.shared.database.create_organisation(slug, &new.limits, owner.clone(), key, audit)).await? {
            return Err(Refusal::conflict(
                format!("There is already an organisation `{slug}`."),
                "Choose another slug.",
            )
            .into());
        }
        Ok(owner)
    }
}
