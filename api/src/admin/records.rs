//! What has happened: the overview, the audit trail and the log of deliveries.

use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use serde::Deserialize;
use serde_json::json;
use writgate_engine::access::MayOversee;
use writgate_engine::admin::{AuditFormat, Period};
use writgate_engine::{DeliveryState, Engine};

use super::Admin;
use crate::extract::{Auth, Body, paged, query, query_apart};
use crate::{Answer, download, ok};

pub async fn overview(engine: Data<Engine>, Auth(reader): Auth<MayOversee>, request: HttpRequest) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Over {
        #[serde(default)]
        period: Period,
    }
    let Over { period } = query(&request)?;
    ok(engine.overview(&reader, period).await?)
}

pub async fn audit(engine: Data<Engine>, Auth(admin): Admin, request: HttpRequest) -> Answer {
    let (filter, paging) = paged(&request)?;
    ok(engine.audit(&admin, &filter, &paging).await?)
}

pub async fn export_audit(engine: Data<Engine>, Auth(admin): Admin, request: HttpRequest) -> Answer {
    #[derive(Deserialize)]
    struct As {
        format: Option<AuditFormat>,
    }
    let (filter, As { format }) = query_apart(&request, &["format"])?;
    download(engine.export_audit(&admin, filter, format.unwrap_or(AuditFormat::Jsonl)))
}

pub async fn deliveries(engine: Data<Engine>, Auth(admin): Admin, request: HttpRequest) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Search {
        state: Option<DeliveryState>,
    }
    let (Search { state }, paging) = paged(&request)?;
    ok(engine.deliveries(&admin, state, &paging).await?)
}

pub async fn retry_delivery(engine: Data<Engine>, Auth(admin): Admin, id: Path<String>, body: Body) -> Answer {
    body.nothing().await?;
    engine.retry_delivery(&admin, &id).await?;
    ok(json!({"id": *id}))
}
