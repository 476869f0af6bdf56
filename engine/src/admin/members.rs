//! Inviting, changing and removing members. Every request reads its member afresh, so a change holds at once.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use writgate_domain::id::{MemberId, TenantId};
use writgate_domain::notification::Destination;
use writgate_domain::refusal::{Code, Refusal};
use writgate_domain::text::is_plain_line;

use super::{Admin, Affects};
use crate::access::{Invitation, MayOwn, MemberInfo, MemberRole};
use crate::clock::{now, random};
use crate::error::{in_time, stored};
use crate::store::MemberRow;
use crate::{Engine, Listing, Paging, Result};

const MAX_GROUPS: usize = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMember {
    pub email: String,
    pub role: MemberRole,
    #[serde(default)]
    pub groups: Vec<String>,
}

/// What is left out stays as it is.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MemberChange {
    pub role: Option<MemberRole>,
    pub groups: Option<Vec<String>>,
}

/// A group is there as long as a member, a policy or a notification names it.
#[derive(Default, Serialize, JsonSchema)]
pub struct Group {
    pub name: String,
    pub members: Vec<String>,
    /// How many of them can approve.
    pub reviewers: usize,
    pub policies: Vec<String>,
}

impl NewMember {
    /// With no password, so that nobody can sign in as it yet.
    pub(crate) fn into_row(self, tenant: TenantId) -> Result<MemberRow> {
        let email = self.email.trim().to_lowercase();
        if email.len() > 254 || !is_plain_line(&email) || email.parse::<lettre::Address>().is_err() {
            return Err(Refusal::invalid_input("A member is named by an email address.").into());
        }
        Ok(MemberRow {
            tenant_id: tenant.0,
            id: MemberId::new(now(), &random).0,
            email,
            role: <&str>::from(self.role).to_owned(),
            groups: stored_groups(&self.groups)?,
            password_hash: String::new(),
            created_at: Utc::now(),
            sso_identity: None,
            signed_in_at: None,
            invited_by: String::new(),
        })
    }
}

impl Engine {
    /// Inviting someone again replaces an invitation that they have not accepted.
    pub async fn invite(&self, admin: &Admin, new: NewMember) -> Result<Invitation> {
        let invited_by = admin.key().map_or_else(|| admin.actor().to_string(), |key| key.id.to_string());
        let row = MemberRow { invited_by, ..new.into_row(admin.tenant.id)? };
        may_touch(admin, &row)?;
        let change = admin.tenant.begin_change().await?;
        if let Some(earlier) = change.members().await?.iter().find(|member| member.email == row.email) {
            if earlier.has_joined() {
                return Err(Refusal::conflict("That address is already a member.", "Nothing was changed.").into());
            }
            may_touch(admin, earlier)?;
            change.remove_member(MemberId(earlier.id)).await?;
        }
        change.add_member(row.clone()).await?;
        self.finish(
            &admin.tenant,
            change,
            [admin.did("member.invited", &row.email, &standing(&row))],
            Affects::Nothing,
        )
        .await?;
        self.invitation_for(&row).await
    }

    pub async fn members(&self, admin: &Admin, paging: &Paging) -> Result<Listing<MemberInfo>> {
        paging.pick(in_time(admin.tenant.store.members()).await?, |row| row.email.clone())?.try_map(MemberInfo::of)
    }

    pub async fn groups(&self, admin: &Admin, paging: &Paging) -> Result<Listing<Group>> {
        let mut groups = BTreeMap::<String, Group>::new();
        for row in in_time(admin.tenant.store.members()).await? {
            let member = MemberInfo::of(row)?;
            for name in member.groups {
                let group = groups.entry(name).or_default();
                group.members.push(member.email.clone());
                group.reviewers += usize::from(member.joined && member.role >= MemberRole::Reviewer);
            }
        }
        for policy in &admin.config().policies.list {
            if let Some(name) = policy.review.as_ref().and_then(|quorum| quorum.group.clone()) {
                groups.entry(name).or_default().policies.push(policy.name.clone());
            }
        }
        for subscription in &admin.snapshot.preferences.notifications {
            if let Destination::Email { group: Some(name) } = &subscription.to {
                groups.entry(name.clone()).or_default();
            }
        }
        Ok(paging.pick(groups, |(name, _)| name.clone())?.map(|(name, group)| Group { name, ..group }))
    }

    pub async fn change_member(&self, admin: &Admin, id: &str, wanted: MemberChange) -> Result<MemberInfo> {
        let change = admin.tenant.begin_change().await?;
        let earlier =
            find(admin, &change.members().await?, id, wanted.role.is_none_or(|role| role == MemberRole::Owner))?;
        let row = MemberRow {
            role: wanted.role.map_or_else(|| earlier.role.clone(), |role| <&str>::from(role).into()),
            groups: wanted.groups.map_or_else(|| Ok(earlier.groups.clone()), |groups| stored_groups(&groups))?,
            ..earlier.clone()
        };
        may_touch(admin, &row)?;
        change.set_standing(&row).await?;
        if stored::<MemberRole>(&row.role)? < stored(&earlier.role)? {
            change.void_links_of(&row.email).await?;
        }
        let audit =
            admin.did("member.changed", &row.email, &format!("{} Before: {}", standing(&row), standing(&earlier)));
        self.finish(&admin.tenant, change, [audit], Affects::Nothing).await?;
        MemberInfo::of(row)
    }

    pub async fn remove_member(&self, admin: &Admin, id: &str) -> Result<()> {
        let change = admin.tenant.begin_change().await?;
        let row = find(admin, &change.members().await?, id, false)?;
        change.remove_member(MemberId(row.id)).await?;
        change.void_links_of(&row.email).await?;
        self.finish(&admin.tenant, change, [admin.did("member.removed", &row.email, &standing(&row))], Affects::Nothing)
            .await
    }
}

/// A member whom this administrator may change, if that leaves the organisation an owner.
fn find(admin: &Admin, members: &[MemberRow], id: &str, keeps_ownership: bool) -> Result<MemberRow, Refusal> {
    let row =
        members.iter().find(|row| MemberId(row.id).to_string() == id).ok_or_else(|| Refusal::not_found("member"))?;
    may_touch(admin, row)?;
    let has_another = members.iter().any(|other| other.id != row.id && other.is_owner() && other.has_joined());
    if row.is_owner() && !keeps_ownership && !has_another {
        return Err(Refusal::conflict("That is the organisation's last owner.", "Make someone else an owner first."));
    }
    Ok(row.clone())
}

fn may_touch(admin: &Admin, member: &MemberRow) -> Result<(), Refusal> {
    if member.is_owner() && !admin.has::<MayOwn>() {
        return Err(Refusal::new(
            Code::Forbidden,
            "Only an owner can invite, change or remove an owner.",
            "Ask an owner.",
        ));
    }
    Ok(())
}

fn standing(member: &MemberRow) -> String {
    format!("Role {}, groups {}.", member.role, member.groups)
}

fn stored_groups(groups: &[String]) -> Result<String> {
    let names =
        BTreeSet::from_iter(groups.iter().map(|group| group.trim().to_lowercase()).filter(|name| !name.is_empty()));
    if names.len() > MAX_GROUPS
        || names.iter().any(|name| name.chars().count() > 100 || !is_plain_line(name) || name.contains(','))
    {
        let detail = format!(
            "A member has up to {MAX_GROUPS} groups, each named with up to 100 visible characters and no comma."
        );
        return Err(Refusal::invalid_input(detail).into());
    }
    Ok(serde_json::to_string(&names)?)
}
