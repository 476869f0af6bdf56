//! An organisation as JSON Lines. It has what its administrators can see: no secret, key or password.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};
use writgate_domain::id::OperationId;
use writgate_domain::json::Json;
use writgate_domain::operation::trail;
use writgate_domain::preview::Disclosure;

use super::Operator;
use super::organisations::operator_did;
use crate::access::MemberInfo;
use crate::admin::{AuditFilter, Download, audit_entries, describe_key};
use crate::error::in_time;
use crate::tenant::Tenant;
use crate::{Engine, Filter, Result};

/// An operation can hold megabytes, so only a few are in memory at once.
const OPERATIONS_AT_ONCE: usize = 50;

impl Engine {
    pub async fn export_organisation(&self, operator: &Operator, slug: &str) -> Result<Download> {
        let (tenant, engine) = (self.named(slug).await?, self.clone());
        in_time(tenant.store.add_to_audit(&operator_did(&tenant, "organisation.exported", ""))).await?;
        let head =
            line("organisation", &self.organisation(operator, slug).await?) + &in_time(configuration(&tenant)).await?;
        let audit = audit_entries(Arc::clone(&tenant), AuditFilter::default())
            .map_ok(|entries| String::from_iter(entries.iter().map(|entry| line("audit", entry))));
        let operations = stream::try_unfold(None, move |cursor| {
            let (engine, tenant) = (engine.clone(), Arc::clone(&tenant));
            async move { in_time(engine.operations_after(&tenant, cursor)).await }
        });
        let lines = stream::iter([Ok(head)]).chain(operations).chain(audit).chain(stream::iter([Ok(line("end", &()))]));
        Ok(Download {
            name: format!("{slug}.jsonl"),
            content_type: "application/jsonl",
            content: lines.map_ok(Bytes::from).boxed(),
        })
    }

    async fn operations_after(
        &self,
        tenant: &Tenant,
        cursor: Option<OperationId>,
    ) -> Result<Option<(String, Option<OperationId>)>> {
        let (filter, snapshot) =
            (Filter { cursor, oldest_first: true, ..Filter::default() }, tenant.recent_snapshot().await?);
        let ids = tenant.store.find_operations(&filter, None, None, OPERATIONS_AT_ONCE).await?;
        let mut lines = String::new();
        for operation in tenant.store.operations_by_id(ids.iter().copied()).await? {
            let tool = tenant.tool_version(&snapshot, &operation.call.tool, operation.plan.tool_version).await?;
            let Disclosure { arguments, request, .. } = Disclosure::of(&operation, &tool);
            let events = trail::assemble(&operation, tenant.store.stored_entries(&operation).await?);
            let whole = json!({
                "envelope": self.envelope(&operation), "tool_version": tool.version, "agent": operation.call.agent,
                "subject": operation.call.subject(), "reason": operation.call.reason, "arguments": arguments, "request": request,
                "events": Vec::from_iter(events.into_iter().map(trail::Shown::from)),
            });
            lines += &line("operation", &whole);
        }
        Ok(ids.last().map(|last| (lines, Some(*last))))
    }
}

async fn configuration(tenant: &Tenant) -> Result<String> {
    let (store, snapshot) = (&tenant.store, tenant.current_snapshot().await?);
    let policies = store.organisation().await?.map(|row| serde_json::from_str::<Value>(&row.policies)).transpose()?;
    let settings = json!({
        "retention_seconds": snapshot.preferences.retention.map(|span| span.as_secs()), "sso": snapshot.preferences.sso,
        "pause": snapshot.config.pause, "notifications": store.source("notifications").await?,
        "secrets": Vec::from_iter(snapshot.config.secret_versions.keys()), "upstreams": store.upstreams().await?,
    });
    let mut lines = line("settings", &settings) + &line("policies", &policies);
    for member in store.members().await? {
        lines += &line("member", &MemberInfo::of(member)?);
    }
    for key in store.keys().await? {
        lines += &line("key", &describe_key(key)?);
    }
    let every_version = store
        .tools()
        .await?
        .into_iter()
        .flat_map(|tool| (1..=tool.version).map(move |version| (tool.id.clone(), version)));
    for row in store.definitions(every_version.collect()).await? {
        let (file, is_current) = (
            serde_json::from_str::<Value>(&row.definition)?,
            snapshot.config.tools.get(&row.tool).is_some_and(|it| it.version == row.version),
        );
        lines += &line("tool", &json!({"id": row.tool, "version": row.version, "current": is_current, "file": file}));
    }
    Ok(lines)
}

fn line(kind: &str, data: &impl Serialize) -> String {
    format!("{{\"type\":\"{kind}\",\"data\":{}}}\n", Json::of(data).text())
}
