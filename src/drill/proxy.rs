//! Stands between the private gateway and the fixture, keeps its own record, and loses what it is told to.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, CONTENT_LENGTH, HOST, HeaderValue, TRANSFER_ENCODING};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use url::Url;
use writgate_domain::json::parse_answer;

use super::heard::Heard;
use crate::client::sending_once;

/// On every request of a tool, and not passed on: the scene's id, and then those of these words that apply.
pub const MARKER: &str = "x-writgate-drill";
pub const WRITE: &str = "write";
pub const MCP: &str = "mcp";
/// The most that a tool may read.
const MAX_BODY_BYTES: usize = 64 << 20;
const FIXTURE_PATIENCE: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// The first write arrives, and its answer is lost.
    LoseAnswer,
    /// So do the first two, and no read gets through between them.
    LoseTwoAnswers,
    /// No write arrives.
    LoseRequests,
}

/// What has passed in the present scene.
#[derive(Clone, Default)]
pub struct Record {
    scene: String,
    fault: Fault,
    /// Those that the gateway sent, whether or not they were passed on.
    pub writes: usize,
    /// What the fixture said to each write, whether or not the gateway heard it.
    pub answers: Vec<Heard>,
    pub reads_since_write: usize,
    pub last_read: Option<Heard>,
    /// Why the fixture gave no answer, the last time that it gave none.
    pub trouble: Option<String>,
}

pub struct Proxy {
    pub origin: String,
    record: Arc<Mutex<Record>>,
    _serving: AbortOnDropHandle<()>,
}

struct Relay {
    http: reqwest::Client,
    fixture: String,
    origin: String,
    record: Arc<Mutex<Record>>,
}

impl Proxy {
    pub async fn start(fixture: &Url) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (origin, record) = (format!("http://{}", listener.local_addr()?), Arc::default());
        let relay = Arc::new(Relay {
            // A connection that the fixture closed while it was idle would be a fault that nobody asked for.
            http: sending_once(fixture).pool_max_idle_per_host(0).timeout(FIXTURE_PATIENCE).build()?,
            fixture: fixture.origin().ascii_serialization(),
            origin: origin.clone(),
            record: Arc::clone(&record),
        });
        let serving = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let relay = Arc::clone(&relay);
                // An error closes the connection without an answer.
                let service = service_fn(move |request| Arc::clone(&relay).pass(request));
                tokio::spawn(http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Self { origin, record, _serving: AbortOnDropHandle::new(serving) })
    }

    /// From now on, whatever earlier scenes still send is dropped.
    pub fn begin(&self, scene: &str, fault: Fault) {
        *self.record.lock() = Record { scene: scene.to_owned(), fault, ..Record::default() };
    }

    pub fn record(&self) -> Record {
        self.record.lock().clone()
    }
}

impl Relay {
    async fn pass(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        let (mut head, body) = request.into_parts();
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?.to_bytes();
        let marker = head.headers.remove(MARKER);
        let words = Vec::from_iter(marker.iter().flat_map(HeaderValue::to_str).flat_map(|marker| marker.split(' ')));
        let (is_write, is_mcp) = (words.contains(&WRITE), words.contains(&MCP));
        let is_a_call = || parse_answer(&body).is_some_and(|message| message["method"] == "tools/call");
        // Fetching an OAuth token, and opening or closing an MCP session, are neither reads nor writes.
        let Some(&scene) = words.first().filter(|_| !is_mcp || is_a_call()) else {
            return Ok(self.forward(head, body).await?.map(Full::new));
        };
        let loses_answer = self.admit(scene, is_write).context("the request is lost")?;
        let answer = self.forward(head, body).await?;
        let heard = if is_mcp { Heard::of_mcp } else { Heard::of_http }(answer.status().as_u16(), answer.body());
        let mut record = self.record.lock();
        if record.scene == scene && is_write {
            record.answers.push(heard);
        } else if record.scene == scene && record.writes > 0 {
            record.reads_since_write += 1;
            record.last_read = Some(heard);
        }
        if loses_answer { bail!("the answer is lost") } else { Ok(answer.map(Full::new)) }
    }

    /// Nothing if the request is lost, or else whether its answer is.
    fn admit(&self, scene: &str, is_write: bool) -> Option<bool> {
        let mut record = Some(self.record.lock()).filter(|record| record.scene == scene)?;
        record.writes += usize::from(is_write);
        match (record.fault, is_write) {
            (Fault::LoseRequests, true) => None,
            (Fault::LoseAnswer, true) => Some(record.writes == 1),
            (Fault::LoseTwoAnswers, true) => Some(record.writes <= 2),
            (Fault::LoseTwoAnswers, false) if record.writes > 0 && record.answers.len() < 2 => None,
            _ => Some(false),
        }
    }

    async fn forward(&self, mut head: Parts, body: Bytes) -> Result<Response<Bytes>> {
        let target = head.uri.path_and_query().map(|target| target.as_str()).filter(|target| target.starts_with('/'));
        let address = format!("{}{}", self.fixture, target.context("the request has no path")?);
        head.headers.remove(HOST);
        let exchange = async {
            let sent = self.http.request(head.method, address).headers(head.headers).body(body).send().await?;
            let (head, body) = Response::from(sent).into_parts();
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>((
                head,
                Limited::new(body, MAX_BODY_BYTES).collect().await?,
            ))
        };
        let (head, body) = (exchange.await.map_err(anyhow::Error::from_boxed))
            .inspect_err(|error| self.record.lock().trouble = Some(error.root_cause().to_string()))?;
        let mut answer = Response::builder().status(head.status);
        for (name, value) in
            head.headers.iter().filter(|(name, _)| ![CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING].contains(name))
        {
            answer = answer.header(name, self.through_the_proxy(value).unwrap_or_else(|| value.clone()));
        }
        Ok(answer.body(body.to_bytes())?)
    }

    /// A polling address on the fixture is followed only if it is on the origin that the gateway wrote to.
    fn through_the_proxy(&self, value: &HeaderValue) -> Option<HeaderValue> {
        let path = value.to_str().ok()?.strip_prefix(&self.fixture).filter(|rest| rest.starts_with('/'))?;
        format!("{}{path}", self.origin).parse().ok()
    }
}
