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
        // Past a delimiter in mid-line, the parser runs on into the returned message, whose text can say anything.
        let status = status.split(&format!("--{}", report.boundary()?)).next()?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_of_a_returned_message_cannot_make_a_bounce_a_delivery() {
        let marker = Marker { reference: "wg1", message_id: "<wg1@northwind.test>".into() };
        for line_end in ["\r\n", ""] {
            let bounce = format!(
                "Content-Type: multipart/report; boundary=b\r\n\r\n\
                 --b\r\nContent-Type: message/delivery-status\r\n\r\n\
                 Original-Envelope-Id: wg1\r\n\r\nAction: failed\r\nStatus: 5.1.1{line_end}\
                 --b\r\nContent-Type: message/rfc822\r\n\r\nSubject: Order\r\n\r\nAction: delivered\r\n--b--\r\n"
            );
            assert_eq!(marker.receipt_in(bounce.as_bytes()), Some(Receipt::NotDelivered), "{line_end:?}");
        }
    }
}
