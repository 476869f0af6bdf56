//! The log, on the standard error, and the id that ties a request's lines together.

use std::io::{IsTerminal, stderr};

use actix_web::dev::{Service, ServiceRequest, ServiceResponse};
use actix_web::http::header::{HeaderName, HeaderValue};
use futures_util::TryFutureExt;
use tracing::{Instrument, Level, Metadata};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;
use writgate_engine::{Result, random_token};

use crate::settings::{self, LogFormat};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_REQUEST_ID_BYTES: usize = 128;

pub fn start() -> Result<()> {
    let wanted = settings::log_filter()?;
    let (lines, is_terminal) = (fmt::layer().with_writer(stderr), stderr().is_terminal());
    let lines = match settings::log_format()?.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Text => lines.with_ansi(is_terminal).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(wanted).with(filter_fn(keeps_secrets)).with(lines).init();
    Ok(())
}

/// Below `warn`, libraries write out what they send and receive: a mailbox's password, for one.
/// sqlx warns with the value of each parameter of its URL that it does not know.
fn keeps_secrets(about: &Metadata) -> bool {
    about.target().starts_with("writgate")
        || (*about.level() <= Level::WARN && !about.target().starts_with("sqlx_postgres::options"))
}

/// Serves a request under the id that it came with, or a new one, and answers with that id.
pub fn with_request_id<S: Service<ServiceRequest, Response = ServiceResponse>>(
    request: ServiceRequest,
    service: &S,
) -> impl Future<Output = Result<ServiceResponse, S::Error>> + use<S> {
    let given = request
        .headers()
        .get(REQUEST_ID)
        .filter(|id| (1..=MAX_REQUEST_ID_BYTES).contains(&id.len()) && id.as_bytes().iter().all(u8::is_ascii_graphic));
    let id = given.cloned().unwrap_or_else(|| HeaderValue::try_from(random_token()).expect("it is hexadecimal"));
    // At this level it passes any filter that its lines do.
    let span = tracing::error_span!("request", request_id = id.to_str().unwrap_or_default());
    let answered = service.call(request).map_ok(move |mut response| {
        // The pattern, since a path or a query can hold a token.
        let (request, status) = (response.request(), response.status().as_u16());
        tracing::debug!(method = %request.method(), route = request.match_pattern(), status, "answered");
        response.headers_mut().insert(REQUEST_ID, id);
        response
    });
    answered.instrument(span)
}
