//! One shared response for each status that a refusal can have.

use std::collections::BTreeSet;

use actix_web::http::StatusCode;
use serde_json::{Value, json};
use strum::IntoEnumIterator;
use writgate_domain::envelope::Action;
use writgate_domain::refusal::Code;

use super::Schemas;
use crate::problem::{self, MEDIA_TYPE};

pub fn responses(schemas: &mut Schemas) -> Value {
    let statuses = BTreeSet::from_iter(Code::iter().map(Code::http_status));
    statuses.into_iter().map(|status| (name(status), response(status, schemas))).collect()
}

pub fn reference(status: u16) -> Value {
    json!({"$ref": format!("#/components/responses/{}", name(status))})
}

pub fn response(status: u16, schemas: &mut Schemas) -> Value {
    let codes = || Code::iter().filter(|code| code.http_status() == status);
    let names = Vec::from_iter(codes().map(|code| format!("`{}`", <&str>::from(code))));
    let mut response = json!({
        "description": format!("Refused with {}.", names.join(", ")),
        "content": {MEDIA_TYPE: {"schema": schemas.written::<problem::Body>()}},
    });
    let header = |about, kind| json!({"description": about, "required": true, "schema": {"type": kind}});
    for code in codes() {
        match (code, code.next_action()) {
            (Code::AuthRequired, _) => response["headers"]["WWW-Authenticate"] = header("`Bearer`.", "string"),
            (Code::MethodNotAllowed, _) => response["headers"]["Allow"] = header("The methods of this path.", "string"),
            (_, Action::RetrySameKey) => {
                response["headers"]["Retry-After"] = header("The seconds to wait before sending it again.", "integer");
            }
            _ => {}
        }
    }
    response
}

fn name(status: u16) -> String {
    let reason = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
    reason.unwrap_or_default().replace(' ', "")
}
