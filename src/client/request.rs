//! One request to a gateway, kept so that it can be sent again as it was.

use std::time::Duration;

use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::Value;
use url::Url;
use writgate_domain::call::IdempotencyKey;
use writgate_domain::refusal::Refusal;

/// The gateway holds no answer back for longer.
pub const LONGEST_WAIT_SECONDS: u64 = 50;

#[derive(Clone)]
pub struct Request {
    pub(super) method: Method,
    path: Vec<String>,
    query: Vec<(&'static str, String)>,
    pub(super) headers: HeaderMap,
    pub(super) body: Option<(&'static str, Bytes)>,
    wait_seconds: u64,
    /// Sending it twice does what sending it once does.
    pub(super) is_repeatable: bool,
}

impl Request {
    /// `path` is the segments, such as `["v1", "tools"]`. Each is percent-encoded.
    pub fn new(method: Method, path: &[&str]) -> Self {
        Self {
            is_repeatable: method.is_idempotent(),
            method,
            path: path.iter().map(ToString::to_string).collect(),
            query: Vec::new(),
            headers: HeaderMap::new(),
            body: None,
            wait_seconds: 0,
        }
    }

    pub fn get(path: &[&str]) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: &[&str], body: &Value) -> Self {
        Self::new(Method::POST, path).json(body)
    }

    pub fn put(path: &[&str], body: &Value) -> Self {
        Self::new(Method::PUT, path).json(body)
    }

    /// Safe to repeat even without a key: a write that has none is refused, unless its tool derives one.
    pub fn call(tool: &str, key: Option<&str>, body: &Value) -> Result<Self, Refusal> {
        let mut request = Self::post(&["v1", "tools", tool, "calls"], body).repeatable();
        if let Some(key) = key {
            IdempotencyKey::from_header(Some(key.as_bytes()))?;
            request.headers.insert("idempotency-key", HeaderValue::try_from(key).expect("a key is visible ASCII"));
        }
        Ok(request)
    }

    pub fn repeatable(self) -> Self {
        Self { is_repeatable: true, ..self }
    }

    pub fn body(self, content_type: &'static str, bytes: impl Into<Bytes>) -> Self {
        Self { body: Some((content_type, bytes.into())), ..self }
    }

    fn json(self, body: &Value) -> Self {
        self.body("application/json", body.to_string())
    }

    /// A value that a header cannot hold is left out, and the gateway says what it lacks.
    pub fn header(mut self, name: &'static str, value: Option<&str>) -> Self {
        if let Some(value) = value.and_then(|value| HeaderValue::try_from(value).ok()) {
            self.headers.insert(name, value);
        }
        self
    }

    pub fn query(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.query.extend(value.map(|value| (name, value.to_string())));
        self
    }

    /// Without one, the gateway waits as long as it usually does.
    pub fn wait(mut self, seconds: impl Into<Option<u64>>) -> Self {
        if let Some(seconds) = seconds.into() {
            self.wait_seconds = seconds.min(LONGEST_WAIT_SECONDS);
            let preference = HeaderValue::try_from(format!("wait={}", self.wait_seconds)).expect("digits are ASCII");
            self.headers.insert("prefer", preference);
        }
        self
    }

    pub(super) fn waits(&self) -> Duration {
        Duration::from_secs(self.wait_seconds)
    }

    pub(super) fn address(&self, gateway: &Url) -> Url {
        let mut url = gateway.clone();
        url.path_segments_mut().expect("an http address has a path").pop_if_empty().extend(&self.path);
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        url
    }
}
