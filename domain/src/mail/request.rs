//! The send intent: an SMTP envelope with its message, or a request to a mail API.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::letter::{text_of, violation};
use super::{Letter, holes, message};
use crate::operation::Plan;
use crate::prepare::{PrepareError, Request};
use crate::refusal::Refusal;
use crate::time::Timestamp;
use crate::tool::{Mail, Tool};
use crate::value::{Scope, Variable};

/// An SMTP request keeps its envelope in the place of headers, under these names.
pub const MAIL_FROM: &str = "MAIL FROM";
pub const RCPT_TO: &str = "RCPT TO";

/// The members of the variable `mail`, each with the inputs that reach the provider through it.
pub const VARIABLE_MEMBERS: [(&str, &[&str]); 13] = [
    ("from", &[]),
    ("to", &["to"]),
    ("cc", &["cc"]),
    ("bcc", &["bcc"]),
    ("recipients", &["to", "cc", "bcc"]),
    ("subject", &["subject"]),
    ("text", &["text", "quoted"]),
    ("html", &["html"]),
    ("in_reply_to", &["in_reply_to"]),
    ("headers", &["in_reply_to"]),
    ("message_id", &[]),
    ("attachments", &["attachments"]),
    ("mime_base64", &["to", "cc", "subject", "text", "quoted", "html", "in_reply_to", "attachments"]),
];

impl Mail {
    /// A part that the mapping never reads would be previewed and then not sent.
    pub fn check_carries(&self, letter: &Letter) -> Result<(), Refusal> {
        let is_used =
            |value: &Value| !value.is_null() && value != "" && value.as_array().is_none_or(|it| !it.is_empty());
        match self.unread_inputs.iter().find(|name| is_used(&letter.arguments[**name])) {
            Some(name) => {
                Err(violation(&format!("/{name}"), "cannot be sent by this tool, whose request never reads it"))
            }
            None => Ok(()),
        }
    }

    pub fn request(
        &self,
        tool: &Tool,
        letter: &Letter,
        plan: &Plan,
        scope: Scope,
        now: Timestamp,
    ) -> Result<Request, PrepareError> {
        let (reference, template) = (&plan.reference, &tool.request);
        let mime = message::build(self, letter, reference, now)?;
        if template.connection.mail.is_some() {
            let recipients = letter.envelope().into_iter().map(|address| (RCPT_TO.into(), address.into()));
            let headers = [(MAIL_FROM.into(), self.account.bare.clone())].into_iter().chain(recipients).collect();
            return Ok(Request { method: template.method, url: template.base.to_string(), headers, body: mime.into() });
        }
        let mime_base64 = if letter.attachments.is_empty() {
            BASE64_STANDARD.encode(mime)
        } else {
            holes::for_message(reference, &mime)
        };
        let files = Vec::from_iter(letter.attachments.iter().map(|it| {
            let hole = holes::for_file(reference, &it.file.sha256);
            json!({"filename": it.filename, "content_type": it.content_type, "content_base64": hole})
        }));
        let mut arguments = letter.arguments.clone();
        if !files.is_empty() {
            arguments["attachments"] = files.clone().into();
        }
        let variable = self.variable(letter, reference, &mime_base64, &files);
        let scope = scope.with(Variable::Args, &arguments).with(Variable::Mail, &variable);
        let key = plan.upstream_key.to_string();
        let request = template.prepare(&scope, tool.upstream_key.as_ref().map(|it| (&it.place, key.as_str())))?;

        let body = String::from_utf8_lossy(&request.body);
        if !body.contains(&mime_base64) && !files.iter().all(|file| body.contains(text_of(file, "content_base64"))) {
            return Err(PrepareError(
                "the tool does not pass each attachment's content on, unchanged, in its body".into(),
            ));
        }
        Ok(request)
    }

    fn variable(&self, letter: &Letter, reference: &str, mime_base64: &str, files: &[Value]) -> Value {
        let [to, cc, bcc] = letter.recipients.each_ref().map(|list| Vec::from_iter(list.iter().map(|it| &it.bare)));
        let mut variable = json!({
            "from": self.account.mailbox.to_string(), "to": to, "cc": cc, "bcc": bcc, "recipients": letter.envelope(),
            "subject": letter.subject, "text": letter.body, "html": letter.html, "in_reply_to": letter.thread.last(),
            "headers": Value::from_iter(message::own_headers(letter, reference)), "attachments": files,
            "message_id": message::message_id(reference, &self.account.bare), "mime_base64": mime_base64,
        });
        variable.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
        variable
    }
}
