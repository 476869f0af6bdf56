//! The way from an empty organisation to its first guarded call.

use askama::Template;
use writgate_engine::{Filter, Paging};

use crate::frame::Frame;
use crate::page::Answer;
use crate::session::Admin;

#[derive(Template)]
#[template(path = "admin/start.html")]
struct StartPage {
    frame: Frame,
    url: String,
    has_secret: bool,
    /// The id of a tool that writes.
    tool: Option<String>,
    has_key: bool,
    has_called: bool,
    has_colleague: bool,
}

pub async fn show(admin: Admin) -> Answer {
    let (engine, config, one) = (&admin.engine, admin.access.config(), Paging { cursor: None, limit: Some(1) });
    let tool = config.tools.values().find(|tool| tool.is_write()).map(|tool| tool.id.clone());
    let page = StartPage {
        frame: Frame::of(&admin, "/start").await?,
        url: engine.public_url().to_owned(),
        has_secret: !config.secret_versions.is_empty(),
        has_key: !engine.agent_keys_for(&admin.access, tool.as_deref().unwrap_or_default()).is_empty(),
        has_called: !engine.operations(&admin.reader, Filter::default(), &one).await?.items.is_empty(),
        has_colleague: engine.members(&admin.access, &one).await?.next_cursor.is_some(),
        tool,
    };
    page.frame.render(&page)
}
