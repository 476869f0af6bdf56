//! A route: what is served and what is described, in one value.

use actix_web::http::Method;
use actix_web::{FromRequest, Handler, Responder, web};

use crate::openapi::{Describe, Operation};

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    pub refusals: &'static [u16],
    pub describe: fn(&mut Operation),
    pub service: actix_web::Route,
}

pub fn route<H, Arguments>(method: Method, path: &'static str, handler: H, summary: &'static str) -> Route
where
    H: Handler<Arguments, Output: Responder + Describe + 'static>,
    Arguments: FromRequest + Describe + 'static,
{
    let describe = |operation: &mut Operation| {
        Arguments::describe(operation);
        H::Output::describe(operation);
    };
    Route { service: web::method(method.clone()).to(handler), method, path, summary, refusals: &[], describe }
}

impl Route {
    /// The statuses of the engine's own refusals. Those of a credential, path, query or body need no mention.
    pub fn refuses(self, refusals: &'static [u16]) -> Self {
        Self { refusals, ..self }
    }
}

pub struct Section {
    pub name: &'static str,
    pub about: &'static str,
    pub routes: Vec<Route>,
}
