//! `/mcp`: the Model Context Protocol over streamable HTTP, with no sessions.
//!
//! The SDK speaks the protocol. It is given neither the credential nor a call's arguments, which are
//! read as they are over HTTP.

mod built_in;
mod described;
mod frame;
mod listing;
mod results;
mod server;

use std::sync::Arc;

use actix_web::http::StatusCode;
use actix_web::http::header::{CONTENT_TYPE, HOST, ORIGIN};
use actix_web::web::{Bytes, Data};
use actix_web::{HttpRequest, HttpResponse};
use http_body_util::{BodyExt, Full};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use url::Url;
use writgate_domain::egress::is_loopback;
use writgate_domain::mcp::{ACCEPT, INVALID_REQUEST, PARSE_ERROR};
use writgate_domain::refusal::Refusal;
use writgate_engine::Engine;
use writgate_engine::access::MayCall;

pub use self::built_in::BuiltIn;

use self::described::{Exchange, Message};
use self::frame::Frame;
use self::server::Server;
use crate::answer::{Answer, Reply};
use crate::extract::{Auth, Body, Traceparent};
use crate::openapi::JSON;

pub async fn serve(
    engine: Data<Engine>,
    Auth(agent): Auth<MayCall>,
    request: HttpRequest,
    body: Body<Message>,
) -> Answer<Exchange> {
    let body = body.of_call(&agent, None).await?;
    let Frame { message, arguments } = match agent.compute(body.len(), move || Ok(Frame::read(&body))).await? {
        Ok(frame) => frame,
        Err(refusal) => return Ok(unreadable(StatusCode::BAD_REQUEST, PARSE_ERROR, &refusal.detail)),
    };
    let origins = if request.headers().contains_key(ORIGIN) { own_origins(engine.public_url()) } else { Vec::new() };
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        // A gateway has many names inside a cluster, and a page that rebinds one still has no credential.
        .disable_allowed_hosts()
        .with_allowed_origins(origins)
        .enforce_origin_validation();
    let server = Server {
        engine: engine.into_inner(),
        agent: (*agent).clone(),
        arguments: Arc::new(arguments.into()),
        traceparent: Traceparent::of(&request),
        span: tracing::Span::current(),
    };
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);

    let (head, body) = service.handle(for_the_sdk(&request, message)?).await.into_parts();
    let Ok(body) = body.collect().await;
    let (status, body) = (StatusCode::from_u16(head.status.as_u16()).unwrap_or(StatusCode::OK), body.to_bytes());
    // What the SDK turns away before the protocol begins, it answers in bare words with no media type.
    if !status.is_success() && head.headers.get("content-type").is_none_or(|it| it != JSON) {
        return Ok(unreadable(status, INVALID_REQUEST, &String::from_utf8_lossy(&body)));
    }
    let mut response = HttpResponse::build(status);
    for (name, value) in &head.headers {
        response.append_header((name.as_str(), value.as_bytes()));
    }
    Ok(Reply::rendered(response.insert_header(("cache-control", "no-store")).body(body)))
}

/// A JSON-RPC error for a message whose id is not known.
fn unreadable(status: StatusCode, code: i64, message: &str) -> Reply<Exchange> {
    let error = json!({"jsonrpc": "2.0", "id": null, "error": {"code": code, "message": message}});
    Reply::rendered(HttpResponse::build(status).json(error))
}

fn for_the_sdk(request: &HttpRequest, message: Bytes) -> Result<http::Request<Full<Bytes>>, Refusal> {
    // Every answer is JSON, so a client need not say that it takes streams too.
    let mut passed = http::Request::post("http://gateway/mcp").header("accept", ACCEPT);
    for (name, value) in request.headers() {
        if name.as_str().starts_with("mcp-") || [CONTENT_TYPE, HOST, ORIGIN].contains(name) {
            passed = passed.header(name.as_str(), value.as_bytes());
        }
    }
    passed.body(Full::new(message)).map_err(|error| Refusal::invalid_input(format!("A header is not valid: {error}.")))
}

/// The pages that may call: the gateway's own, and for a gateway on loopback, any on this machine.
fn own_origins(public_url: &str) -> Vec<String> {
    let Ok(url) = Url::parse(public_url) else { return Vec::new() };
    let local = ["localhost", "127.0.0.1", "[::1]"].into_iter().filter(|_| is_loopback(&url));
    let own =
        url.host_str().zip(url.port_or_known_default()).map(|(host, port)| format!("{}://{host}:{port}", url.scheme()));
    local.map(|host| format!("http://{host}:*")).chain(own).collect()
}
