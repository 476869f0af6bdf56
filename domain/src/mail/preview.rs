//! The fixed preview of an email: everything that its recipients will get, and who they are.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::audience::answer_to;
use super::{Action, Letter, Lookup, Question};
use crate::operation::Operation;
use crate::tool::Mail;

#[derive(Debug, Serialize, Deserialize)]
pub struct MailPreview {
    pub account: String,
    pub action: Action,
    pub subject: String,
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub bcc: Vec<String>,
    /// Bare addresses, those of group members too.
    pub external: Vec<String>,
    /// Each group, with the people in it and in its own groups.
    pub groups: BTreeMap<String, Vec<String>>,
    pub in_reply_to: Option<String>,
    pub body: String,
    pub html: Option<String>,
    pub attachments: Vec<ShownAttachment>,
    pub links: Vec<ShownLink>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ShownAttachment {
    pub filename: String,
    pub content_type: String,
    pub bytes: usize,
    pub sha256: String,
    pub summary: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ShownLink {
    pub url: String,
    /// `checked` or `unchecked`.
    pub sharing: String,
    pub readers: Option<Vec<String>>,
    /// The recipients who are not among its readers.
    pub cannot_read: Vec<String>,
}

impl MailPreview {
    pub fn of(mail: &Mail, letter: &Letter, lookups: &[Lookup]) -> Self {
        let reach = mail.reach(&letter.envelope(), lookups);
        let [to, cc, bcc] =
            ["to", "cc", "bcc"].map(|name| Vec::deserialize(&letter.arguments[name]).unwrap_or_default());
        let link = |url: &String| {
            let readers = answer_to(lookups, &Question::Readers(url.clone()));
            ShownLink {
                url: url.clone(),
                sharing: if readers.is_some() { "checked" } else { "unchecked" }.into(),
                cannot_read: readers.map(|readers| mail.shut_out(&reach.people, readers, lookups)).unwrap_or_default(),
                readers: readers.cloned(),
            }
        };
        let attachments = letter.attachments.iter().map(|it| ShownAttachment {
            filename: it.filename.into(),
            content_type: it.content_type.into(),
            bytes: it.file.bytes,
            sha256: it.file.sha256.clone(),
            summary: it.file.summary_as(it.filename, it.content_type),
        });
        Self {
            account: mail.account.bare.clone(),
            action: letter.action,
            subject: letter.subject.into(),
            external: reach.people.iter().filter(|person| mail.is_external(person)).cloned().collect(),
            groups: reach.groups.iter().map(|group| (group.clone(), mail.reach(&[group], lookups).people)).collect(),
            in_reply_to: letter.thread.last().cloned(),
            body: letter.body.clone(),
            html: letter.html.clone(),
            attachments: attachments.collect(),
            links: letter.links.iter().map(link).collect(),
            to,
            cc,
            bcc,
        }
    }

    /// The one that was put before a person, or for a message that has not got so far, what is known of it.
    pub fn of_operation(operation: &Operation, mail: &Mail) -> Option<Self> {
        if let Some(preview) = operation.plan.preview() {
            return serde_json::from_str(preview.fields.text()).ok();
        }
        let arguments = operation.arguments().value();
        Some(Self::of(mail, &Letter::read(&arguments, operation).ok()?, &operation.plan.inputs.lookups))
    }

    /// Notifications carry it, so it holds none of the agent's words.
    pub fn summary(&self) -> String {
        let count = self.to.len() + self.cc.len() + self.bcc.len();
        let external =
            if self.external.is_empty() { String::new() } else { format!(", {} external", self.external.len()) };
        format!("Email from {} to {count} recipient{}{external}", self.account, if count == 1 { "" } else { "s" })
    }
}
