//! What an `email` block says.

use std::sync::Arc;

use super::Tool;
use crate::mail::Recipient;
use crate::value::Path;

#[derive(Debug)]
pub struct Mail {
    pub account: Recipient,
    /// In lower case.
    pub internal_domains: Vec<String>,
    pub groups: Option<Directory>,
    pub links: Option<Directory>,
    /// The inputs that a mail API's request does not carry.
    pub unread_inputs: Vec<&'static str>,
}

/// A read-only tool that lists a group's members, or a document's readers.
#[derive(Debug)]
pub struct Directory {
    /// The addresses or hosts that it knows, in lower case, with `*` for any text.
    pub patterns: Vec<String>,
    pub tool: Arc<Tool>,
    pub list_path: Path,
}

#[derive(Clone, Debug)]
pub struct MailServer {
    pub protocol: MailProtocol,
    pub host: String,
    pub port: u16,
    pub security: MailSecurity,
    /// For a password or a token.
    pub username: String,
}

#[derive(Clone, Debug)]
pub enum MailProtocol {
    Smtp { asks_for_receipts: bool },
    Imap { account: String, sent_folder: Option<String> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum MailSecurity {
    Implicit,
    Starttls,
    None,
}
