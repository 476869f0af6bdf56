//! Who is asking, and what they may do.
//!
//! Each of the engine's public functions takes an [`Access`] of the permission that it needs, and
//! the only way to one is [`Principal::require`]. A handler therefore cannot forget to check.

mod hosts;
mod keys;
mod logins;
mod members;
mod passwords;
mod permissions;
mod sessions;
mod sso;

use std::marker::PhantomData;
use std::sync::Arc;

use writgate_domain::call::{Call, User};
use writgate_domain::config::{Config, ToolScope};
use writgate_domain::id::SessionId;
use writgate_domain::operation::Approver;
use writgate_domain::operation::trail::Actor;
use writgate_domain::refusal::{Code, Refusal};

pub(crate) use self::hosts::Session;
pub use self::hosts::{NewToken, UserAuth};
pub(crate) use self::keys::{Key, issue as issue_key, new_text as new_key_text};
pub(crate) use self::logins::Logins;
pub use self::members::MemberInfo;
pub use self::passwords::Invitation;
pub use self::permissions::*;
pub use self::sessions::{Login, SESSION_LIFE};
pub use self::sso::Sso;

use crate::error::in_time;
use crate::share::Taken;
use crate::tenant::{Snapshot, Tenant};
use crate::{Engine, Result};

#[derive(Clone)]
pub(crate) enum Identity {
    Key(Arc<Key>),
    Token { host: Arc<Key>, user: Arc<User>, tools: ToolScope },
    Member { email: String, role: MemberRole, groups: Vec<String>, session: SessionId },
}

#[derive(Clone)]
pub struct Principal {
    pub(crate) tenant: Arc<Tenant>,
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) identity: Identity,
    /// Shared by its clones, and so held until the request has been answered.
    pub(crate) taken: Arc<Taken>,
}

/// A principal that has been shown to have the permission `P`.
pub struct Access<P>(Principal, PhantomData<fn() -> P>);

impl<P> std::ops::Deref for Access<P> {
    type Target = Principal;

    fn deref(&self) -> &Principal {
        &self.0
    }
}

impl Principal {
    fn new(tenant: Arc<Tenant>, snapshot: Arc<Snapshot>, identity: Identity) -> Self {
        Self { tenant, snapshot, identity, taken: Arc::default() }
    }

    /// Runs work on about this many bytes where it holds up no other organisation.
    pub async fn compute<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        Ok(self.tenant.share.compute(bytes, work).await??)
    }

    pub async fn require<P: Permission>(mut self) -> Result<Access<P>> {
        refuse_if_suspended(&self.snapshot)?;
        if !self.has::<P>() {
            return Err(Refusal::new(
                Code::Forbidden,
                format!("This needs {}.", P::HOLDERS),
                "Use a credential with that role.",
            )
            .into());
        }
        if P::NEEDS_CURRENT_KEY && self.key().is_some() {
            in_time(self.catch_up()).await?;
        }
        Ok(Access(self, PhantomData))
    }

    pub fn has<P: Permission>(&self) -> bool {
        P::is_granted(match &self.identity {
            Identity::Key(key) => Role::Key(key.role),
            Identity::Token { .. } => Role::Token,
            Identity::Member { role, .. } => Role::Member(*role),
        })
    }

    pub fn organisation(&self) -> &str {
        &self.tenant.slug
    }

    pub fn config(&self) -> &Config {
        &self.snapshot.config
    }

    pub fn actor(&self) -> Actor {
        match &self.identity {
            Identity::Key(key) | Identity::Token { host: key, .. } => Actor::Key(key.name.clone()),
            Identity::Member { email, .. } => Actor::Member(email.clone()),
        }
    }

    pub(crate) fn key(&self) -> Option<&Key> {
        match &self.identity {
            Identity::Key(key) | Identity::Token { host: key, .. } => Some(key),
            Identity::Member { .. } => None,
        }
    }

    pub(crate) fn may_use(&self, tool: &str) -> bool {
        let is_in_token = !matches!(&self.identity, Identity::Token { tools, .. } if !tools.includes(tool));
        is_in_token && self.key().is_none_or(|key| key.tools.includes(tool))
    }

    pub(crate) fn user(&self) -> Option<&User> {
        match &self.identity {
            Identity::Token { user, .. } => Some(user),
            _ => None,
        }
    }

    /// The one subject whose operations an agent sees. An agent key's is the empty one.
    pub(crate) fn subject(&self) -> Option<&str> {
        self.has::<MayCall>().then(|| self.user().map_or("", |user| &user.subject))
    }

    pub(crate) fn may_see(&self, call: &Call) -> bool {
        self.may_use(&call.tool)
            && self.subject().is_none_or(|own| own == call.subject())
            && (call.user.is_some() || !self.has::<MayMint>())
    }

    /// Nothing unless it is a member.
    pub fn approver(&self) -> Option<Approver> {
        match &self.identity {
            Identity::Member { groups, .. } => {
                Some(Approver { actor: self.actor(), groups: groups.clone(), session: None })
            }
            _ => None,
        }
    }

    /// Takes up the current configuration, if the credential still holds under it. Returns whether it had moved.
    pub(crate) async fn catch_up(&mut self) -> Result<bool> {
        let earlier = std::mem::replace(&mut self.snapshot, self.tenant.current_snapshot().await?);
        if self.key().is_some_and(|key| self.snapshot.live_key(&key.hash).is_none()) {
            return Err(unauthenticated().into());
        }
        refuse_if_suspended(&self.snapshot)?;
        Ok(earlier.epoch != self.snapshot.epoch)
    }
}

impl Engine {
    /// `token` is an API key, an agent token, or the token of a member's session.
    pub async fn authenticate(&self, token: Option<&str>) -> Result<Principal> {
        let token = token.ok_or_else(unauthenticated)?;
        let principal = match keys::tenant_of(token) {
            Some(tenant) => in_time(self.authenticate_key(tenant, token)).await?,
            None => match Box::pin(in_time(self.authenticate_agent_token(token))).await? {
                None => Box::pin(self.authenticate_session(token)).await?,
                agent => agent,
            },
        };
        let principal = principal.ok_or_else(unauthenticated)?;
        // Only agents are counted, so that people can still pause them.
        if principal.has::<MayCall>() {
            principal.tenant.share.begin_request(&principal.taken).await?;
        }
        Ok(principal)
    }
}

fn refuse_if_suspended(snapshot: &Snapshot) -> Result<(), Refusal> {
    if snapshot.is_suspended {
        return Err(Refusal::new(
            Code::Forbidden,
            "This organisation is suspended.",
            "Ask the operator of this service.",
        ));
    }
    Ok(())
}

fn unauthenticated() -> Refusal {
    Refusal::new(
        Code::AuthRequired,
        "The credential is missing, unknown, revoked or expired.",
        "Send `Authorization: Bearer` with a key or a member's token.",
    )
}
