//! Hosts: applications that mint agent tokens for their end users, and keep those users' own tokens with us.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use writgate_domain::call::User;
use writgate_domain::config::ToolScope;
use writgate_domain::fingerprint::Digest;
use writgate_domain::id::TenantId;
use writgate_domain::json::Json;
use writgate_domain::refusal::Refusal;

use super::{Access, Identity, MayMint, Principal};
use crate::change::Affects;
use crate::clock::{date_time, now};
use crate::error::in_time;
use crate::secrets::{Sealed, Signed};
use crate::tenant::Tenant;
use crate::{Engine, Result};

const DEFAULT_LIFE: Duration = Duration::from_hours(1);
const LONGEST_LIFE: Duration = Duration::from_hours(30 * 24);
const MAX_NAME_BYTES: usize = 255;
/// A token travels in a header, and proxies commonly take 8 KiB of those.
const MAX_TOKEN_BYTES: usize = 7000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// The end user.
    subject: String,
    session: String,
    #[serde(default)]
    context: Map<String, Value>,
    #[serde(default)]
    tools: ToolScope,
    /// Seconds, or a duration such as `30m`.
    #[schemars(extend("type" = ["integer", "string", "null"]))]
    ttl: Option<Value>,
    auth: Option<UserAuth>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserAuth {
    pub token: String,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    org: TenantId,
    /// The hash of the host key's text, so that a token ends with it in a rotation too.
    key: Digest,
    sub: String,
    session: String,
    /// As text, which keeps every digit whatever reads the token.
    context: String,
    tools: ToolScope,
    exp: i64,
}

/// How a session stands for one of its operations.
#[derive(Default)]
pub struct Session {
    pub has_moved: bool,
    pub user_token: Option<String>,
}

impl Engine {
    pub async fn mint_token(&self, host: &Access<MayMint>, new: NewToken) -> Result<String> {
        if [&new.subject, &new.session].iter().any(|name| !(1..=MAX_NAME_BYTES).contains(&name.len())) {
            return Err(Refusal::invalid_input(format!(
                "`subject` and `session` each have 1 to {MAX_NAME_BYTES} bytes."
            ))
            .into());
        }
        let life = new.ttl.map_or(Some(DEFAULT_LIFE), |ttl| {
            ttl.as_u64().map(Duration::from_secs).or_else(|| humantime::parse_duration(ttl.as_str()?).ok())
        });
        let life = life.filter(|life| *life <= LONGEST_LIFE).ok_or_else(|| {
            Refusal::invalid_input("`ttl` is seconds, or a duration such as 30m, of at most 30 days.")
        })?;
        let (tenant, ends_at, key) = (&host.tenant, now() + life, host.key().ok_or_else(super::unauthenticated)?.hash);
        let user = User { subject: new.subject, session: new.session, context: Json::of(&new.context) };
        let (sub, session, context) = (user.subject.clone(), user.session.clone(), user.context.text().to_owned());
        let token = tenant.master_key.sign(
            Signed::AgentToken,
            &Claims { org: tenant.id, key, sub, session, context, tools: new.tools, exp: ends_at.millis() / 1000 },
        )?;
        if token.len() > MAX_TOKEN_BYTES {
            return Err(Refusal::invalid_input(
                "`context` and `tools` make the token too long. Keep them under 4 KiB.",
            )
            .into());
        }
        let has_moved = in_time(tenant.session_of(Some(&user))).await?.has_moved;
        in_time(tenant.store.put_host_session(
            &user,
            new.auth.map(|auth| tenant.seal_token(&user, &auth)),
            date_time(ends_at),
        ))
        .await?;
        if has_moved {
            // Raising the epoch fences every decision that was made under the old context.
            self.finish(tenant, tenant.begin_change().await?, [], Affects::Everything).await?;
        }
        Ok(token)
    }

    pub(super) async fn authenticate_agent_token(&self, token: &str) -> Result<Option<Principal>> {
        let Some(claims) = self.shared.settings.master_key.verify::<Claims>(Signed::AgentToken, token) else {
            return Ok(None);
        };
        let Some(tenant) = self.tenant(claims.org).await? else { return Ok(None) };
        let Some((host, snapshot)) = tenant.use_key(&claims.key).await? else { return Ok(None) };
        let user = Arc::new(User {
            subject: claims.sub,
            session: claims.session,
            context: serde_json::from_str(&claims.context)?,
        });
        Ok(Some(Principal::new(tenant, snapshot, Identity::Token { host, user, tools: claims.tools })))
    }
}

impl Tenant {
    pub(crate) async fn session_of(&self, user: Option<&User>) -> Result<Session> {
        let Some(user) = user else { return Ok(Session::default()) };
        let Some((identity, sealed)) = Box::pin(self.store.host_session(&user.session)).await? else {
            return Ok(Session::default());
        };
        let user_token =
            sealed.and_then(|sealed| self.master_key.open(self.id, &Sealed::UserToken.label(&user.subject), &sealed));
        Ok(Session { has_moved: identity != user.identity().0, user_token })
    }

    pub(crate) fn seal_token(&self, user: &User, auth: &UserAuth) -> Vec<u8> {
        self.master_key.seal(self.id, &Sealed::UserToken.label(&user.subject), &auth.token)
    }
}
