//! The operator of the service, who looks after organisations and is a member of none.

mod export;
mod founding;
mod organisations;

use writgate_domain::fingerprint::{Digest, Hasher};
use writgate_domain::refusal::{Code, Refusal};

pub use self::founding::{CreatedOrganisation, NewOrganisation};
pub use self::organisations::OrganisationInfo;
use crate::access::SESSION_LIFE;
use crate::clock::{date_time, now, random_token};
use crate::error::in_time;
use crate::{Engine, Result};

/// As the audit trail names them.
pub(crate) const OPERATOR: &str = "the operator";

/// Whoever has one has shown the operator's key, or a session that it opened.
pub struct Operator(());

impl Engine {
    pub fn authenticate_operator(&self, key: Option<&str>) -> Result<Operator> {
        let hash = |key: &str| Hasher::new("operator key").bytes(key).finish();
        if key.map(|key| hash(key.trim())) != Some(hash(self.operator_key()?)) {
            return Err(Refusal::new(
                Code::AuthRequired,
                "That is not the operator's key.",
                "Use the value of WRITGATE_OPERATOR_KEY.",
            )
            .into());
        }
        Ok(Operator(()))
    }

    /// Returns its token.
    pub async fn open_operator_session(&self, _: Operator) -> Result<String> {
        let token = random_token();
        in_time(
            self.shared.database.open_operator_session(self.session_hash(&token)?, date_time(now() + SESSION_LIFE)),
        )
        .await?;
        Ok(token)
    }

    pub async fn operator_session(&self, token: &str) -> Result<Option<Operator>> {
        Ok(in_time(self.shared.database.has_operator_session(self.session_hash(token)?)).await?.then_some(Operator(())))
    }

    pub async fn close_operator_session(&self, token: &str) -> Result<()> {
        in_time(self.shared.database.close_operator_session(self.session_hash(token)?)).await
    }

    /// With the key in it, a new key ends every session.
    fn session_hash(&self, token: &str) -> Result<Digest, Refusal> {
        Ok(Hasher::new("operator session").bytes(self.operator_key()?).bytes(token).finish())
    }

    fn operator_key(&self) -> Result<&str, Refusal> {
        let off = || {
            Refusal::new(
                Code::NotFound,
                "The operator's console is off: WRITGATE_OPERATOR_KEY is not set.",
                "Set it, and restart.",
            )
        };
        self.shared.settings.operator_key.as_deref().ok_or_else(off)
    }
}
