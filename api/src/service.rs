//! `/healthz`, `/readyz` and `/openapi.json`

use actix_web::web::Data;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use writgate_engine::Engine;

use crate::answer::{Answer, Reply, ok};

#[derive(Serialize, JsonSchema)]
pub struct Health {
    ok: bool,
}

pub async fn alive() -> Reply<Health> {
    Reply::of(Health { ok: true })
}

pub async fn ready(engine: Data<Engine>) -> Answer<Health> {
    engine.check_ready().await?;
    ok(Health { ok: true })
}

pub async fn description() -> Reply<&'static Value> {
    Reply::of(crate::document())
}
