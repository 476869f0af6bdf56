//! What an email tool's file may say, and what is made of an attachment's bytes.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use lopdf::{Document, Object, Stream, dictionary};
use serde_json::json;

use crate::compile::{Catalog, compile};
use crate::mail::{File, Piece, pieces, take_files};
use crate::refusal::Code;

const TOOL: &str = "tools:
  - id: mail
    tool: {description: Sends.}
    email: {account: orders@northwind.test, smtp: {host: mail.northwind.test}}
    behavior: {effect: side-effect, confirmation: {required: true}}";

pub(super) fn file_of(content: &[u8]) -> File {
    let mut arguments = json!({"attachments": [{"content_base64": BASE64_STANDARD.encode(content)}]});
    take_files(&mut arguments).unwrap().remove(0).file
}

#[test]
fn what_would_make_mail_less_safe_does_not_compile() {
    let faults =
        |file: &str| compile(file.as_bytes(), &Catalog::default(), None).err().map(|it| (it.code, it.errors.len()));
    assert_eq!(faults(TOOL), None);
    let (host, required) = ("host: mail.northwind.test", "required: true");
    let cases = [
        (required, "required: true, auto_approve: true", Code::ConfigConfirmationInvalid),
        (required, "required: true, preview: {to: $.to}", Code::ConfigConfirmationInvalid),
        (required, "required: false", Code::ConfigConfirmationInvalid),
        ("effect: side-effect, ", "", Code::ConfigEffectInvalid),
        ("side-effect", "read-only", Code::ConfigEffectInvalid),
        ("Sends.", "Sends., input_schema: {}", Code::ConfigInvalid),
        ("orders@northwind.test", "orders", Code::ConfigInvalid),
        (", smtp: {host: mail.northwind.test}", "", Code::ConfigInvalid),
        (host, "host: 'smtp://mail.northwind.test'", Code::ConfigUrlInvalid),
        (host, "host: mail.northwind.test, tls: none, secret: PASSWORD", Code::ConfigAuthInvalid),
        (host, "host: mail.northwind.test, username: orders", Code::ConfigAuthInvalid),
        (host, "host: mail.northwind.test, idempotency: {header: Key}", Code::ConfigInvalid),
        ("smtp:", "groups: {addresses: [], tool: nothing, members_path: $.a}, smtp:", Code::ConfigDependencyInvalid),
    ];
    for (old, new, code) in cases {
        assert_eq!(faults(&TOOL.replace(old, new)), Some((code, 1)), "{new}");
    }
}

#[test]
fn a_picture_of_too_many_pixels_gets_no_thumbnail() {
    let gif = |side: u16| [&b"GIF89a"[..], &side.to_le_bytes(), &side.to_le_bytes(), &[0; 8]].concat();
    assert_eq!([100, 60_000].map(|side| file_of(&gif(side)).image_type), [Some("image/gif".into()), None]);
    assert_eq!(file_of(b"<svg onload='alert(1)'/>").image_type, None);
}

pub(super) fn pdf_of(padding: usize) -> Vec<u8> {
    let mut pdf = Document::with_version("1.4");
    let mut drawing = Stream::new(dictionary! {}, format!("BT /F 9 Tf (Chai) Tj ET{}", " ".repeat(padding)).into());
    drawing.compress().unwrap();
    let (drawing, fonts) = (pdf.add_object(drawing), dictionary! {"F" => dictionary! {"Type" => "Font"}});
    let page = pdf.add_object(
        dictionary! {"Type" => "Page", "Contents" => drawing, "Resources" => dictionary! {"Font" => fonts}},
    );
    let pages = pdf.add_object(dictionary! {"Type" => "Pages", "Kids" => vec![Object::from(page)], "Count" => 1});
    let catalog = pdf.add_object(dictionary! {"Pages" => pages});
    pdf.trailer.set("Root", catalog);
    let mut bytes = Vec::new();
    pdf.save_to(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_pdf_that_unpacks_into_too_much_is_not_read() {
    let with_padding = |padding| file_of(&pdf_of(padding)).summary;
    assert_eq!(with_padding(1000), "A 1-page PDF, which begins:\nChai");
    assert_eq!(with_padding(2 << 20), "A 1-page PDF. No text could be read.");
    assert!(file_of(b"%PDF-1.4 and no more").summary.contains("damaged"));
}

#[test]
fn html_is_balanced_and_shallow_however_it_was_written() {
    let pieces = pieces(&format!("</p>{}<b>deep", "<div>".repeat(5000))).unwrap();
    let count = |is_it: fn(&&Piece) -> bool| pieces.iter().filter(is_it).count();
    assert_eq!((count(|it| matches!(it, Piece::Open(_))), count(|it| matches!(it, Piece::Close(_)))), (40, 40));
    assert!(pieces.contains(&Piece::Text("deep".into())));
}
