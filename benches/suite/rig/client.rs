//! An HTTP client that does next to nothing, since it shares its cores with what it measures.

use std::io::{Error, ErrorKind, Result};
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Org, Value, json};
use crate::support::rpc;

/// Stands for the idempotency key, wherever it is in a template. A key has the same length.
pub const KEY: &str = "@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@";

/// A request that is ready but for its key.
pub struct Template {
    address: SocketAddr,
    around_keys: Vec<String>,
}

impl Template {
    pub fn post(url: &str, path: &str, headers: &[(&str, &str)], body: &Value) -> Self {
        let (address, body) = (url.strip_prefix("http://").unwrap(), body.to_string());
        let headers = String::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        let request = format!(
            "POST {path} HTTP/1.1\r\nhost: {address}\r\n{headers}content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        Self { address: address.parse().unwrap(), around_keys: request.split(KEY).map(str::to_owned).collect() }
    }

    pub fn call(org: &Org, tool: &str, arguments: Value, wait_seconds: u32) -> Self {
        let (bearer, wait) = (format!("Bearer {}", org.agent), format!("wait={wait_seconds}"));
        let headers = [("authorization", bearer.as_str()), ("idempotency-key", KEY), ("prefer", &wait)];
        Self::post(&org.url, &format!("/v1/tools/{tool}/calls"), &headers, &json!({"arguments": arguments}))
    }

    pub fn mcp_call(org: &Org, revision: &str, tool: &str, mut arguments: Value) -> Self {
        arguments["idempotency_key"] = KEY.into();
        let bearer = format!("Bearer {}", org.agent);
        let headers = [
            ("authorization", bearer.as_str()),
            ("accept", "application/json, text/event-stream"),
            ("mcp-protocol-version", revision),
            ("mcp-method", "tools/call"),
            ("mcp-name", tool),
        ];
        let body = rpc(revision, "tools/call", json!({"name": tool, "arguments": arguments}));
        Self::post(&org.url, "/mcp", &headers, &body)
    }
}

pub struct Reply<'a> {
    pub status: u16,
    pub body: &'a str,
}

impl Reply<'_> {
    #[track_caller]
    pub fn must_have(&self, text: &str) {
        assert!(self.status < 300 && self.body.contains(text), "wanted {text}, got {} {:.600}", self.status, self.body);
    }

    /// Of a call over HTTP or MCP.
    pub fn envelope(&self) -> Value {
        let mut answer: Value = serde_json::from_str(self.body).unwrap();
        answer.pointer_mut("/result/structuredContent").map(Value::take).unwrap_or(answer)
    }
}

/// Opened by its first request, and kept.
#[derive(Default)]
pub struct Connection {
    stream: Option<TcpStream>,
    bytes: Vec<u8>,
}

impl Connection {
    pub fn many(count: usize) -> impl Iterator<Item = Self> {
        std::iter::repeat_with(Self::default).take(count)
    }

    /// Under a new key. Random keys scatter over an index, as agents' do.
    pub async fn send(&mut self, template: &Template) -> Reply<'_> {
        self.try_send(template, rand::random()).await.unwrap()
    }

    pub async fn try_send(&mut self, template: &Template, key: u128) -> Result<Reply<'_>> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => TcpStream::connect(template.address).await.and_then(|new| new.set_nodelay(true).map(|()| new))?,
        };
        stream.write_all(template.around_keys.join(&format!("{key:032x}")).as_bytes()).await?;
        self.bytes.clear();
        let head = loop {
            self.bytes.reserve(4096);
            if stream.read_buf(&mut self.bytes).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            if let Some(head) = Head::of(&self.bytes).filter(|head| self.bytes.len() >= head.size + head.body_size) {
                break head;
            }
        };
        self.stream = (!head.closes).then_some(stream);
        Ok(Reply { status: head.status, body: str::from_utf8(&self.bytes[head.size..]).map_err(Error::other)? })
    }
}

struct Head {
    status: u16,
    size: usize,
    body_size: usize,
    closes: bool,
}

impl Head {
    /// Nothing until all of it is there.
    fn of(bytes: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut head = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(size) = head.parse(bytes).unwrap() else { return None };
        let value =
            |name| str::from_utf8(head.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name))?.value).ok();
        let body_size = value("content-length").expect("this client reads no chunks").parse().unwrap();
        Some(Self { status: head.code?, size, body_size, closes: value("connection") == Some("close") })
    }
}
