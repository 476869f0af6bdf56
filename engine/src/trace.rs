//! OpenTelemetry spans, from an agent's `traceparent` to the upstream.
//!
//! A send may come days after its call, in another process. So the call's span is stored with the
//! operation, and each send or read is its child. A span has names and ids, and never arguments.

use std::collections::HashMap;

use opentelemetry::trace::{SpanBuilder, SpanKind, Status, TraceContextExt};
use opentelemetry::{Context, KeyValue, global};
use serde::Deserialize;
use writgate_domain::evidence::Exchange;
use writgate_domain::json::Json;
use writgate_domain::operation::Operation;

use crate::Error;

const TRACEPARENT: &str = "traceparent";

/// A cached envelope is only text, so a span reads these from it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Told {
    id: Option<String>,
    outcome: Option<String>,
    replayed: bool,
}

/// It ends when this is dropped.
pub struct Span {
    context: Context,
    /// Names this span as a parent.
    pub traceparent: Option<String>,
}

impl Span {
    pub fn of_call(organisation: &str, tool: &str, traceparent: Option<&str>) -> Self {
        Self::start("call", SpanKind::Server, organisation, tool, traceparent)
    }

    /// `name` is `send` or `read`.
    pub fn of_request(name: &str, organisation: &str, operation: &Operation) -> Self {
        let call = &operation.call;
        let span = Self::start(name, SpanKind::Client, organisation, &call.tool, call.traceparent.as_deref());
        span.note("writgate.operation_id", operation.id);
        span
    }

    fn start(name: &str, kind: SpanKind, organisation: &str, tool: &str, parent: Option<&str>) -> Self {
        let about = [("writgate.organisation", organisation), ("writgate.tool", tool)];
        let builder = SpanBuilder::from_name(format!("{name} {tool}"))
            .with_kind(kind)
            .with_attributes(about.map(|(name, value)| KeyValue::new(name, value.to_owned())));
        global::get_text_map_propagator(|propagator| {
            let mut headers = HashMap::<_, _>::from_iter(parent.map(|it| (TRACEPARENT.to_owned(), it.to_owned())));
            let parent = propagator.extract_with_context(&Context::new(), &headers);
            let context = parent.with_span(builder.clone().start_with_context(&global::tracer("writgate"), &parent));
            headers.clear();
            propagator.inject_context(&context, &mut headers);
            Self { context, traceparent: headers.remove(TRACEPARENT) }
        })
    }

    fn note(&self, name: &'static str, value: impl ToString) {
        self.context.span().set_attribute(KeyValue::new(name, value.to_string()));
    }

    fn fail(&self, kind: &'static str) {
        self.note("error.type", kind);
        self.context.span().set_status(Status::error(kind));
    }

    pub fn end_call(self, envelope: Result<&Json, &Error>) {
        match envelope.map(|envelope| serde_json::from_str::<Told>(envelope.text()).unwrap_or_default()) {
            Ok(Told { id, outcome, replayed }) => {
                id.into_iter().for_each(|id| self.note("writgate.operation_id", id));
                outcome.into_iter().for_each(|outcome| self.note("writgate.outcome", outcome));
                self.context.span().set_attribute(KeyValue::new("writgate.replayed", replayed));
            }
            Err(Error::Refused(refusal)) => self.note("writgate.refusal", <&str>::from(refusal.code)),
            Err(error) => self.fail(if error.may_pass() { "unavailable" } else { "internal" }),
        }
    }

    pub fn end_with(self, exchange: &Exchange) {
        match exchange {
            Exchange::Answered(answer) => {
                self.context.span().set_attribute(KeyValue::new("http.response.status_code", i64::from(answer.status)))
            }
            Exchange::NotSent { .. } => self.fail("unreached"),
            Exchange::InDoubt { .. } => self.fail("in_doubt"),
        }
    }
}
