//! The HTTP API. A handler authenticates, parses, calls the engine and renders; it decides nothing.

mod admin;
mod answer;
mod auth;
mod confirmations;
mod document;
mod extract;
mod functions;
mod mcp;
pub mod monitoring;
mod openapi;
mod operations;
mod operator;
mod problem;
mod route;
mod routes;
mod service;
mod tools;

use actix_web::http::header::{ALLOW, HeaderValue};
use actix_web::web::{self, ServiceConfig};
use actix_web::{Resource, ResponseError};
use writgate_domain::refusal::{Code, Refusal};

pub use self::document::document;
pub use self::problem::Problem;
use self::route::Route;

/// A path with a variable is a regex of 30 kB in each worker, so those that start alike share one.
const STEMS: [&str; 4] =
    ["/v1/operations/{id}", "/v1/confirmations/{id}", "/v1/admin/tools/{id}", "/v1/operator/organisations/{slug}"];

/// Needs `Data<Engine>`.
pub fn routes(config: &mut ServiceConfig) {
    let mut rest = Vec::from_iter(routes::all().into_iter().flat_map(|section| section.routes));
    let scope = |stem| {
        let routes = rest.extract_if(.., |route| route.path.starts_with(stem));
        web::scope(stem).service(resources(stem, routes.collect()))
    };
    let scopes = Vec::from(STEMS.map(scope));
    config.service(resources("", rest)).service(scopes);
    config.default_service(web::to(async || Problem::from(Refusal::not_found("route")).error_response()));
}

fn resources(stem: &str, mut routes: Vec<Route>) -> Vec<Resource> {
    Vec::from_iter(std::iter::from_fn(|| {
        let path = routes.first()?.path;
        Some(resource(&path[stem.len()..], routes.extract_if(.., |route| route.path == path).collect()))
    }))
}

fn resource(path: &str, routes: Vec<Route>) -> Resource {
    let methods = Vec::from_iter(routes.iter().map(|route| route.method.as_str())).join(", ");
    let allowed = HeaderValue::try_from(methods).expect("methods are plain words");
    let wrong_method = move || {
        let refusal = Refusal::new(Code::MethodNotAllowed, "This route does not take that method.", "See /reference.");
        let mut response = Problem::from(refusal).error_response();
        response.headers_mut().insert(ALLOW, allowed.clone());
        async { response }
    };
    let resource = web::resource(path).default_service(web::to(wrong_method));
    routes.into_iter().fold(resource, |resource, route| resource.route(route.service))
}
