//! An MCP server that keeps its own record, and misbehaves on request.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The older generation, with sessions and streams of events.
    Sessions,
    /// The older generation, with neither.
    Plain,
    Stateless,
}

/// How one request is handled.
pub enum Turn {
    /// Done, and no answer.
    Lose,
    /// Not done. These members follow the id.
    Rpc(Value),
    Http(Reply),
}

pub struct Books {
    pub kind: Kind,
    pub requests: Vec<Request>,
    pub orders: Vec<Value>,
    pub open_sessions: Vec<String>,
    /// What `tools/list` gives, one to a page.
    pub tools: Vec<Value>,
    /// Each is for the next request with that method, or to that tool.
    script: VecDeque<(&'static str, Turn)>,
}

/// Its tools are `create_order`, which honours `request_id`, and `find_orders`.
#[derive(Clone)]
pub struct Upstream {
    pub url: String,
    books: Arc<Mutex<Books>>,
}

impl Upstream {
    pub async fn start(kind: Kind) -> Self {
        let books =
            Books { kind, requests: vec![], orders: vec![], open_sessions: vec![], tools: vec![], script: [].into() };
        let books = Arc::new(Mutex::new(books));
        let handler = Arc::clone(&books);
        let url = serve(None, move |request| std::future::ready(handler.lock().handle(request))).await;
        Self { url: format!("{url}/mcp"), books }
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock()
    }

    pub fn script(&self, name: &'static str, turn: Turn) {
        self.books().script.push_back((name, turn));
    }

    pub fn writes(&self) -> Vec<Request> {
        self.books().requests.iter().filter(|it| it.json()["params"]["name"] == "create_order").cloned().collect()
    }
}

impl Books {
    fn handle(&mut self, request: Request) -> Option<Reply> {
        self.requests.push(request.clone());
        let message = request.json();
        let name = message["params"]["name"].as_str().or(message["method"].as_str()).unwrap_or_default();
        let session = request.headers.get("mcp-session-id");
        if !self.takes(&request, &message) {
            let error = match self.kind {
                Kind::Stateless => {
                    json!({"code": -32022, "message": "Unsupported", "data": {"supported": [STATELESS]}})
                }
                _ => json!({"code": -32600, "message": "Bad Request"}),
            };
            return Some(Reply::new(400, json!({"jsonrpc": "2.0", "id": null, "error": error})));
        }
        if message["id"].is_null() {
            self.open_sessions.retain(|open| request.method != "DELETE" || Some(open) != session);
            return Some(Reply { body: Vec::new(), ..Reply::new(202, Value::Null) });
        }
        let turn = self.script.iter().position(|(wanted, _)| *wanted == name).and_then(|at| self.script.remove(at));
        let mut answer = match turn.map(|(_, turn)| turn) {
            Some(Turn::Http(reply)) => return Some(reply),
            Some(Turn::Rpc(members)) => members,
            Some(Turn::Lose) => return Some(self.apply(name, &message["params"])).and(None),
            None => json!({"result": self.apply(name, &message["params"])}),
        };
        merge(&mut answer, &json!({"jsonrpc": "2.0", "id": message["id"]}));
        if self.kind != Kind::Sessions {
            return Some(Reply::new(200, answer));
        }
        // The server's own request has the same id, and is not the answer.
        let ping = json!({"jsonrpc": "2.0", "id": message["id"], "method": "ping"});
        let events =
            format!("id: 0\r\ndata:\r\n\r\n: a comment\r\n\r\ndata: {ping}\n\nevent: message\ndata: {answer}\n\n");
        let reply =
            Reply { status: 200, headers: Vec::new(), body: events.into() }.with("content-type", "text/event-stream");
        if name == "initialize" {
            self.open_sessions.push(format!("session-{}", self.requests.len()));
        }
        Some(reply.with("mcp-session-id", session.or(self.open_sessions.last())?))
    }

    fn takes(&self, request: &Request, message: &Value) -> bool {
        let header = |name| request.headers.get(name).map(String::as_str);
        match self.kind {
            Kind::Stateless => {
                header("mcp-protocol-version") == Some(STATELESS)
                    && message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == STATELESS
                    && (header("mcp-method"), header("mcp-name"))
                        == (message["method"].as_str(), message["params"]["name"].as_str())
            }
            _ if message["method"] == "initialize" => true,
            _ if header("mcp-protocol-version") != Some(HANDSHAKE) => false,
            Kind::Plain => true,
            Kind::Sessions => self.open_sessions.iter().any(|open| header("mcp-session-id") == Some(open)),
        }
    }

    fn apply(&mut self, name: &str, params: &Value) -> Value {
        let arguments = &params["arguments"];
        match name {
            "server/discover" => json!({"supportedVersions": [STATELESS]}),
            "initialize" => json!({"protocolVersion": HANDSHAKE}),
            "tools/list" => {
                let page = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
                json!({"tools": [self.tools[page]], "nextCursor": (page + 1 < self.tools.len()).then(|| (page + 1).to_string())})
            }
            "create_order" => {
                let key = arguments.get("request_id");
                let known = self.orders.iter().position(|order| key.is_some() && order.get("request_id") == key);
                let at = known.unwrap_or_else(|| {
                    self.orders.push(arguments.clone());
                    self.orders.len() - 1
                });
                self.orders[at]["id"] = (at + 1).into();
                json!({"content": [], "structuredContent": self.orders[at]})
            }
            _ => {
                let found = Vec::from_iter(self.orders.iter().filter(|it| it["reference"] == arguments["reference"]));
                json!({"content": [{"type": "text", "text": json!({"orders": found}).to_string()}]})
            }
        }
    }
}
