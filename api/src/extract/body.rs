//! The body.

use std::future::{Ready, ready};
use std::marker::PhantomData;
use std::time::Duration;

use actix_web::http::header::CONTENT_LENGTH;
use actix_web::web::{self, Bytes};
use actix_web::{FromRequest, HttpRequest, dev};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use writgate_domain::call::MAX_BODY_BYTES;
use writgate_domain::json;
use writgate_domain::refusal::Refusal;
use writgate_engine::Error;
use writgate_engine::access::Principal;

use super::Nothing;
use crate::openapi::{Describe, JSON, Operation};

/// A client that sends its body slower than this is cut off.
const BODY_PATIENCE: Duration = Duration::from_secs(60);

/// A body that is not read until the handler asks, which is after the credential has been checked.
pub struct Body<T> {
    payload: web::Payload,
    declared_length: Option<usize>,
    holds: PhantomData<T>,
}

impl<T> FromRequest for Body<T> {
    type Error = actix_web::Error;
    type Future = Ready<Result<Self, Self::Error>>;

    fn from_request(request: &HttpRequest, payload: &mut dev::Payload) -> Self::Future {
        let declared_length =
            request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        ready(web::Payload::from_request(request, payload).into_inner().map(|payload| Self {
            payload,
            declared_length,
            holds: PhantomData,
        }))
    }
}

impl<T> Body<T> {
    /// A call's arguments, which may be larger for email. Only a body that may need the room pays for asking.
    pub async fn of_call(self, caller: &Principal, tool: Option<&str>) -> Result<Bytes, Error> {
        let is_small = self.declared_length.is_some_and(|length| length <= MAX_BODY_BYTES);
        let limit = if is_small { MAX_BODY_BYTES } else { Box::pin(caller.call_limit(tool)).await? };
        Ok(self.bytes(limit).await?)
    }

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

impl<T: DeserializeOwned> Body<T> {
    pub async fn json(self) -> Result<T, Refusal> {
        json::parse_as(&self.bytes(MAX_BODY_BYTES).await?)
    }
}

impl Body<Nothing> {
    /// A member that is sent in the belief that it does something is refused, not ignored.
    pub async fn nothing(self) -> Result<(), Refusal> {
        self.json().await.map(drop)
    }
}

impl<T: JsonSchema> Describe for Body<T> {
    fn describe(operation: &mut Operation) {
        let schema = operation.schemas.read::<T>();
        operation.takes(&[JSON], schema);
    }
}
