//! An upstream that keeps its own record of what it was sent and what it did.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::{Reply, Request, Value, json, merge, serve};

/// How one write is handled.
#[derive(Clone)]
pub enum Way {
    /// Saved, and no answer.
    Lose,
    /// Not saved, and no answer.
    Drop,
    /// Saved, and answered after [`Shop::release`].
    Hold,
    /// Not saved.
    Say(Reply),
}

type Route = Arc<dyn Fn(&Request) -> Option<Way> + Send + Sync>;

/// `POST /orders`, `GET /orders?reference=`, and `GET` or `DELETE /orders/ID`. It honours `Idempotency-Key`.
#[derive(Clone)]
pub struct Shop {
    pub url: String,
    books: Arc<Mutex<Books>>,
    released: CancellationToken,
}

#[derive(Default)]
struct Books {
    requests: Vec<Request>,
    orders: Vec<Value>,
    by_key: HashMap<String, Value>,
    script: VecDeque<Way>,
    routes: HashMap<String, Route>,
}

impl Shop {
    pub async fn start(tls: Option<TlsAcceptor>) -> Self {
        let mut shop = Self { url: String::new(), books: Arc::default(), released: CancellationToken::new() };
        let handler = shop.clone();
        shop.url = serve(tls, move |request| handler.clone().handle(request)).await;
        shop
    }

    /// For the next writes, one each.
    pub fn script(&self, ways: impl IntoIterator<Item = Way>) {
        self.books.lock().script.extend(ways);
    }

    pub fn clear_script(&self) {
        self.books.lock().script.clear();
    }

    /// Takes over a route such as `GET /orders`, whenever `route` gives a way.
    pub fn route(&self, name: &str, route: impl Fn(&Request) -> Option<Way> + Send + Sync + 'static) {
        self.books.lock().routes.insert(name.into(), Arc::new(route));
    }

    pub fn answer(&self, name: &str, reply: Reply) {
        self.route(name, move |_| Some(Way::Say(reply.clone())));
    }

    pub fn restore(&self, name: &str) {
        self.route(name, |_| None);
    }

    pub fn release(&self) {
        self.released.cancel();
    }

    pub fn requests(&self) -> Vec<Request> {
        self.books.lock().requests.clone()
    }

    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.method != "GET").collect()
    }

    pub fn orders(&self) -> Vec<Value> {
        self.books.lock().orders.clone()
    }

    async fn handle(self, request: Request) -> Option<Reply> {
        let (way, reply) = {
            let mut books = self.books.lock();
            books.requests.push(request.clone());
            let route = format!("{} {}", request.method, request.target.split('?').next()?);
            let routed = books.routes.get(&route).and_then(|route| route(&request));
            let way = routed.or_else(|| (request.method != "GET").then(|| books.script.pop_front())?);
            let reply = matches!(way, None | Some(Way::Lose | Way::Hold)).then(|| books.apply(&request));
            (way, reply)
        };
        match way {
            Some(Way::Say(said)) => Some(said),
            Some(Way::Lose | Way::Drop) => None,
            Some(Way::Hold) => {
                self.released.cancelled().await;
                reply
            }
            None => reply,
        }
    }

    /// The tool `order`, which a rule approves, with `changes` merged in.
    pub fn tool(&self, changes: &[Value]) -> Value {
        let inputs = json!({"customer": {"type": "string"}, "quantity": {"type": "integer"}, "lines": {}, "id": {}});
        let mut tool = json!({
            "id": "order",
            "upstream": "shop",
            "tool": {"description": "Places one order.", "input_schema": {"type": "object", "properties": inputs}},
            "request": {"method": "POST", "url": "/orders", "map": {"body": {"customer": "$.customer", "quantity": "$.quantity", "reference": marker()}}},
            "response": {"id_path": "$.id"},
            "behavior": {"effect": "side-effect", "confirmation": {"required": true, "auto_approve": true}},
        });
        changes.iter().for_each(|change| merge(&mut tool, change));
        tool
    }
}

impl Books {
    fn apply(&mut self, request: &Request) -> Reply {
        let id = request.target.strip_prefix("/orders/").and_then(|id| id.parse::<u64>().ok());
        match (request.method.as_str(), id.and_then(|id| self.orders.iter().rposition(|order| order["id"] == id))) {
            ("POST", _) => {
                let key =
                    request.headers.get("idempotency-key").cloned().unwrap_or_else(|| self.requests.len().to_string());
                let id = self.by_key.len() + 1;
                let saved = self.by_key.entry(key).or_insert_with(|| {
                    self.orders.push(request.json());
                    self.orders.last_mut().unwrap()["id"] = id.into();
                    self.orders.last().unwrap().clone()
                });
                Reply::new(201, saved.clone())
            }
            ("GET", Some(at)) => Reply::new(200, self.orders[at].clone()),
            ("DELETE", Some(at)) => Reply::new(204, self.orders.remove(at)),
            _ if id.is_some() => Reply::new(404, json!({"error": "no such order"})),
            _ => {
                let is_wanted = |order: &&Value| {
                    order["reference"].as_str().is_some_and(|reference| request.target.ends_with(reference))
                };
                Reply::new(
                    200,
                    json!({"orders": Vec::from_iter(self.orders.iter().filter(is_wanted)), "has_more": false}),
                )
            }
        }
    }
}

pub fn order() -> Value {
    json!({"customer": "ALFKI", "quantity": 2})
}

pub fn marker() -> Value {
    json!({"source": "operation", "path": "$.reference"})
}

pub fn reviewed() -> Value {
    json!({"behavior": {"confirmation": {"auto_approve": null}}})
}

pub fn with_key() -> Value {
    json!({"request": {"idempotency": {"header": "Idempotency-Key"}, "retry": {"attempts": 4, "backoff_ms": 10}}})
}

pub fn look_up() -> Value {
    json!({"behavior": {"reconcile": {
        "request": {"method": "GET", "url": "/orders", "map": {"query": {"reference": marker()}}},
        "items_path": "$.orders", "match": "item.reference == operation.reference", "id_path": "$.id", "every": "50ms",
    }}})
}
