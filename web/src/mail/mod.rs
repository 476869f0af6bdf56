//! An email on its operation's page: shown as its recipients will see it, with Send, Edit and Keep draft.

pub mod attachment;
mod inert;

use serde_json::Value;
use writgate_domain::id::ConfirmationId;
use writgate_domain::mail::{MailPreview, Recipient, ShownAttachment};
use writgate_domain::operation::Operation;
use writgate_domain::refusal::Refusal;
use writgate_engine::{Error, Wait};

use self::inert::Inert;
use crate::case::Case;
use crate::session::Member;
use crate::show::{Fact, Text};

pub struct Message {
    pub preview: MailPreview,
    pub html: Option<Inert>,
    pub arguments: Value,
}

pub struct Addressee<'a> {
    pub given: &'a str,
    pub is_external: bool,
    /// For a group, the people in it.
    pub members: Option<Vec<Addressee<'a>>>,
}

impl Message {
    pub fn of(case: &Case) -> Option<Self> {
        let preview = MailPreview::of_operation(&case.operation, case.tool.mail.as_ref()?)?;
        Some(Self {
            html: preview.html.as_deref().map(Inert::of),
            preview,
            arguments: case.operation.arguments().value(),
        })
    }

    pub fn address_lines(&self) -> [(&'static str, Vec<Addressee<'_>>); 3] {
        let MailPreview { to, cc, bcc, .. } = &self.preview;
        [("To", to), ("Cc", cc), ("Bcc", bcc)]
            .map(|(name, list)| (name, list.iter().map(|it| self.addressee(it)).collect()))
    }

    fn addressee<'a>(&'a self, given: &'a str) -> Addressee<'a> {
        let bare = Recipient::parse(given).map(|it| it.bare.to_lowercase()).unwrap_or_default();
        let members = self.preview.groups.get(&bare).map(|people| people.iter().map(|it| self.addressee(it)).collect());
        Addressee { given, is_external: self.preview.external.iter().any(|it| it.eq_ignore_ascii_case(&bare)), members }
    }

    /// An argument as a form's field holds it: a list has an item on each line.
    pub fn field(&self, name: &str) -> String {
        match &self.arguments[name] {
            Value::Array(items) => Vec::from_iter(items.iter().filter_map(Value::as_str)).join("\n"),
            other => other.as_str().unwrap_or_default().into(),
        }
    }

    /// The name of the box that keeps this attachment through an edit.
    pub fn keeping(position: &usize) -> String {
        format!("keep:{position}")
    }

    pub fn has_thumbnail(&self, operation: &Operation, attachment: &ShownAttachment) -> bool {
        operation.file(&attachment.sha256).is_some_and(|file| file.image_type.is_some())
    }

    pub fn size_of(&self, attachment: &ShownAttachment) -> String {
        match attachment.bytes {
            bytes @ ..1000 => format!("{bytes} bytes"),
            bytes @ ..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
            bytes => format!("{:.1} MB", bytes as f64 / 1e6),
        }
    }
}

pub async fn is_for_an_email<P>(member: &Member<P>, confirmation: &str) -> Result<bool, Refusal> {
    let id = confirmation.parse::<ConfirmationId>().map_err(|_| Refusal::stale_confirmation())?.operation;
    let operation = member.engine.operation(&member.reader, &id.to_string(), Wait::NONE).await;
    Ok(operation.map_err(Error::into_refusal)?.call.files.is_some())
}

/// Among several writes an email is not shown whole, so it cannot be decided there.
pub fn leave_to_its_own_page(case: Case) -> Case {
    if case.tool.mail.is_none() {
        return case;
    }
    let value = Text::of("Open it to read the whole message. It is sent from its own page.");
    let preview = vec![Fact { name: Text::of("Email"), value, is_json: false }];
    Case { preview, other_arguments: Vec::new(), request: None, confirmation: None, ..case }
}
