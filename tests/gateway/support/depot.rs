//! An upstream for runs of many writes, with a tool of each kind. It reports to a [`Witness`], and keeps no requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::sleep;

use super::{Reply, Request, Value, Witness, json, look_up, merge, reviewed, serve, text, with_key};

/// How one request is handled.
pub enum Handling {
    /// Applied, and answered after this long.
    Answer(Duration),
    /// Neither applied nor answered.
    Drop,
    /// Applied, and not answered.
    Lose,
    /// Not answered, and applied after this long.
    Late(Duration),
    /// Not applied, and answered with this status.
    Refuse(u16),
    /// Applied, and answered with 502.
    Garble,
}

#[derive(Clone, Default)]
pub struct Depot {
    pub url: String,
    witness: Arc<Mutex<Witness>>,
    index: Arc<Mutex<Index>>,
}

#[derive(Default)]
struct Index {
    by_key: HashMap<String, usize>,
    by_reference: HashMap<String, Vec<usize>>,
}

impl Depot {
    pub async fn start(choose: impl Fn(&Request) -> Handling + Clone + Send + 'static) -> Self {
        let depot = Self::default();
        let handler = depot.clone();
        Self { url: serve(None, move |request| handler.clone().handle(choose(&request), request)).await, ..depot }
    }

    pub fn witness(&self) -> MutexGuard<'_, Witness> {
        self.witness.lock()
    }

    async fn handle(self, handling: Handling, request: Request) -> Option<Reply> {
        if request.method == "POST" && request.target != "/hook" {
            self.witness().sees_send(&request.json());
        }
        match handling {
            Handling::Answer(delay) => {
                let reply = self.apply(&request);
                if !delay.is_zero() {
                    sleep(delay).await;
                }
                return Some(reply);
            }
            Handling::Drop => {}
            Handling::Lose => drop(self.apply(&request)),
            Handling::Late(delay) => drop(tokio::spawn(async move {
                sleep(delay).await;
                self.apply(&request)
            })),
            Handling::Refuse(status) => return Some(Reply::new(status, json!({"error": "no"}))),
            Handling::Garble => return Some(Reply { status: 502, ..self.apply(&request) }),
        }
        None
    }

    fn apply(&self, request: &Request) -> Reply {
        let (mut witness, mut index) = (self.witness(), self.index.lock());
        if let Some(reference) = request.target.strip_prefix("/orders?reference=") {
            let found = index.by_reference.get(reference).into_iter().flatten().map(|id| &witness.records[*id]);
            return Reply::new(200, json!({"orders": Vec::from_iter(found), "has_more": false}));
        }
        if let Some(id) = request.target.strip_prefix("/orders/") {
            return Reply::new(200, witness.records[id.parse::<usize>().unwrap()].clone());
        }
        let (body, key) = (request.json(), request.headers.get("idempotency-key"));
        if request.target == "/hook" {
            witness.hears_webhook(&request.headers["webhook-id"], &body);
            return Reply::new(204, Value::Null);
        }
        let id = key.and_then(|key| index.by_key.get(key).copied()).unwrap_or_else(|| {
            let (reference, id) = (text(&body["reference"]), witness.sees_effect(body));
            index.by_reference.entry(reference).or_default().push(id);
            index.by_key.extend(key.map(|key| (key.clone(), id)));
            id
        });
        match &request.target[..] {
            "/jobs" => Reply::new(202, json!({})).with("location", &format!("/orders/{id}")),
            _ => Reply::new(201, witness.records[id].clone()),
        }
    }

    /// A tool file, with `change` merged into each tool. Every request says which `edition` of it was used.
    pub fn tools(&self, edition: u64, change: &Value) -> Value {
        let read_back = json!({"method": "GET", "url": "/orders/{id}", "map": {"path": {"id": {"source": "response", "path": "$.body.id"}}}});
        let verify = json!({"behavior": {"verify": {"request": read_back, "expect": "body.intent == args.intent", "every": "50ms"}}});
        let poll = json!({"location_header": "Location", "rules": [{"when": "status == 200", "outcome": "saved"}], "id_path": "$.id", "every": "20ms"});
        let bulk = json!({
            "request": {"map": {"body": {"intent": {"source": "item", "path": "$.intent"}}}},
            "behavior": {"bulk": {"items_path": "$.lines", "key_path": "$.intent", "mode": "each"}},
        });
        let absence =
            json!({"behavior": {"reconcile": {"absence": {"after": "2s", "complete_when": "!body.has_more"}}}});
        let kinds = [
            ("neither", vec![]),
            ("keyed", vec![with_key()]),
            ("looked_up", vec![look_up()]),
            ("with_absence", vec![look_up(), absence]),
            ("reviewed", vec![reviewed()]),
            ("verified", vec![with_key(), verify]),
            ("polled", vec![with_key(), json!({"request": {"url": "/jobs"}, "behavior": {"poll": poll}})]),
            ("bulk", vec![with_key(), bulk]),
            ("budgeted", vec![with_key(), json!({"vars": {"cost": "$.cost"}})]),
        ];
        let tools = kinds.map(|(id, changes)| {
            let mut tool = tool(id, edition);
            changes.iter().chain([change]).for_each(|change| merge(&mut tool, change));
            tool
        });
        json!({"upstreams": {"depot": {"base_url": self.url}}, "tools": tools})
    }

    /// Whether the tool has an upstream key or a look-up.
    pub fn can_end_doubt(tool: &str) -> bool {
        !matches!(tool, "neither" | "reviewed")
    }

    /// The body of a call that means `intent`, made once `known_edition` of the tools had been applied.
    pub fn call(intent: &str, known_edition: u64) -> Value {
        let lines = ["a", "b"].map(|line| json!({"intent": format!("{intent}/{line}")}));
        json!({"arguments": {"intent": intent, "lines": lines, "cost": 1, "known_edition": known_edition}})
    }

    pub fn budget(limit: usize) -> Value {
        let budget = json!({"sum": "vars.cost", "limit": limit, "per": "24h", "over": "deny"});
        json!({"policies": [{"name": "cap", "tools": ["budgeted"], "budget": budget}]})
    }

    /// It needs the secret `HOOK`.
    pub fn webhook(&self) -> Value {
        let url = format!("{}/hook", self.url);
        json!({"notifications": [{"type": "webhook", "url": url, "secret": "HOOK", "events": ["operation.settled"]}]})
    }
}

fn tool(id: &str, edition: u64) -> Value {
    let of_operation = |path| json!({"source": "operation", "path": path});
    let body = json!({
        "tool": id, "edition": edition, "known_edition": "$.known_edition", "intent": "$.intent",
        "operation": of_operation("$.id"), "reference": of_operation("$.reference"),
    });
    let inputs = json!({"intent": {}, "lines": {}, "cost": {}, "known_edition": {}});
    json!({
        "id": id,
        "upstream": "depot",
        "tool": {"description": "Places one order.", "input_schema": {"type": "object", "properties": inputs}},
        "request": {"method": "POST", "url": "/orders", "map": {"body": body}},
        "response": {"id_path": "$.id"},
        "behavior": {
            "effect": "side-effect",
            "confirmation": {"required": true, "auto_approve": true, "preview": {"edition": edition}},
        },
    })
}
