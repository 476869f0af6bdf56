//! The pause switch, retention and single sign-on.

use askama::Template;
use writgate_engine::access::{MayOwn, Sso};
use writgate_engine::admin::OrganisationSettings;

use super::after;
use crate::frame::Frame;
use crate::page::Answer;
use crate::session::{Admin, Member};
use crate::show::or_blank;

const SAVED: &str = "/settings?done=saved";

#[derive(Template)]
#[template(path = "admin/settings.html")]
struct SettingsPage {
    frame: Frame,
    settings: OrganisationSettings,
    sso: Sso,
    is_owner: bool,
}

pub async fn show(admin: Admin) -> Answer {
    let settings = admin.engine.settings(&admin.access);
    let typed = admin.form.has("issuer").then(|| typed_sso(&admin));
    let sso = typed.or_else(|| settings.sso.clone()).unwrap_or_default();
    let page = SettingsPage {
        frame: Frame::of(&admin, "/settings").await?,
        is_owner: admin.access.has::<MayOwn>(),
        settings,
        sso,
    };
    page.frame.render(&page)
}

pub async fn pause(admin: Admin) -> Answer {
    let outcome = admin.engine.set_pause(&admin.access, admin.form.has("paused"), None).await;
    after(admin, outcome, SAVED, show).await
}

pub async fn set_retention(admin: Admin) -> Answer {
    let outcome = admin.engine.set_retention(&admin.access, admin.form.given("retention").as_deref()).await;
    after(admin, outcome, SAVED, show).await
}

pub async fn set_sso(owner: Member<MayOwn>) -> Answer {
    let outcome = owner.engine.set_sso(&owner.access, (!owner.form.has("off")).then(|| typed_sso(&owner))).await;
    after(owner, outcome, SAVED, async |owner| show(owner.with().await?).await).await
}

fn typed_sso<P>(member: &Member<P>) -> Sso {
    let [issuer, client_id, secret] =
        ["issuer", "client_id", "secret"].map(|name| member.form.text(name).trim().to_owned());
    Sso {
        issuer,
        client_id,
        secret,
        required: member.form.has("required"),
        trust_unverified_email: member.form.has("trust_unverified_email"),
    }
}
