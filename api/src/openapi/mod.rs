//! The OpenAPI document, which is read off the handlers' signatures.
//!
//! A [`Route`](crate::route::Route) takes only a handler whose every argument, and whose answer, is [`Describe`].
//! The types that parse and render a request are thus the ones that describe it, and the two cannot drift apart.

pub mod credentials;
mod operation;
mod refusals;
mod schemas;

use std::sync::LazyLock;

use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use serde_json::{Value, json};
use writgate_engine::Engine;

pub use self::operation::Operation;
use self::schemas::Schemas;
use crate::routes;

pub const JSON: &str = "application/json";

const INTRODUCTION: &str = "Writgate stands between AI agents and the systems that they write to. Every write becomes \
    an operation, which ends with an outcome that is backed by evidence, or in front of a person. An answer about an \
    operation is an `Envelope`, and a refusal is a `Problem`; in both, `next` says what to do.";

/// Built on first use.
pub fn document() -> &'static Value {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(build);
    &DOCUMENT
}

fn build() -> Value {
    let (mut schemas, mut paths, mut tags) = (Schemas::new(), json!({}), Vec::new());
    for section in routes::all() {
        tags.push(json!({"name": section.name, "description": section.about}));
        for route in &section.routes {
            paths[route.path][route.method.as_str().to_lowercase()] = Operation::of(route, section.name, &mut schemas);
        }
    }
    let responses = refusals::responses(&mut schemas);
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Writgate", "version": env!("CARGO_PKG_VERSION"), "description": INTRODUCTION},
        "tags": tags,
        "paths": paths,
        "components": {"schemas": schemas.into_named(), "responses": responses, "securitySchemes": credentials::schemes()},
    })
}

/// Something that a handler takes or returns. By default, it adds nothing that a caller must know.
pub trait Describe {
    fn describe(_: &mut Operation) {}
}

impl Describe for Data<Engine> {}

impl Describe for HttpRequest {}

/// Its name is in the route's path.
impl Describe for Path<String> {
    fn describe(operation: &mut Operation) {
        operation.refuses(&[404]);
    }
}

macro_rules! describe_arguments {
    () => {
        impl Describe for () {}
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Describe, $($rest: Describe),*> Describe for ($first, $($rest,)*) {
            fn describe(operation: &mut Operation) {
                $first::describe(operation);
                $($rest::describe(operation);)*
            }
        }

        describe_arguments!($($rest)*);
    };
}

describe_arguments!(A B C D E F G);
