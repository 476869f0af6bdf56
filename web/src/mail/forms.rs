//! Editing an email, keeping it as a draft, and fetching its attachments.

use actix_web::http::StatusCode;
use actix_web::http::header::{Charset, ContentDisposition, DispositionParam, DispositionType, ExtendedValue};
use actix_web::web::Path;
use serde_json::Value;
use writgate_domain::refusal::Refusal;
use writgate_engine::access::MayConfirm;
use writgate_engine::{Decision, Wait};

use super::Message;
use crate::case::Case;
use crate::decisions::back_to;
use crate::page::{Answer, guarded};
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

/// Always a download, and never under the type that the agent claimed. A page can still show it if it is a picture.
pub async fn attachment(member: Member, path: Path<(String, String)>) -> Answer {
    let (id, sha256) = path.into_inner();
    let shown = Message::of(&Case::of(&member, &id).await?).map(|it| it.preview.attachments).unwrap_or_default();
    let shown = shown.into_iter().find(|it| it.sha256 == sha256).ok_or_else(|| Refusal::not_found("attachment"))?;
    let (file, content) = member.engine.attachment(&member.access, &id, &sha256).await?;
    let value = writgate_domain::text::spell_out(&shown.filename).into();
    let name = DispositionParam::FilenameExt(ExtendedValue {
        charset: Charset::Ext("UTF-8".into()),
        language_tag: None,
        value,
    });
    Ok(guarded(StatusCode::OK)
        .content_type(file.image_type.as_deref().unwrap_or("application/octet-stream"))
        .insert_header(ContentDisposition { disposition: DispositionType::Attachment, parameters: vec![name] })
        .body(content))
}
