//! A member's own page.

use askama::Template;

use crate::frame::Frame;
use crate::page::Answer;
use crate::session::{Member, SESSION_COOKIE};
use crate::show::Text;

#[derive(Template)]
#[template(path = "account.html")]
struct AccountPage {
    frame: Frame,
    groups: Vec<String>,
}

pub async fn show(member: Member) -> Answer {
    let groups = member.reader.approver().map(|approver| approver.groups).unwrap_or_default();
    let page = AccountPage { frame: Frame::of(&member, "/account").await?, groups };
    page.frame.render(&page)
}

pub async fn change_password(mut member: Member) -> Answer {
    let [present, new] = ["password", "new_password"].map(|name| member.form.text(name).to_owned());
    let changed = member.engine.change_password(&member.access, present, new).await;
    match member.visit.note(changed) {
        Some(token) => Ok(member.leave("/account?done=password", SESSION_COOKIE, token)),
        None => show(member).await,
    }
}
