//! `/v1/operations`

use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use serde::Deserialize;
use writgate_domain::envelope::AsText;
use writgate_domain::operation::trail::Shown;
use writgate_domain::operation::{Outcome, Status};
use writgate_domain::time::Timestamp;
use writgate_engine::access::{MayDecide, MayRead, MayRefresh, MaySteer};
use writgate_engine::{Engine, Filter, Wait};

use crate::extract::{Auth, Body, paged, wait};
use crate::{Answer, Items, ok};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    tool: Option<String>,
    agent: Option<String>,
    idempotency_key: Option<String>,
    record_id: Option<String>,
    status: Option<Status>,
    outcome: Option<Outcome>,
    since: Option<AsText<Timestamp>>,
    until: Option<AsText<Timestamp>>,
}

pub async fn list(engine: Data<Engine>, Auth(reader): Auth<MayRead>, request: HttpRequest) -> Answer {
    let (Search { tool, agent, idempotency_key, record_id, status, outcome, since, until }, paging) = paged(&request)?;
    let (since, until) = (since.map(|it| it.0), until.map(|it| it.0));
    let filter = Filter { tool, agent, idempotency_key, record_id, status, outcome, since, until, ..Filter::default() };
    ok(engine.operations(&reader, filter, &paging).await?.map(|operation| engine.envelope(&operation)))
}

pub async fn show(engine: Data<Engine>, Auth(reader): Auth<MayRead>, id: Path<String>, request: HttpRequest) -> Answer {
    ok(engine.envelope(&*engine.operation(&reader, &id, wait(&request, Wait::NONE)).await?))
}

pub async fn events(engine: Data<Engine>, Auth(reader): Auth<MayRead>, id: Path<String>) -> Answer {
    let trail = engine.trail(&reader, &*engine.operation(&reader, &id, Wait::NONE).await?).await?;
    ok(Items { items: trail.into_iter().map(Shown::from).collect() })
}

pub async fn select(
    engine: Data<Engine>,
    Auth(access): Auth<MaySteer>,
    id: Path<String>,
    request: HttpRequest,
    body: Body,
) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Select {
        selection_id: String,
        choice: String,
    }
    let Select { selection_id, choice } = body.json().await?;
    ok(engine.envelope(&*engine.select(&access, &id, selection_id, choice, wait(&request, Wait::USUAL)).await?))
}

pub async fn cancel(engine: Data<Engine>, Auth(access): Auth<MaySteer>, id: Path<String>, body: Body) -> Answer {
    body.nothing().await?;
    ok(engine.envelope(&*engine.cancel(&access, &id).await?))
}

pub async fn refresh(
    engine: Data<Engine>,
    Auth(access): Auth<MayRefresh>,
    id: Path<String>,
    request: HttpRequest,
    body: Body,
) -> Answer {
    body.nothing().await?;
    ok(engine.envelope(&*engine.refresh(&access, &id, wait(&request, Wait::USUAL)).await?))
}

pub async fn escalate(engine: Data<Engine>, Auth(access): Auth<MaySteer>, id: Path<String>, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Escalate {
        note: String,
    }
    let Escalate { note } = body.json().await?;
    ok(engine.envelope(&*engine.escalate(&access, &id, &note).await?))
}

pub async fn recheck(
    engine: Data<Engine>,
    Auth(reviewer): Auth<MayDecide>,
    id: Path<String>,
    request: HttpRequest,
    body: Body,
) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Recheck {
        #[serde(default)]
        use_current_tool: bool,
    }
    let Recheck { use_current_tool } = body.json().await?;
    ok(engine.envelope(&*engine.recheck(&reviewer, &id, use_current_tool, wait(&request, Wait::USUAL)).await?))
}

pub async fn resolve(engine: Data<Engine>, Auth(reviewer): Auth<MayDecide>, id: Path<String>, body: Body) -> Answer {
    ok(engine.envelope(&*engine.resolve(&reviewer, &id, body.json().await?).await?))
}

pub async fn own(engine: Data<Engine>, Auth(reviewer): Auth<MayDecide>, id: Path<String>, body: Body) -> Answer {
    body.nothing().await?;
    ok(engine.envelope(&*engine.take_ownership(&reviewer, &id).await?))
}
