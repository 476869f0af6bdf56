//! Secrets. A value goes in and is never shown, not even in a form that comes back.

use actix_web::web::Path;
use askama::Template;
use writgate_engine::Listing;
use writgate_engine::admin::SecretInfo;

use super::after;
use crate::frame::Frame;
use crate::page::Answer;
use crate::session::Admin;
use crate::show::{When, some_of};

#[derive(Template)]
#[template(path = "admin/secrets.html")]
struct SecretsPage {
    frame: Frame,
    secrets: Listing<SecretInfo>,
}

pub async fn list(admin: Admin) -> Answer {
    let secrets = admin.engine.secrets(&admin.access, &admin.query.paging()).await?;
    let page = SecretsPage { frame: Frame::of(&admin, "/secrets").await?, secrets };
    page.frame.render(&page)
}

pub async fn put(admin: Admin) -> Answer {
    let outcome =
        admin.engine.put_secret(&admin.access, admin.form.text("name").trim(), admin.form.text("value")).await;
    after(admin, outcome, "/secrets?done=saved", list).await
}

pub async fn remove(admin: Admin, name: Path<String>) -> Answer {
    let outcome = admin.engine.remove_secret(&admin.access, &name).await;
    after(admin, outcome, "/secrets?done=removed", list).await
}
