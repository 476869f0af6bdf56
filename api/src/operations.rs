//! `/v1/operations`

use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use writgate_domain::envelope::{AsText, Envelope};
use writgate_domain::operation::trail::Shown;
use writgate_domain::operation::{Outcome, Status};
use writgate_domain::time::Timestamp;
use writgate_engine::access::{MayDecide, MayRead, MayRefresh, MaySteer};
use writgate_engine::{Engine, Filter, Listing, ResolveRequest, Wait};

use crate::answer::{Answer, Items, ok};
use crate::extract::{Auth, Body, Nothing, Paged, Prefer};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    tool: Option<String>,
    agent: Option<String>,
    idempotency_key: Option<String>,
    record_id: Option<String>,
    status: Option<Status>,
    outcome: Option<Outcome>,
    since: Option<AsText<Timestamp>>,
    until: Option<AsText<Timestamp>>,
}

pub async fn list(
    engine: Data<Engine>,
    Auth(reader): Auth<MayRead>,
    query: Paged<Search>,
) -> Answer<Listing<Envelope>> {
    let (Search { tool, agent, idempotency_key, record_id, status, outcome, since, until }, paging) = query.both()?;
    let (since, until) = (since.map(|it| it.0), until.map(|it| it.0));
    let filter = Filter { tool, agent, idempotency_key, record_id, status, outcome, since, until, ..Filter::default() };
    ok(engine.operations(&reader, filter, &paging).await?.map(|operation| engine.envelope(&operation)))
}

pub async fn show(
    engine: Data<Engine>,
    Auth(reader): Auth<MayRead>,
    id: Path<String>,
    prefer: Prefer,
) -> Answer<Envelope> {
    ok(engine.envelope(&*engine.operation(&reader, &id, prefer.or(Wait::NONE)).await?))
}

pub async fn events(engine: Data<Engine>, Auth(reader): Auth<MayRead>, id: Path<String>) -> Answer<Items<Shown>> {
    let trail = engine.trail(&reader, &*engine.operation(&reader, &id, Wait::NONE).await?).await?;
    ok(Items { items: trail.into_iter().map(Shown::from).collect() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Select {
    selection_id: String,
    /// An option's id.
    choice: String,
}

pub async fn select(
    engine: Data<Engine>,
    Auth(access): Auth<MaySteer>,
    id: Path<String>,
    prefer: Prefer,
    body: Body<Select>,
) -> Answer<Envelope> {
    let Select { selection_id, choice } = body.json().await?;
    ok(engine.envelope(&*engine.select(&access, &id, selection_id, choice, prefer.or(Wait::USUAL)).await?))
}

pub async fn cancel(
    engine: Data<Engine>,
    Auth(access): Auth<MaySteer>,
    id: Path<String>,
    body: Body<Nothing>,
) -> Answer<Envelope> {
    body.nothing().await?;
    ok(engine.envelope(&*engine.cancel(&access, &id).await?))
}

pub async fn refresh(
    engine: Data<Engine>,
    Auth(access): Auth<MayRefresh>,
    id: Path<String>,
    prefer: Prefer,
    body: Body<Nothing>,
) -> Answer<Envelope> {
    body.nothing().await?;
    ok(engine.envelope(&*engine.refresh(&access, &id, prefer.or(Wait::USUAL)).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Escalate {
    note: String,
}

pub async fn escalate(
    engine: Data<Engine>,
    Auth(access): Auth<MaySteer>,
    id: Path<String>,
    body: Body<Escalate>,
) -> Answer<Envelope> {
    let Escalate { note } = body.json().await?;
    ok(engine.envelope(&*engine.escalate(&access, &id, &note).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recheck {
    /// Looks up as the tool now does, not as it did when the write was prepared.
    #[serde(default)]
    use_current_tool: bool,
}

pub async fn recheck(
    engine: Data<Engine>,
    Auth(reviewer): Auth<MayDecide>,
    id: Path<String>,
    prefer: Prefer,
    body: Body<Recheck>,
) -> Answer<Envelope> {
    let Recheck { use_current_tool } = body.json().await?;
    ok(engine.envelope(&*engine.recheck(&reviewer, &id, use_current_tool, prefer.or(Wait::USUAL)).await?))
}

pub async fn resolve(
    engine: Data<Engine>,
    Auth(reviewer): Auth<MayDecide>,
    id: Path<String>,
    body: Body<ResolveRequest>,
) -> Answer<Envelope> {
    ok(engine.envelope(&*engine.resolve(&reviewer, &id, body.json().await?).await?))
}

pub async fn own(
    engine: Data<Engine>,
    Auth(reviewer): Auth<MayDecide>,
    id: Path<String>,
    body: Body<Nothing>,
) -> Answer<Envelope> {
    body.nothing().await?;
    ok(engine.envelope(&*engine.take_ownership(&reviewer, &id).await?))
}
