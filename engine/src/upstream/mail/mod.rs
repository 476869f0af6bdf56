//! Mail servers: SMTP to send, and IMAP to find out what became of a message.

mod imap;
mod receipt;
mod smtp;
mod socket;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use writgate_domain::evidence::{Answer, Exchange};
use writgate_domain::privacy::Redactor;
use writgate_domain::text::shorten;
use writgate_domain::tool::{Auth, MailServer};

use super::{NotSent, Outbound, Route};
use crate::now;

/// One talk with a mail server.
struct Talk<'a> {
    route: Route<'a>,
    server: &'a MailServer,
    login: Option<Login>,
    deadline: Instant,
}

enum Login {
    Password(String),
    Token(String),
}

enum Setback {
    LoginRefused(String),
    Other(NotSent),
}

impl From<NotSent> for Setback {
    fn from(not_sent: NotSent) -> Self {
        Self::Other(not_sent)
    }
}

impl Outbound {
    async fn prepare_talk<'a>(&self, route: Route<'a>) -> Result<Talk<'a>, NotSent> {
        let server = route.connection.mail.as_deref().ok_or_else(|| NotSent::for_good("It has no mail server."))?;
        let login = match &route.connection.auth {
            Auth::Basic { secret, .. } => {
                Some(Login::Password(route.secret(secret)?.trim_end_matches(['\r', '\n']).into()))
            }
            Auth::OAuth2(client) => Some(Login::Token(self.access_token(route, client, None).await?)),
            _ => None,
        };
        let began = Instant::now();
        if route.start_by.is_some_and(|start_by| began > start_by) {
            return Err(NotSent::for_now("The attempt could not begin in time, so nothing was sent."));
        }
        Ok(Talk { route, server, login, deadline: began + route.connection.timeout })
    }

    /// A token that is refused is renewed, for the next attempt. A password stays wrong.
    async fn after_setback(&self, talk: &Talk<'_>, setback: Setback) -> NotSent {
        let not_sent = match (setback, &talk.route.connection.auth, &talk.login) {
            (Setback::Other(not_sent), ..) => not_sent,
            (Setback::LoginRefused(reason), Auth::OAuth2(client), Some(Login::Token(refused))) => {
                // It is not cut short at the talk's deadline: its answer may hold the only good refresh token.
                let renewal = self.access_token(Route { start_by: None, ..talk.route }, client, Some(refused)).await;
                renewal.err().unwrap_or_else(|| NotSent::for_now(reason))
            }
            (Setback::LoginRefused(reason), ..) => NotSent::for_good(reason),
        };
        NotSent { reason: talk.without_secrets(not_sent.reason), ..not_sent }
    }
}

impl Talk<'_> {
    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Setback>>) -> Result<T, Setback> {
        let seconds = self.route.connection.timeout.as_secs_f64();
        let late = |_| Err(NotSent::for_now(format!("The mail server did not answer within {seconds} s.")).into());
        timeout_at(self.deadline, work).await.unwrap_or_else(late)
    }

    /// The first words of the SASL mechanisms PLAIN and XOAUTH2.
    fn sasl_response(&self) -> Option<String> {
        let user = &self.server.username;
        self.login.as_ref().map(|login| match login {
            Login::Password(password) => format!("\0{user}\0{password}"),
            Login::Token(token) => format!("user={user}\x01auth=Bearer {token}\x01\x01"),
        })
    }

    fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        self.login.iter().for_each(|(Login::Password(secret) | Login::Token(secret))| redactor.add(secret));
        self.sasl_response().iter().for_each(|response| redactor.add(&BASE64_STANDARD.encode(response)));
        redactor
    }

    fn without_secrets(&self, words: String) -> String {
        shorten(&self.redactor().text(words), 1000).into()
    }

    fn answer(&self, body: &Value) -> Exchange {
        Exchange::Answered(Answer::new(200, [], body.to_string().as_bytes(), now(), self.redactor()))
    }
}
