//! Addresses, HTML and attachments.

use lettre::message::Mailbox;

use super::*;
use crate::mail::{Piece, Recipient, pieces};
use crate::tests::mail::{file_of, pdf_of};
use crate::tests::seeded;

const ADDRESSES: &[&str] = &["orders@northwind.test", "Orders <a.b+c@Northwind.test>", "\"Chai, é\" <a@b.test>"];
const ADDRESS_TOKENS: &str = "@|<|>|\"|\\|,|;|(|)|%|!|.| |\r\n|\u{202e}|é|=?|[1.2.3.4]|x@elsewhere.test|:";
const HTML: &[&str] =
    &["<div><p>Hello <b>you</b><br><a href='https://a.test/x'>link</a></p><!-- note --><style>p{}</style>\
    <table><tr><td><img alt=logo src=\"https://a.test/i\">&amp; é</td></tr></table></div>"];
const HTML_TOKENS: &str = "<|>|</|<p>|</div>|</br>|<script>|<plaintext>|<!--|-->|<![CDATA[|&|&#x0;|\0|'|\"|=|<svg>|é";
const FILE_TOKENS: &str =
    "0|-1|4294967296|99999999999999999999|1 0 R|3 0 R|[|]|<<|>>|(|/Kids [3 0 R]|/Length 9|/Prev 0|\u{ffff}";

fn attachments() -> Vec<Vec<u8>> {
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10\0\0\0\x10\x08\x06\0\0\0";
    let jpeg = b"\xff\xd8\xff\xe0\0\x04\0\0\xff\xc0\0\x11\x08\0\x10\0\x10\x03\x01\x22\0";
    let webp = b"RIFF\x20\0\0\0WEBPVP8X\x0a\0\0\0\0\0\0\0\x0f\0\0\x0f\0\0";
    vec![pdf_of(0), pdf_of(0), pdf_of(1000), png.into(), jpeg.into(), webp.into(), "sku,é\r\na,1\n".into()]
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn an_address_means_one_mailbox_however_it_is_read_again(text in damaged_text(ADDRESSES, ADDRESS_TOKENS)) {
        let Ok(Recipient { bare, .. }) = Recipient::parse(&text) else { return Ok(()) };
        prop_assert!(bare.bytes().all(|it| it.is_ascii_graphic() && !b"<>,;:()\\\"".contains(&it)), "{}", bare);
        prop_assert_eq!(bare.matches('@').count(), 1);
        prop_assert_eq!(&Recipient::parse(&bare).unwrap().bare, &bare);
        let in_header = text.parse::<Mailbox>().unwrap().to_string();
        prop_assert_eq!(Recipient::parse(&in_header).map(|it| it.bare), Ok(bare));
    }

    #[test]
    fn html_comes_out_balanced(text in damaged_text(HTML, HTML_TOKENS)) {
        let mut open = Vec::new();
        for piece in pieces(&text).unwrap_or_default() {
            match piece {
                Piece::Open(name) if !["br", "hr"].contains(&name) => open.push(name),
                Piece::Close(name) => prop_assert_eq!(open.pop(), Some(name)),
                _ => {}
            }
            prop_assert!(open.len() <= 40);
        }
        prop_assert!(open.is_empty());
    }

    #[test]
    fn any_attachment_gets_a_short_summary(content in damaged(attachments(), FILE_TOKENS)) {
        let file = file_of(&content);
        prop_assert!((1..4000).contains(&file.summary.chars().count()));
        prop_assert_eq!(file.bytes, content.len());
    }
}
