//! Listing, limiting, suspending and deleting organisations.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use writgate_domain::config::is_name;
use writgate_domain::envelope::AsText;
use writgate_domain::id::TenantId;
use writgate_domain::refusal::Refusal;
use writgate_domain::time::Timestamp;

use super::{OPERATOR, Operator};
use crate::change::Affects;
use crate::clock::shown;
use crate::error::{in_time, stored};
use crate::organisation::{Limits, State};
use crate::store::{AuditRow, UsageRow};
use crate::tenant::Tenant;
use crate::{Engine, Listing, Paging, Result};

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
