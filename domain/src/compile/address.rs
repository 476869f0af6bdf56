//! Addresses in a tool file.

use url::Url;

use super::Server;
use crate::document::Field;
use crate::egress::web_address;
use crate::refusal::Code;

fn invalid<T>(field: Field, fault: &str, hint: &str) -> Option<T> {
    field.reject(Code::ConfigUrlInvalid, format!("`{}` {fault}", field.name), hint)
}

pub fn absolute(field: Field, text: &str, server: Option<&Server>) -> Option<Url> {
    let Some(url) = web_address(text) else {
        return invalid(
            field,
            "is not an absolute http or https address",
            "Start it with https://, or name an upstream that has a `base_url`.",
        );
    };
    if !url.username().is_empty() || url.password().is_some() {
        return invalid(field, "has a username or password in it", "Credentials belong in `auth`.");
    }
    if url.fragment().is_some() {
        return invalid(field, "has a fragment, which is never sent", "Remove it, or write # as %23.");
    }
    if [url.host_str(), url.query()].into_iter().flatten().any(|part| part.contains(['{', '}'])) {
        return invalid(
            field,
            "has a placeholder outside its path",
            "Fill the query with `map.query`. The host is fixed.",
        );
    }
    if server.is_some_and(|server| !server.egress.permits_literal(&url)) {
        return invalid(field, "is not a public address", "The operator can allow its range in WRITGATE_EGRESS_ALLOW.");
    }
    Some(url)
}

pub fn base(field: Field, server: Option<&Server>) -> Option<Url> {
    match absolute(field, field.text()?, server)? {
        url if url.query().is_some() => invalid(field, "has a query", "Put it in each request's `map.query`."),
        url => Some(url),
    }
}

/// A proxy reaches what the address filter cannot see, so it must be one that the operator named.
pub fn proxy(field: Field, server: Option<&Server>) -> Option<Url> {
    match absolute(field, field.text()?, None)? {
        url if server.is_some_and(|server| !server.proxies.contains(&url)) => invalid(
            field,
            "is not a proxy that this server allows",
            "The operator can list it in WRITGATE_EGRESS_PROXIES.",
        ),
        url => Some(url),
    }
}

/// A request's address. A relative one is appended to the whole of `base`, path included.
pub fn of_request(field: Field, base: Option<&Url>, server: Option<&Server>) -> Option<Url> {
    let text = field.text()?;
    match base {
        Some(base) if !text.split('?').next().is_some_and(|start| start.contains("://")) => absolute(
            field,
            &format!("{}/{}", base.as_str().trim_end_matches('/'), text.trim_start_matches('/')),
            server,
        ),
        _ => absolute(field, text, server),
    }
}
