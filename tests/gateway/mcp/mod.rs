//! The Model Context Protocol, on both sides of the gateway.

mod bridge;
mod conformance;
mod import;
mod listing;
mod sdks;
mod server;
mod upstream;
mod upstreams;

use crate::support::*;

fn keyed(key: &str, mut arguments: Value) -> Value {
    arguments["idempotency_key"] = key.into();
    arguments
}

fn refusal(code: &str) -> Value {
    json!({"error": {"code": code}, "status": null})
}

/// `order`, which a rule approves, and `held`, which waits for a person.
async fn start_with_held() -> (Org, Shop) {
    let (org, shop) = start(&[]).await;
    org.register(&shop, &[reviewed(), json!({"id": "held"})]).await.is(200, json!({}));
    (org, shop)
}

impl Request {
    fn forwarded(self, to: reqwest::RequestBuilder) -> reqwest::RequestBuilder {
        self.headers.iter().fold(to, |to, (name, value)| to.header(name, value)).body(self.body)
    }
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        let header = |name: &str| Some((name.into(), answer.headers.get(name)?.to_str().unwrap().into()));
        let headers = ["content-type", "mcp-session-id"].into_iter().filter_map(header).collect();
        Self { status: answer.status, headers, body: answer.text.into() }
    }
}
