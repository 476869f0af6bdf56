//! A conversation with an MCP server, in either generation of the protocol.
//!
//! A session serves one call. None is then shared between end users, or found expired by a write.

use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::time::Instant;
use writgate_domain::evidence::{Answer, Exchange};
use writgate_domain::mcp::{
    ACCEPT, HANDSHAKE_REVISIONS, METHOD_HEADER, REVISION_HEADER, REVISION_MEMBER, SESSION_HEADER, STATELESS_REVISION,
};
use writgate_domain::prepare::Request;
use writgate_domain::tool::Method;

use crate::upstream::NotSent;
use crate::upstream::wire::Wire;

/// An older server may leave a method that it does not know unanswered.
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(2);
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Generation {
    Handshake,
    Stateless,
}

pub enum Unopened {
    /// For the credential or the rate. The call would have had the same answer.
    TurnedAway(Box<Answer>),
    Failed(NotSent),
}

#[derive(Clone)]
pub struct Session {
    wire: Wire,
    headers: Vec<(String, String)>,
    /// Nothing until the server has named one.
    revision: Option<&'static str>,
    id: Option<String>,
}

/// Random, since a server without sessions may confuse requests that have the same one.
pub fn request_id() -> u32 {
    rand::random_range(1..1 << 31)
}

impl Session {
    pub async fn open(wire: Wire, headers: &[(String, String)], known: Option<Generation>) -> Result<Self, Unopened> {
        // A call that began with hardly any time left would end in needless doubt.
        let hurried = Wire { timeout: wire.timeout / 2, ..wire.clone() };
        // Headers that repeat parts of the call go with the call alone.
        let general = headers.iter().filter(|(name, _)| !name.starts_with("mcp-")).cloned().collect();
        let mut session = Self { wire: hurried, headers: general, revision: Some(STATELESS_REVISION), id: None };
        let is_stateless = match known {
            Some(generation) => generation == Generation::Stateless,
            None => session.discover().await?,
        };
        if !is_stateless {
            session.initialize().await?;
        }
        Ok(Self { wire, headers: headers.to_vec(), ..session })
    }

    /// Older servers refuse this in many ways, so anything but a clear yes is a no.
    async fn discover(&self) -> Result<bool, Unopened> {
        let mut probe = self.clone();
        probe.wire.timeout = DISCOVERY_PATIENCE.min(self.wire.timeout / 2);
        let exchange = probe.request(request_id(), "server/discover", b"{}").await.map_err(Unopened::Failed)?;
        Ok(names_stateless(&exchange, "/result/supportedVersions"))
    }

    async fn initialize(&mut self) -> Result<(), Unopened> {
        self.revision = None;
        let params =
            json!({"protocolVersion": HANDSHAKE_REVISIONS[0], "capabilities": {}, "clientInfo": client_info()});
        let exchange = self.request(request_id(), "initialize", params.to_string().as_bytes()).await;
        // A newer server, whose answer to the discovery was lost or late.
        if exchange.as_ref().is_ok_and(|exchange| names_stateless(exchange, "/error/data/supported")) {
            self.revision = Some(STATELESS_REVISION);
            return Ok(());
        }
        let answer = accepted(exchange, false)?;
        let named = &answer.body["result"]["protocolVersion"];
        let Some(revision) = HANDSHAKE_REVISIONS.into_iter().find(|revision| named == revision) else {
            let reason = format!("The upstream speaks no known revision of MCP. {}", answer.in_brief());
            return Err(Unopened::Failed(NotSent::for_good(reason)));
        };
        (self.revision, self.id) = (Some(revision), answer.header(SESSION_HEADER).map(str::to_owned));
        let ready = Bytes::from_static(br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        accepted(self.wire.clone().carry(&self.outgoing(Method::Post, ready), None).await, self.has_id()).map(drop)
    }

    pub fn generation(&self) -> Generation {
        if self.revision == Some(STATELESS_REVISION) { Generation::Stateless } else { Generation::Handshake }
    }

    pub fn has_id(&self) -> bool {
        self.id.is_some()
    }

    /// `params` is the text of a JSON object, whose members go out byte for byte.
    pub async fn request(&self, id: u32, method: &str, params: &[u8]) -> Result<Exchange, NotSent> {
        let is_stateless = self.generation() == Generation::Stateless;
        let mut body = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{"#).into_bytes();
        if is_stateless {
            let meta = json!({
                REVISION_MEMBER: STATELESS_REVISION,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": client_info(),
            });
            body.extend(format!(r#""_meta":{meta}{}"#, if params == b"{}" { "" } else { "," }).bytes());
        }
        body.extend(params.iter().skip(1).chain(b"}"));
        let mut request = self.outgoing(Method::Post, body.into());
        if is_stateless {
            request.headers.push((METHOD_HEADER.into(), method.into()));
        }
        self.wire.clone().carry(&request, Some(id)).await
    }

    /// A server may refuse, and ends its idle sessions by itself.
    pub async fn close(self) {
        let request = self.outgoing(Method::Delete, Bytes::new());
        let wire = Wire { began: Instant::now(), timeout: CLOSE_PATIENCE, start_by: None, ..self.wire };
        drop(wire.carry(&request, None).await);
    }

    fn outgoing(&self, method: Method, body: Bytes) -> Request {
        let own = [
            ("accept", Some(ACCEPT)),
            ("content-type", Some("application/json")),
            (REVISION_HEADER, self.revision),
            (SESSION_HEADER, self.id.as_deref()),
        ];
        let own = own.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        Request {
            method,
            url: self.wire.url.to_string(),
            headers: self.headers.iter().cloned().chain(own).collect(),
            body,
        }
    }
}

/// The answer to a step of the handshake, if it lets the next one follow.
fn accepted(exchange: Result<Exchange, NotSent>, has_session: bool) -> Result<Answer, Unopened> {
    let (reason, is_final) = match exchange.map_err(Unopened::Failed)? {
        Exchange::Answered(answer) if matches!(answer.status, 401 | 403 | 429) => {
            return Err(Unopened::TurnedAway(Box::new(answer)));
        }
        Exchange::Answered(answer) if answer.is_success() && answer.body.get("error").is_none() => return Ok(answer),
        Exchange::Answered(answer) if (300..400).contains(&answer.status) => (
            format!("It redirects ({}), which is not followed. Check the address, and its last slash.", answer.status),
            true,
        ),
        Exchange::Answered(answer) => {
            // A 404 after `initialize` is a lost session. Before it, the address is wrong.
            let may_pass = matches!(answer.status, ..300 | 408 | 425 | 500..) || (answer.status == 404 && has_session);
            (answer.in_brief(), !may_pass)
        }
        Exchange::InDoubt { reason } | Exchange::NotSent { reason, .. } => (reason, false),
    };
    let reason = format!("No session could be opened with the MCP server, so nothing was sent. {reason}");
    Err(Unopened::Failed(NotSent { reason, is_final }))
}

/// Whether the answer has a list of revisions at `pointer`, with the stateless one in it.
fn names_stateless(exchange: &Exchange, pointer: &str) -> bool {
    let Exchange::Answered(answer) = exchange else { return false };
    let revisions = answer.body.pointer(pointer).and_then(Value::as_array);
    revisions.is_some_and(|revisions| revisions.contains(&STATELESS_REVISION.into()))
}

fn client_info() -> Value {
    json!({"name": "writgate", "version": env!("CARGO_PKG_VERSION")})
}
