//! Performs the machine's effects, and brings what they showed back to it.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use writgate_domain::evidence::{self, Exchange, Verdict};
use writgate_domain::operation::Operation;
use writgate_domain::operation::machine::{Effect, Event};

use super::advance::Setting;
use super::commit::through_outages;
use crate::share::{LARGE_BYTES, aside_if_large, footprint, sending_footprint};
use crate::tally::Metric;
use crate::tenant::Tenant;
use crate::trace::Span;
use crate::upstream::Route;
use crate::{Engine, Result};

/// Boxed, since each future that passes one on would hold a copy.
pub type Job = Box<Pending>;

/// An effect, with the revision that asked for it and what that was decided under.
pub struct Pending {
    setting: Setting,
    operation: Arc<Operation>,
    effect: Effect,
}

impl Pending {
    pub fn new(mut setting: Setting, operation: Arc<Operation>, effect: Effect) -> Job {
        match &effect {
            Effect::Send { tool, .. } => setting.tenant.breakers.on_send(&tool.request.connection, Instant::now()),
            Effect::Read { .. } => setting.permit = None,
        }
        Box::new(Self { setting, operation, effect })
    }
}

impl Engine {
    /// Runs a job, and each that follows from it.
    pub(super) async fn run(&self, mut next: Option<Job>) {
        while let Some(job) = next {
            let (id, bytes) = (job.operation.id, sending_footprint(&job.operation));
            let done = if bytes > LARGE_BYTES {
                let engine = self.clone();
                aside_if_large(bytes, Box::pin(async move { engine.run_one(job).await })).await
            } else {
                self.run_one(job).await
            };
            next = done
                .inspect_err(|error| tracing::error!(operation_id = %id, %error, "evidence could not be read"))
                .ok()
                .flatten();
        }
    }

    async fn run_one(&self, job: Job) -> Result<Option<Job>> {
        let event = self.perform(&job.setting, &job.operation, &job.effect).await?;
        let (tenant, operation) = (Arc::clone(&job.setting.tenant), Arc::clone(&job.operation));
        drop(job);
        Ok(self.record(&tenant, operation, event).await)
    }

    /// What is known must not be lost to an outage, so this tries until it is committed.
    pub(super) fn record<'a>(
        &'a self,
        tenant: &'a Arc<Tenant>,
        operation: Arc<Operation>,
        event: Event,
    ) -> BoxFuture<'a, Option<Job>> {
        Box::pin(async move {
            let event = Arc::new(event);
            let advanced =
                through_outages(|| self.advance(tenant, Arc::clone(&operation), Arc::clone(&event), None)).await;
            advanced
                .inspect_err(
                    |error| tracing::error!(operation_id = %operation.id, %error, "evidence could not be recorded"),
                )
                .ok()?
                .job
        })
    }

    pub(super) async fn perform(
        &self,
        setting: &Setting,
        operation: &Arc<Operation>,
        effect: &Effect,
    ) -> Result<Event> {
        let (share, bytes, judged) = (&setting.tenant.share, footprint(operation), Arc::clone(operation));
        let name = if matches!(effect, Effect::Send { .. }) { "send" } else { "read" };
        let span = self.shared.settings.is_traced.then(|| Span::of_request(name, &setting.tenant.slug, operation));
        let route = |connection, start_by| Route {
            traceparent: span.as_ref().and_then(|span| span.traceparent.as_deref()),
            tenant: &setting.tenant,
            snapshot: &setting.snapshot,
            connection,
            user_token: setting.session.user_token.as_deref(),
            start_by,
        };
        Ok(match effect {
            Effect::Send { attempt, tool, start_within } => {
                let (connection, began_at) = (&tool.request.connection, Instant::now());
                let start_by = setting.decided_at + *start_within;
                let route = route(connection, Some(start_by));
                let exchange = match operation.plan.request() {
                    Some(request) if tool.mail.is_some() => Box::pin(self.send_mail(route, operation, request)).await,
                    Some(request) => self.local.outbound.exchange(route, request).await,
                    None => Exchange::NotSent { reason: "No request was prepared.".into(), is_final: true },
                };
                span.into_iter().for_each(|span| span.end_with(&exchange));
                // An attempt that a slow commit made too late says nothing about the upstream.
                let could_not_connect =
                    matches!(exchange, Exchange::NotSent { is_final: false, .. }) && began_at <= start_by.into_std();
                let was_sent = !matches!(exchange, Exchange::NotSent { .. });
                let tool = Arc::clone(tool);
                let verdict = share
                    .compute(bytes + answer_bytes(&exchange), move || evidence::judge_write(&judged, &tool, exchange))
                    .await?;
                let ending = match verdict {
                    _ if !was_sent => Metric::Unreached,
                    Verdict::Unknown { .. } => Metric::InDoubt,
                    _ => Metric::Answered,
                };
                setting.tenant.tally.add(ending, &connection.circuit, 1);
                setting.tenant.tally.add(
                    Metric::SendMicros,
                    &connection.circuit,
                    began_at.elapsed().as_micros() as i64,
                );
                if could_not_connect || matches!(verdict, Verdict::Unknown { .. }) {
                    setting.tenant.breakers.on_failure(connection, Instant::now());
                } else {
                    setting.tenant.breakers.close(connection);
                }
                Event::Answered { attempt: *attempt, verdict }
            }
            Effect::Read { ticket, tool, request, connection } => {
                let exchange = self.local.outbound.exchange(route(connection, None), request).await;
                span.into_iter().for_each(|span| span.end_with(&exchange));
                let (purpose, tool) = (ticket.purpose, Arc::clone(tool));
                let finding = share.compute(bytes + answer_bytes(&exchange), move || {
                    evidence::judge_read(purpose, &judged, &tool, exchange)
                });
                Event::Read { ticket: ticket.clone(), finding: finding.await? }
            }
        })
    }
}

fn answer_bytes(exchange: &Exchange) -> usize {
    if let Exchange::Answered(answer) = exchange { answer.bytes } else { 0 }
}
