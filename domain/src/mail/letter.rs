//! The fixed input of an email tool, checked before anyone is asked to review it.

use std::collections::BTreeSet;

use lettre::message::header::ContentType;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::files::STORED;
use super::{File, MAX_CALL_BYTES, Recipient, html};
use crate::operation::Operation;
use crate::refusal::{Code, Problem, Refusal};
use crate::text::{is_plain_line, shorten};

pub const INPUTS: [&str; 10] =
    ["action", "to", "cc", "bcc", "subject", "text", "html", "in_reply_to", "quoted", "attachments"];
pub(super) const MAX_ATTACHMENTS: usize = 50;
/// All of it is kept in the operation and shown on one page.
const MAX_TEXT_BYTES: usize = 2 << 20;
const MAX_HTML_BYTES: usize = 512 << 10;
const MAX_LINKS: usize = 2000;

pub fn input_schema() -> Value {
    let text = |about: &str| json!({"type": "string", "description": about});
    let line = |most: usize, about: &str| json!({"type": "string", "maxLength": most, "description": about});
    let addresses = |least: usize| json!({"type": "array", "minItems": least, "maxItems": 100, "items": line(320, "One address, bare or as Name <address>.")});
    json!({
        "type": "object",
        "required": ["action", "to", "subject", "text"],
        "properties": {
            "action": {"type": "string", "enum": ["send", "reply", "forward", "draft"], "description": "draft stores it, and sends nothing."},
            "to": addresses(1), "cc": addresses(0), "bcc": addresses(0),
            "subject": line(900, "One line, sent as it is: add Re: or Fwd: yourself."),
            "text": text("The new text, without quoted history."),
            "html": text("The same text as HTML."),
            "in_reply_to": line(4000, "The Message-ID that this answers, after its own References if you have them."),
            "quoted": text("The earlier message, as plain text. It is added below the text."),
            "attachments": {"type": "array", "maxItems": MAX_ATTACHMENTS, "items": {
                "type": "object", "additionalProperties": false, "required": ["filename", "content_type", "content_base64"],
                "properties": {
                    "filename": line(200, "Without a folder."),
                    "content_type": line(200, "Such as application/pdf."),
                    "content_base64": text("The file's bytes, in standard base64."),
                },
            }},
        },
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Send,
    Reply,
    Forward,
    Draft,
}

impl Action {
    /// A draft that has been brought back is to be sent, whatever its call said.
    pub fn of(arguments: &Value, operation: &Operation) -> Self {
        match Self::deserialize(&arguments["action"]).unwrap_or(Self::Draft) {
            Self::Draft if operation.progress.is_revived && text_of(arguments, "in_reply_to").trim().is_empty() => {
                Self::Send
            }
            Self::Draft if operation.progress.is_revived => Self::Reply,
            action => action,
        }
    }
}

/// An input as the duplicate guard compares it: empty is absent, and a list of addresses is the mailboxes that it reaches.
pub fn comparable(input: &Value) -> Value {
    let mailbox = |item: &Value| Some(Recipient::parse(item.as_str()?).ok()?.bare.to_lowercase());
    match input.as_array().map(|items| items.iter().map(mailbox).collect::<Option<BTreeSet<_>>>()) {
        Some(Some(mailboxes)) if mailboxes.is_empty() => Value::Null,
        Some(Some(mailboxes)) => Value::from_iter(mailboxes),
        _ if input == "" => Value::Null,
        _ => input.clone(),
    }
}

pub struct Letter<'a> {
    pub action: Action,
    pub(super) arguments: &'a Value,
    /// To, Cc and Bcc.
    pub(super) recipients: [Vec<Recipient>; 3],
    pub(super) subject: &'a str,
    /// With the quoted history.
    pub(super) body: String,
    pub(super) html: Option<String>,
    /// The link targets of both parts.
    pub(super) links: Vec<String>,
    /// Message ids in their angle brackets. The last is the one that is answered.
    pub(super) thread: Vec<String>,
    pub(super) attachments: Vec<Attachment<'a>>,
}

pub(super) struct Attachment<'a> {
    pub filename: &'a str,
    pub content_type: &'a str,
    pub media_type: ContentType,
    pub file: File,
}

impl<'a> Letter<'a> {
    /// `arguments` have passed the schema, and their files have been taken out.
    pub fn read(arguments: &'a Value, operation: &Operation) -> Result<Self, Refusal> {
        let [subject, text, html, quoted, in_reply_to] =
            ["subject", "text", "html", "quoted", "in_reply_to"].map(|name| text_of(arguments, name));
        if subject.contains(|it: char| (it.is_control() && it != '\t') || matches!(it, '\u{2028}' | '\u{2029}')) {
            return Err(violation("/subject", "must be one line, with no line break or control character"));
        }
        if text.len() + quoted.len() > MAX_TEXT_BYTES || html.len() > MAX_HTML_BYTES {
            let detail = "`text` and `quoted` may have 2 MiB together, and `html` 512 KiB.";
            return Err(Refusal::new(Code::TooLarge, detail, "Send the rest as an attachment."));
        }
        let attachments = items(arguments, "attachments").map(|(place, it)| Attachment::read(&place, it, operation));
        let attachments = attachments.collect::<Result<Vec<_>, _>>()?;
        if attachments.iter().map(|it| it.file.bytes).sum::<usize>() > MAX_CALL_BYTES / 4 * 3 {
            return Err(Refusal::new(
                Code::TooLarge,
                "The attachments come to more than 35 MiB in base64.",
                "Send less.",
            ));
        }
        let thread = thread(in_reply_to)?;
        let action = Action::of(arguments, operation);
        let (body, quoted) = (with_history(action, &unix_lines(text), &unix_lines(quoted)), unix_lines(quoted));
        let mut links = html::links_in_text(subject).chain(html::links_in_text(&body)).collect::<Vec<_>>();
        links.extend(html::links(html).ok_or_else(|| violation("/html", "has a tag or comment of too many parts"))?);
        let mut seen = std::collections::HashSet::new();
        links.retain(|link| seen.insert(link.clone()));
        if links.len() > MAX_LINKS {
            return Err(Refusal::new(
                Code::TooLarge,
                "The message has more than 2,000 links.",
                "Send them as an attachment.",
            ));
        }
        Ok(Self {
            recipients: [addresses(arguments, "to")?, addresses(arguments, "cc")?, addresses(arguments, "bcc")?],
            html: (!html.is_empty()).then(|| html::with_history(unix_lines(html), &quoted)),
            action,
            arguments,
            subject,
            body,
            links,
            thread,
            attachments,
        })
    }

    /// Each bare address once.
    pub(super) fn envelope(&self) -> Vec<&str> {
        let mut all = Vec::<&str>::new();
        for recipient in self.recipients.iter().flatten() {
            if !all.iter().any(|earlier| earlier.eq_ignore_ascii_case(&recipient.bare)) {
                all.push(&recipient.bare);
            }
        }
        all
    }
}

impl<'a> Attachment<'a> {
    fn read(place: &str, given: &'a Value, operation: &Operation) -> Result<Self, Refusal> {
        let refuse = |name: &str, fault| violation(&format!("{place}/{name}"), fault);
        let [filename, content_type, content] =
            ["filename", "content_type", "content_base64"].map(|it| text_of(given, it));
        if filename.trim().is_empty() || filename.contains(char::is_control) || filename.contains(['/', '\\']) {
            return Err(refuse("filename", "must be one line that names a file, without a folder"));
        }
        if filename.contains("=?") {
            return Err(refuse("filename", "has an encoded word in it: write the name as it is to be read"));
        }
        let media_type = ContentType::parse(content_type).ok();
        let is_particular =
            content_type.split(';').next().unwrap_or_default().split('/').all(|part| !["", "*"].contains(&part.trim()));
        let media_type = media_type.filter(|_| is_particular && content_type.is_ascii() && is_plain_line(content_type));
        let media_type = media_type.ok_or_else(|| refuse("content_type", "is not a media type such as text/csv"))?;
        // RFC 2045, 6.4: a composite type cannot be sent in base64.
        if ["multipart/", "message/"].iter().any(|kind| content_type.to_ascii_lowercase().starts_with(kind)) {
            return Err(refuse("content_type", "cannot be multipart or message: use application/octet-stream"));
        }
        let file = content.strip_prefix(STORED).and_then(|sha256| operation.file(sha256));
        let file = file.ok_or_else(|| refuse("content_base64", "is not base64, nor a file of this operation"))?;
        Ok(Self { filename, content_type, media_type, file: file.clone() })
    }
}

pub(super) fn text_of<'a>(value: &'a Value, name: &str) -> &'a str {
    value[name].as_str().unwrap_or_default()
}

/// Each with its JSON pointer.
fn items<'a>(arguments: &'a Value, name: &'static str) -> impl Iterator<Item = (String, &'a Value)> {
    arguments[name].as_array().into_iter().flatten().enumerate().map(move |(at, item)| (format!("/{name}/{at}"), item))
}

fn addresses(arguments: &Value, name: &'static str) -> Result<Vec<Recipient>, Refusal> {
    let read = |(place, item): (String, &Value)| {
        let given = item.as_str().unwrap_or_default();
        Recipient::parse(given).map_err(|fault| violation(&place, &format!("{:?} {fault}", shorten(given, 100))))
    };
    items(arguments, name).map(read).collect()
}

fn thread(ids: &str) -> Result<Vec<String>, Refusal> {
    let read = |id: &str| {
        let id = id.strip_circumfix('<', '>').unwrap_or(id);
        let is_sound = id.bytes().all(|it| it.is_ascii_graphic() && !b"<>".contains(&it)) && id.len() <= 900;
        (is_sound && id.contains('@'))
            .then(|| format!("<{id}>"))
            .ok_or_else(|| violation("/in_reply_to", "must be one line of message ids, such as <1042@northwind.test>"))
    };
    ids.split(' ').filter(|id| !id.is_empty()).map(read).collect()
}

fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn with_history(action: Action, text: &str, quoted: &str) -> String {
    match action {
        _ if quoted.is_empty() => text.to_owned(),
        Action::Forward => format!("{}\n\n---------- Forwarded message ----------\n{quoted}", text.trim_end()),
        _ => format!("{}\n{}", text.trim_end(), String::from_iter(quoted.lines().flat_map(|line| ["\n> ", line]))),
    }
}

pub(super) fn violation(pointer: &str, fault: &str) -> Refusal {
    let code = Code::InputSchemaViolation;
    let problem = Problem { position: None, pointer: Some(pointer.into()), code, message: fault.into(), hint: None };
    let detail = format!("The message cannot be sent as it is: at {pointer}, the value {fault}.");
    Refusal { errors: vec![problem], ..Refusal::new(code, detail, "Correct the arguments. Nothing was sent.") }
}
