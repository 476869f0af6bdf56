//! An organisation with an operation in every state. It stays so for as long as no worker runs.
//!
//! Each write has its key as its `customer`, by which the upstream's record is read. Every window
//! is as long as it can be, so that a saved copy means the same on any later day.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::support::*;

pub const FOR_EVER: &str = "36500d";
pub const SHOP_SECRET: &str = "a sample credential of the shop";
pub const USER_TOKEN: &str = "a-sample-token-of-the-end-user";
pub const ATTACHED: &[u8] = b"\x00\xff the lines of the order";

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
    pub envelope: Value,
}

pub struct Scene {
    pub org: Org,
    pub host_key: String,
    /// By their keys.
    pub calls: BTreeMap<String, Call>,
}

fn tools(shop: &Shop, smtp: &Smtp) -> Vec<Value> {
    let windows =
        json!({"behavior": {"idempotency": {"window": FOR_EVER}, "confirmation": {"review_within": FOR_EVER}}});
    let secret = json!({"request": {"auth": {"type": "bearer", "secret": "SHOP"}, "allow_insecure_http": true, "timeout_ms": 120_000}});
    let tool = |id: &str, changes: &[Value]| {
        shop.tool(&[&[json!({"id": id}), windows.clone(), secret.clone()], changes].concat())
    };
    let get = |url: &str| json!({"method": "GET", "url": url});
    let mut keyed = with_key();
    merge(&mut keyed, &json!({"request": {"idempotency": {"window": FOR_EVER}}}));
    let mut found = look_up();
    let absence = json!({"after": "0s", "complete_when": "!body.has_more"});
    merge(&mut found, &json!({"behavior": {"reconcile": {"absence": absence, "escalate_after": "1s"}}}));
    let poll = json!({"location_header": "Location", "rules": [{"when": "body.done", "outcome": "saved"}], "id_path": "$.id", "every": "20ms"});
    let verify = |url| json!({"behavior": {"verify": {"request": get(url), "expect": "body.done", "every": "20ms"}}});
    let select = json!({"items_path": "$.slots", "id_path": "$.id", "label_path": "$.id"});
    let bulk = json!({"items_path": "$.lines", "key_path": "$.sku", "mode": "each"});
    vec![
        tool("order", &[found.clone()]),
        tool("blind", &[]),
        tool("keyed", &[keyed.clone()]),
        tool("reviewed", &[reviewed(), keyed, found.clone()]),
        tool("paused", &[reviewed(), found.clone()]),
        tool("hurried", &[reviewed(), json!({"behavior": {"confirmation": {"review_within": "1s", "ttl_ms": 1000}}})]),
        tool("hosted", &[reviewed(), json!({"request": {"auth": {"type": "session", "secret": null}}})]),
        tool("polled", &[json!({"behavior": {"poll": poll}})]),
        tool("verified", &[verify("/stored")]),
        tool("slowly_verified", &[verify("/slow")]),
        tool("targeted", &[json!({"behavior": {"target": {"request": get("/slow"), "id_path": "$.id"}}})]),
        tool(
            "booked",
            &[found.clone(), json!({"depends_on": [{"tool": "slots", "select": select, "map": {"$.id": "$.id"}}]})],
        ),
        tool(
            "slots",
            &[json!({"behavior": null, "response": null, "request": {"method": "GET", "url": "/slots", "map": null}})],
        ),
        tool(
            "bulk",
            &[
                reviewed(),
                found,
                json!({"request": {"map": {"body": {"customer": {"source": "item", "path": "$.sku"}}}}, "behavior": {"bulk": bulk}}),
            ],
        ),
        smtp.tool(windows),
    ]
}

/// Gives the reads of a scene the answers that let its operations go on.
pub fn open_for_reads(shop: &Shop) {
    for path in ["job", "stored", "slow"] {
        shop.answer(&format!("GET /{path}"), Reply::new(200, json!({"id": 900, "done": true})));
    }
    shop.answer("GET /slots", Reply::new(200, json!({"slots": [{"id": "early"}, {"id": "late"}]})));
}

/// How many orders the shop has made for each customer.
pub fn tally(shop: &Shop) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    shop.orders().iter().for_each(|order| *counts.entry(order["customer"].as_str().unwrap().into()).or_default() += 1);
    counts
}

impl Scene {
    pub async fn set(stack: &Stack, shop: &Shop, smtp: &Smtp) -> Self {
        let org = Org::create(stack).await;
        org.put_secret("SHOP", SHOP_SECRET).await;
        org.put("tools", json!({"upstreams": {"shop": {"base_url": shop.url}}, "tools": tools(shop, smtp)}))
            .await
            .is(200, json!({}));
        let budget = json!({"name": "daily", "tools": ["order", "reviewed"], "budget": {"sum": "args.quantity", "limit": 100, "per": "24h", "over": "deny"}});
        org.put("policies", json!({"policies": [budget]})).await.is(200, json!({}));
        org.member("reviewer", "finance").await;
        let host_key = org.new_key(json!({"name": "chat", "role": "host"})).await.string("/key");
        open_for_reads(shop);
        shop.answer("GET /stored", Reply::new(503, json!({})));
        shop.route("GET /slow", |_| Some(Way::Hold));

        let mut scene = Self { org, host_key, calls: BTreeMap::new() };
        scene.settle_some(shop).await;
        scene.leave_some_waiting().await;
        scene.leave_some_under_way(shop).await;
        for key in Vec::from_iter(scene.calls.keys().cloned()) {
            let envelope = scene.read(&key).await.body;
            scene.calls.get_mut(&key).unwrap().envelope = envelope;
        }
        scene
    }

    async fn settle_some(&mut self, shop: &Shop) {
        self.order("hurried", "expired", "confirmation_requested").await;
        self.order("order", "saved", "settled").await;
        shop.script([Way::Say(Reply::new(422, json!({"error": "no such customer"})))]);
        self.order("order", "failed", "settled").await;
        let held = self.order("reviewed", "rejected", "confirmation_requested").await;
        self.org.decide(&held, "reject", json!({"reason": "Too many."})).await.is(200, json!({}));
        let held = self.order("reviewed", "cancelled", "confirmation_requested").await;
        self.org.act(&held, "cancel", json!({})).await.is(200, json!({}));
        let held = self.call("mail", "mailed", letter(json!({"subject": "mailed"})), "confirmation_requested").await;
        self.org.confirm(&held).await.is(200, json!({"report": "Sent"}));
        self.order("verified", "unverified", "read").await;
        let expired = self.read("expired").await;
        eventually("expiry", async || self.org.act(&expired, "refresh", json!({})).await["status"] == "expired").await;
    }

    async fn leave_some_waiting(&mut self) {
        for key in ["review", "edited", "unreviewed"] {
            self.order("reviewed", key, "confirmation_requested").await;
        }
        self.order("booked", "selecting", "selection_requested").await;
        let lines = json!({"lines": [{"sku": "bulk-1"}, {"sku": "bulk-2"}]});
        self.call("bulk", "bulk", lines, "confirmation_requested").await;
        let with_file = letter(json!({"subject": "letter", "attachments": [attachment("lines.bin", ATTACHED)]}));
        self.call("mail", "letter", with_file, "confirmation_requested").await;
        self.call("mail", "draft", letter(json!({"subject": "draft", "action": "draft"})), "drafted").await;
        self.order("hosted", "hosted", "confirmation_requested").await;

        let held = self.order("paused", "paused", "confirmation_requested").await;
        self.org.put("pause", json!({"paused": true, "tool": "paused"})).await.is(200, json!({}));
        let confirm =
            self.org.request("POST", &format!("/v1/confirmations/{}/confirm", held.string("/confirmation/id")));
        Answer::of(confirm.bearer_auth(&self.org.reviewer).header("prefer", "wait=0").body("{}"))
            .await
            .is(200, json!({}));
    }

    async fn leave_some_under_way(&mut self, shop: &Shop) {
        for (tool, key, way, last_event) in [
            ("order", "queued", Way::Say(Reply::new(429, json!({}))), "not_applied"),
            ("keyed", "in_doubt", Way::Drop, "in_doubt"),
            ("blind", "escalated", Way::Lose, "escalated"),
            ("polled", "accepted", Way::Say(Reply::new(202, json!({})).with("location", "/job")), "accepted"),
            ("order", "sending", Way::Hold, "sent"),
        ] {
            shop.script([way]);
            self.order(tool, key, last_event).await;
        }
        eventually("the held write", async || tally(shop).contains_key("sending")).await;
        self.order("slowly_verified", "verifying", "written").await;
        self.order("targeted", "preparing", "read").await;
    }

    async fn order(&mut self, tool: &str, key: &str, last_event: &str) -> Answer {
        self.call(tool, key, json!({"customer": key, "quantity": 1}), last_event).await
    }

    async fn call(&mut self, tool: &str, key: &str, arguments: Value, last_event: &str) -> Answer {
        self.calls.insert(key.into(), Call { tool: tool.into(), arguments, envelope: Value::Null });
        let called = self.replay(key).await;
        assert!(called["id"].is_string(), "{key}: {}", called.text);
        self.calls.get_mut(key).unwrap().envelope = called.body.clone();
        eventually(key, async || self.overseer().trail(&called).await.contains(last_event)).await;
        self.read(key).await
    }

    /// Makes the call of this key again, without waiting.
    pub async fn replay(&self, key: &str) -> Answer {
        let Call { tool, arguments, .. } = &self.calls[key];
        let mut caller = self.org.clone();
        if tool == "hosted" {
            // Only the first token brings the user's own, so that it is the stored one that gets used.
            let auth = self.calls[key].envelope.is_null().then(|| json!({"token": USER_TOKEN}));
            let token = json!({"subject": "user-1", "session": "chat-1", "auth": auth});
            caller.agent = caller.send("POST", "/v1/tokens", &self.host_key, token).await.string("/token");
        }
        Answer::of(caller.call_request(tool, key, 0).body(json!({"arguments": arguments}).to_string())).await
    }

    /// Sees every subject's operations.
    pub fn overseer(&self) -> Org {
        self.org.as_agent(&self.org.admin)
    }

    pub async fn read(&self, key: &str) -> Answer {
        let id = self.calls[key].envelope["id"].as_str().unwrap();
        self.overseer().get(&format!("/v1/operations/{id}")).await.is(200, json!({}))
    }

    pub async fn until(&self, key: &str, wanted: Value) {
        eventually(&format!("{key} to be {wanted}"), async || self.read(key).await.has(&wanted)).await;
    }

    /// Does what the people would, and leaves the rest to a worker.
    pub async fn carry_on(&self) {
        let org = &self.org;
        let refreshed = async |key| org.act(&self.read(key).await, "refresh", json!({})).await.is(200, json!({}));
        for key in ["review", "bulk", "letter", "draft", "hosted"] {
            org.confirm(&refreshed(key).await).await.is(200, json!({}));
        }
        let edit = json!({"arguments": {"customer": "edited", "quantity": 2}});
        org.confirm(&org.decide(&refreshed("edited").await, "edit", edit).await).await.is(200, json!({}));
        let offered = refreshed("selecting").await;
        let choice = json!({"selection_id": offered["selection"]["id"], "choice": "late"});
        org.act(&offered, "select", choice).await.is(200, json!({}));
        org.put("pause", json!({"paused": false, "tool": "paused"})).await.is(200, json!({}));
    }

    /// Waits for all that [`Scene::carry_on`] and a worker can finish.
    pub async fn until_carried_out(&self) {
        for (key, call) in &self.calls {
            if call.envelope["outcome"] != "failed" && !["escalated", "unreviewed"].contains(&key.as_str()) {
                self.until(key, json!({"outcome": "saved"})).await;
            }
        }
    }

    /// Every operation's page opens.
    pub async fn check_pages(&self) {
        let session = Session::of(&self.org, &self.org.reviewer).await;
        for (key, call) in &self.calls {
            let page = session.send("GET", &format!("/operations/{}", call.envelope["id"].as_str().unwrap()), "").await;
            assert_eq!(page.status, 200, "{key}");
        }
    }
}
