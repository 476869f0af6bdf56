//! What handlers take from a request: the credential, the body, the query and the wait.

use std::future::{Ready, ready};
use std::pin::Pin;
use std::time::Duration;

use actix_web::http::header::{AUTHORIZATION, CONTENT_LENGTH};
use actix_web::web::{self, Bytes, Data};
use actix_web::{FromRequest, HttpRequest, dev};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use writgate_domain::call::MAX_BODY_BYTES;
use writgate_domain::json;
use writgate_domain::refusal::Refusal;
use writgate_engine::access::{Access, Permission, Principal};
use writgate_engine::{Engine, Error, Paging, Wait};

use crate::Problem;

/// A client that sends its body slower than this is cut off.
const BODY_PATIENCE: Duration = Duration::from_secs(60);

/// The bearer of the request, who has the permission `P`.
pub struct Auth<P>(pub Access<P>);

impl<P: Permission + 'static> FromRequest for Auth<P> {
    type Error = Problem;
    type Future = Pin<Box<dyn Future<Output = Result<Self, Problem>>>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move { Ok(Self(engine(&request).authenticate(bearer(&request)).await?.require().await?)) })
    }
}

pub fn engine(request: &HttpRequest) -> &Engine {
    request.app_data::<Data<Engine>>().expect("the server gives each worker an engine")
}

pub fn bearer(request: &HttpRequest) -> Option<&str> {
    let (scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// A body that is not read until the handler asks, which is after the credential has been checked.
pub struct Body {
    payload: web::Payload,
    declared_length: Option<usize>,
}

impl FromRequest for Body {
    type Error = actix_web::Error;
    type Future = Ready<Result<Self, Self::Error>>;

    fn from_request(request: &HttpRequest, payload: &mut dev::Payload) -> Self::Future {
        let declared_length =
            request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        ready(
            web::Payload::from_request(request, payload).into_inner().map(|payload| Self { payload, declared_length }),
        )
    }
}

impl Body {
    pub async fn bytes(self, limit: usize) -> Result<Bytes, Refusal> {
        let too_large = || Refusal::too_large(limit);
        if self.declared_length.is_some_and(|length| length > limit) {
            return Err(too_large());
        }
        match tokio::time::timeout(BODY_PATIENCE, self.payload.to_bytes_limited(limit)).await {
            Ok(Ok(Ok(bytes))) => Ok(bytes),
            Ok(Err(_)) => Err(too_large()),
            Ok(Ok(Err(_))) | Err(_) => Err(Refusal::invalid_input("The body did not arrive whole.")),
        }
    }

    /// A call's arguments, which may be larger for email. Only a body that may need the room pays for asking.
    pub async fn of_call(self, caller: &Principal, tool: Option<&str>) -> Result<Bytes, Problem> {
        let is_small = self.declared_length.is_some_and(|length| length <= MAX_BODY_BYTES);
        let limit = if is_small { MAX_BODY_BYTES } else { Box::pin(caller.call_limit(tool)).await? };
        Ok(self.bytes(limit).await?)
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T, Refusal> {
        json::parse_as(&self.bytes(MAX_BODY_BYTES).await?)
    }

    /// A member that is sent in the belief that it does something is refused, not ignored.
    pub async fn nothing(self) -> Result<(), Refusal> {
        self.json::<Nothing>().await.map(drop)
    }
}

/// Reads a large body on another thread, where it holds up no other request.
pub async fn read_aside<T: Send + 'static>(
    body: Bytes,
    read: impl FnOnce(&Bytes) -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    if body.len() <= MAX_BODY_BYTES {
        return read(&body);
    }
    web::block(move || read(&body)).await.unwrap_or_else(|error| Err(Error::Internal(error.to_string()).into_refusal()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

pub fn query<T: DeserializeOwned>(request: &HttpRequest) -> Result<T, Refusal> {
    query_apart(request, &[]).map(|(all, Nothing {})| all)
}

/// A list's own parameters, and those that every list takes.
pub fn paged<T: DeserializeOwned>(request: &HttpRequest) -> Result<(T, Paging), Refusal> {
    query_apart(request, &["cursor", "limit"])
}

/// The parameters that are not in `names`, and those that are. One with no value counts as absent.
pub fn query_apart<T: DeserializeOwned, U: DeserializeOwned>(
    request: &HttpRequest,
    names: &[&str],
) -> Result<(T, U), Refusal> {
    fn read<T: DeserializeOwned>(pairs: &[&str]) -> Result<T, Refusal> {
        web::Query::from_query(&pairs.join("&"))
            .map(web::Query::into_inner)
            .map_err(|error| Refusal::invalid_input(format!("{error}.")))
    }
    let given = request
        .query_string()
        .split('&')
        .filter(|pair| pair.split_once('=').is_none_or(|(_, value)| !value.is_empty()));
    let (named, others): (Vec<_>, Vec<_>) =
        given.partition(|pair| pair.split_once('=').is_some_and(|(name, _)| names.contains(&name)));
    Ok((read(&others)?, read(&named)?))
}

/// `Prefer` (RFC 7240). As it asks, a preference that is not understood is ignored.
pub fn wait(request: &HttpRequest, otherwise: Wait) -> Wait {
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
            ("wait", Ok(seconds)) => return Wait::seconds(seconds),
            ("respond-async", _) => wait = Some(Wait::NONE),
            _ => {}
        }
    }
    wait.unwrap_or(otherwise)
}
