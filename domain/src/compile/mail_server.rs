//! Compiles the `smtp` and `imap` blocks of an email tool, each into the request that stands for it.

use std::sync::Arc;

use url::Url;

use super::address;
use super::auth::secret;
use super::request::{Built, Owner, connection};
use super::settings::Settings;
use crate::document::Field;
use crate::egress::is_loopback;
use crate::mail::is_domain;
use crate::refusal::Code;
use crate::tool::{Auth, Connection, Encoding, MailProtocol, MailSecurity, MailServer, Method, RequestTemplate, Tls};

const SMTP_KEYS: &[&str] = &[
    "host",
    "port",
    "tls",
    "username",
    "secret",
    "auth",
    "ca_secret",
    "timeout_ms",
    "retry",
    "circuit_breaker",
    "receipts",
];
const IMAP_KEYS: &[&str] =
    &["host", "port", "tls", "username", "secret", "auth", "ca_secret", "timeout_ms", "sent_folder"];

pub fn compile(field: Field, account: &str, owner: &Owner) -> Option<Built> {
    let is_smtp = field.name == "smtp";
    let fields = field.fields(if is_smtp { SMTP_KEYS } else { IMAP_KEYS });
    let mut settings = Settings::of_mail_server(fields, owner.server);
    let security = fields.get("tls").map_or(Some(MailSecurity::Implicit), Field::one_of);
    let port = fields.read("port", |port| port.count(1..=u16::MAX.into()));
    let username = fields.read("username", Field::text).unwrap_or(account).to_owned();
    let text = |name| fields.read(name, Field::text).map(str::to_owned);
    let protocol = match is_smtp {
        true => MailProtocol::Smtp { asks_for_receipts: fields.read("receipts", Field::flag).unwrap_or(false) },
        false => MailProtocol::Imap { account: account.to_owned(), sent_folder: text("sent_folder") },
    };
    let refuse_login = |message: &str, hint: &str| field.report(Code::ConfigAuthInvalid, message, hint);
    let login = fields.either(&["secret", "auth"]);
    match (login, &settings.auth) {
        (Some(name), _) if name.name == "secret" => {
            settings.auth = secret(name, owner.server).map(|secret| Auth::Basic { secret, username: username.clone() })
        }
        (Some(_), Some(Auth::OAuth2(client)))
            if client.token_url.scheme() == "http" && !is_loopback(&client.token_url) =>
        {
            refuse_login("credentials would be sent over http:", "Use https: in `token_url`.")
        }
        (Some(_), Some(Auth::OAuth2(_)) | None) => {}
        (Some(_), Some(_)) => {
            refuse_login("a mail server's `auth` can only be oauth2", "For a password, write `secret`.")
        }
        (None, _) if !is_smtp || fields.get("username").is_some() => {
            refuse_login(&format!("`{}` needs `secret` or `auth` to log in", field.name), "Add `secret`.")
        }
        (None, _) => {}
    }
    if username.contains(char::is_control) {
        refuse_login("`username` must be one line", "Remove the control character.");
    }
    settings.tls = Some(Tls { ca_secret: fields.read("ca_secret", |it| secret(it, owner.server)), ..Tls::default() });

    let (host, security) = (fields.require("host").and_then(|host| self::host(host, owner))?, security?);
    if security == MailSecurity::None && login.is_some() && !is_loopback(&host) {
        refuse_login("the login would cross the network in the clear", "Set `tls` to implicit or starttls.");
    }
    let port = port.map_or(usual_port(is_smtp, security), |port| port as u16);
    let host = host.host_str()?;
    let base = Url::parse(&format!("{}://{host}:{port}", field.name)).ok()?;
    let server = MailServer { protocol, host: host.trim_matches(['[', ']']).into(), port, security, username };
    let request = RequestTemplate {
        method: if is_smtp { Method::Post } else { Method::Get },
        base,
        path: Vec::new(),
        query: Vec::new(),
        headers: Vec::new(),
        body: None,
        encoding: Encoding::default(),
        connection: Arc::new(Connection { mail: Some(Box::new(server)), ..connection(&settings, owner) }),
    };
    Some(Built { request, settings, is_safe: !is_smtp })
}

/// As a web address, so that it is read and filtered like any other.
fn host(field: Field, owner: &Owner) -> Option<Url> {
    let host = match field.text()? {
        name if name.parse::<std::net::Ipv6Addr>().is_ok() => format!("[{name}]"),
        name if is_domain(name) || name.parse::<std::net::Ipv4Addr>().is_ok() => name.to_owned(),
        _ => {
            return field.reject(
                Code::ConfigUrlInvalid,
                "`host` is not a host's name",
                "Leave out any scheme and port.",
            );
        }
    };
    address::absolute(field, &format!("https://{host}"), owner.server)
}

fn usual_port(is_smtp: bool, security: MailSecurity) -> u16 {
    match (is_smtp, security) {
        (true, MailSecurity::Implicit) => 465,
        (true, MailSecurity::Starttls) => 587,
        (true, MailSecurity::None) => 25,
        (false, MailSecurity::Implicit) => 993,
        (false, _) => 143,
    }
}
