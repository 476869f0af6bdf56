//! Compiles a `request` block, of a tool or of one of its reads.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use url::Url;

use super::headers::header_name;
use super::settings::{self, Settings};
use super::values::{Place, Values};
use super::{Server, address};
use crate::document::{Field, Fields};
use crate::refusal::Code;
use crate::tool::{Auth, Connection, Encoding, KeyPlace, Method, PathPart, RequestTemplate};
use crate::value::Template;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_MAX_RESPONSE_BYTES: usize = 1 << 20;

static KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| [&["method", "url", "map", "safe"], settings::KEYS].concat());

/// What a request takes from the upstream or tool that it belongs to.
pub struct Owner<'a> {
    pub inherited: Settings,
    pub circuit: String,
    pub server: Option<&'a Server<'a>>,
}

pub struct Built {
    pub request: RequestTemplate,
    pub settings: Settings,
    /// Its method changes nothing, or its author says that it does not.
    pub is_safe: bool,
}

/// A read takes the settings of its tool's `write` if it goes to the same origin.
pub fn compile(write: Option<&Built>, field: Field, owner: &Owner, values: &Values, place: Place) -> Option<Built> {
    let fields = field.fields(&KEYS);
    let own = Settings::read(fields, owner.server);
    let method = fields.require("method").and_then(Field::one_of::<Method>);
    let says_safe = fields.read("safe", Field::flag).unwrap_or(false);

    let map = fields.get("map").map(|map| map.fields(&["path", "query", "headers", "body"]));
    let block = |name| map.and_then(|map| map.get(name));
    let templates = |name| block(name).map(|block| values.templates(block, &place)).unwrap_or_default();
    let (path_values, query) = (templates("path"), templates("query"));
    let headers = Vec::from_iter(block("headers").into_iter().flat_map(Field::members).filter_map(|header| {
        let template = values.template(header, &place);
        Some((header_name(header, header.name)?, template?))
    }));
    let body = block("body").and_then(|body| values.template(body, &place));
    if let Some(body) = block("body").filter(|_| method.is_some_and(Method::is_safe)) {
        body.report(Code::ConfigMappingInvalid, "a GET or HEAD request has no body", "Use `map.query`.");
    }

    let address = fields.require("url").filter(|_| !own.is_unreadable && !owner.inherited.is_unreadable)?;
    let base_url = own.base_url.as_ref().or(write.map_or(&owner.inherited, |write| &write.settings).base_url.as_ref());
    let url = address::of_request(address, base_url, owner.server)?;
    let is_on_upstream =
        owner.inherited.base_url.as_ref().map_or(write.is_none(), |base| base.origin() == url.origin());
    let inherited = match write {
        Some(write) if write.request.base.origin() == url.origin() => write.settings.clone(),
        _ if is_on_upstream => owner.inherited.clone(),
        _ => owner.inherited.for_another_origin(),
    };
    let settings = own.over(inherited);
    let request = RequestTemplate {
        path: path_parts(&url, address, block("path"), path_values),
        method: method?,
        base: url,
        query,
        headers,
        body,
        encoding: settings.encoding.unwrap_or_default(),
        connection: Arc::new(connection(&settings, owner)),
    };
    check_credentials(&request, &settings, address);
    check_clashes(&request, &settings, fields);
    Some(Built { is_safe: says_safe || request.method.is_safe(), request, settings })
}

pub fn connection(settings: &Settings, owner: &Owner) -> Connection {
    Connection {
        auth: settings.auth.clone().unwrap_or_default(),
        headers: settings.headers.clone(),
        timeout: settings.timeout.unwrap_or(DEFAULT_TIMEOUT),
        max_response_bytes: settings.max_response_bytes.unwrap_or(DEFAULT_MAX_RESPONSE_BYTES),
        tls: settings.tls.clone().unwrap_or_default(),
        proxy: settings.proxy.clone(),
        breaker: settings.breaker.unwrap_or_default(),
        circuit: owner.circuit.clone(),
        mcp: None,
        mail: None,
    }
}

/// Splits the path at its placeholders. The URL parser has turned their braces into `%7B` and `%7D`.
fn path_parts(url: &Url, address: Field, block: Option<Field>, values: Vec<(String, Template)>) -> Vec<PathPart> {
    let (mut parts, mut rest, mut names) = (Vec::new(), url.path(), Vec::new());
    while let Some((before, (name, after))) =
        rest.split_once("%7B").and_then(|(before, inside)| Some((before, inside.split_once("%7D")?)))
    {
        parts.push(PathPart::Fixed(before.to_owned()));
        parts.extend(
            values
                .iter()
                .find(|(known, _)| known == name)
                .map(|(_, value)| PathPart::Value(name.to_owned(), value.clone())),
        );
        if !block.into_iter().flat_map(Field::members).any(|member| member.name == name) {
            address.report(
                Code::ConfigMappingInvalid,
                format!("nothing fills `{{{name}}}`"),
                format!("Add `{name}` to `map.path`."),
            );
        }
        names.push(name);
        rest = after;
    }
    parts.push(PathPart::Fixed(rest.to_owned()));
    for unused in block.into_iter().flat_map(Field::members).filter(|member| !names.contains(&member.name)) {
        unused.report(
            Code::ConfigMappingInvalid,
            format!("`url` has no `{{{}}}`", unused.name),
            "Add the placeholder, or remove the value.",
        );
    }
    parts
}

pub fn check_credentials(request: &RequestTemplate, settings: &Settings, address: Field) {
    let is_in_the_clear = match &request.connection.auth {
        Auth::None => false,
        Auth::OAuth2(client) if client.token_url.scheme() == "http" => true,
        _ => request.base.scheme() == "http",
    };
    if is_in_the_clear && settings.allow_insecure_http != Some(true) {
        address.report(
            Code::ConfigAuthInvalid,
            "credentials would be sent over http:",
            "Use https:, or set `allow_insecure_http: true`.",
        );
    }
}

/// A mapped value must not take the place of a credential, our key, or a multipart boundary.
fn check_clashes(request: &RequestTemplate, settings: &Settings, fields: Fields) {
    let report = |name: &str, owner: &str| {
        let message = format!("`{name}` is set by `{owner}`, so it cannot be mapped too");
        fields.get("map").unwrap_or(fields.owner).report(Code::ConfigMappingInvalid, message, "Remove the mapping.");
    };
    let has_header = |name: &str| {
        request.headers.iter().any(|(it, _)| it == name) || settings.headers.iter().any(|(it, _)| it == name)
    };
    if let Auth::ApiKey { header, .. } = &request.connection.auth
        && has_header(header)
    {
        report(header, "auth");
    }
    if request.encoding == Encoding::Multipart && has_header("content-type") {
        report("content-type", "encoding");
    }
    match settings.idempotency.as_ref().map(|key| &key.place) {
        Some(KeyPlace::Header(name)) if has_header(name) => report(name, "idempotency"),
        Some(KeyPlace::Query(name)) if request.query.iter().any(|(it, _)| it == name) => report(name, "idempotency"),
        _ => {}
    }
}
