//! The audit trail, and its export.

use askama::Template;
use writgate_domain::refusal::Refusal;
use writgate_engine::Listing;
use writgate_engine::admin::{AuditEntry, AuditFilter, AuditFormat};

use crate::fields::Fields;
use crate::frame::Frame;
use crate::page::{Answer, download};
use crate::session::Admin;
use crate::show::{Diff, Text, When};

#[derive(Template)]
#[template(path = "admin/audit.html")]
struct AuditPage {
    frame: Frame,
    entries: Listing<AuditEntry>,
}

pub async fn show(admin: Admin) -> Answer {
    let entries = admin.engine.audit(&admin.access, &filter(&admin.query)?, &admin.query.paging()).await?;
    let page = AuditPage { frame: Frame::of(&admin, "/audit").await?, entries };
    page.frame.render(&page)
}

pub async fn export(admin: Admin) -> Answer {
    let format = admin.query.optional("format")?.unwrap_or(AuditFormat::Jsonl);
    download(admin.engine.export_audit(&admin.access, filter(&admin.query)?, format).await?)
}

fn filter(query: &Fields) -> Result<AuditFilter, Refusal> {
    Ok(AuditFilter {
        actor: query.given("actor"),
        action: query.given("action"),
        since: query.optional("since")?,
        until: query.optional("until")?,
    })
}
