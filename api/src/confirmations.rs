//! `/v1/confirmations`

use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use serde::Deserialize;

use writgate_domain::json;
use writgate_domain::operation::Queue;
use writgate_engine::access::{MayConfirm, MayDecide, MayRead};
use writgate_engine::{Engine, Filter, Listing, Wait};

use crate::extract::{Auth, Body, paged, read_aside, wait};
use crate::{Answer, ok};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    #[serde(default)]
    mine: bool,
}

pub async fn list(engine: Data<Engine>, Auth(reader): Auth<MayRead>, request: HttpRequest) -> Answer {
    let (Search { mine }, paging) = paged(&request)?;
    let approver = reader.approver().filter(|_| mine && reader.has::<MayDecide>());
    if mine && approver.is_none() {
        return ok(Listing::<()> { items: Vec::new(), next_cursor: None });
    }
    let filter = Filter {
        queue: Some(Queue::Review),
        oldest_first: true,
        needs: approver.map(|it| (it, true)),
        ..Filter::default()
    };
    ok(engine.operations(&reader, filter, &paging).await?.map(|operation| engine.envelope(&operation)))
}

pub async fn confirm(
    engine: Data<Engine>,
    Auth(access): Auth<MayConfirm>,
    id: Path<String>,
    request: HttpRequest,
    body: Body,
) -> Answer {
    ok(engine.envelope(&*engine.confirm(&access, &id, body.json().await?, wait(&request, Wait::USUAL)).await?))
}

pub async fn reject(engine: Data<Engine>, Auth(access): Auth<MayConfirm>, id: Path<String>, body: Body) -> Answer {
    ok(engine.envelope(&*engine.reject(&access, &id, body.json().await?).await?))
}

pub async fn edit(
    engine: Data<Engine>,
    Auth(access): Auth<MayConfirm>,
    id: Path<String>,
    request: HttpRequest,
    body: Body,
) -> Answer {
    let decision = read_aside(body.of_call(&access, None).await?, |bytes| json::parse_as(bytes)).await?;
    ok(engine.envelope(&*engine.edit(&access, &id, decision, wait(&request, Wait::USUAL)).await?))
}

pub async fn keep_draft(engine: Data<Engine>, Auth(access): Auth<MayConfirm>, id: Path<String>, body: Body) -> Answer {
    ok(engine.envelope(&*engine.keep_draft(&access, &id, body.json().await?).await?))
}
