//! Lifts attachments out of a call, and says what is in them by their bytes alone.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use imagesize::ImageType;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::letter::{MAX_ATTACHMENTS, violation};
use super::pdf;
use crate::json::without_bom;
use crate::refusal::Refusal;
use crate::text::shorten;

/// Stands before a digest, in place of an attachment's base64. It is no base64 itself.
pub(super) const STORED: &str = "stored:";
const SUMMARY_LINES: usize = 12;
const SUMMARY_CHARACTERS: usize = 1000;
const SNIFFED_BYTES: usize = 8192;
/// A browser needs four bytes for each pixel, however small the file.
const MAX_THUMBNAIL_PIXELS: usize = 25_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub sha256: String,
    pub bytes: usize,
    pub summary: String,
    /// The media type, if it is a picture that a page may show.
    pub image_type: Option<String>,
    /// What its first bytes say that it is, if the summary rests on that.
    pub apparent_type: Option<String>,
}

impl File {
    /// A reader opens a file by its type or its name, so the summary warns where those say otherwise than its bytes.
    pub(super) fn summary_as(&self, filename: &str, content_type: &str) -> String {
        let contradicts = |apparent: &&str| {
            let (ending, declared) = (
                filename.rsplit('.').next().unwrap_or_default().to_lowercase().replace("jpg", "jpeg"),
                content_type.to_lowercase(),
            );
            !apparent.ends_with(&format!("/{ending}"))
                || ![*apparent, "application/octet-stream"].iter().any(|it| declared.starts_with(it))
        };
        match self.apparent_type.as_deref().filter(contradicts) {
            Some(apparent) => format!(
                "It begins as {apparent}, but its name or type says otherwise: it may open as something else.\n{}",
                self.summary
            ),
            None => self.summary.clone(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Upload {
    pub file: File,
    pub content: Bytes,
}

/// Replaces each attachment's content by its digest. What has another shape is left for the schema to refuse.
pub fn take_files(arguments: &mut Value) -> Result<Vec<Upload>, Refusal> {
    let mut uploads = Vec::<Upload>::new();
    let attachments = arguments.get_mut("attachments").and_then(Value::as_array_mut).into_iter().flatten();
    for (index, attachment) in attachments.enumerate().take(MAX_ATTACHMENTS) {
        let Some(Value::String(encoded)) = attachment.get_mut("content_base64") else { continue };
        if encoded.starts_with(STORED) {
            continue;
        }
        let unwrapped = || BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], ""));
        let content = BASE64_STANDARD.decode(&*encoded).or_else(|_| unwrapped()).map_err(|_| {
            violation(&format!("/attachments/{index}/content_base64"), "is not standard base64 with its padding")
        })?;
        let sha256 = digest(&content);
        *encoded = format!("{STORED}{sha256}");
        if uploads.iter().all(|earlier| earlier.file.sha256 != sha256) {
            let (summary, image_type) = describe(&content);
            let apparent_type =
                picture(&content).map(|(it, ..)| it).or(content.starts_with(b"%PDF-").then_some("application/pdf"));
            let file = File {
                apparent_type: apparent_type.map(str::to_owned),
                sha256,
                bytes: content.len(),
                summary,
                image_type: image_type.map(str::to_owned),
            };
            uploads.push(Upload { file, content: content.into() });
        }
    }
    Ok(uploads)
}

pub(super) fn digest(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

fn describe(content: &[u8]) -> (String, Option<&'static str>) {
    if let Some((media_type, width, height)) = picture(content) {
        let is_small = width.saturating_mul(height) <= MAX_THUMBNAIL_PIXELS;
        return (format!("A picture ({media_type}) of {width} × {height} pixels."), is_small.then_some(media_type));
    }
    let summary = match content {
        [] => "An empty file.".into(),
        [b'%', b'P', b'D', b'F', b'-', ..] => match pdf::read(content) {
            Some((pages, text)) if text.trim().is_empty() => {
                format!("A {pages}-page PDF. No text could be read.")
            }
            Some((pages, text)) => format!("A {pages}-page PDF, which begins:\n{}", first_lines(&text)),
            None => "A PDF that is too large, locked or damaged to be read here.".into(),
        },
        [b'P', b'K', 3, 4, ..] => "A ZIP archive or an office document, which is not opened here.".into(),
        [b'M', b'Z', _, 0, ..] | [0x7f, b'E', b'L', b'F', ..] => "A program.".into(),
        _ => match opening_text(content) {
            Some(text) if text.trim().is_empty() => "Text that begins with blank space.".into(),
            Some(text) => first_lines(&text),
            None => "Binary data, which cannot be shown here.".into(),
        },
    };
    (summary, None)
}

fn picture(content: &[u8]) -> Option<(&'static str, usize, usize)> {
    let media_type = match imagesize::image_type(content).ok()? {
        ImageType::Png => "image/png",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Gif => "image/gif",
        ImageType::Webp => "image/webp",
        _ => return None,
    };
    imagesize::blob_size(content).ok().map(|size| (media_type, size.width, size.height))
}

/// A few bytes that are not UTF-8 pass, since spreadsheets still export in older encodings.
fn opening_text(content: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(without_bom(&content[..content.len().min(SNIFFED_BYTES)]));
    let odd = text.chars().filter(|it| *it == '\u{fffd}' || (it.is_control() && !it.is_whitespace())).count();
    (!text.contains('\0') && odd * 10 <= text.chars().count()).then(|| text.into())
}

fn first_lines(text: &str) -> String {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let shown = Vec::from_iter(lines.by_ref().take(SUMMARY_LINES)).join("\n");
    let shown = if lines.next().is_some() { shown + "\n…" } else { shown };
    shorten(&shown, SUMMARY_CHARACTERS).into()
}
