//! HTTP clients that send a request once, to a permitted address, and do nothing of their own accord.

use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, Client, ClientBuilder, Identity, Proxy};
use url::Url;
use writgate_domain::egress::EgressFilter;
use writgate_domain::id::TenantId;

use super::wire::root_cause;
use super::{NotSent, Route};

/// A failure to connect is known to be one only if it comes before the request's own deadline. The
/// limit belongs to the client, so there are a few to choose from.
const CONNECT_LIMITS_MS: [u64; 5] = [10_000, 3000, 1000, 250, 50];
/// A connection that the server closes just as it is used again looks like doubt, so few are left idle for long.
const IDLE_LIMIT: Duration = Duration::from_secs(2);
const MAX_CLIENTS: u64 = 256;

#[derive(Debug, thiserror::Error)]
#[error("its address is not public, and is not listed in WRITGATE_EGRESS_ALLOW")]
pub struct NotPublic;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Needs {
    connect_limit: Duration,
    /// The tenant, and the name and version of its secret.
    ca: Option<(TenantId, String, i64)>,
    identity: Option<(TenantId, String, i64)>,
    proxy: Option<Url>,
    /// So that no organisation gets a connection which only another may make.
    egress: EgressFilter,
}

pub struct Clients {
    built: moka::sync::Cache<Needs, Client>,
}

impl Default for Clients {
    fn default() -> Self {
        Self { built: moka::sync::Cache::new(MAX_CLIENTS) }
    }
}

impl Clients {
    pub(super) fn for_route(&self, route: Route) -> Result<Client, NotSent> {
        let connection = route.connection;
        let limits = CONNECT_LIMITS_MS.map(Duration::from_millis);
        let versioned = |name: &String| {
            (route.tenant.id, name.clone(), route.snapshot.config.secret_versions.get(name).copied().unwrap_or(0))
        };
        let needs = Needs {
            connect_limit: limits
                .into_iter()
                .find(|limit| *limit < connection.timeout.mul_f32(0.9))
                .unwrap_or(limits[4]),
            ca: connection.tls.ca_secret.as_ref().map(versioned),
            identity: connection.tls.client_cert_secret.as_ref().map(versioned),
            proxy: connection.proxy.clone(),
            egress: route.snapshot.egress.clone(),
        };
        if let Some(client) = self.built.get(&needs) {
            return Ok(client);
        }
        let client = self.build(&needs, route)?;
        self.built.insert(needs, client.clone());
        Ok(client)
    }

    fn build(&self, needs: &Needs, route: Route) -> Result<Client, NotSent> {
        let mut builder = plain_client().connect_timeout(needs.connect_limit);
        builder = match &needs.proxy {
            // Only the proxy's own name is resolved here, and the operator has chosen it.
            Some(url) => builder
                .proxy(Proxy::all(url.clone()).map_err(|_| NotSent::for_good("The proxy's address is not usable."))?),
            None => builder.dns_resolver(Arc::new(FilteringResolver(needs.egress.clone()))),
        };
        if let Some((_, name, _)) = &needs.ca {
            let roots =
                Certificate::from_pem_bundle(route.secret(name)?.as_bytes()).ok().filter(|roots| !roots.is_empty());
            builder = builder
                .tls_certs_only(roots.ok_or_else(|| {
                    NotSent::for_good(format!("The secret {name} is not a certificate in PEM form."))
                })?);
        }
        if let Some((_, name, _)) = &needs.identity {
            let identity = Identity::from_pem(route.secret(name)?.as_bytes());
            builder = builder.identity(identity.map_err(|_| {
                NotSent::for_good(format!("The secret {name} is not a certificate and its private key in PEM form."))
            })?);
        }
        builder.build().map_err(|error| NotSent::for_good(format!("TLS cannot be set up: {}.", root_cause(&error))))
    }
}

#[expect(clippy::disallowed_methods, reason = "this is the one place that builds a client")]
pub(super) fn plain_client() -> ClientBuilder {
    Client::builder()
        .retry(reqwest::retry::never())
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy()
        .pool_idle_timeout(IDLE_LIMIT)
        .user_agent(concat!("writgate/", env!("CARGO_PKG_VERSION")))
}

/// The addresses that are judged are the ones connected to, so a name cannot change in between.
struct FilteringResolver(EgressFilter);

impl Resolve for FilteringResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let egress = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let permitted = Vec::from_iter(found.filter(|address| egress.permits(address.ip())));
            if permitted.is_empty() { Err(NotPublic.into()) } else { Ok(Box::new(permitted.into_iter()) as Addrs) }
        })
    }
}
