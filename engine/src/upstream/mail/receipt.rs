//! Tells our own message, and a delivery report about it (RFC 3464), from mail that only mentions it.

use mail_parser::{MessageParser, MessagePart};
use writgate_domain::mail::MARKER_HEADER;

pub struct Marker<'a> {
    pub reference: &'a str,
    /// In its angle brackets.
    pub message_id: String,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Receipt {
    NotDelivered,
    Delivered,
}

impl Marker<'_> {
    /// Whether these are the headers of our message.
    pub fn is_on(&self, headers: &[u8]) -> bool {
        MessageParser::default().parse_headers(headers).is_some_and(|message| {
            message.message_id() == Some(self.message_id.trim_matches(['<', '>']))
                || message
                    .headers()
                    .get(MARKER_HEADER)
                    .is_some_and(|it| it.raw_value().trim_ascii() == self.reference.as_bytes())
        })
    }

    pub fn receipt_in(&self, mail: &[u8]) -> Option<Receipt> {
        let mail = MessageParser::default().parse(mail)?;
        let report = Some(mail.root_part()).filter(|root| is(root, "multipart/report"))?;
        let parts = || report.children();
        let status = parts().find(|part| is(part, "message/delivery-status"))?.decoded();
        let status = String::from_utf8_lossy(&status);
        let values = |wanted: &'static str| {
            let fields = status.lines().filter_map(|line| line.split_once(':'));
            fields.filter(move |(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
        };
        let mut returned = parts().filter(|part| is(part, "text/rfc822-headers") || is(part, "message/rfc822"));
        let is_ours = values("Original-Envelope-Id").any(|id| id == self.reference)
            || returned.any(|part| self.is_on(&part.decoded()));
        let is_success = |action: &str| ["delivered", "relayed", "expanded"].contains(&&*action.to_lowercase());
        is_ours.then(|| if values("Action").any(is_success) { Receipt::Delivered } else { Receipt::NotDelivered })
    }
}

fn is(part: &MessagePart, media_type: &str) -> bool {
    media_type.split_once('/').is_some_and(|(kind, subtype)| part.is_content_type(kind, subtype))
}
