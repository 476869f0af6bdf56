//! A member, as read from the store.

use schemars::JsonSchema;
use serde::Serialize;
use writgate_domain::envelope::AsText;
use writgate_domain::id::MemberId;
use writgate_domain::time::Timestamp;

use super::MemberRole;
use crate::Result;
use crate::clock::shown;
use crate::error::stored;
use crate::store::MemberRow;

#[derive(Serialize, JsonSchema)]
pub struct MemberInfo {
    pub id: MemberId,
    pub email: String,
    pub role: MemberRole,
    pub groups: Vec<String>,
    /// False while the invitation is open.
    pub joined: bool,
    pub last_signed_in_at: Option<AsText<Timestamp>>,
}

impl MemberInfo {
    pub(crate) fn of(row: MemberRow) -> Result<Self> {
        Ok(Self {
            id: MemberId(row.id),
            role: stored(&row.role)?,
            groups: serde_json::from_str(&row.groups)?,
            joined: row.has_joined(),
            last_signed_in_at: row.signed_in_at.map(shown),
            email: row.email,
        })
    }
}

impl MemberRow {
    pub(crate) fn is_owner(&self) -> bool {
        self.role == <&str>::from(MemberRole::Owner)
    }
}
