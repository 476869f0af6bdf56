//! A small HTTP server on loopback that can also fail to answer.

use std::collections::HashMap;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpSocket;
use tokio_rustls::TlsAcceptor;

use super::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub method: String,
    pub target: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string().into() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

/// Returns its address. Where the handler gives no reply, the connection is closed without one.
pub async fn serve<F>(tls: Option<TlsAcceptor>, handler: impl Fn(Request) -> F + Clone + Send + 'static) -> String
where
    F: Future<Output = Option<Reply>> + Send,
{
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    // A connection that overflows the backlog is tried again only after a second.
    let listener = socket.listen(4096).unwrap();
    let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (tls, handler) = (tls.clone(), handler.clone());
            stream.set_nodelay(true).unwrap();
            tokio::spawn(async move {
                match tls {
                    Some(tls) => converse(tls.accept(stream).await.ok()?, handler).await,
                    None => converse(stream, handler).await,
                }
            });
        }
    });
    url
}

async fn converse<F: Future<Output = Option<Reply>>>(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    handler: impl Fn(Request) -> F,
) -> Option<()> {
    loop {
        let mut bytes = Vec::new();
        let request = loop {
            if let Some(request) = parse(&bytes) {
                break request;
            }
            stream.read_buf(&mut bytes).await.ok().filter(|count| *count > 0)?;
        };
        let Reply { status, headers, body } = handler(request).await?;
        let (headers, body) = (
            String::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"))),
            if status == 204 { &[][..] } else { &body },
        );
        let head = format!("HTTP/1.1 {status} \r\n{headers}content-length: {}\r\n\r\n", body.len());
        stream.write_all(&[head.as_bytes(), body].concat()).await.ok()?;
    }
}

/// Nothing until the whole request is there.
fn parse(bytes: &[u8]) -> Option<Request> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut head = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(start) = head.parse(bytes).ok()? else { return None };
    let headers = HashMap::from_iter(
        head.headers.iter().map(|it| (it.name.to_lowercase(), String::from_utf8_lossy(it.value).into_owned())),
    );
    let length = headers.get("content-length").map_or(0, |length: &String| length.parse().unwrap());
    Some(Request {
        method: head.method?.into(),
        target: head.path?.into(),
        body: bytes.get(start..start + length)?.to_vec(),
        headers,
    })
}
