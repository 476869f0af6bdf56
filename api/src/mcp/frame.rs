//! Lifts a call's arguments out of its JSON-RPC message, unread.
//!
//! The SDK would keep the last of two members of one name. Apart from the message, faulty arguments
//! also become a refusal that the model sees, and not an error of the protocol.

use actix_web::web::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use writgate_domain::json::{self, without_bom};
use writgate_domain::refusal::Refusal;

const NO_ARGUMENTS: &[u8] = b"{}";

pub struct Frame {
    /// With an empty object for its arguments.
    pub message: Bytes,
    pub arguments: Bytes,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: &'a RawValue,
}

impl Frame {
    pub fn read(body: &Bytes) -> Result<Self, Refusal> {
        let text = without_bom(body);
        let frame = match serde_json::from_slice::<Message>(text).map(|message| message.params.arguments.get()) {
            Ok(arguments) => {
                let start = arguments.as_ptr().addr() - text.as_ptr().addr();
                let message = [&text[..start], NO_ARGUMENTS, &text[start + arguments.len()..]].concat();
                let arguments =
                    if arguments == "null" { NO_ARGUMENTS.into() } else { body.slice_ref(arguments.as_bytes()) };
                Self { message: message.into(), arguments }
            }
            // It has no arguments, or has a fault that the strict reading finds again.
            Err(_) => Self { message: body.slice_ref(text), arguments: NO_ARGUMENTS.into() },
        };
        json::parse(&frame.message).map(|_| frame)
    }
}
