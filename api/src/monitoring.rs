//! The listener for Prometheus and for probes, which is not meant to be public.

use actix_web::HttpResponse;
use actix_web::web::{Data, ServiceConfig, get};
use writgate_engine::Engine;

use crate::service;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Needs `Data<Engine>`.
pub fn routes(config: &mut ServiceConfig) {
    config.route("/metrics", get().to(metrics));
    config.route("/healthz", get().to(service::alive)).route("/readyz", get().to(service::ready));
}

async fn metrics(engine: Data<Engine>) -> HttpResponse {
    HttpResponse::Ok().content_type(OPEN_METRICS).body(engine.metrics().await)
}
