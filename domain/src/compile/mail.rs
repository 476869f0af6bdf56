//! Compiles an `email` block, and refuses the parts of a tool that do not go with one.

use std::time::Duration;

use super::request::{Built, Owner};
use super::values::{self, Values};
use super::{Sources, mail_server};
use crate::document::{Field, Fields};
use crate::mail::{INPUTS, Recipient, VARIABLE_MEMBERS, is_domain};
use crate::refusal::Code;
use crate::tool::{Behavior, Directory, Encoding, Mail, Proof, Read, Reconcile, RequestTemplate};
use crate::value::{Access, Path, Template, Variable};

const KEYS: &[&str] = &["account", "smtp", "imap", "internal_domains", "groups", "links"];
const LOOK_EVERY: Duration = Duration::from_secs(2);

pub struct Email {
    pub mail: Mail,
    /// The request that stands for `smtp`, or the tool's own.
    pub built: Built,
    mailbox: Option<RequestTemplate>,
    /// Whether the message that leaves has our marker.
    pub is_marked: bool,
}

/// `tool` has an `email` block. `own_request` compiles its `request`.
pub fn compile(
    tool: Fields,
    sources: &Sources,
    owner: &Owner,
    values: &Values,
    own_request: impl FnOnce(Field) -> Option<Built>,
) -> Option<Email> {
    let field = tool.get("email")?;
    let fields = field.fields(KEYS);
    refuse_strangers(tool, fields);
    let account = fields.require("account").and_then(|account| match Recipient::parse(account.text()?) {
        Ok(account) => Some(account),
        Err(fault) => account.reject(Code::ConfigInvalid, format!("`account` {fault}"), "Write the sender's address."),
    });
    let bare = account.as_ref().map_or("", |account| &account.bare);
    let server = |name| fields.read(name, |block| mail_server::compile(block, bare, owner));
    let (smtp, mailbox) = (server("smtp"), server("imap").map(|built| built.request));
    let internal_domains = match fields.get("internal_domains") {
        Some(domains) => domains.items().filter_map(domain).collect(),
        None => Vec::from_iter(bare.rsplit('@').next().map(str::to_owned)),
    };
    let groups = fields.read("groups", |it| directory(it, &["addresses", "tool", "members_path"], "address", sources));
    let links = fields.read("links", |it| directory(it, &["hosts", "tool", "readers_path"], "url", sources));

    values.take_accesses();
    let built = match (fields.get("smtp"), tool.get("request")) {
        (Some(_), None) => smtp,
        (None, Some(request)) => own_request(request).inspect(|built| check_request(request, built)),
        _ => field.reject(Code::ConfigInvalid, "an email tool needs either `email.smtp` or a `request`", "Give one."),
    };
    let (read, by_smtp) = (values.take_accesses(), fields.get("smtp").is_some());
    let unread_inputs = Vec::from_iter(INPUTS[1..].iter().copied().filter(|it| !by_smtp && !carries(&read, it)));
    let missing = ["to", "subject", "text"].into_iter().find(|name| unread_inputs.contains(name));
    if let Some((name, request)) = missing.zip(tool.get("request")).filter(|_| built.is_some()) {
        let hint = format!("Map {{source: mail, path: $.{name}}}, or `mime_base64`.");
        request.warn(&format!("the request never reads `{name}`, so calls that give it are refused"), &hint);
    }
    let is_marked =
        by_smtp || ["mime_base64", "headers", "message_id"].iter().any(|it| reads(&read, Variable::Mail, it));
    let mail = Mail { account: account?, internal_domains, groups, links, unread_inputs };
    Some(Email { mail, built: built?, mailbox, is_marked })
}

impl Email {
    /// Adds the look into the mailbox, and makes a draft and its sending the same write.
    pub fn complete(&mut self, behavior: &mut Behavior, fields: Option<Fields>) {
        if behavior.duplicates.by.is_empty() {
            behavior.duplicates.by = INPUTS[1..].iter().filter_map(|it| Path::parse(&format!("$.{it}")).ok()).collect();
        }
        let Some((mut request, reference)) = self.mailbox.take().zip(Path::parse("$.reference").ok()) else { return };
        request.headers.push(("reference".into(), Template::Path(Variable::Operation, reference)));
        let reconcile = fields.and_then(|it| it.get("reconcile")).map(|it| it.fields(super::reads::RECONCILE_KEYS));
        behavior.reconcile = Some(Reconcile {
            read: Read::Inline(Box::new(request)),
            proof: Proof::Mailbox,
            id_path: None,
            every: reconcile.and_then(|it| it.read("every", Field::duration)).unwrap_or(LOOK_EVERY),
        });
    }
}

fn reads(accesses: &[Access], variable: Variable, name: &str) -> bool {
    accesses.iter().any(|it| it.variable == variable && it.names.first().is_none_or(|first| first == name))
}

fn carries(accesses: &[Access], input: &str) -> bool {
    // The history is shown as a part of the text and of the HTML, and only `mail` has it there.
    if input == "quoted" && ["text", "html", "quoted"].iter().any(|part| reads(accesses, Variable::Args, part)) {
        return false;
    }
    reads(accesses, Variable::Args, input)
        || VARIABLE_MEMBERS.iter().any(|(name, has)| has.contains(&input) && reads(accesses, Variable::Mail, name))
}

fn check_request(field: Field, built: &Built) {
    if !matches!(built.request.encoding, Encoding::Json | Encoding::Text) {
        field.report(Code::ConfigInvalid, "a mail API's `encoding` must be json or text", "Or send by `email.smtp`.");
    }
}

fn refuse_strangers(tool: Fields, email: Fields) {
    let (by_smtp, has_mailbox) = (email.get("smtp").is_some(), email.get("imap").is_some());
    let (invalid, review) = (Code::ConfigInvalid, Code::ConfigConfirmationInvalid);
    let own_look_up = "Doubt is settled by `email.imap`, or by a person.";
    let strangers: [(&[&str], bool, Code, &str); 13] = [
        (&["mcp"], true, invalid, "Send by `email.smtp`, or a `request`."),
        (&["depends_on"], true, invalid, "Its look-ups are `email.groups` and `email.links`."),
        (&["tool", "input_schema"], true, invalid, "Its input is fixed."),
        (&["behavior", "confirmation", "preview"], true, review, "Its preview is the whole message."),
        (&["behavior", "bulk"], true, invalid, "Each message is reviewed by itself."),
        (&["behavior", "target"], true, invalid, "Remove it."),
        (&["behavior", "recovery"], true, invalid, "Remove it."),
        (&["upstream"], by_smtp, invalid, "`email.smtp` says where it goes."),
        (&["response"], by_smtp, invalid, "SMTP's replies are read by fixed rules."),
        (&["behavior", "verify"], by_smtp, invalid, "The server's acceptance is the evidence."),
        (&["behavior", "poll"], by_smtp, invalid, "The server's acceptance is the evidence."),
        (&["behavior", "reconcile", "request"], by_smtp || has_mailbox, invalid, own_look_up),
        (&["behavior", "reconcile", "tool"], by_smtp || has_mailbox, invalid, own_look_up),
    ];
    for (path, _, code, hint) in strangers.into_iter().filter(|(_, applies, ..)| *applies) {
        let found = path.iter().try_fold(tool.owner, |field, name| {
            (field.scalar().is_none() && !field.is_list()).then(|| field.members().find(|it| it.name == *name))?
        });
        if let Some(field) = found {
            field.report(code, format!("this email tool cannot have `{}`", path.join(".")), hint);
        }
    }
}

fn domain(field: Field) -> Option<String> {
    match field.text()? {
        name if is_domain(name) => Some(name.to_lowercase()),
        _ => field.reject(Code::ConfigInvalid, "this is not a domain", "Write each in full, such as northwind.test."),
    }
}

/// `keys` name the patterns, the tool and the path. The tool is given `input`.
fn directory(field: Field, keys: &'static [&'static str; 3], input: &str, sources: &Sources) -> Option<Directory> {
    let fields = field.fields(keys);
    let patterns = fields.require(keys[0]).into_iter().flat_map(Field::items).filter_map(Field::text);
    let (patterns, list_path) =
        (patterns.map(str::to_lowercase).collect(), fields.require(keys[2]).and_then(values::path));
    let arguments = Template::Map(vec![(input.into(), Template::Uuid)]);
    let tool = sources.single_request(fields.require("tool")?, &arguments)?;
    Some(Directory { patterns, tool, list_path: list_path? })
}
