//! Email: from a call's arguments to the one message that is previewed, approved and sent.
//!
//! Attachments never enter an operation. [`take_files`] lifts them out of the arguments and leaves
//! their digests, and the stored message has a hole for each. An approval is bound to that message,
//! and so to the digests; [`Filling`] puts the bytes back as they leave, and checks them.

mod address;
mod audience;
mod files;
mod holes;
mod html;
mod letter;
mod message;
mod pdf;
mod preview;
mod request;

pub use address::{Recipient, is_domain};
pub use audience::{Lookup, Question};
pub use files::{File, Upload, take_files};
pub use holes::Filling;
pub use html::{Piece, pieces};
pub use letter::{Action, INPUTS, Letter, comparable, input_schema};
pub use message::{MARKER_HEADER, message_id};
pub use preview::{MailPreview, ShownAttachment, ShownLink};
pub use request::{MAIL_FROM, RCPT_TO, VARIABLE_MEMBERS};

/// Of a call to an email tool, with its attachments in base64.
pub const MAX_CALL_BYTES: usize = 35 << 20;
