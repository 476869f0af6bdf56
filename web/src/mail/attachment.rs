//! Fetching an email's attachments.

use actix_web::http::StatusCode;
use actix_web::http::header::{Charset, ContentDisposition, DispositionParam, DispositionType, ExtendedValue};
use actix_web::web::Path;
use writgate_domain::refusal::Refusal;

use super::Message;
use crate::case::Case;
use crate::page::{Answer, guarded};
use crate::session::Member;

/// Always a download, and never under the type that the agent claimed. A page can still show it if it is a picture.
pub async fn download(member: Member, path: Path<(String, String)>) -> Answer {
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
