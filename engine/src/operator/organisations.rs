//! Creating, limiting, suspending and deleting organisations.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use writgate_domain::config::{ToolScope, is_name};
use writgate_domain::envelope::AsText;
use writgate_domain::id::TenantId;
use writgate_domain::refusal::Refusal;
use writgate_domain::time::Timestamp;

use super::Operator;
use crate::access::{KeyRole, Login, MemberRole, issue_key};
use crate::admin::{Affects, NewMember};
use crate::clock::{now, random, shown};
use crate::error::{in_time, stored};
use crate::store::{AuditRow, KeyRow, MemberRow, UsageRow};
use crate::tenant::{Limits, State, Tenant};
use crate::{Engine, Listing, Paging, Result};

pub(crate) const OPERATOR: &str = "the operator";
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

#[derive(Serialize, JsonSchema)]
pub struct OrganisationInfo {
    pub id: TenantId,
    pub slug: String,
    pub suspended: bool,
    pub created_at: AsText<Timestamp>,
    pub limits: Limits,
    pub members: i64,
    pub tools: i64,
    pub calls_24h: i64,
    pub calls_30d: i64,
    pub rate_limited_24h: i64,
}

impl OrganisationInfo {
    fn of(row: UsageRow) -> Result<Self> {
        let UsageRow { id, slug, state, limits, created_at, members, tools, calls_24h, calls_30d, rate_limited_24h } =
            row;
        let (suspended, limits) = (stored::<State>(&state)? == State::Suspended, serde_json::from_str(&limits)?);
        Ok(Self {
            id: TenantId(id),
            slug,
            suspended,
            created_at: shown(created_at),
            limits,
            members,
            tools,
            calls_24h,
            calls_30d,
            rate_limited_24h,
        })
    }
}

impl Engine {
    /// For whoever has the database. Returns the organisation's first admin key.
    pub async fn create_organisation(&self, new: NewOrganisation, owner_password: String) -> Result<String> {
        let tenant = TenantId::new(now(), &random);
        let (text, key) = issue_key(tenant, "first admin key", KeyRole::Admin, &ToolScope::default())?;
        self.found(tenant, &new, self.shared.logins.hash(owner_password).await?, Some(key), OPERATOR).await?;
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
        let password_hash = self.shared.logins.hash(password).await?;
        let hour = Duration::from_secs(3600);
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

    pub async fn organisations(&self, _: &Operator, paging: &Paging) -> Result<Listing<OrganisationInfo>> {
        let after = paging.after::<String>()?.unwrap_or_default();
        let rows = in_time(self.shared.database.usage(&after, paging.size()? + 2)).await?;
        paging
            .cut(rows.into_iter().filter(|row| row.slug != after), |row| row.slug.clone())?
            .try_map(OrganisationInfo::of)
    }

    pub async fn organisation(&self, _: &Operator, slug: &str) -> Result<OrganisationInfo> {
        in_time(self.named(slug).await?.flush_tally()).await?;
        let row = in_time(self.shared.database.usage(slug, 1)).await?.pop().filter(|row| row.slug == slug);
        OrganisationInfo::of(row.ok_or_else(|| Refusal::not_found("organisation"))?)
    }

    pub async fn set_limits(&self, _: &Operator, slug: &str, limits: &Limits) -> Result<()> {
        let tenant = self.named(slug).await?;
        let change = tenant.begin_change().await?;
        change.set_limits(limits).await?;
        self.finish(
            &tenant,
            change,
            [operator_did(&tenant, "organisation.limited", &serde_json::to_string(limits)?)],
            Affects::Nothing,
        )
        .await
    }

    /// While it is suspended no credential works and nothing is sent, but look-ups go on.
    pub async fn set_suspended(&self, _: &Operator, slug: &str, is_suspended: bool) -> Result<()> {
        let (state, action) = if is_suspended {
            (State::Suspended, "organisation.suspended")
        } else {
            (State::Active, "organisation.reinstated")
        };
        let tenant = self.named(slug).await?;
        let change = tenant.begin_change().await?;
        change.set_state(state).await?;
        self.finish(&tenant, change, [operator_did(&tenant, action, "")], Affects::Everything).await
    }

    /// Nothing can be reached once this returns. The worker then removes the rows.
    pub async fn delete_organisation(&self, _: &Operator, slug: &str, abandon_unsettled: bool) -> Result<()> {
        let tenant = self.named(slug).await?;
        let change = tenant.begin_change().await?;
        if !change.is_suspended() {
            return Err(Refusal::conflict(
                "Only a suspended organisation can be deleted.",
                "Suspend it, and export it, first.",
            )
            .into());
        }
        if let count @ 1.. = change.count_in_doubt().await?
            && !abandon_unsettled
        {
            let hint = "Reinstate it so that its reviewers can settle them, or give `abandon_unsettled`.";
            return Err(Refusal::conflict(
                format!("{count} of its writes may have been applied, and are not settled."),
                hint,
            )
            .into());
        }
        change.delete_organisation().await?;
        self.finish(&tenant, change, [], Affects::Nothing).await?;
        tracing::info!(organisation = slug, id = %tenant.id, "deleted by the operator");
        Ok(())
    }

    pub(super) async fn named(&self, slug: &str) -> Result<Arc<Tenant>> {
        let not_found = || Refusal::not_found("organisation");
        let id =
            in_time(self.shared.database.tenant_named(is_name(slug).then_some(slug).ok_or_else(not_found)?)).await?;
        Ok(in_time(self.tenant(id.ok_or_else(not_found)?)).await?.ok_or_else(not_found)?)
    }
}

pub(super) fn operator_did(tenant: &Tenant, action: &str, detail: &str) -> AuditRow {
    AuditRow::new(tenant.id, OPERATOR, action, &tenant.slug, detail)
}
