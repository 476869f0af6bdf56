//! How a tool's requests are built and carried.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};
use url::Url;

use super::MailServer;
use crate::value::Template;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Method {
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
}

impl Method {
    pub fn is_safe(self) -> bool {
        matches!(self, Self::Get | Self::Head)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Encoding {
    #[default]
    Json,
    Form,
    Multipart,
    /// The body is one text, sent as it is.
    Text,
}

#[derive(Clone, Debug)]
pub struct RequestTemplate {
    pub method: Method,
    /// The address with its fixed query. Its path is replaced by `path`.
    pub base: Url,
    pub path: Vec<PathPart>,
    pub query: Vec<(String, Template)>,
    pub headers: Vec<(String, Template)>,
    pub body: Option<Template>,
    pub encoding: Encoding,
    pub connection: Arc<Connection>,
}

impl RequestTemplate {
    pub fn is_mcp(&self) -> bool {
        self.connection.mcp.is_some()
    }
}

#[derive(Clone, Debug)]
pub enum PathPart {
    Fixed(String),
    Value(String, Template),
}

/// What is needed to send a request, beside its bytes. Secrets are named here and added on sending.
#[derive(Clone, Debug)]
pub struct Connection {
    pub auth: Auth,
    /// The upstream's own headers, which go with every request to it.
    pub headers: Vec<(String, String)>,
    pub timeout: Duration,
    pub max_response_bytes: usize,
    pub tls: Tls,
    pub proxy: Option<Url>,
    pub breaker: CircuitBreaker,
    /// The upstream's name, or the tool's if it has none. Each has one circuit breaker.
    pub circuit: String,
    /// Set if the request is the call of an MCP tool, and its body the call's `params`.
    pub mcp: Option<McpTool>,
    /// Set if it is no HTTP request at all, but a talk with a mail server.
    pub mail: Option<Box<MailServer>>,
}

#[derive(Clone, Debug)]
pub struct McpTool {
    pub name: String,
    /// Each header, and the names that lead to its argument.
    pub repeated_in_headers: Vec<(String, Vec<String>)>,
}

impl Connection {
    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        let (first, second) = match &self.auth {
            Auth::None | Auth::Session => (None, None),
            Auth::Bearer { secret } | Auth::ApiKey { secret, .. } | Auth::Basic { secret, .. } => (Some(secret), None),
            Auth::OAuth2(client) => (Some(&client.secret), client.refresh_token_secret.as_ref()),
        };
        first.into_iter().chain(second).chain(&self.tls.ca_secret).chain(&self.tls.client_cert_secret)
    }
}

#[derive(Clone, Debug, Default)]
pub enum Auth {
    #[default]
    None,
    Bearer {
        secret: String,
    },
    ApiKey {
        secret: String,
        header: String,
    },
    Basic {
        secret: String,
        username: String,
    },
    OAuth2(OAuthClient),
    /// The end user's own token, from the host.
    Session,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OAuthClient {
    pub token_url: Url,
    pub client_id: String,
    pub secret: String,
    pub scope: Option<String>,
    pub refresh_token_secret: Option<String>,
    pub client_auth: ClientAuth,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum ClientAuth {
    #[default]
    Basic,
    Body,
}

#[derive(Clone, Debug, Default)]
pub struct Tls {
    pub ca_secret: Option<String>,
    pub client_cert_secret: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct CircuitBreaker {
    pub threshold: u32,
    pub reset: Duration,
}

impl Default for CircuitBreaker {
    fn default() -> Self {
        Self { threshold: 5, reset: Duration::from_secs(30) }
    }
}
