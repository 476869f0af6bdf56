//! Keys. A new one is on the page that answers its form, and nowhere else.

use actix_web::web::Path;
use askama::Template;
use writgate_domain::config::ToolScope;
use writgate_engine::admin::{CreatedKey, KeyInfo, NewKey, Rotation};
use writgate_engine::{Listing, now};

use super::after;
use crate::frame::Frame;
use crate::page::{Answer, PageError};
use crate::session::Admin;
use crate::show::{Text, When, word};

#[derive(Template)]
#[template(path = "admin/keys.html")]
struct KeysPage {
    frame: Frame,
    keys: Listing<KeyInfo>,
    created: Option<CreatedKey>,
}

fn has_expired(key: &KeyInfo) -> bool {
    key.expires_at.is_some_and(|at| at.0 <= now())
}

pub async fn list(admin: Admin) -> Answer {
    list_with(admin, None).await
}

async fn list_with(admin: Admin, created: Option<CreatedKey>) -> Answer {
    let keys = admin.engine.keys(&admin.access, &admin.query.paging()).await?;
    let page = KeysPage { frame: Frame::of(&admin, "/keys").await?, keys, created };
    page.frame.render(&page)
}

pub async fn create(mut admin: Admin) -> Answer {
    let create = async {
        let form = &admin.form;
        let tools = ToolScope(form.has("tools").then(|| form.list("tools")));
        let new = NewKey {
            name: form.text("name").into(),
            role: form.required("role")?,
            tools,
            expires_at: form.optional("expires_at")?,
        };
        Ok::<_, PageError>(admin.engine.create_key(&admin.access, new).await?)
    };
    let outcome = create.await;
    let created = admin.visit.take(outcome);
    list_with(admin, created).await
}

pub async fn rotate(mut admin: Admin, id: Path<String>) -> Answer {
    let rotation = Rotation { overlap: admin.form.given("overlap"), expires_at: admin.form.optional("renew_until")? };
    let outcome = admin.engine.rotate_key(&admin.access, &id, rotation).await;
    let created = admin.visit.take(outcome);
    list_with(admin, created).await
}

pub async fn revoke(admin: Admin, id: Path<String>) -> Answer {
    let outcome = admin.engine.revoke_key(&admin.access, &id).await;
    after(admin, outcome, "/keys?done=revoked", list).await
}
