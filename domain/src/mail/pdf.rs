//! The first page's text of a PDF that anyone may have made.
//!
//! A small file can unpack into a vast one, so its size, each stream and the sum of its object streams are bounded.

use std::cell::Cell;

use lopdf::{Document, LoadOptions, Object, ObjectId};

const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_UNPACKED_BYTES: usize = 1 << 20;

thread_local! {
    /// The library's filter is a plain function, which can keep its count nowhere else.
    static ROOM: Cell<usize> = const { Cell::new(0) };
}

/// The number of pages, and the text of the first.
pub fn read(content: &[u8]) -> Option<(usize, String)> {
    if content.len() > MAX_FILE_BYTES {
        return None;
    }
    ROOM.set(MAX_UNPACKED_BYTES);
    let read = || {
        let limited = LoadOptions::with_max_decompressed_size(MAX_UNPACKED_BYTES);
        let document = Document::load_mem_with_options(content, LoadOptions { filter: Some(within_room), ..limited });
        let document = document.ok()?;
        let pages = document.get_pages().len();
        (pages > 0).then(|| (pages, document.extract_text_with_limit(&[1], MAX_UNPACKED_BYTES).unwrap_or_default()))
    };
    std::panic::catch_unwind(read).ok().flatten()
}

fn within_room(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    if let Object::Stream(stream) = object
        && stream.dict.has_type(b"ObjStm")
    {
        let room = ROOM.replace(0);
        ROOM.set(room.checked_sub(stream.get_plain_content_with_limit(room).ok()?.len())?);
    }
    Some((id, object.clone()))
}
