//! The only outbound connections. Each send ends as not sent, answered, or in doubt.

mod breaker;
mod clients;
mod mailer;
mod oauth;
mod plain;

use std::error::Error as _;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use tokio::time::{Instant, timeout_at};
use url::Url;
use writgate_domain::egress::EgressFilter;
use writgate_domain::evidence::{Answer, Exchange};
use writgate_domain::prepare::Request;
use writgate_domain::privacy::Redactor;
use writgate_domain::tool::{Auth, Connection, Method};

pub use self::breaker::Breakers;
pub use self::mailer::Mailer;
pub use self::oauth::Tokens;

use self::clients::{Clients, NotPublic};
use crate::now;
use crate::tenant::{Snapshot, Tenant};

#[derive(Default)]
pub struct Outbound {
    clients: Clients,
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

/// The header that authenticates a request, and the means to take it out of the answer.
#[derive(Default)]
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
        self.authenticated(route, request)
            .await
            .unwrap_or_else(|NotSent { reason, is_final }| Exchange::NotSent { reason, is_final })
    }

    async fn authenticated(&self, route: Route<'_>, request: &Request) -> Result<Exchange, NotSent> {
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

    /// One request, never repeated or redirected. One deadline and one size cap cover its whole answer.
    async fn send(&self, route: Route<'_>, request: &Request, credential: Credential) -> Result<Exchange, NotSent> {
        let Connection { timeout, max_response_bytes, .. } = *route.connection;
        let client = self.clients.for_route(route)?;
        let outgoing = Self::build(&route.snapshot.egress, request, &credential)?;
        if route.start_by.is_some_and(|start_by| Instant::now() > start_by) {
            return Err(NotSent::for_now("The attempt could not begin in time, so nothing was sent."));
        }
        let exchange = async {
            let mut response = client.execute(outgoing).await?;
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await? {
                if body.len() + chunk.len() > max_response_bytes {
                    return Ok(Err(response.status().as_u16()));
                }
                body.extend_from_slice(&chunk);
            }
            Ok::<_, reqwest::Error>(Ok((response, body)))
        };
        let in_doubt = |reason| Ok(Exchange::InDoubt { reason });
        match timeout_at(Instant::now() + timeout, exchange).await {
            Ok(Ok(Ok((response, body)))) => {
                let headers = response
                    .headers()
                    .iter()
                    .map(|(name, value)| (name.as_str().into(), String::from_utf8_lossy(value.as_bytes()).into()));
                Ok(Exchange::Answered(Answer::new(
                    response.status().as_u16(),
                    headers,
                    &body,
                    now(),
                    credential.redactor,
                )))
            }
            Ok(Ok(Err(status))) => in_doubt(format!(
                "The upstream answered {status} with more than {max_response_bytes} bytes, which were not read."
            )),
            Ok(Err(error)) if error.is_connect() => {
                let is_final = causes(&error).any(|cause| cause.is::<NotPublic>());
                Err(NotSent { reason: format!("The upstream could not be reached: {}.", root_cause(&error)), is_final })
            }
            Ok(Err(error)) => {
                in_doubt(format!("The connection was lost before the answer was complete: {}.", root_cause(&error)))
            }
            Err(_) => in_doubt(format!("The upstream did not answer within {}.", in_words(timeout))),
        }
    }

    fn build(egress: &EgressFilter, request: &Request, credential: &Credential) -> Result<reqwest::Request, NotSent> {
        let url = Url::parse(&request.url)
            .map_err(|error| NotSent::for_good(format!("The address is not valid: {error}.")))?;
        // The client does not resolve an address that is written out, so the resolver's filter never sees it.
        if !egress.permits_literal(&url) {
            return Err(NotSent::for_good(format!("The upstream could not be reached: {NotPublic}.")));
        }
        let method = match request.method {
            Method::Get => http::Method::GET,
            Method::Head => http::Method::HEAD,
            Method::Post => http::Method::POST,
            Method::Put => http::Method::PUT,
            Method::Patch => http::Method::PATCH,
            Method::Delete => http::Method::DELETE,
        };
        let mut outgoing = reqwest::Request::new(method, url);
        let unfit = |name: &str| {
            NotSent::for_good(format!("The value for the header {name} has a character that a header cannot hold."))
        };
        for (name, value) in &request.headers {
            let header =
                HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok()).ok_or_else(|| unfit(name))?;
            outgoing.headers_mut().insert(header.0, header.1);
        }
        if let Some((name, value)) = &credential.header {
            let mut value = HeaderValue::try_from(value).map_err(|_| unfit(name.as_str()))?;
            value.set_sensitive(true);
            outgoing.headers_mut().insert(name, value);
        }
        if !request.body.is_empty() {
            *outgoing.body_mut() = Some(request.body.clone().into());
        } else if matches!(request.method, Method::Post | Method::Put | Method::Patch) {
            // Without it, some servers answer 411.
            outgoing.headers_mut().insert(reqwest::header::CONTENT_LENGTH, 0.into());
        }
        Ok(outgoing)
    }
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source())
}

/// Not the error's own message, which quotes the address and the arguments in it.
fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map_or_else(|| "no cause was given".into(), ToString::to_string)
}

fn in_words(span: Duration) -> String {
    format!("{} s", span.as_secs_f64())
}
