//! The service's own mail, through the relay that the operator has chosen.

use std::time::Duration;

use lettre::message::Mailbox;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use url::Url;
use writgate_domain::id::DeliveryId;

use crate::{Error, Result};

/// Less than a delivery's claim lasts.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Mailer {
    relay: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

impl Mailer {
    pub fn new(url: &str, from: &str) -> Result<Self> {
        let malformed = || {
            Error::Setting(
                "WRITGATE_SMTP_URL must look like smtps://USER:PASSWORD@HOST, or smtp://… for STARTTLS".into(),
            )
        };
        let mut url = Url::parse(url).map_err(|_| malformed())?;
        // The mail holds links that set passwords, so it goes in the clear only where the operator says so.
        match (url.scheme(), url.query()) {
            ("smtp", None) => url.set_query(Some("tls=required")),
            ("smtp", Some("tls=none")) => url.set_query(None),
            _ => {}
        }
        let from = from.parse().map_err(|_| {
            Error::Setting("WRITGATE_MAIL_FROM must be an address, such as Writgate <writgate@example.com>".into())
        })?;
        Ok(Self {
            relay: AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str()).map_err(|_| malformed())?.build(),
            from,
        })
    }

    /// A repeat has the same Message-ID, by which most mailboxes drop it.
    pub(crate) async fn send(&self, id: DeliveryId, to: &str, subject: &str, text: String) -> Result<(), String> {
        let message = Message::builder()
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())))
            .from(self.from.clone())
            .to(Mailbox::new(None, to.parse().map_err(|_| "That is not an address that mail can go to.")?))
            .subject(subject)
            .header(ContentType::TEXT_PLAIN)
            .raw_header(HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into()))
            .body(text)
            .map_err(|error| error.to_string())?;
        match tokio::time::timeout(PATIENCE, self.relay.send(message)).await {
            Ok(sent) => sent.map(drop).map_err(|error| format!("The mail relay did not take it: {error}.")),
            Err(_) => Err("The mail relay did not answer in time.".into()),
        }
    }
}
