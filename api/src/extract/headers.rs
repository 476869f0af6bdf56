//! `Idempotency-Key`, `traceparent` and `Prefer`.

use std::future::{Ready, ready};

use actix_web::http::header::{HeaderName, HeaderValue};
use actix_web::{FromRequest, HttpRequest, dev};
use serde_json::json;
use writgate_domain::refusal::{Code, Refusal};
use writgate_engine::Wait;

use crate::openapi::{Describe, Operation};

pub struct IdempotencyKey(HttpRequest);

impl IdempotencyKey {
    pub fn read(&self) -> Result<Option<&[u8]>, Refusal> {
        let mut keys =
            self.0.headers().get_all(const { HeaderName::from_static("idempotency-key") }).map(HeaderValue::as_bytes);
        let key = keys.next();
        if keys.any(|other| Some(other) != key) {
            let detail = "There are two different Idempotency-Key headers.";
            return Err(Refusal::new(Code::IdempotencyKeyInvalid, detail, "Send one."));
        }
        Ok(key)
    }
}

impl FromRequest for IdempotencyKey {
    type Error = !;
    type Future = Ready<Result<Self, !>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        ready(Ok(Self(request.clone())))
    }
}

impl Describe for IdempotencyKey {
    fn describe(operation: &mut Operation) {
        operation.header(
            "Idempotency-Key",
            "A write needs one, unless its tool derives the key. Use a new value for each intended write, and the same \
             on every retry of it. 1 to 255 visible ASCII characters, bare or in double quotes.",
            json!({"type": "string", "pattern": "^([!-~]{1,255}|\"[!-~]{1,255}\")$"}),
        );
    }
}

#[derive(Clone)]
pub struct Traceparent(Option<HeaderValue>);

impl Traceparent {
    pub fn of(request: &HttpRequest) -> Self {
        Self(request.headers().get(const { HeaderName::from_static("traceparent") }).cloned())
    }

    pub fn read(&self) -> Option<&str> {
        self.0.as_ref()?.to_str().ok()
    }
}

impl FromRequest for Traceparent {
    type Error = !;
    type Future = Ready<Result<Self, !>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        ready(Ok(Self::of(request)))
    }
}

impl Describe for Traceparent {
    fn describe(operation: &mut Operation) {
        let meaning = "The W3C trace context. If the gateway exports traces, the call and its sends join that trace.";
        operation.header("traceparent", meaning, json!({"type": "string"}));
    }
}

/// How long the caller will wait for an outcome, if it says.
pub struct Prefer(Option<Wait>);

impl Prefer {
    pub fn or(self, otherwise: Wait) -> Wait {
        self.0.unwrap_or(otherwise)
    }
}

impl FromRequest for Prefer {
    type Error = !;
    type Future = Ready<Result<Self, !>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        ready(Ok(Self(preferred_wait(request))))
    }
}

impl Describe for Prefer {
    fn describe(operation: &mut Operation) {
        operation.header(
            "Prefer",
            "`wait=N` waits up to N seconds, at most 50, for the operation to move on; `respond-async` does not wait. \
             Without it, a POST waits up to 4 seconds and a GET not at all.",
            json!({"type": "string", "examples": ["wait=10", "respond-async"]}),
        );
    }
}

/// As RFC 7240 asks, a preference that is not understood is ignored.
fn preferred_wait(request: &HttpRequest) -> Option<Wait> {
    let mut wait = None;
    for preference in request
        .headers()
        .get_all("prefer")
        .filter_map(|header| header.to_str().ok())
        .flat_map(|header| header.split(','))
    {
        let preference = preference.split(';').next().unwrap_or_default();
        let (name, value) = preference.split_once('=').unwrap_or((preference, ""));
        match (name.trim().to_ascii_lowercase().as_str(), value.trim().trim_matches('"').parse()) {
            ("wait", Ok(seconds)) => return Some(Wait::seconds(seconds)),
            ("respond-async", _) => wait = Some(Wait::NONE),
            _ => {}
        }
    }
    wait
}
