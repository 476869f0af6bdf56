//! What has happened: the overview, the audit trail and the log of deliveries.

use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use writgate_engine::access::MayOversee;
use writgate_engine::admin::{AuditEntry, AuditFilter, AuditFormat, Delivery, Overview, Period};
use writgate_engine::{DeliveryState, Engine, Listing};

use super::Admin;
use crate::answer::{Answer, Export, Identified, download, ok};
use crate::extract::{Apart, Auth, Body, Nothing, Paged, Query, Split};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Over {
    #[serde(default)]
    period: Period,
}

pub async fn overview(engine: Data<Engine>, Auth(reader): Auth<MayOversee>, query: Query<Over>) -> Answer<Overview> {
    let Over { period } = query.read()?;
    ok(engine.overview(&reader, period).await?)
}

pub async fn audit(engine: Data<Engine>, Auth(admin): Admin, query: Paged<AuditFilter>) -> Answer<Listing<AuditEntry>> {
    let (filter, paging) = query.both()?;
    ok(engine.audit(&admin, &filter, &paging).await?)
}

#[derive(Deserialize, JsonSchema)]
pub struct As {
    format: Option<AuditFormat>,
}

pub async fn export_audit(
    engine: Data<Engine>,
    Auth(admin): Admin,
    query: Split<AuditFilter, As>,
) -> Answer<Export<true>> {
    let (filter, As { format }) = query.both()?;
    download(engine.export_audit(&admin, filter, format.unwrap_or(AuditFormat::Jsonl)).await?)
}

impl Apart for As {
    const NAMES: &[&str] = &["format"];
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    state: Option<DeliveryState>,
}

pub async fn deliveries(engine: Data<Engine>, Auth(admin): Admin, query: Paged<Search>) -> Answer<Listing<Delivery>> {
    let (Search { state }, paging) = query.both()?;
    ok(engine.deliveries(&admin, state, &paging).await?)
}

pub async fn retry_delivery(
    engine: Data<Engine>,
    Auth(admin): Admin,
    id: Path<String>,
    body: Body<Nothing>,
) -> Answer<Identified> {
    body.nothing().await?;
    engine.retry_delivery(&admin, &id).await?;
    ok(Identified { id: id.into_inner() })
}
