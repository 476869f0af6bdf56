//! The roles, and the one table of what each may do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum KeyRole {
    Agent,
    Host,
    Admin,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, EnumString, IntoStaticStr, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MemberRole {
    Viewer,
    Reviewer,
    Admin,
    Owner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Key(KeyRole),
    /// An agent token that a host has minted.
    Token,
    Member(MemberRole),
}

pub trait Permission {
    /// Who has it, for a refusal.
    const HOLDERS: &str;
    /// Whether a key's revocation must be seen at once. A call finds it out when it commits.
    const NEEDS_CURRENT_KEY: bool;

    fn is_granted(role: Role) -> bool;
}

macro_rules! permissions {
    ($($(#[$doc:meta])* $name:ident: $holders:literal, at_once: $at_once:literal, $roles:pat,)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl Permission for $name {
            const HOLDERS: &str = $holders;
            const NEEDS_CURRENT_KEY: bool = $at_once;

            fn is_granted(role: Role) -> bool {
                matches!(role, $roles)
            }
        }
    )*};
}

permissions! {
    MayRead: "an agent, an admin key or a member", at_once: false,
        Role::Key(KeyRole::Agent | KeyRole::Admin) | Role::Token | Role::Member(_),
    MayCall: "an agent key or token", at_once: false, Role::Key(KeyRole::Agent) | Role::Token,
    /// Select, cancel and escalate.
    MaySteer: "an agent or a reviewer", at_once: true,
        Role::Key(KeyRole::Agent) | Role::Token | Role::Member(MemberRole::Reviewer | MemberRole::Admin | MemberRole::Owner),
    MayRefresh: "an agent, a host or a reviewer", at_once: true,
        Role::Key(KeyRole::Agent | KeyRole::Host) | Role::Token | Role::Member(MemberRole::Reviewer | MemberRole::Admin | MemberRole::Owner),
    /// Confirm, reject and edit. Nothing that an agent can hold is approval.
    MayConfirm: "a signed-in reviewer or a host key", at_once: true,
        Role::Key(KeyRole::Host) | Role::Member(MemberRole::Reviewer | MemberRole::Admin | MemberRole::Owner),
    /// Recheck and resolve.
    MayDecide: "a signed-in reviewer", at_once: true,
        Role::Member(MemberRole::Reviewer | MemberRole::Admin | MemberRole::Owner),
    MayMint: "a host key", at_once: true, Role::Key(KeyRole::Host),
    MayAdminister: "an admin key or an administrator", at_once: true,
        Role::Key(KeyRole::Admin) | Role::Member(MemberRole::Admin | MemberRole::Owner),
    /// See the organisation as a whole.
    MayOversee: "an admin key or a member", at_once: true, Role::Key(KeyRole::Admin) | Role::Member(_),
    /// Act on one's own account, which a key does not have.
    MayUseAccount: "a signed-in member", at_once: true, Role::Member(_),
    MayOwn: "a signed-in owner", at_once: true, Role::Member(MemberRole::Owner),
}
