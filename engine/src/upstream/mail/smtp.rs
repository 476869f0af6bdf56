//! One SMTP transaction (RFC 5321), a step at a time.
//!
//! A server delivers nothing before the final dot, so whatever goes wrong until then is "not sent".
//! From the dot to its reply there is doubt. The library's own `send` has one error for both.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::AsyncSmtpConnection;
use lettre::transport::smtp::commands::Ehlo;
use lettre::transport::smtp::extension::ClientId;
use lettre::transport::smtp::response::Response;
use serde_json::json;
use tokio::time::timeout;
use writgate_domain::evidence::Exchange;
use writgate_domain::mail::{Filling, MAIL_FROM, RCPT_TO, message_id};
use writgate_domain::prepare::Request;
use writgate_domain::tool::{MailProtocol, MailSecurity};

use super::{Login, Setback, Talk};
use crate::upstream::{NotSent, Outbound, Route};

const GOODBYE_PATIENCE: Duration = Duration::from_secs(2);

struct Transaction<'a> {
    talk: &'a Talk<'a>,
    sender: &'a str,
    recipients: Vec<&'a str>,
    reference: &'a str,
    /// Set just before the final dot is written, and cleared by a reply that refuses the message.
    may_be_accepted: AtomicBool,
}

impl Outbound {
    pub async fn submit_mail(
        &self,
        route: Route<'_>,
        request: &Request,
        reference: &str,
        message: &Filling,
    ) -> Exchange {
        let talk = match self.prepare_talk(route).await {
            Ok(talk) => talk,
            Err(not_sent) => return not_sent.into(),
        };
        let envelope = |part| request.headers.iter().filter(move |(name, _)| name == part).map(|(_, it)| it.as_str());
        let (sender, recipients) = (envelope(MAIL_FROM).next().unwrap_or_default(), envelope(RCPT_TO).collect());
        let transaction = Transaction { talk: &talk, sender, recipients, reference, may_be_accepted: false.into() };
        match talk.in_time(transaction.run(message)).await {
            Ok(reply) => talk.answer(&json!({"message_id": message_id(reference, sender), "reply": words_of(&reply)})),
            Err(Setback::Other(NotSent { reason, .. })) if transaction.may_be_accepted.load(Relaxed) => {
                let reason = format!("The whole message was handed over, but not acknowledged. {reason}");
                Exchange::InDoubt { reason: talk.without_secrets(reason) }
            }
            Err(setback) => self.after_setback(&talk, setback).await.into(),
        }
    }
}

impl Transaction<'_> {
    async fn run(&self, message: &Filling) -> Result<Response, Setback> {
        let (mut connection, offers_receipts) = self.open().await?;
        let (envelope_id, notify) = match offers_receipts {
            true => (format!(" RET=HDRS ENVID={}", self.reference), " NOTIFY=SUCCESS,FAILURE"),
            false => (String::new(), ""),
        };
        let from = connection.command(format!("MAIL FROM:<{}>{envelope_id}\r\n", self.sender)).await;
        expect(2, from, &format!("the sender {}", self.sender))?;
        for recipient in &self.recipients {
            let to = connection.command(format!("RCPT TO:<{recipient}>{notify}\r\n")).await;
            // What was approved is the whole set, so nobody gets it without this one.
            if let Err(refused) = expect(2, to, &format!("the recipient {recipient}")) {
                say_goodbye(connection);
                return Err(refused.into());
            }
        }
        expect(3, connection.command("DATA\r\n").await, "the message")?;

        // The library writes the dot once it has run out of chunks.
        let end = std::iter::from_fn(|| {
            self.may_be_accepted.store(true, Relaxed);
            None
        });
        let reply = connection.message_iter(message.chunks().chain(end)).await;
        // A proxy answers 421 when it has lost the server behind it, which may have the message.
        if reply.as_ref().is_err_and(|error| error.status().is_some_and(|code| u16::from(code) != 421)) {
            self.may_be_accepted.store(false, Relaxed);
        }
        let reply = expect(2, reply, "the message")?;
        say_goodbye(connection);
        Ok(reply)
    }

    /// Also says whether receipts (RFC 3461) are both wanted and offered.
    async fn open(&self) -> Result<(AsyncSmtpConnection, bool), Setback> {
        let (talk, server) = (self.talk, self.talk.server);
        let name = ClientId::Domain(self.sender.rsplit('@').next().unwrap_or_default().into());
        let greeted = AsyncSmtpConnection::connect_with_transport(Box::new(talk.connect().await?), &name).await;
        let mut connection = greeted.map_err(|error| not_sent(&error, "the connection"))?;
        if server.security == MailSecurity::Starttls {
            if !connection.can_starttls() {
                return Err(NotSent::for_good("The mail server does not offer STARTTLS, so nothing was sent.").into());
            }
            let parameters = talk.starttls_parameters().await?;
            connection.starttls(parameters, &name).await.map_err(|error| not_sent(&error, "STARTTLS"))?;
        }
        // The library keeps only the extensions that it knows.
        let offers_receipts = matches!(server.protocol, MailProtocol::Smtp { asks_for_receipts: true })
            && expect(2, connection.command(Ehlo::new(name)).await, "the greeting")?
                .message()
                .any(|extension| extension.eq_ignore_ascii_case("DSN"));
        let (mechanisms, secret): (&[_], _) = match &talk.login {
            Some(Login::Password(password)) => (&[Mechanism::Plain, Mechanism::Login], password),
            Some(Login::Token(token)) => (&[Mechanism::Xoauth2], token),
            None => return Ok((connection, offers_receipts)),
        };
        if connection.server_info().get_auth_mechanism(mechanisms).is_none() {
            return Err(NotSent::for_good("The mail server does not offer this kind of login.").into());
        }
        match connection.auth(mechanisms, &Credentials::new(server.username.clone(), secret.clone())).await {
            Ok(_) => Ok((connection, offers_receipts)),
            // A refused token comes as one more challenge, which the library takes for an error of its own.
            Err(error) if error.is_permanent() || error.is_client() => {
                Err(Setback::LoginRefused(format!("The mail server refused the login: {error}.")))
            }
            Err(error) => Err(not_sent(&error, "the login").into()),
        }
    }
}

/// `class` is the first digit of the reply that lets the transaction go on.
fn expect(class: u16, reply: Result<Response, Error>, about: &str) -> Result<Response, NotSent> {
    match reply {
        Ok(reply) if u16::from(reply.code()) / 100 == class => Ok(reply),
        Ok(reply) => {
            Err(NotSent::for_now(format!("The mail server's reply to {about} is out of place: {}", words_of(&reply))))
        }
        Err(error) => Err(not_sent(&error, about)),
    }
}

fn not_sent(error: &Error, about: &str) -> NotSent {
    let reason = match error.status() {
        Some(_) => format!("The mail server refused {about}: {error}"),
        None => format!("The connection to the mail server failed at {about}: {error}."),
    };
    NotSent { reason, is_final: error.is_permanent() }
}

fn words_of(reply: &Response) -> String {
    format!("{} {}", reply.code(), reply.first_line().unwrap_or_default())
}

/// QUIT also drops an unfinished transaction. Nothing depends on its reply.
fn say_goodbye(mut connection: AsyncSmtpConnection) {
    tokio::spawn(async move { timeout(GOODBYE_PATIENCE, connection.abort()).await });
}
