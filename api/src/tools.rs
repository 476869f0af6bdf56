//! `/v1/tools`

use actix_web::http::StatusCode;
use actix_web::http::header::{ContentType, HeaderName, HeaderValue};
use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use serde::Deserialize;
use writgate_domain::refusal::{Code, Refusal};
use writgate_engine::access::{MayCall, MayRead};
use writgate_engine::{CallRequest, Engine, Wait};

use crate::extract::{Auth, Body, query, wait};
use crate::functions::Format;
use crate::{Answer, Items, ok};

pub async fn list(engine: Data<Engine>, Auth(reader): Auth<MayRead>, request: HttpRequest) -> Answer {
    #[derive(Deserialize)]
    struct Listing {
        format: Option<Format>,
    }
    let Listing { format } = query(&request)?;
    let tools = engine.tools(&reader).await?;
    match format {
        Some(format) => ok(Items { items: format.definitions(&tools) }),
        None => ok(Items { items: tools.iter().map(|tool| tool.describe()).collect() }),
    }
}

pub async fn show(engine: Data<Engine>, Auth(reader): Auth<MayRead>, id: Path<String>) -> Answer {
    let tools = engine.tools(&reader).await?;
    ok(tools.iter().find(|tool| tool.id == *id).ok_or_else(|| Refusal::not_found("tool"))?.describe())
}

pub async fn call(
    engine: Data<Engine>,
    Auth(agent): Auth<MayCall>,
    id: Path<String>,
    request: HttpRequest,
    body: Body,
) -> Answer {
    let mut keys =
        request.headers().get_all(const { HeaderName::from_static("idempotency-key") }).map(HeaderValue::as_bytes);
    let idempotency_key = keys.next();
    if keys.any(|other| Some(other) != idempotency_key) {
        return Err(Refusal::new(
            Code::IdempotencyKeyInvalid,
            "There are two different Idempotency-Key headers.",
            "Send one.",
        )
        .into());
    }
    let body = body.of_call(&agent, Some(&id)).await?;
    let reply =
        engine.call(agent, CallRequest { tool: &id, idempotency_key, body, wait: wait(&request, Wait::USUAL) }).await?;

    let mut response = HttpResponse::build(StatusCode::from_u16(reply.http_status).unwrap_or(StatusCode::ACCEPTED));
    if reply.is_replay {
        response.insert_header(("idempotent-replayed", "true"));
    }
    Ok(response.insert_header(ContentType::json()).body(reply.envelope.text().to_owned()))
}
