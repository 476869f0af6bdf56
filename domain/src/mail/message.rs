//! The MIME message, with a hole where each attachment goes. It is 7-bit text, which every server takes as it is.

use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use lettre::Message;
use lettre::message::header::{Cc, ContentTransferEncoding, HeaderName, HeaderValue, To};
use lettre::message::{Attachment, Body, Mailboxes, MultiPart, SinglePart};

use super::address::domain_of;
use super::{Letter, Recipient, holes};
use crate::prepare::PrepareError;
use crate::time::Timestamp;
use crate::tool::Mail;

/// A second marker, since some providers replace the Message-ID.
pub const MARKER_HEADER: &str = "X-Writgate-Reference";
/// In base64 and beside the header's name, it fits the 76 characters of RFC 2047.
const ENCODED_WORD_BYTES: usize = 39;

pub fn message_id(reference: &str, account: &str) -> String {
    format!("<{reference}@{}>", domain_of(account))
}

/// The headers that an HTTP API must be given, if it builds the message itself.
pub(super) fn own_headers(letter: &Letter, reference: &str) -> Vec<(&'static str, String)> {
    let thread =
        letter.thread.last().map(|last| [("In-Reply-To", last.clone()), ("References", letter.thread.join(" "))]);
    thread.into_iter().flatten().chain([(MARKER_HEADER, reference.to_owned())]).collect()
}

/// `reference` is random and new, so no text can hold a boundary or a hole that is made from it.
pub(super) fn build(mail: &Mail, letter: &Letter, reference: &str, now: Timestamp) -> Result<Vec<u8>, PrepareError> {
    let [to, cc, _] = &letter.recipients;
    let mailboxes = |list: &[Recipient]| Mailboxes::from_iter(list.iter().map(|it| it.mailbox.clone()));
    let mut head = Message::builder()
        .date(UNIX_EPOCH + Duration::from_millis(now.millis().unsigned_abs()))
        .message_id(Some(message_id(reference, &mail.account.bare)))
        .from(mail.account.mailbox.clone())
        .header(To::from(mailboxes(to)))
        .raw_header(subject(letter.subject));
    if !cc.is_empty() {
        head = head.header(Cc::from(mailboxes(cc)));
    }
    for (name, value) in own_headers(letter, reference) {
        head = head.raw_header(HeaderValue::new(HeaderName::new_from_ascii_str(name), value));
    }
    let plain = SinglePart::plain(letter.body.clone());
    let both = letter.html.clone().map(|html| {
        let parts = MultiPart::alternative().boundary(format!("text-{reference}"));
        parts.singlepart(plain.clone()).singlepart(SinglePart::html(html))
    });
    let mixed = MultiPart::mixed().boundary(format!("files-{reference}"));
    let with_files = |parts: MultiPart| {
        letter.attachments.iter().fold(parts, |parts, it| {
            let hole = holes::for_lines(reference, &it.file.sha256).into_bytes();
            let body = Body::dangerous_pre_encoded(hole, ContentTransferEncoding::Base64);
            parts.singlepart(Attachment::new(it.filename.into()).body(body, it.media_type.clone()))
        })
    };
    let message = match (both, letter.attachments.is_empty()) {
        (None, true) => head.singlepart(plain),
        (Some(both), true) => head.multipart(both),
        (None, false) => head.multipart(with_files(mixed.singlepart(plain))),
        (Some(both), false) => head.multipart(with_files(mixed.multipart(both))),
    };
    Ok(message.map_err(|error| PrepareError(error.to_string()))?.formatted())
}

/// Text that looks like an encoded word is encoded too, or the recipient would read another subject than the reviewer.
fn subject(text: &str) -> HeaderValue {
    let name = HeaderName::new_from_ascii_str("Subject");
    // The library drops the spaces between two words that it encodes.
    if text.is_ascii() && !text.contains("=?") {
        return HeaderValue::new(name, text.into());
    }
    let (mut words, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.floor_char_boundary(ENCODED_WORD_BYTES));
        words.push(format!("=?utf-8?b?{}?=", BASE64_STANDARD.encode(word)));
        rest = after;
    }
    HeaderValue::dangerous_new_pre_encoded(name, text.into(), words.join("\r\n "))
}
