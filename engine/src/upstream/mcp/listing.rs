//! Asks an MCP server for its tools, for a person at the command line.

use std::time::Duration;

use reqwest::header::AUTHORIZATION;
use serde_json::{Value, json};
use tokio::time::Instant;
use url::Url;
use writgate_domain::evidence::Exchange;

use super::session::{Session, Unopened, request_id};
use crate::upstream::Credential;
use crate::upstream::clients::plain_client;
use crate::upstream::wire::Wire;

const PATIENCE: Duration = Duration::from_mins(1);
const MAX_PAGE_BYTES: usize = 16 << 20;
/// As many as an organisation can have.
const MAX_TOOLS: usize = 5000;

/// The address is the person's own choice on their own machine, so no egress filter applies.
pub async fn list_mcp_tools(url: &Url, token: Option<&str>) -> Result<Vec<Value>, String> {
    let wire = Wire {
        client: plain_client().build().map_err(|error| error.to_string())?,
        url: url.clone(),
        credential: token.map(|token| Credential::new(AUTHORIZATION, "Bearer ", token)).unwrap_or_default(),
        began: Instant::now(),
        timeout: PATIENCE,
        max_response_bytes: MAX_PAGE_BYTES,
        start_by: None,
        traceparent: None,
        share: None,
    };
    let session = Session::open(wire, &[], None).await.map_err(|unopened| match unopened {
        Unopened::TurnedAway(answer) => answer.in_brief(),
        Unopened::Failed(not_sent) => not_sent.reason,
    })?;
    let tools = all_pages(&session).await;
    if session.has_id() {
        session.close().await;
    }
    tools
}

async fn all_pages(session: &Session) -> Result<Vec<Value>, String> {
    let (mut tools, mut params) = (Vec::new(), json!({}));
    loop {
        let exchange = session.request(request_id(), "tools/list", params.to_string().as_bytes()).await;
        let answer = match exchange.map_err(|not_sent| not_sent.reason)? {
            Exchange::Answered(answer) => answer,
            Exchange::InDoubt { reason } | Exchange::NotSent { reason, .. } => return Err(reason),
        };
        let page = &answer.body["result"];
        tools.extend_from_slice(page["tools"].as_array().ok_or_else(|| answer.in_brief())?);
        match page["nextCursor"].as_str() {
            _ if tools.len() > MAX_TOOLS => return Err(format!("The server lists more than {MAX_TOOLS} tools.")),
            Some(cursor) if params["cursor"] == cursor => return Err("The server repeats a page of tools.".into()),
            Some(cursor) => params["cursor"] = cursor.into(),
            None => return Ok(tools),
        }
    }
}
