//! Looks in the account's mailbox for proof that a message was sent. It changes nothing there.

use async_imap::error::Error;
use async_imap::types::NameAttribute;
use async_imap::{Authenticator, Client, Session};
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use writgate_domain::evidence::Exchange;
use writgate_domain::mail::{MARKER_HEADER, message_id};
use writgate_domain::prepare::Request;
use writgate_domain::tool::{MailProtocol, MailSecurity};

use super::receipt::{Marker, Receipt};
use super::socket::Socket;
use super::{Login, Setback, Talk};
use crate::upstream::{NotSent, Outbound, Route};

/// For a server that marks no folder as Sent (RFC 6154).
const USUAL_SENT_FOLDERS: [&str; 5] = ["Sent", "Sent Items", "Sent Messages", "INBOX.Sent", "INBOX/Sent"];
const MAX_CANDIDATES: usize = 20;
/// A receipt's report comes before the message that it returns.
const RECEIPT_OPENING: &str = "BODY.PEEK[]<0.65536>";

impl Outbound {
    /// The answer has a `message_id` if there is proof, and otherwise a `remark`.
    pub(in crate::upstream) async fn search_mailbox(
        &self,
        route: Route<'_>,
        request: &Request,
    ) -> Result<Exchange, NotSent> {
        let talk = self.prepare_talk(route).await?;
        let (MailProtocol::Imap { account, sent_folder }, [(_, reference)]) =
            (&talk.server.protocol, &request.headers[..])
        else {
            return Err(NotSent::for_good("This is no request for a mailbox."));
        };
        let marker = Marker { reference, message_id: message_id(reference, account) };
        let search = async {
            let mut session = talk.log_in().await?;
            let found = find_proof(&mut session, &marker, sent_folder.clone()).await?;
            // Its reply is not waited for.
            let _ = session.run_command("LOGOUT").await;
            Ok(found)
        };
        match talk.in_time(search).await {
            Ok(found) => Ok(talk.answer(&found)),
            Err(setback) => Err(self.after_setback(&talk, setback).await),
        }
    }
}

impl Talk<'_> {
    async fn log_in(&self) -> Result<Session<Socket>, Setback> {
        let mut client = Client::new(self.connect().await?);
        client.read_response().await.map_err(Error::from)?.ok_or(Error::ConnectionLost)?;
        if self.server.security == MailSecurity::Starttls {
            client.run_command_and_check_ok("STARTTLS", None).await?;
            // A new client, so that nothing which came in the clear is read as if it had not.
            client = Client::new(self.secure(client.into_inner()).await?);
        }
        let session = match &self.login {
            Some(Login::Password(password)) if password.is_ascii() => {
                client.login(&self.server.username, password).await
            }
            Some(Login::Password(_)) => client.authenticate("PLAIN", Sasl(self.sasl_response())).await,
            _ => client.authenticate("XOAUTH2", Sasl(self.sasl_response())).await,
        };
        session.map_err(|(error, _)| match error {
            Error::No(words) => Setback::LoginRefused(format!("The mailbox refused the login: {words}.")),
            other => other.into(),
        })
    }
}

async fn find_proof(
    session: &mut Session<Socket>,
    marker: &Marker<'_>,
    sent_folder: Option<String>,
) -> Result<Value, Error> {
    let Marker { reference, message_id } = marker;
    let proof = |kind: &str| json!({"message_id": message_id, "proof": kind});
    let mut remark = "The mailbox has no Sent folder";
    let sent_folder = if sent_folder.is_some() { sent_folder } else { find_sent_folder(session).await? };
    if let Some(folder) = sent_folder {
        let query = format!("OR HEADER Message-ID {reference} HEADER {MARKER_HEADER} {reference}");
        match candidates(session, &folder, &query, "BODY.PEEK[HEADER]").await {
            Ok(found) if found.iter().any(|header| marker.is_on(header)) => {
                return Ok(proof("a copy in the Sent folder"));
            }
            Ok(_) => remark = "The Sent folder has no copy",
            Err(Error::No(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let query = format!("HEADER Content-Type multipart/report TEXT {reference}");
    let reports = candidates(session, "INBOX", &query, RECEIPT_OPENING).await?;
    let inbox = match reports.iter().filter_map(|report| marker.receipt_in(report)).max() {
        Some(Receipt::Delivered) => return Ok(proof("a delivery receipt")),
        Some(Receipt::NotDelivered) => {
            "the inbox has a report that delivery failed or is delayed, which a person should read"
        }
        None => "the inbox has no delivery receipt. That does not prove that it was not sent",
    };
    Ok(json!({"remark": format!("{remark}, and {inbox}.")}))
}

async fn find_sent_folder(session: &mut Session<Socket>) -> Result<Option<String>, Error> {
    let folders: Vec<_> = session.list(Some(""), Some("*")).await?.try_collect().await?;
    let marked = folders.iter().find(|folder| folder.attributes().contains(&NameAttribute::Sent));
    let named =
        || folders.iter().find(|it| USUAL_SENT_FOLDERS.iter().any(|usual| usual.eq_ignore_ascii_case(it.name())));
    Ok(marked.or_else(named).map(|folder| folder.name().to_owned()))
}

/// A server's search matches parts of words, so what it finds must still be read.
async fn candidates(
    session: &mut Session<Socket>,
    folder: &str,
    query: &str,
    part: &str,
) -> Result<Vec<Vec<u8>>, Error> {
    session.examine(folder).await?;
    let mut ids = Vec::from_iter(session.uid_search(query).await?);
    ids.sort_unstable();
    let ids = Vec::from_iter(ids.iter().take(MAX_CANDIDATES).map(u32::to_string)).join(",");
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let fetched = session.uid_fetch(ids, part).await?;
    fetched.map_ok(|message| message.header().or(message.body()).unwrap_or_default().to_vec()).try_collect().await
}

/// A second challenge is the server's refusal, which is answered with an empty line.
struct Sasl(Option<String>);

impl Authenticator for Sasl {
    type Response = String;

    fn process(&mut self, _: &[u8]) -> String {
        self.0.take().unwrap_or_default()
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        let cause = match error {
            // The library's own words would quote the server's bytes, in a form that hides no secret.
            Error::Io(error) => error.kind().to_string(),
            Error::Parse(_) => "its answer is not IMAP".into(),
            other => other.to_string(),
        };
        NotSent::for_now(format!("The mailbox could not be read: {cause}.")).into()
    }
}
