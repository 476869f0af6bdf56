//! The body.

use std::future::{Ready, ready};
use std::marker::PhantomData;

use actix_web::http::header::CONTENT_LENGTH;
use actix_web::web::{self, Bytes};
use actix_web::{FromRequest, HttpRequest, dev};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use writgate_domain::call::MAX_BODY_BYTES;
use writgate_domain::json;
use writgate_engine::access::Principal;
use writgate_engine::{Incoming, Result};

use super::Nothing;
use crate::openapi::{Describe, JSON, Operation};

/// A body that is not read until the handler asks, which is after the credential has been checked.
pub struct Body<T> {
    incoming: Incoming<web::Payload>,
    holds: PhantomData<T>,
}

impl<T> FromRequest for Body<T> {
    type Error = actix_web::Error;
    type Future = Ready<Result<Self, Self::Error>>;

    fn from_request(request: &HttpRequest, payload: &mut dev::Payload) -> Self::Future {
        let length = request.headers().get(CONTENT_LENGTH).map(|length| length.as_bytes());
        let chunks = web::Payload::from_request(request, payload).into_inner();
        ready(chunks.map(|chunks| Self { incoming: Incoming::new(chunks, length), holds: PhantomData }))
    }
}

impl<T> Body<T> {
    /// A call's arguments, which may be larger for email. Only a body that may need the room pays for asking.
    pub async fn of_call(self, caller: &Principal, tool: Option<&str>) -> Result<Bytes> {
        let is_small = self.incoming.declared_length.is_some_and(|length| length <= MAX_BODY_BYTES);
        let limit = if is_small { MAX_BODY_BYTES } else { Box::pin(caller.call_limit(tool)).await? };
        self.bytes(limit, caller).await
    }

    pub async fn bytes(self, limit: usize, sender: &Principal) -> Result<Bytes> {
        self.incoming.up_to(limit, sender).await
    }
}

impl<T: DeserializeOwned + Send + 'static> Body<T> {
    pub async fn json(self) -> Result<T> {
        Ok(json::parse_as(&self.incoming.small().await?)?)
    }

    /// For the few bodies that carry a secret or arguments.
    pub async fn large_json(self, limit: usize, sender: &Principal) -> Result<T> {
        let bytes = self.bytes(limit, sender).await?;
        sender.compute(bytes.len(), move || json::parse_as(&bytes)).await
    }
}

impl Body<Nothing> {
    /// A member that is sent in the belief that it does something is refused, not ignored.
    pub async fn nothing(self) -> Result<()> {
        self.json().await.map(drop)
    }
}

impl<T: JsonSchema> Describe for Body<T> {
    fn describe(operation: &mut Operation) {
        let schema = operation.schemas.read::<T>();
        operation.takes(&[JSON], schema);
    }
}
