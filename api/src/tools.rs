//! `/v1/tools`

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::http::header::ContentType;
use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use writgate_domain::call::CallBody;
use writgate_domain::envelope::Envelope;
use writgate_domain::refusal::Refusal;
use writgate_domain::tool::Description;
use writgate_engine::access::{MayCall, MayRead};
use writgate_engine::{CallContent, CallRequest, DryRun, Engine, Wait};

use crate::answer::{Answer, Items, Reply, Responses, ok};
use crate::extract::{Auth, Body, IdempotencyKey, Prefer, Query, Traceparent};
use crate::functions::{Definition, Format};
use crate::openapi::Operation;

#[derive(Deserialize, JsonSchema)]
pub struct As {
    /// Gives function definitions for that model API, with the built-in tools.
    format: Option<Format>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Tools<'a> {
    Described(Items<Description<'a>>),
    Functions(Items<Definition<'a>>),
}

pub async fn list(engine: Data<Engine>, Auth(reader): Auth<MayRead>, query: Query<As>) -> Answer<Tools<'static>> {
    let As { format } = query.read()?;
    let tools = engine.tools(&reader).await?;
    ok(match format {
        Some(format) => Tools::Functions(Items { items: format.definitions(&tools) }),
        None => Tools::Described(Items { items: tools.iter().map(|tool| tool.describe()).collect() }),
    })
}

pub async fn show(engine: Data<Engine>, Auth(reader): Auth<MayRead>, id: Path<String>) -> Answer<Description<'static>> {
    let tools = engine.tools(&reader).await?;
    ok(tools.iter().find(|tool| tool.id == *id).ok_or_else(|| Refusal::not_found("tool"))?.describe())
}

pub async fn call(
    engine: Data<Engine>,
    Auth(agent): Auth<MayCall>,
    id: Path<String>,
    key: IdempotencyKey,
    prefer: Prefer,
    traceparent: Traceparent,
    body: Body<CallBody>,
) -> Answer<Called> {
    let idempotency_key = key.read()?;
    let body = CallContent::Text(body.of_call(&agent, Some(&id)).await?);
    let (wait, traceparent) = (prefer.or(Wait::USUAL), traceparent.read());
    let reply = engine.call(agent, CallRequest { tool: &id, idempotency_key, body, wait, traceparent }).await?;

    let mut response = HttpResponse::build(StatusCode::from_u16(reply.http_status).unwrap_or(StatusCode::ACCEPTED));
    if reply.is_replay {
        response.insert_header(("idempotent-replayed", "true"));
    }
    Ok(Reply::rendered(response.insert_header(ContentType::json()).body(reply.envelope.text().to_owned())))
}

/// A dry run of a write gives a report. A read-only tool is simply called.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "the engine serialises these itself, once, and keeps the text for replays")]
pub enum CallAnswer {
    Operation(Box<Envelope>),
    DryRun(Box<DryRun>),
}

/// The status of a call follows its outcome.
pub struct Called;

impl Responses for Called {
    fn describe(operation: &mut Operation) {
        let headers = json!({"Idempotent-Replayed": {"description": "There if this answers a retry.", "schema": {"type": "string", "const": "true"}}});
        let saved = "The outcome is `saved`, `saved-unverified` or `partial`; or it was a read, or a dry run.";
        operation.answers_with::<CallAnswer>(200, saved)["headers"] = headers.clone();
        for (status, description) in [
            (202, "The outcome is `pending` or `unknown`. Do not write again: `next` says what to do."),
            (424, "The outcome is `failed`: it had no effect."),
        ] {
            operation.answers_with::<Envelope>(status, description)["headers"] = headers.clone();
        }
    }
}
