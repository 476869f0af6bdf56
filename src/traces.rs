//! Exports the engine's spans over OTLP. The standard `OTEL_` variables say where to, and how many.

use anyhow::{Context, Result};
use opentelemetry::global;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::settings;

pub fn start() -> Result<SdkTracerProvider> {
    let exporter = SpanExporter::builder().with_http().build().context("the OTEL_ settings are not usable")?;
    let name = settings::get("OTEL_SERVICE_NAME").unwrap_or_else(|| "writgate".into());
    let resource = Resource::builder().with_service_name(name).build();
    let provider = SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build();
    global::set_text_map_propagator(TraceContextPropagator::new());
    global::set_tracer_provider(provider.clone());
    Ok(provider)
}
