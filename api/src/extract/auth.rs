//! The credential.

use std::future::{Ready, ready};
use std::pin::Pin;

use actix_web::http::header::AUTHORIZATION;
use actix_web::web::Data;
use actix_web::{FromRequest, HttpRequest, dev};
use writgate_engine::Engine;
use writgate_engine::access::{Access, Permission};
use writgate_engine::operator::Operator;

use crate::Problem;
use crate::openapi::{Describe, Operation, credentials};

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

impl<P: Permission> Describe for Auth<P> {
    fn describe(operation: &mut Operation) {
        operation.needs(P::HOLDERS, credentials::granted::<P>());
        operation.refuses(&[401, 403]);
    }
}

/// The bearer of the operator's key.
pub struct OperatorAuth(pub Operator);

impl FromRequest for OperatorAuth {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        ready(engine(request).authenticate_operator(bearer(request)).map(Self).map_err(Problem::from))
    }
}

impl Describe for OperatorAuth {
    fn describe(operation: &mut Operation) {
        operation.needs("the operator's key", credentials::of_operator());
        // A gateway with no such key has no such routes.
        operation.refuses(&[401, 404]);
    }
}

fn engine(request: &HttpRequest) -> &Engine {
    request.app_data::<Data<Engine>>().expect("the server gives each worker an engine")
}

fn bearer(request: &HttpRequest) -> Option<&str> {
    let (scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
