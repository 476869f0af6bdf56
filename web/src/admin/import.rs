//! Making a tool file from an OpenAPI document. It goes to the editor, and is applied only from there.

use actix_web::web;
use askama::Template;
use writgate_engine::Error;
use writgate_import::Options;

use super::editor::show_tools;
use crate::frame::Frame;
use crate::page::Answer;
use crate::session::Admin;

/// A large document takes hundreds of megabytes, so a process imports one at a time.
static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

#[derive(Template)]
#[template(path = "admin/import.html")]
struct ImportPage {
    frame: Frame,
}

pub async fn show(admin: Admin) -> Answer {
    let page = ImportPage { frame: Frame::of(&admin, "/tools").await? };
    page.frame.render(&page)
}

pub async fn submit(mut admin: Admin) -> Answer {
    let form = &mut admin.visit.form;
    let (options, document) = (
        Options { base_url: form.given("base_url"), only: form.list("only"), name: form.given("name") },
        form.remove("document"),
    );
    let turn = TURN.lock().await;
    let imported = web::block(move || {
        let _turn = turn;
        writgate_import::import(document.as_bytes(), &options)
    })
    .await;
    match admin.visit.note(imported.map_err(|error| Error::Internal(error.to_string()))?) {
        Some(imported) => show_tools(admin, imported.text, None, imported.notes).await,
        None => show(admin).await,
    }
}
