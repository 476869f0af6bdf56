//! Each feature of a call, through each interface, small and large. `calls=TEXT` runs those with TEXT in their names.

use super::policies;
use crate::rig::agent::approve;
use crate::rig::load::{AT_ONCE, with_cpu};
use crate::rig::*;
use crate::support::{Authority, HOOK_SECRET, reviewed};

#[derive(Clone, Copy, PartialEq)]
enum Feature {
    Plain,
    Replay,
    Tls,
    ReadBack,
    LookUp,
    Policies,
    Budget,
    Webhook,
    Dependency,
    Selection,
    Held,
    Approval,
}

const FEATURES: [(&str, Feature); 12] = [
    ("A write", Feature::Plain),
    ("A replay", Feature::Replay),
    ("To a TLS upstream", Feature::Tls),
    ("With a read-back", Feature::ReadBack),
    ("A lost answer and its look-up", Feature::LookUp),
    ("Under 50 policies", Feature::Policies),
    ("Under a budget", Feature::Budget),
    ("With a dependency", Feature::Dependency),
    ("With a selection among 20", Feature::Selection),
    ("Held for review", Feature::Held),
    ("Held and approved", Feature::Approval),
    // Last, since its deliveries outlast it.
    ("With a webhook", Feature::Webhook),
];

pub async fn run(only: &str) {
    let columns = ["Median", "HTTP", "MCP", "CLI", "1 MiB: HTTP", "MCP", "CLI", "A second, 64 at once", "CPU"];
    heading(&columns);
    let stack = gateway().await;
    for (name, feature) in FEATURES.into_iter().filter(|(name, _)| name.contains(only)) {
        row(name, &measure(&stack, feature).await);
    }
}

async fn measure(stack: &Stack, feature: Feature) -> Vec<String> {
    let listener = Upstream::start().await;
    let upstream = Upstream::with(Priority::Normal, (feature == Feature::Tls).then(Authority::new)).await;
    let org = tenant(stack, json!({})).await;
    feature.set_up(&org, &upstream, &listener).await;
    let calls = async |interface, bytes, at_once, time| {
        let mut agents =
            Vec::from_iter((0..at_once).map(|_| Agent::new(&org, interface, "order", tools::arguments(bytes))));
        let first_key = rand::random();
        feature.call(&org, &mut agents[0], first_key).await;
        let (before, key) = (upstream.writes(), || if feature == Feature::Replay { first_key } else { rand::random() });
        let times = repeat(agents, lasting(time), async |agent, _| feature.call(&org, agent, key()).await).await;
        let sends = if matches!(feature, Feature::Replay | Feature::Held) { 0 } else { times.count() };
        assert_eq!(upstream.writes() - before, sends);
        times
    };

    let mut cells = Vec::new();
    for (_, bytes) in tools::SIZES {
        for (_, interface) in Interface::ALL {
            cells.push(ms(calls(interface, bytes, 1, seconds(0.25)).await.median()));
        }
    }
    let (times, [own, storage]) = with_cpu(stack, calls(Interface::Http, 300, AT_ONCE, seconds(2.0))).await;
    cells.extend([count(times.rate()), format!("{} µs", count(own + storage))]);
    cells
}

impl Feature {
    async fn set_up(self, org: &Org, upstream: &Upstream, listener: &Upstream) {
        let slots = json!({
            "id": "slots", "upstream": "shop", "hidden": true,
            "tool": {"description": "Lists the free slots.", "input_schema": {"type": "object"}},
            "request": {"method": "GET", "url": if self == Self::Selection { "/slots/20" } else { "/slots/1" }},
        });
        upstream.register(org, [tools::order(&[self.change()]), slots]).await;
        let (what, list) = match self {
            Self::Policies => ("policies", policies::list(50, policies::mixed)),
            Self::Budget => {
                let budget = json!({"sum": "args.quantity", "limit": 1_000_000_000, "per": "24h"});
                ("policies", json!([{"name": "cap", "budget": budget}]))
            }
            Self::Webhook => {
                org.put_secret("HOOK", HOOK_SECRET).await;
                let hook =
                    json!({"type": "webhook", "url": listener.url, "secret": "HOOK", "events": ["operation.settled"]});
                ("notifications", json!([hook]))
            }
            _ => return,
        };
        org.put(what, json!({what: list})).await.is(200, json!({}));
    }

    fn change(self) -> Value {
        match self {
            Self::ReadBack => {
                let id = json!({"source": "operation", "path": "$.record_id"});
                let read = json!({"method": "GET", "url": "/orders/{id}", "map": {"path": {"id": id}}});
                json!({"behavior": {"verify": {"request": read, "expect": "body.quantity == args.quantity"}}})
            }
            Self::LookUp => tools::looked_up("/lost"),
            Self::Dependency | Self::Selection => json!({
                "tool": {"input_schema": {"properties": {"slot": {"type": "string"}}}},
                "depends_on": [{
                    "tool": "slots", "map": {"$.slot": "$.token"},
                    "select": {"items_path": "$.slots", "id_path": "$.id", "label_path": "$.label"},
                }],
            }),
            Self::Held | Self::Approval => reviewed(),
            _ => json!({}),
        }
    }

    /// A selection or an approval follows over HTTP, whatever the interface of the call.
    async fn call(self, org: &Org, agent: &mut Agent<'_>, key: u128) {
        let first = agent.call(key).await;
        let last = match self {
            Self::Approval => approve(org, &first).await.body,
            Self::Selection => {
                let path = format!("/v1/operations/{}/select", first["id"].as_str().unwrap());
                org.send("POST", &path, &org.agent, json!({"selection_id": first["selection"]["id"], "choice": "s1"}))
                    .await
                    .body
            }
            _ => first,
        };
        let (field, wanted) = match self {
            Self::Held => ("status", "needs_confirmation"),
            Self::ReadBack => ("evidence", "read-back"),
            Self::LookUp => ("evidence", "look-up"),
            _ => ("outcome", "saved"),
        };
        assert!(last[field] == wanted, "wanted {wanted}, got {:.600}", last.to_string());
    }
}
