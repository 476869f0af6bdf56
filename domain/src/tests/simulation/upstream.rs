//! A shop that alone knows what was written. Each secret is another account, with its own keys and numbers.

use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};

use super::history::Weather;
use super::tools::{Kind, LookUp, Shape, known_sku};
use crate::id::OperationId;
use crate::prepare::Request;
use crate::time::Timestamp;

/// What clocks may differ by, together.
pub const SKEW: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub location: Option<String>,
    pub body: Value,
}

pub struct Order {
    pub id: String,
    pub sku: &'static str,
    /// Whose request it was: for a native bulk write, the parent's.
    pub operation: OperationId,
    /// In the future while its job is running.
    pub at: Timestamp,
    account: i64,
    reference: Value,
    visible_at: Timestamp,
}

struct KnownKey {
    name: (i64, String),
    until: Timestamp,
    body: Bytes,
    reply: Reply,
}

struct Job {
    account: i64,
    ends_at: Timestamp,
    order: Option<String>,
}

pub struct Upstream {
    shape: Shape,
    /// How long after its timeout a request may still land.
    pub lateness: Duration,
    /// The most that a job takes, and that a read lags.
    slowness: Duration,
    pub orders: Vec<Order>,
    keys: Vec<KnownKey>,
    jobs: Vec<Job>,
    stock: u32,
}

fn reply(status: u16, body: Value) -> Reply {
    Reply { status, location: None, body }
}

impl Upstream {
    pub fn new(shape: Shape, weather: &Weather) -> Self {
        // With the timeout, a job and a lagging read, these just fit in `absence.after`.
        let is_prompt = shape.look_up == LookUp::WithAbsence || weather.dice.percent(50);
        let (lateness, slowness) = if is_prompt { (weather.dice.pick(&[0, 30]), 10) } else { (120, 120) };
        let [lateness, slowness] = [lateness, slowness].map(Duration::from_secs);
        Self { shape, lateness, slowness, orders: Vec::new(), keys: Vec::new(), jobs: Vec::new(), stock: 0 }
    }

    pub fn write(&mut self, account: i64, request: &Request, weather: &mut Weather) -> Reply {
        if weather.strikes("write refused", 2) {
            return reply(weather.dice.pick(&[400, 401, 409, 429, 429, 429, 503]), json!({"error": "not now"}));
        }
        let key = request.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("idempotency-key"));
        let name = key.map(|(_, key)| (account, key.clone()));
        if let Some(known) = self.keys.iter().rfind(|known| Some(&known.name) == name.as_ref()) {
            assert_eq!(known.body, request.body, "one upstream key came with two bodies");
            if weather.now < known.until {
                return known.reply.clone();
            }
        }
        let done = self.apply(account, &serde_json::from_slice(&request.body).unwrap(), weather);
        self.keys.extend(name.zip(self.shape.key_window).map(|(name, window)| KnownKey {
            name,
            until: weather.now + window + self.lateness + SKEW,
            body: request.body.clone(),
            reply: done.clone(),
        }));
        match weather.strikes("error after a write", 1) {
            true => reply(weather.dice.pick(&[200, 408, 500, 502]), json!({"error": "sorry"})),
            false => done,
        }
    }

    fn apply(&mut self, account: i64, body: &Value, weather: &mut Weather) -> Reply {
        let at = weather.now + weather.dice.up_to(self.slowness * u32::from(self.shape.is_polled));
        let may_fail = self.shape.is_polled || self.shape.kind == Kind::BulkNative;
        let mut place = |sku| {
            if may_fail && weather.strikes("job or item refused", 2) {
                return None;
            }
            let id = (self.orders.iter().filter(|order| order.account == account).count() + 1).to_string();
            let is_lagging = weather.strikes("stale reads", 3);
            self.orders.push(Order {
                id: id.clone(),
                sku: known_sku(sku).unwrap(),
                operation: body["operation"].as_str().unwrap().parse().unwrap(),
                at,
                account,
                reference: body["reference"].clone(),
                visible_at: at + weather.dice.up_to(self.slowness * u32::from(is_lagging)),
            });
            Some(id)
        };
        let mut ids = Vec::from_iter(body["skus"].as_array().unwrap().iter().map(&mut place));
        if self.shape.kind == Kind::BulkNative {
            let result = |id: Option<String>| id.map_or(json!({"error": "sold out"}), |id| json!({"id": id}));
            reply(200, json!({"results": Vec::from_iter(ids.into_iter().map(result))}))
        } else if self.shape.is_polled {
            self.jobs.push(Job { account, ends_at: at, order: ids.remove(0) });
            let number = self.jobs.iter().filter(|job| job.account == account).count();
            Reply { location: Some(format!("/jobs/{number}")), ..reply(202, json!({})) }
        } else {
            reply(201, json!({"id": ids[0]}))
        }
    }

    pub fn read(&mut self, account: i64, request: &Request, weather: &mut Weather) -> Reply {
        if weather.strikes("read refused", 2) {
            // The last two look like an empty list, but say that they are not the whole truth.
            return weather.dice.pick(&[
                reply(429, json!({"error": "not now"})),
                reply(500, json!({"orders": [], "more": false})),
                reply(200, json!({"orders": [], "more": false, "error": "index down"})),
                reply(200, json!({"orders": [], "more": true, "state": "running"})),
            ]);
        }
        let now = weather.now;
        let mut visible = self.orders.iter().filter(|order| order.account == account && order.visible_at <= now);
        let show = |order: &Order| json!({"id": order.id, "sku": order.sku, "reference": order.reference});
        let path = request.url.strip_prefix("https://shop.test/").unwrap();
        let found = match path.split_once(['/', '=']) {
            Some(("orders?reference", reference)) => {
                let orders = Vec::from_iter(visible.filter(|order| order.reference == reference).map(show));
                Some(json!({"orders": orders, "more": false}))
            }
            Some(("orders", id)) => visible.find(|order| order.id == id).map(show),
            Some(("jobs", number)) => {
                let job =
                    self.jobs.iter().filter(|job| job.account == account).nth(number.parse::<usize>().unwrap() - 1);
                job.map(|job| match &job.order {
                    _ if now < job.ends_at => json!({"state": "running"}),
                    Some(id) => json!({"state": "done", "id": id}),
                    None => json!({"state": "refused"}),
                })
            }
            _ => {
                self.stock += u32::from(weather.strikes("target changed", 2));
                Some(json!({"stock": self.stock}))
            }
        };
        found.map_or(reply(404, json!({"error": "no such thing"})), |body| reply(200, body))
    }
}
