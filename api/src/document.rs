//! The OpenAPI document of every route.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::openapi::{Operation, Schemas, credentials, refusals};
use crate::routes;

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
