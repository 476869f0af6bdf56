//! The lists of tools and of upstreams.

use actix_web::web::Path;
use askama::Template;
use writgate_engine::Listing;
use writgate_engine::admin::{ToolInfo, UpstreamInfo};

use super::after;
use crate::frame::Frame;
use crate::page::Answer;
use crate::session::Admin;
use crate::show::{Badge, Text};

#[derive(Template)]
#[template(path = "admin/tools.html")]
struct ToolsPage {
    frame: Frame,
    tools: Listing<ToolInfo>,
}

#[derive(Template)]
#[template(path = "admin/upstreams.html")]
struct UpstreamsPage {
    frame: Frame,
    upstreams: Listing<UpstreamInfo>,
}

fn at(upstream: &UpstreamInfo, pointer: &str) -> Text {
    Text::of(upstream.definition.pointer(pointer).and_then(|value| value.as_str()).unwrap_or("none"))
}

pub async fn list(admin: Admin) -> Answer {
    let tools = admin.engine.registered_tools(&admin.access, admin.query.text("search"), &admin.query.paging())?;
    let page = ToolsPage { frame: Frame::of(&admin, "/tools").await?, tools };
    page.frame.render(&page)
}

pub async fn upstreams(admin: Admin) -> Answer {
    let upstreams = admin.engine.upstreams(&admin.access, &admin.query.paging()).await?;
    let page = UpstreamsPage { frame: Frame::of(&admin, "/upstreams").await?, upstreams };
    page.frame.render(&page)
}

pub async fn remove_upstream(admin: Admin, name: Path<String>) -> Answer {
    let outcome = admin.engine.remove_upstream(&admin.access, &name).await;
    after(admin, outcome, "/upstreams?done=removed", upstreams).await
}
