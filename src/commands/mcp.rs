//! `writgate mcp`: carries MCP between a client on stdio and a gateway.
//!
//! A request goes on as the bytes that came, so the gateway alone judges it.

use std::collections::HashMap;
use std::io::{BufRead, Read, stdin};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use writgate_domain::json::without_bom;
use writgate_domain::mcp::{
    ACCEPT, INTERNAL_ERROR, METHOD_HEADER, NAME_HEADER, PARSE_ERROR, REVISION_HEADER, REVISION_MEMBER, header_value,
};
use writgate_domain::tool::OWN_PREFIX;

use crate::client::{Client, LONGEST_WAIT_SECONDS, Request};
use crate::output::print_file;

/// Far more than a gateway takes, so that it is the one to refuse, under the request's own id.
const MAX_LINE_BYTES: usize = 64 << 20;
const MAX_IN_FLIGHT: usize = 256;

/// What the bridge needs to know of a message.
#[derive(Deserialize)]
struct Message {
    id: Option<Value>,
    method: Option<String>,
    params: Option<Params>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    name: Value,
    #[serde(rename = "_meta")]
    meta: Value,
    request_id: Value,
}

#[derive(Clone)]
struct Bridge {
    client: Client,
    /// What `initialize` agreed on. Over HTTP, each later request must name it.
    revision: Arc<OnceLock<String>>,
}

pub async fn run() -> Result<()> {
    let bridge = Bridge { client: Client::from_environment()?, revision: Arc::default() };
    let mut lines = read_lines();
    let (mut in_flight, mut by_id) = (JoinSet::new(), HashMap::<String, AbortHandle>::new());
    loop {
        tokio::select! {
            Some(line) = lines.recv(), if in_flight.len() < MAX_IN_FLIGHT => {
                let line = line?;
                match serde_json::from_slice(without_bom(&line)) {
                    Ok(Message { id: Some(id), method: Some(method), params }) => {
                        let name = id.to_string();
                        by_id.insert(name, in_flight.spawn(bridge.clone().carry(id, method, params.unwrap_or_default(), line)));
                    }
                    // Only the wait ends. A write that the gateway has taken goes on.
                    Ok(Message { method: Some(method), params: Some(params), .. }) if method == "notifications/cancelled" => {
                        by_id.remove(&params.request_id.to_string()).inspect(|task| task.abort());
                    }
                    // The gateway keeps no state for a notification to change, and asks nothing.
                    Ok(_) => {}
                    Err(fault) => write(&error(&Value::Null, PARSE_ERROR, format!("The line is no JSON-RPC message: {fault}.")))?,
                }
            }
            Some(ended) = in_flight.join_next() => {
                by_id.retain(|_, task| !task.is_finished());
                ended.map_or(Ok(()), |answer| write(&answer))?;
            }
            else => return Ok(()),
        }
    }
}

impl Bridge {
    async fn carry(self, id: Value, method: String, params: Params, line: Vec<u8>) -> Value {
        let (name, revision) = (params.name.as_str(), params.meta[REVISION_MEMBER].as_str());
        let agreed = self.revision.get().filter(|_| method != "initialize").map(String::as_str);
        let mut request = Request::new(Method::POST, &["mcp"])
            .body("application/json", line)
            .header("accept", Some(ACCEPT))
            .header(REVISION_HEADER, revision.or(agreed))
            .header(METHOD_HEADER, Some(&method))
            .header(NAME_HEADER, name.map(header_value).as_deref());
        // A write has its key. A second select, cancel or escalation would be refused for the first one's work.
        request = match name.and_then(|name| name.strip_prefix(OWN_PREFIX)) {
            Some("get_operation") => request.repeatable().wait(LONGEST_WAIT_SECONDS),
            Some(_) => request,
            None => request.repeatable(),
        };
        match self.client.send(&request).await {
            Ok(mut answer) => {
                if let Some(agreed) = answer["result"]["protocolVersion"].as_str() {
                    self.revision.get_or_init(|| agreed.to_owned());
                }
                // An answer to a message that the gateway could not read has none.
                answer["id"] = id;
                answer
            }
            Err(failure) => {
                let mut answer = error(&id, INTERNAL_ERROR, format!("{} {}", failure.message, failure.hint));
                answer["error"]["data"] = json!(failure);
                answer
            }
        }
    }
}

fn error(id: &Value, code: i64, message: String) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

fn write(message: &Value) -> Result<()> {
    print_file(&format!("{message}\n")).context("cannot write to the client")
}

/// On a thread of its own, since a read of the standard input cannot be cancelled.
fn read_lines() -> mpsc::Receiver<Result<Vec<u8>>> {
    fn next() -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        let length = stdin().lock().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line)?;
        ensure!(length < MAX_LINE_BYTES, "a message is longer than {} MiB", MAX_LINE_BYTES >> 20);
        Ok((length > 0).then_some(line))
    }
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        let lines = std::iter::from_fn(|| next().transpose());
        let is_blank = |line: &Result<Vec<u8>>| line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty());
        lines.filter(|line| !is_blank(line)).try_for_each(|line| sender.blocking_send(line))
    });
    receiver
}
