//! The holes that attachments leave in a stored request, and their filling.
//!
//! A hole is `REFERENCE:KIND:VALUE:`. It has no character that JSON escapes, and the reference is
//! drawn after the arguments are known, so no argument can hold one.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use base64::write::EncoderWriter;
use bytes::Bytes;

use super::files::digest;

/// These make the 76 characters that a line of base64 may have.
const LINE_BYTES: usize = 57;
const LINES_AT_ONCE: usize = 1024;

/// For a file's base64, in lines.
pub(super) fn for_lines(reference: &str, sha256: &str) -> String {
    format!("{reference}:lines:{sha256}:")
}

/// For a file's base64, unbroken.
pub(super) fn for_file(reference: &str, sha256: &str) -> String {
    format!("{reference}:file:{sha256}:")
}

/// For the base64 of a message that has holes itself.
pub(super) fn for_message(reference: &str, message: &[u8]) -> String {
    format!("{reference}:message:{}:", BASE64_STANDARD.encode(message))
}

/// A stored request, with the files for its holes.
pub struct Filling(Vec<Part>);

enum Part {
    Fixed(Bytes),
    Lines(Bytes),
    Encoded(Filling),
}

impl Filling {
    /// `files` are by their digests. Nothing if one is missing, or is not what was approved.
    pub fn new(stored: &Bytes, reference: &str, files: &HashMap<String, Bytes>) -> Option<Self> {
        files
            .iter()
            .all(|(sha256, content)| digest(content) == *sha256)
            .then(|| Self::read(stored, reference, files))?
    }

    fn read(stored: &Bytes, reference: &str, files: &HashMap<String, Bytes>) -> Option<Self> {
        let opening = format!("{reference}:");
        let mut between = str::from_utf8(stored).ok()?.split(&opening);
        let fixed = |text: &str| Part::Fixed(stored.slice_ref(text.as_bytes()));
        let mut parts = vec![fixed(between.next()?)];
        for text in between {
            let (hole, rest) = match Vec::from_iter(text.splitn(3, ':'))[..] {
                ["lines", sha256, rest] => (Part::Lines(files.get(sha256)?.clone()), rest),
                ["file", sha256, rest] => (Part::Encoded(Self(vec![Part::Fixed(files.get(sha256)?.clone())])), rest),
                ["message", inner, rest] => {
                    (Part::Encoded(Self::read(&BASE64_STANDARD.decode(inner).ok()?.into(), reference, files)?), rest)
                }
                // A tool may write a colon after `operation.reference`.
                _ => (Part::Fixed(opening.clone().into()), text),
            };
            parts.extend([hole, fixed(rest)]);
        }
        Some(Self(parts))
    }

    /// The same bytes every time. A message for SMTP comes in small chunks, and is never in memory whole.
    pub fn chunks(&self) -> impl Iterator<Item = Cow<'_, [u8]>> + Send {
        self.0.iter().flat_map(|part| -> Box<dyn Iterator<Item = Cow<[u8]>> + Send> {
            match part {
                Part::Fixed(bytes) => Box::new([Cow::Borrowed(&bytes[..])].into_iter()),
                Part::Lines(file) => Box::new(file.chunks(LINE_BYTES * LINES_AT_ONCE).enumerate().map(lines)),
                Part::Encoded(inner) => Box::new([Cow::Owned(inner.in_base64())].into_iter()),
            }
        })
    }

    pub fn whole(&self) -> Bytes {
        Vec::from_iter(self.chunks()).concat().into()
    }

    fn in_base64(&self) -> Vec<u8> {
        let mut encoder = EncoderWriter::new(Vec::new(), &BASE64_STANDARD);
        self.chunks()
            .try_for_each(|chunk| encoder.write_all(&chunk))
            .and_then(|()| encoder.finish())
            .expect("in memory")
    }
}

fn lines((position, chunk): (usize, &[u8])) -> Cow<'_, [u8]> {
    let (encoded, mut broken) = (BASE64_STANDARD.encode(chunk), Vec::with_capacity(chunk.len() * 3 / 2));
    for line in encoded.as_bytes().chunks(LINE_BYTES / 3 * 4) {
        if position > 0 || !broken.is_empty() {
            broken.extend_from_slice(b"\r\n");
        }
        broken.extend_from_slice(line);
    }
    broken.into()
}
