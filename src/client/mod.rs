//! The client of a gateway, for every command that talks to one.
//!
//! It tries again when that is safe, with the same bytes and the same key. Its doubt is as sticky as
//! the gateway's own: once a request may have arrived, no later failure is reported as "nothing was done".

pub mod logins;
mod request;

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use url::Url;
use writgate_domain::egress::is_loopback;
use writgate_engine::Error;

pub use self::request::{LONGEST_WAIT_SECONDS, Request};

use crate::failure::{Exit, Failure};
use crate::input;
use crate::settings::{self, DEFAULT_LISTEN};

/// Between tries: long enough for a replica to restart or be replaced.
const PAUSES_MS: [u64; 5] = [100, 300, 700, 1500, 2500];
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
/// Beyond the wait that was asked for. A read-only call lasts as long as its upstream takes: 30 s by default.
const ANSWER_PATIENCE: Duration = Duration::from_secs(40);
/// No try begins later than this after the first has had its wait.
const RETRY_PATIENCE: Duration = Duration::from_secs(45);
const UNREACHABLE: &str = "GATEWAY_UNREACHABLE";

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    credential: Option<HeaderValue>,
}

/// Why one try gave no result.
enum Miss {
    NotSent(String),
    /// The request may have arrived.
    Lost(String),
    Refused {
        status: u16,
        refusal: Box<Failure>,
        retry_after: Option<Duration>,
    },
}

impl Client {
    /// `WRITGATE_URL` with `WRITGATE_KEY`, or else with the token that `writgate login` saved for that address.
    pub fn from_environment() -> Result<Self> {
        let url = gateway_url()?;
        let token = match settings::get("WRITGATE_KEY") {
            Some(key) => Some(key),
            None => logins::token(&url)?,
        };
        let hint = "Set WRITGATE_KEY to a key, or sign in with `writgate login`.";
        let token =
            token.ok_or_else(|| Failure::new(Exit::Failed, "AUTH_REQUIRED", "There is no credential.", hint))?;
        Self::new(url)?.with_token(&token)
    }

    pub fn new(url: Url) -> Result<Self> {
        let http = sending_once(&url).user_agent(concat!("writgate-cli/", env!("CARGO_PKG_VERSION"))).build();
        Ok(Self { http: http.context("TLS cannot be set up")?, url, credential: None })
    }

    pub fn with_token(&self, token: &str) -> Result<Self> {
        let mut credential = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| Error::Setting("WRITGATE_KEY must be one line of ASCII text".into()))?;
        credential.set_sensitive(true);
        Ok(Self { credential: Some(credential), ..self.clone() })
    }

    /// The body of the gateway's answer. An envelope is a result whatever its outcome.
    pub async fn send(&self, request: &Request) -> Result<Value, Failure> {
        let last_start = Instant::now() + request.waits() + RETRY_PATIENCE;
        let (mut pauses, mut doubt) = (PAUSES_MS.map(Duration::from_millis).into_iter(), None);
        loop {
            let (failure, asked) = match self.try_once(request).await {
                Ok(body) => return Ok(body),
                Err(Miss::NotSent(cause)) => (self.unreachable(&cause), None),
                Err(Miss::Lost(cause)) => (doubt.insert(self.lost(&cause, request)).clone(), None),
                Err(Miss::Refused { status: 429, refusal, retry_after }) => (*refusal, retry_after),
                Err(Miss::Refused { status: 500.., refusal, retry_after }) => {
                    (doubt.insert(*refusal).clone(), retry_after)
                }
                // These come before the ledger is read, so they say nothing of an earlier try.
                Err(Miss::Refused { status, refusal, .. })
                    if matches!(status, 401 | 404) || refusal.code == UNREACHABLE || refusal.code == "FORBIDDEN" =>
                {
                    return Err(giving_up(doubt, *refusal));
                }
                Err(Miss::Refused { refusal, .. }) => return Err(*refusal),
            };
            let pause = pauses.next().map(|pause| pause.max(asked.unwrap_or_default()));
            match pause.filter(|pause| last_start.saturating_duration_since(Instant::now()) > *pause) {
                Some(pause) if request.is_repeatable || doubt.is_none() => sleep(pause).await,
                _ => return Err(giving_up(doubt, failure)),
            }
        }
    }

    async fn try_once(&self, request: &Request) -> Result<Value, Miss> {
        let mut outgoing = (self.http.request(request.method.clone(), request.address(&self.url)))
            .headers(request.headers.clone())
            .timeout(request.waits() + ANSWER_PATIENCE);
        if let Some(credential) = &self.credential {
            outgoing = outgoing.header(AUTHORIZATION, credential);
        }
        if let Some((content_type, body)) = &request.body {
            outgoing = outgoing.header(CONTENT_TYPE, *content_type).body(body.clone());
        }
        let broken = |error: reqwest::Error| {
            let miss = if error.is_connect() || error.is_builder() { Miss::NotSent } else { Miss::Lost };
            miss(anyhow::Error::new(error).root_cause().to_string())
        };
        let response = outgoing.send().await.map_err(broken)?;
        let status = response.status();
        let seconds = response.headers().get(RETRY_AFTER).and_then(|header| header.to_str().ok()?.parse().ok());
        let body: Value = serde_json::from_slice(&response.bytes().await.map_err(broken)?).unwrap_or_default();
        let retry_after = seconds.map(Duration::from_secs);
        let refused = |refusal| Miss::Refused { status: status.as_u16(), refusal: Box::new(refusal), retry_after };
        match (status.as_u16(), Failure::of_refusal(&body)) {
            (200..300 | 424, _) if body.is_object() => Ok(body),
            (200 | 400 | 404, _) if body["jsonrpc"].is_string() => Ok(body),
            (_, Some(refusal)) => Err(refused(refusal)),
            // Something in front of the gateway, which may have passed the request on.
            (200..300 | 408 | 499.., None) => Err(Miss::Lost(format!("something else answered {status}"))),
            _ => Err(refused(self.unreachable(&format!("something else answered {status}")))),
        }
    }

    fn unreachable(&self, cause: &str) -> Failure {
        let message = format!("The gateway at {} cannot be reached: {cause}.", self.url);
        let hint = "Check WRITGATE_URL, and that the gateway is running. Then run the same command again.";
        Failure::new(Exit::Failed, UNREACHABLE, message, hint)
    }

    fn lost(&self, cause: &str, request: &Request) -> Failure {
        let message = format!("The answer of the gateway at {} was lost: {cause}.", self.url);
        let (action, hint) = match request.is_repeatable {
            true => (
                "retry_same_key",
                "It may have been done. Run the same command again, with the same key if it has one.",
            ),
            false => ("look_up", "It may have been done. Find out before you ask again."),
        };
        let mut failure = Failure::new(Exit::Unknown, "GATEWAY_ANSWER_LOST", message, hint);
        failure.more.insert("next".into(), json!({"action": action, "message": hint, "after_ms": null}));
        failure
    }
}

/// A read that was not answered is unknown too: exit status 1 would pass for the operation's own `failed`.
fn giving_up(doubt: Option<Failure>, last: Failure) -> Failure {
    doubt.map_or(last, |doubt| Failure { exit: Exit::Unknown, ..doubt })
}

/// An HTTP client for an address that the user chose. It neither repeats a request nor follows a redirect.
#[expect(clippy::disallowed_methods, reason = "it reaches a gateway or a fixture, and no upstream of a tenant's")]
pub fn sending_once(to: &Url) -> reqwest::ClientBuilder {
    let builder = (reqwest::Client::builder().retry(reqwest::retry::never()))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_PATIENCE);
    let builder = if is_loopback(to) { builder.no_proxy() } else { builder };
    // Loading the system's authorities takes longer than the rest of a call.
    if to.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}

/// `WRITGATE_URL`, or where `writgate dev` listens.
pub fn gateway_url() -> Result<Url, Error> {
    let text = settings::get("WRITGATE_URL").unwrap_or_else(|| format!("http://{DEFAULT_LISTEN}"));
    input::address(&text).map_err(|fault| Error::Setting(format!("WRITGATE_URL is not usable: {fault}")))
}
