//! Reading and exporting the audit trail.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use writgate_domain::envelope::AsText;
use writgate_domain::id::AuditId;
use writgate_domain::json::Json;
use writgate_domain::text::{shorten, spreadsheet_cell};
use writgate_domain::time::Timestamp;

use super::Admin;
use crate::error::in_time;
use crate::listing::MAX_PAGE;
use crate::store::{IdRange, time_of};
use crate::tenant::Tenant;
use crate::{Engine, Error, Listing, Paging, Result};

/// With a byte-order mark, without which Excel does not read it as UTF-8.
const CSV_HEADING: &str = "\u{feff}id,at,actor,action,target,detail\r\n";

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditFilter {
    pub actor: Option<String>,
    pub action: Option<String>,
    pub since: Option<AsText<Timestamp>>,
    pub until: Option<AsText<Timestamp>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditFormat {
    Jsonl,
    Csv,
}

#[derive(Serialize, JsonSchema)]
pub struct AuditEntry {
    pub id: AuditId,
    pub at: AsText<Timestamp>,
    pub actor: String,
    pub action: String,
    pub target: String,
    pub detail: String,
}

/// A file that is read from the database as it is sent. An error ends it early, and so breaks the connection.
pub struct Download {
    pub name: String,
    pub content_type: &'static str,
    pub content: BoxStream<'static, Result<Bytes>>,
}

impl Engine {
    /// Newest first.
    pub async fn audit(&self, admin: &Admin, filter: &AuditFilter, paging: &Paging) -> Result<Listing<AuditEntry>> {
        page(&admin.tenant, filter, paging).await
    }

    /// The export is recorded before any of it is sent.
    pub async fn export_audit(&self, admin: &Admin, filter: AuditFilter, format: AuditFormat) -> Result<Download> {
        let exported = admin.did("audit.exported", "audit trail", &shorten(Json::of(&filter).text(), 1000));
        in_time(admin.tenant.store.add_to_audit(&exported)).await?;
        let pages = entries(Arc::clone(&admin.tenant), filter);
        let (extension, content_type, content) = match format {
            AuditFormat::Jsonl => {
                let lines = |page: Vec<AuditEntry>| {
                    String::from_iter(page.iter().map(|it| format!("{}\n", Json::of(it).text()))).into()
                };
                ("jsonl", "application/jsonl", pages.map_ok(lines).boxed())
            }
            AuditFormat::Csv => {
                let rows = pages.map(|page| csv_rows(&page?));
                ("csv", "text/csv; charset=utf-8", stream::iter([Ok(CSV_HEADING.into())]).chain(rows).boxed())
            }
        };
        Ok(Download { name: format!("{}-audit.{extension}", admin.organisation()), content_type, content })
    }
}

pub fn entries(tenant: Arc<Tenant>, filter: AuditFilter) -> BoxStream<'static, Result<Vec<AuditEntry>>> {
    let next = move |paging: Option<Paging>| {
        let (tenant, filter) = (Arc::clone(&tenant), filter.clone());
        async move {
            let Some(paging) = paging else { return Ok(None) };
            let Listing { items, next_cursor } = page(&tenant, &filter, &paging).await?;
            Ok(Some((items, next_cursor.map(|cursor| Paging { cursor: Some(cursor), ..paging }))))
        }
    };
    stream::try_unfold(Some(Paging { cursor: None, limit: Some(MAX_PAGE) }), next).boxed()
}

async fn page(tenant: &Tenant, filter: &AuditFilter, paging: &Paging) -> Result<Listing<AuditEntry>> {
    let range = IdRange::of(filter.since.map(|it| it.0), filter.until.map(|it| it.0));
    let range = range.past(paging.after::<AuditId>()?.map(|id| id.0), false);
    // Members are named by their addresses, which are stored in lower case.
    let actor =
        filter.actor.as_ref().map(|actor| if actor.contains(' ') { actor.clone() } else { actor.to_lowercase() });
    let rows =
        in_time(tenant.store.audit(actor.as_deref(), filter.action.as_deref(), range, paging.size()? + 1)).await?;
    Ok(paging.cut(rows, |row| AuditId(row.id).to_string())?.map(|row| AuditEntry {
        id: AuditId(row.id),
        at: AsText(time_of(row.id)),
        actor: row.actor,
        action: row.action,
        target: row.target,
        detail: row.detail,
    }))
}

fn csv_rows(entries: &[AuditEntry]) -> Result<Bytes> {
    let mut rows = Vec::new();
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(&mut rows);
    for AuditEntry { id, at, actor, action, target, detail } in entries {
        let cells =
            [&id.to_string(), &at.0.to_string(), actor, action, target, detail].map(|cell| spreadsheet_cell(cell));
        writer.write_record(cells).map_err(|error| Error::Internal(error.to_string()))?;
    }
    drop(writer);
    Ok(rows.into())
}
