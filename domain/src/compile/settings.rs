//! What an upstream holds for its tools, and what each request may set for itself.

use std::time::Duration;

use url::Url;

use super::auth::{self, secret};
use super::headers::{fixed_header, header_name};
use super::tool::DEFAULT_RETRY;
use super::values::{self, Answerer, Values};
use super::{Server, address, response};
use crate::document::{Field, Fields};
use crate::refusal::Code;
use crate::tool::{Auth, CircuitBreaker, Encoding, KeyPlace, Retry, Rule, Tls, UpstreamKey};
use crate::value::Path;

pub const KEYS: &[&str] = &[
    "base_url",
    "auth",
    "headers",
    "tls",
    "proxy",
    "rules",
    "circuit_breaker",
    "encoding",
    "allow_insecure_http",
    "timeout_ms",
    "max_response_bytes",
    "idempotency",
    "retry",
];

const HTTP_KEY_PLACES: &[&str] = &["header", "query", "body"];
const DEFAULT_KEY_WINDOW: Duration = Duration::from_mins(5);
const MAX_TIMEOUT_MS: u64 = 3_600_000;
const MAX_RESPONSE_BYTES: u64 = 64 << 20;
const MAX_ATTEMPTS: u64 = 1000;

#[derive(Clone, Default)]
pub struct Settings {
    /// Its address has a fault that was reported, so none is made of what depends on it.
    pub is_unreadable: bool,
    pub base_url: Option<Url>,
    pub auth: Option<Auth>,
    pub headers: Vec<(String, String)>,
    pub tls: Option<Tls>,
    pub proxy: Option<Url>,
    pub rules: Vec<Rule>,
    pub breaker: Option<CircuitBreaker>,
    pub encoding: Option<Encoding>,
    pub allow_insecure_http: Option<bool>,
    pub timeout: Option<Duration>,
    pub max_response_bytes: Option<usize>,
    pub idempotency: Option<UpstreamKey>,
    pub retry: Option<Retry>,
}

impl Settings {
    pub fn unreadable() -> Self {
        Self { is_unreadable: true, ..Self::default() }
    }

    pub fn of_upstream(upstream: Field, server: Option<&Server>) -> Self {
        let any_tool = Values::new(None, true, false, None).answered_by(Answerer::Either);
        Self::read_with(upstream.fields(KEYS), server, HTTP_KEY_PLACES, &any_tool)
    }

    pub fn read(fields: Fields, server: Option<&Server>) -> Self {
        Self::read_with(fields, server, HTTP_KEY_PLACES, &Values::new(None, true, false, None))
    }

    /// Those that mean the same for a mail server as for a web server.
    pub fn of_mail_server(fields: Fields, server: Option<&Server>) -> Self {
        Self {
            auth: fields.read("auth", |field| auth::compile(field, server)),
            timeout: fields.read("timeout_ms", timeout),
            retry: fields.get("retry").map(retry),
            breaker: fields.get("circuit_breaker").map(breaker),
            ..Self::default()
        }
    }

    /// `key_places` are the ways in which `idempotency` may say where the key goes.
    pub fn read_with(fields: Fields, server: Option<&Server>, key_places: &[&str], values: &Values) -> Self {
        let base_url = fields.read("base_url", |url| address::base(url, server));
        Self {
            is_unreadable: base_url.is_none() && fields.get("base_url").is_some(),
            base_url,
            auth: fields.read("auth", |field| auth::compile(field, server)),
            headers: fields.get("headers").into_iter().flat_map(Field::members).filter_map(fixed_header).collect(),
            tls: fields.get("tls").map(|tls| tls.fields(&["ca_secret", "client_cert_secret"])).map(|tls| Tls {
                ca_secret: tls.read("ca_secret", |name| secret(name, server)),
                client_cert_secret: tls.read("client_cert_secret", |name| secret(name, server)),
            }),
            proxy: fields.read("proxy", |url| address::proxy(url, server)),
            rules: response::rules(fields.get("rules"), values, &values.in_answer(), response::Judges::Write),
            breaker: fields.get("circuit_breaker").map(breaker),
            encoding: fields.read("encoding", Field::one_of),
            allow_insecure_http: fields.read("allow_insecure_http", Field::flag),
            timeout: fields.read("timeout_ms", timeout),
            max_response_bytes: fields
                .read("max_response_bytes", |it| it.count(1..=MAX_RESPONSE_BYTES))
                .map(|bytes| bytes as usize),
            idempotency: fields.read("idempotency", |field| upstream_key(field, key_places)),
            retry: fields.get("retry").map(retry),
        }
    }

    /// What may follow a request to another origin: no credential, and no claim about the upstream.
    pub fn for_another_origin(&self) -> Self {
        Self {
            proxy: self.proxy.clone(),
            breaker: self.breaker,
            encoding: self.encoding,
            timeout: self.timeout,
            max_response_bytes: self.max_response_bytes,
            retry: self.retry,
            ..Self::default()
        }
    }

    pub fn over(mut self, inherited: Self) -> Self {
        let more_headers = Vec::from_iter(
            inherited.headers.into_iter().filter(|(name, _)| !self.headers.iter().any(|(own, _)| own == name)),
        );
        self.headers.extend(more_headers);
        self.rules.extend(inherited.rules);
        Self {
            base_url: self.base_url.or(inherited.base_url),
            auth: self.auth.or(inherited.auth),
            tls: self.tls.or(inherited.tls),
            proxy: self.proxy.or(inherited.proxy),
            breaker: self.breaker.or(inherited.breaker),
            encoding: self.encoding.or(inherited.encoding),
            allow_insecure_http: self.allow_insecure_http.or(inherited.allow_insecure_http),
            timeout: self.timeout.or(inherited.timeout),
            max_response_bytes: self.max_response_bytes.or(inherited.max_response_bytes),
            idempotency: self.idempotency.or(inherited.idempotency),
            retry: self.retry.or(inherited.retry),
            ..self
        }
    }
}

fn upstream_key(field: Field, places: &[&str]) -> Option<UpstreamKey> {
    let known = [places, &["source", "window"]].concat();
    let fields = field.fields(&known);
    if let Some(source) = fields.get("source").filter(|source| source.scalar().is_none_or(|word| word != "generated")) {
        source.report(
            Code::ConfigInvalid,
            "`source` can only be `generated`",
            "The upstream's key is always made by Writgate.",
        );
    }
    let window = fields.read("window", Field::duration).unwrap_or(DEFAULT_KEY_WINDOW);
    let place = fields.either(places).or_else(|| {
        field.reject(
            Code::ConfigInvalid,
            format!("`idempotency` needs `{}`", places.join("` or `")),
            "Say where the upstream takes its key.",
        )
    })?;
    let place = match (place.name, place.text()?) {
        ("header", name) => KeyPlace::Header(header_name(place, name)?),
        ("query", name) => KeyPlace::Query(name.to_owned()),
        (_, name) if !Path::is_meant(name) => KeyPlace::Body(vec![name.to_owned()]),
        _ => match values::path(place)? {
            path if path.is_names_only() => KeyPlace::Body(path.names().to_vec()),
            _ => {
                return place.reject(
                    Code::ConfigInvalid,
                    format!("`{}` must name one field", place.name),
                    "Write a name, or a path such as $.variables.key.",
                );
            }
        },
    };
    Some(UpstreamKey { place, window })
}

fn timeout(field: Field) -> Option<Duration> {
    field.count(1..=MAX_TIMEOUT_MS).map(Duration::from_millis)
}

fn retry(field: Field) -> Retry {
    let fields = field.fields(&["attempts", "backoff_ms"]);
    Retry {
        attempts: fields
            .read("attempts", |it| it.count(1..=MAX_ATTEMPTS))
            .map_or(DEFAULT_RETRY.attempts, |count| count as u32),
        backoff: fields.read("backoff_ms", Field::millis).unwrap_or(DEFAULT_RETRY.backoff),
    }
}

fn breaker(field: Field) -> CircuitBreaker {
    let (fields, default) = (field.fields(&["threshold", "reset_ms"]), CircuitBreaker::default());
    CircuitBreaker {
        threshold: fields
            .read("threshold", |it| it.count(1..=u32::MAX.into()))
            .map_or(default.threshold, |count| count as u32),
        reset: fields.read("reset_ms", Field::millis).unwrap_or(default.reset),
    }
}
