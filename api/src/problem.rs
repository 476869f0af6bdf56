//! Refusals as `application/problem+json` (RFC 9457).

use std::fmt;

use actix_web::http::StatusCode;
use actix_web::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use actix_web::{HttpResponse, ResponseError};
use schemars::JsonSchema;
use serde::Serialize;
use writgate_domain::envelope::{Action, Next};
use writgate_domain::refusal::{Code, Refusal};

pub const MEDIA_TYPE: &str = "application/problem+json";
const RETRY_AFTER_SECONDS: u64 = 1;

#[derive(Debug)]
pub struct Problem(Box<Refusal>);

/// Why a request was not taken (RFC 9457). It says nothing of earlier attempts under the same key.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct Body<'a> {
    title: Option<&'static str>,
    status: u16,
    #[serde(flatten)]
    refusal: &'a Refusal,
    next: Next,
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.0.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    fn error_response(&self) -> HttpResponse {
        let (refusal, status) = (&*self.0, self.status_code());
        let next = next_after(refusal);
        let mut response = HttpResponse::build(status);
        if let Some(millis) = next.after_ms {
            response.insert_header((RETRY_AFTER, millis / 1000));
        }
        if refusal.code == Code::AuthRequired {
            response.insert_header((WWW_AUTHENTICATE, "Bearer"));
        }
        response.content_type(MEDIA_TYPE).json(Body {
            title: status.canonical_reason(),
            status: status.as_u16(),
            refusal,
            next,
        })
    }
}

pub(crate) fn next_after(refusal: &Refusal) -> Next {
    let action = refusal.code.next_action();
    let retry_after = (action == Action::RetrySameKey).then(|| refusal.retry_after.unwrap_or(RETRY_AFTER_SECONDS));
    Next { action, message: refusal.hint.clone(), after_ms: retry_after.map(|seconds| seconds * 1000) }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self(Box::new(refusal))
    }
}

impl From<writgate_engine::Error> for Problem {
    fn from(error: writgate_engine::Error) -> Self {
        error.into_refusal().into()
    }
}
