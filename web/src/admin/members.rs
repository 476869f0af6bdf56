//! Members and their groups.

use actix_web::web::Path;
use askama::Template;
use writgate_engine::access::{Invitation, MayOwn, MemberInfo};
use writgate_engine::admin::{Group, MemberChange, NewMember};
use writgate_engine::{Listing, MAX_PAGE, Paging};

use super::after;
use crate::frame::Frame;
use crate::page::Answer;
use crate::session::Admin;
use crate::show::{Text, When, some_of, word};

#[derive(Template)]
#[template(path = "admin/members.html")]
struct MembersPage {
    frame: Frame,
    members: Listing<MemberInfo>,
    groups: Vec<Group>,
    /// Those that this administrator may give or take.
    roles: &'static [&'static str],
    invitation: Option<Invitation>,
    can_mail: bool,
}

impl MembersPage {
    fn advice(&self) -> String {
        format!(
            "{} It works once, within 7 days.",
            if self.can_mail { "It is also being mailed to them." } else { "Pass it on to them." }
        )
    }
}

pub async fn list(admin: Admin) -> Answer {
    list_with(admin, None).await
}

async fn list_with(admin: Admin, invitation: Option<Invitation>) -> Answer {
    let (engine, roles) = (&admin.engine, &["viewer", "reviewer", "admin", "owner"]);
    let page = MembersPage {
        frame: Frame::of(&admin, "/members").await?,
        members: engine.members(&admin.access, &admin.query.paging()).await?,
        groups: engine.groups(&admin.access, &Paging { cursor: None, limit: Some(MAX_PAGE) }).await?.items,
        roles: if admin.access.has::<MayOwn>() { roles } else { &roles[..3] },
        can_mail: engine.can_mail(),
        invitation,
    };
    page.frame.render(&page)
}

pub async fn invite(mut admin: Admin) -> Answer {
    let new = NewMember {
        email: admin.form.text("email").into(),
        role: admin.form.required("role")?,
        groups: admin.form.list("groups"),
    };
    let outcome = admin.engine.invite(&admin.access, new).await;
    let invitation = admin.visit.take(outcome);
    list_with(admin, invitation).await
}

pub async fn change(admin: Admin, id: Path<String>) -> Answer {
    let change =
        MemberChange { role: Some(admin.form.required("new_role")?), groups: Some(admin.form.list("new_groups")) };
    let outcome = admin.engine.change_member(&admin.access, &id, change).await;
    after(admin, outcome, "/members?done=saved", list).await
}

pub async fn remove(admin: Admin, id: Path<String>) -> Answer {
    let outcome = admin.engine.remove_member(&admin.access, &id).await;
    after(admin, outcome, "/members?done=removed", list).await
}
