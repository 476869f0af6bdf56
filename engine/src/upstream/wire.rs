//! One HTTP request, never repeated or redirected. One deadline and one size cap cover its whole answer.

use std::error::Error as _;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Body, Client, Response};
use sse_stream::SseStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};
use url::Url;
use writgate_domain::evidence::{Answer, Exchange};
use writgate_domain::json::parse_answer;
use writgate_domain::prepare::Request;
use writgate_domain::tool::Method;

use super::clients::NotPublic;
use super::perishable::Perishable;
use super::{Credential, NotSent};
use crate::now;
use crate::share::{LARGE_BYTES, Share};

#[derive(Clone)]
pub(super) struct Wire {
    pub client: Client,
    pub url: Url,
    pub credential: Credential,
    /// The deadline is `timeout` after this.
    pub began: Instant,
    pub timeout: Duration,
    pub max_response_bytes: usize,
    /// The request is not begun after this.
    pub start_by: Option<Instant>,
    pub traceparent: Option<HeaderValue>,
    /// Whose room a large answer takes.
    pub share: Option<Arc<Share>>,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("The connection was lost before the answer was complete: {}.", root_cause(.0))]
    Http(#[from] reqwest::Error),
    #[error("The upstream answered {status} with more than {limit} bytes, which were not read.")]
    TooLarge { status: u16, limit: usize },
    #[error("The upstream's stream of events ended, or could not be read, before its answer.")]
    BrokenStream,
}

impl Wire {
    /// With `awaited`, an answer that is a stream of events is read up to the JSON-RPC response of that id.
    pub async fn carry(self, request: &Request, awaited: Option<u32>) -> Result<Exchange, NotSent> {
        let deadline = self.began + self.timeout;
        let mut outgoing = build(self.url, request, &self.credential, deadline)?;
        if let Some(traceparent) = self.traceparent {
            // A header that was approved stays as it is.
            outgoing.headers_mut().entry("traceparent").or_insert(traceparent);
        }
        if self.start_by.is_some_and(|start_by| Instant::now() > start_by) {
            return Err(NotSent::for_now("The attempt could not begin in time, so nothing was sent."));
        }
        let exchange = async {
            let mut response = self.client.execute(outgoing).await?;
            let awaited = awaited.filter(|_| is_event_stream(&response));
            let most = response.content_length().map_or(usize::MAX, |it| it as usize).min(self.max_response_bytes);
            let chunks = capped(&mut response, self.max_response_bytes);
            let (body, room) = match awaited {
                Some(id) => (Box::pin(response_among_events(chunks, id)).await?, None),
                None => whole(chunks, most, self.share.as_deref()).await?,
            };
            Ok((response, body, room))
        };
        let in_doubt = |reason| Ok(Exchange::InDoubt { reason });
        match timeout_at(deadline, exchange).await {
            Ok(Ok((response, body, _room))) => {
                let bytes = body.len();
                let read = move || {
                    let headers = response
                        .headers()
                        .iter()
                        .map(|(name, value)| (name.as_str().into(), String::from_utf8_lossy(value.as_bytes()).into()));
                    let status = response.status().as_u16();
                    Exchange::Answered(Answer::new(status, headers, &body, now(), self.credential.redactor))
                };
                let answer = match self.share {
                    Some(share) => share.compute(bytes, read).await,
                    None => Ok(read()),
                };
                answer.or_else(|_| in_doubt("The upstream's answer could not be read.".into()))
            }
            Ok(Err(Fault::Http(error))) if error.is_connect() => {
                let is_final = causes(&error).any(|cause| cause.is::<NotPublic>());
                Err(NotSent { reason: format!("The upstream could not be reached: {}.", root_cause(&error)), is_final })
            }
            Ok(Err(fault)) => in_doubt(fault.to_string()),
            Err(_) => in_doubt(format!("The upstream did not answer within {} s.", self.timeout.as_secs_f64())),
        }
    }
}

fn build(url: Url, request: &Request, credential: &Credential, deadline: Instant) -> Result<reqwest::Request, NotSent> {
    let method = match request.method {
        Method::Get => http::Method::GET,
        Method::Head => http::Method::HEAD,
        Method::Post => http::Method::POST,
        Method::Put => http::Method::PUT,
        Method::Patch => http::Method::PATCH,
        Method::Delete => http::Method::DELETE,
    };
    let mut outgoing = reqwest::Request::new(method, url);
    let unfit = |name: &str| {
        NotSent::for_good(format!("The value for the header {name} has a character that a header cannot hold."))
    };
    for (name, value) in &request.headers {
        let header =
            HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok()).ok_or_else(|| unfit(name))?;
        outgoing.headers_mut().insert(header.0, header.1);
    }
    if let Some((name, value)) = &credential.header {
        let mut value = HeaderValue::try_from(value).map_err(|_| unfit(name.as_str()))?;
        value.set_sensitive(true);
        outgoing.headers_mut().insert(name, value);
    }
    if !request.body.is_empty() {
        *outgoing.body_mut() = Some(Body::wrap(Perishable { bytes: request.body.clone(), deadline }));
    } else if matches!(request.method, Method::Post | Method::Put | Method::Patch) {
        // Without it, some servers answer 411.
        outgoing.headers_mut().insert(CONTENT_LENGTH, 0.into());
    }
    Ok(outgoing)
}

fn is_event_stream(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE).map(|it| it.as_bytes().to_ascii_lowercase());
    response.status().is_success() && content_type.is_some_and(|it| it.starts_with(b"text/event-stream"))
}

fn capped(response: &mut Response, limit: usize) -> impl Stream<Item = Result<Bytes, Fault>> {
    stream::try_unfold((response, limit), move |(response, room)| async move {
        let Some(chunk) = response.chunk().await? else { return Ok(None) };
        let room =
            room.checked_sub(chunk.len()).ok_or(Fault::TooLarge { status: response.status().as_u16(), limit })?;
        Ok(Some((chunk, (response, room))))
    })
}

async fn whole(
    chunks: impl Stream<Item = Result<Bytes, Fault>>,
    most: usize,
    mut share: Option<&Share>,
) -> Result<(Vec<u8>, Option<OwnedSemaphorePermit>), Fault> {
    let (mut chunks, mut body, mut room) = (pin!(chunks), Vec::new(), None);
    while let Some(chunk) = chunks.next().await {
        body.extend_from_slice(&chunk?);
        if let Some(share) = share.take_if(|_| body.len() > LARGE_BYTES) {
            room = Box::pin(share.room_for_answer(most)).await;
        }
    }
    Ok((body, room))
}

/// The server may keep the stream open afterwards. Its notifications and its own requests are passed over.
async fn response_among_events(chunks: impl Stream<Item = Result<Bytes, Fault>>, id: u32) -> Result<Vec<u8>, Fault> {
    let mut events = pin!(SseStream::from_bytes_stream(chunks));
    while let Some(event) = events.next().await {
        let event = event.map_err(|error| match error {
            sse_stream::Error::Body(cause) => cause.downcast().map_or(Fault::BrokenStream, |fault| *fault),
            _ => Fault::BrokenStream,
        })?;
        let data = event.data.unwrap_or_default().into_bytes();
        if parse_answer(&data).is_some_and(|message| message["id"] == id && message.get("method").is_none()) {
            return Ok(data);
        }
    }
    Err(Fault::BrokenStream)
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source())
}

/// Not the error's own message, which quotes the address and the arguments in it.
pub(super) fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map_or_else(|| "no cause was given".into(), ToString::to_string)
}
