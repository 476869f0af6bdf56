//! `/v1/confirmations`

use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use writgate_domain::envelope::Envelope;
use writgate_domain::operation::Queue;
use writgate_engine::access::{MayConfirm, MayDecide, MayRead};
use writgate_engine::{Decision, Engine, Filter, Listing, Wait};

use crate::answer::{Answer, ok};
use crate::extract::{Auth, Body, Paged, Prefer};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Only those that this member can decide.
    #[serde(default)]
    mine: bool,
}

pub async fn list(
    engine: Data<Engine>,
    Auth(reader): Auth<MayRead>,
    query: Paged<Search>,
) -> Answer<Listing<Envelope>> {
    let (Search { mine }, paging) = query.both()?;
    let approver = reader.approver().filter(|_| mine && reader.has::<MayDecide>());
    if mine && approver.is_none() {
        return ok(Listing { items: Vec::new(), next_cursor: None });
    }
    let filter = Filter {
        queue: Some(Queue::Review),
        oldest_first: true,
        needs: approver.map(|it| (it, true)),
        ..Filter::default()
    };
    let mut listing = engine.operations(&reader, filter, &paging).await?;
    // They are found first and read afterwards, and one may be decided in between.
    listing.items.retain(|operation| operation.confirmation().is_some());
    ok(listing.map(|operation| engine.envelope(&operation)))
}

pub async fn confirm(
    engine: Data<Engine>,
    Auth(access): Auth<MayConfirm>,
    id: Path<String>,
    prefer: Prefer,
    body: Body<Decision>,
) -> Answer<Envelope> {
    ok(engine.envelope(&*engine.confirm(&access, &id, body.json().await?, prefer.or(Wait::USUAL)).await?))
}

pub async fn reject(
    engine: Data<Engine>,
    Auth(access): Auth<MayConfirm>,
    id: Path<String>,
    body: Body<Decision>,
) -> Answer<Envelope> {
    ok(engine.envelope(&*engine.reject(&access, &id, body.json().await?).await?))
}

pub async fn edit(
    engine: Data<Engine>,
    Auth(access): Auth<MayConfirm>,
    id: Path<String>,
    prefer: Prefer,
    body: Body<Decision>,
) -> Answer<Envelope> {
    let decision = body.large_json(access.call_limit(None).await?, &access).await?;
    ok(engine.envelope(&*engine.edit(&access, &id, decision, prefer.or(Wait::USUAL)).await?))
}

pub async fn keep_draft(
    engine: Data<Engine>,
    Auth(access): Auth<MayConfirm>,
    id: Path<String>,
    body: Body<Decision>,
) -> Answer<Envelope> {
    ok(engine.envelope(&*engine.keep_draft(&access, &id, body.json().await?).await?))
}
