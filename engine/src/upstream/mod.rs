//! The only outbound connections. Each send ends as not sent, answered, or in doubt.

mod breaker;
mod clients;
mod mail;
mod mailer;
mod mcp;
mod oauth;
mod perishable;
mod plain;
mod wire;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::header::{AUTHORIZATION, HeaderName};
use tokio::time::Instant;
use url::Url;
use writgate_domain::evidence::Exchange;
use writgate_domain::prepare::Request;
use writgate_domain::privacy::Redactor;
use writgate_domain::tool::{Auth, Connection};

pub use self::breaker::Breakers;
pub use self::mailer::Mailer;
pub use self::mcp::list_mcp_tools;
pub use self::oauth::Tokens;

use self::clients::{Clients, NotPublic};
use self::mcp::McpServers;
use self::wire::Wire;
use crate::tenant::{Snapshot, Tenant};

#[derive(Default)]
pub struct Outbound {
    clients: Clients,
    mcp_servers: McpServers,
}

/// Everything that one send needs, beside the request.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub tenant: &'a Tenant,
    /// The configuration that the send was decided under, whose secrets it uses.
    pub snapshot: &'a Snapshot,
    pub connection: &'a Connection,
    /// The end user's own token, if the operation has one.
    pub user_token: Option<&'a str>,
    /// The request is not begun after this.
    pub start_by: Option<Instant>,
    pub traceparent: Option<&'a str>,
}

impl Route<'_> {
    fn secret(&self, name: &str) -> Result<&str, NotSent> {
        self.snapshot
            .secrets
            .get(name)
            .map(String::as_str)
            .ok_or_else(|| NotSent::for_good(format!("The secret {name} cannot be read.")))
    }
}

struct NotSent {
    reason: String,
    is_final: bool,
}

impl NotSent {
    fn for_now(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_final: false }
    }

    fn for_good(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_final: true }
    }
}

impl From<NotSent> for Exchange {
    fn from(NotSent { reason, is_final }: NotSent) -> Self {
        Self::NotSent { reason, is_final }
    }
}

/// The header that authenticates a request, and the means to take it out of the answer.
#[derive(Clone, Default)]
struct Credential {
    header: Option<(HeaderName, String)>,
    redactor: Redactor,
}

impl Credential {
    fn new(name: HeaderName, scheme: &str, secret: &str) -> Self {
        let mut redactor = Redactor::default();
        redactor.add(secret.trim());
        Self { header: Some((name, format!("{scheme}{}", secret.trim()))), redactor }
    }

    fn basic(username: &str, password: &str) -> Self {
        let mut credential =
            Self::new(AUTHORIZATION, "Basic ", &BASE64_STANDARD.encode(format!("{username}:{password}")));
        credential.redactor.add(password);
        credential
    }
}

impl Outbound {
    pub async fn exchange(&self, route: Route<'_>, request: &Request) -> Exchange {
        self.authenticated(route, request).await.unwrap_or_else(Exchange::from)
    }

    async fn authenticated(&self, route: Route<'_>, request: &Request) -> Result<Exchange, NotSent> {
        if route.connection.mail.is_some() {
            return Box::pin(self.search_mailbox(route, request)).await;
        }
        let credential = match &route.connection.auth {
            Auth::None => Credential::default(),
            Auth::Bearer { secret } => Credential::new(AUTHORIZATION, "Bearer ", route.secret(secret)?),
            Auth::Basic { username, secret } => Credential::basic(username, route.secret(secret)?),
            Auth::ApiKey { header, secret } => {
                let name = header.parse().map_err(|_| NotSent::for_good(format!("{header} is not a header name.")))?;
                Credential::new(name, "", route.secret(secret)?)
            }
            Auth::Session => {
                let token = route.user_token.ok_or_else(|| {
                    NotSent::for_good("The tool needs the end user's token, and no host has given one.")
                })?;
                Credential::new(AUTHORIZATION, "Bearer ", token)
            }
            Auth::OAuth2(client) => return Box::pin(self.with_oauth(route, client, request)).await,
        };
        self.send(route, request, credential).await
    }

    async fn send(&self, route: Route<'_>, request: &Request, credential: Credential) -> Result<Exchange, NotSent> {
        let url = Url::parse(&request.url)
            .map_err(|error| NotSent::for_good(format!("The address is not valid: {error}.")))?;
        // The client does not resolve an address that is written out, so the resolver's filter never sees it.
        if !route.snapshot.egress.permits_literal(&url) {
            return Err(NotSent::for_good(format!("The upstream could not be reached: {NotPublic}.")));
        }
        let Connection { timeout, max_response_bytes, .. } = *route.connection;
        let (client, start_by) = (self.clients.for_route(route)?, route.start_by);
        let traceparent = route.traceparent.and_then(|text| text.parse().ok());
        let share = Some(Arc::clone(&route.tenant.share));
        let wire = Wire {
            share,
            traceparent,
            client,
            url,
            credential,
            began: Instant::now(),
            timeout,
            max_response_bytes,
            start_by,
        };
        match route.connection.mcp {
            Some(_) => Box::pin(self.mcp_servers.call(route.tenant.id, wire, request)).await,
            None => wire.carry(request, None).await,
        }
    }
}
