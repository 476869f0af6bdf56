//! Editing an email, and keeping it as a draft.

use actix_web::web::Path;
use serde_json::Value;
use writgate_domain::refusal::Refusal;
use writgate_engine::access::MayConfirm;
use writgate_engine::{Decision, Wait};

use super::back_to;
use crate::case::Case;
use crate::mail::Message;
use crate::page::Answer;
use crate::session::Member;

pub async fn keep_draft(member: Member<MayConfirm>, id: Path<String>) -> Answer {
    let outcome = member.engine.keep_draft(&member.access, member.form.text("confirmation"), Decision::default()).await;
    back_to(member, id, outcome, "decided").await
}

pub async fn edit(member: Member<MayConfirm>, id: Path<String>) -> Answer {
    let (form, case) = (&member.form, Case::of(&member, &id).await?);
    let Message { preview, mut arguments, .. } = Message::of(&case).ok_or_else(|| Refusal::not_found("email"))?;
    arguments["action"] = <&str>::from(preview.action).into();
    for name in ["to", "cc", "bcc"] {
        arguments[name] = form.text(name).lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    }
    for name in ["subject", "text", "quoted", "html"] {
        arguments[name] = form.text(name).replace("\r\n", "\n").into();
    }
    let attachments = arguments["attachments"].as_array().into_iter().flatten().enumerate();
    arguments["attachments"] =
        attachments.filter(|(at, _)| form.has(&Message::keeping(at))).map(|(_, it)| it.clone()).collect();
    // What is empty is left out, as an agent would leave it, so that the duplicate guard sees one message.
    let is_kept = |name: &str, value: &Value| {
        ["to", "subject", "text"].contains(&name) || (value != "" && value.as_array().is_none_or(|it| !it.is_empty()))
    };
    arguments.as_object_mut().into_iter().for_each(|members| members.retain(|name, value| is_kept(name, value)));

    let decision = Decision { arguments: Some(arguments), ..Decision::default() };
    let outcome = member.engine.edit(&member.access, form.text("confirmation"), decision, Wait::USUAL).await;
    back_to(member, id, outcome, "edited").await
}
