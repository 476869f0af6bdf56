//! The tools and policies that histories use. Each tool tells the truth about the model upstream.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::compile::{Catalog, compile, load, load_policies};
use crate::policy::Policies;
use crate::tests::dice::Dice;
use crate::tests::{bulk, polled, reviewed, source};
use crate::tool::Tool;

pub const TOOL: &str = "order";
pub const SECRET: &str = "SHOP";
pub const TIMEOUT: Duration = Duration::from_secs(5);
pub const GUARD_WINDOW: Duration = Duration::from_mins(1);
/// What agents write. Policies are about the first.
pub const SKUS: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Plain,
    DerivedKey,
    Targeted,
    Mail,
    BulkEach,
    BulkNative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LookUp {
    None,
    Plain,
    WithAbsence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub kind: Kind,
    pub key_window: Option<Duration>,
    pub look_up: LookUp,
    pub is_verified: bool,
    pub is_polled: bool,
    is_first_reviewed: bool,
}

impl Shape {
    pub fn roll(dice: &Dice) -> Self {
        use Kind::*;
        let kind = dice.pick(&[Plain, Plain, Plain, DerivedKey, Targeted, Mail, BulkEach, BulkNative]);
        Self {
            kind,
            key_window: dice.pick(&[None, None, Some(120), Some(23 * 3600), Some(23 * 3600)]).map(Duration::from_secs),
            look_up: dice.pick(&[LookUp::None, LookUp::Plain, LookUp::WithAbsence]),
            is_verified: dice.percent(25),
            is_polled: kind != BulkNative && dice.percent(25),
            is_first_reviewed: dice.percent(40),
        }
    }

    pub fn is_bulk(self) -> bool {
        matches!(self.kind, Kind::BulkEach | Kind::BulkNative)
    }

    /// The third version turns review on or off.
    pub fn is_reviewed(self, version: i32) -> bool {
        self.kind == Kind::Mail || self.is_first_reviewed != (version == 3)
    }

    pub fn arguments(self, skus: &[&str]) -> Value {
        match self.kind {
            Kind::Mail => {
                json!({"action": "send", "to": ["chai@northwind.test"], "subject": skus[0], "text": "Hello."})
            }
            _ => json!({"lines": Vec::from_iter(skus.iter().map(|sku| json!({"sku": sku})))}),
        }
    }

    fn source(self, version: i32) -> Value {
        let own = |name: &str| json!({"source": "operation", "path": format!("$.{name}")});
        let get = |url: &str, map: Value| json!({"method": "GET", "url": url, "map": map});
        let skus = if self.kind == Kind::Mail { json!(["$.subject"]) } else { json!("$.lines[*].sku") };
        let body = json!({"operation": own("id"), "reference": own("reference"), "version": version, "skus": skus});
        let mut changes = vec![json!({
            "upstream": "shop",
            "vars": {"skus": skus},
            "request": {"url": "/orders", "map": {"body": body}},
            "behavior": {
                "confirmation": {"ttl_ms": 60_000, "review_within": "4m"},
                "duplicates": {"window": format!("{}s", GUARD_WINDOW.as_secs())},
                "idempotency": {"window": "20m"},
            },
        })];
        changes.push(match self.kind {
            Kind::Plain => json!({}),
            Kind::DerivedKey => json!({"behavior": {"idempotency": {"key": "$.lines[0].sku"}}}),
            Kind::Targeted => json!({"behavior": {"target": {"request": {"method": "GET", "url": "/stock"}}}}),
            Kind::Mail => json!({"email": {"account": "orders@northwind.test"}, "tool": {"input_schema": null}}),
            Kind::BulkEach => bulk("each"),
            Kind::BulkNative => bulk("native"),
        });
        if self.kind == Kind::BulkNative {
            let rules = json!([{"when": "has(item.error)", "outcome": "failed"}]);
            changes.push(json!({"behavior": {"bulk": {"rules": rules}}}));
        }
        changes.extend(self.is_reviewed(version).then(reviewed));
        changes.extend(self.key_window.map(|window| {
            json!({"request": {"idempotency": {"header": "Idempotency-Key", "window": format!("{}s", window.as_secs())}}})
        }));
        if self.look_up != LookUp::None {
            let sku = if self.kind == Kind::Mail { "args.subject" } else { "args.lines[0].sku" };
            let absence = json!({"after": "1m", "complete_when": "!body.more"});
            changes.push(json!({"behavior": {"reconcile": {
                "request": get("/orders", json!({"query": {"reference": own("reference")}})),
                "items_path": "$.orders",
                "match": format!("item.reference == operation.reference && item.sku == {sku}"),
                "id_path": "$.id",
                "every": "10s",
                "escalate_after": "8m",
                "absence": (self.look_up == LookUp::WithAbsence).then_some(absence),
            }}}));
        }
        if self.is_verified {
            let request = get("/orders/{id}", json!({"path": {"id": own("record_id")}}));
            changes.push(json!({"behavior": {"verify": {"request": request, "every": "10s"}}}));
        }
        if self.is_polled {
            let poll = json!({"id_path": "$.id", "every": "10s", "escalate_after": "8m"});
            changes.extend([polled(), json!({"behavior": {"poll": poll}})]);
        }
        let shop = json!({
            "base_url": "https://shop.test",
            "auth": {"type": "bearer", "secret": SECRET},
            "timeout_ms": TIMEOUT.as_millis() as u64,
            "retry": {"backoff_ms": 1000},
        });
        json!({"upstreams": {"shop": shop}, "tools": [source(&changes)]})
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rule {
    #[default]
    None,
    Deny,
    TwoApprovals,
    Finance,
}

/// Compiles each tool and policy once for all histories.
#[derive(Default)]
pub struct Toolbox {
    tools: HashMap<(Shape, i32), Arc<Tool>>,
    policies: HashMap<Rule, Policies>,
}

impl Toolbox {
    pub fn tool(&mut self, shape: Shape, version: i32) -> Arc<Tool> {
        Arc::clone(self.tools.entry((shape, version)).or_insert_with(|| {
            let compiled = compile(shape.source(version).to_string().as_bytes(), &Catalog::default(), None).unwrap();
            load(&compiled.definitions[TOOL], version).unwrap().into()
        }))
    }

    pub fn policies(&mut self, rule: Rule, version: i64) -> Policies {
        let compiled = self.policies.entry(rule).or_insert_with(|| {
            let policy = |effect: &str, how| json!([{"name": "first", "when": "'a' in vars.skus", effect: how}]);
            let list = match rule {
                Rule::None => json!([]),
                Rule::Deny => policy("deny", json!("No.")),
                Rule::TwoApprovals => policy("review", json!({"approvals": 2})),
                Rule::Finance => policy("review", json!({"group": "finance"})),
            };
            load_policies(&json!({"policies": list}), 0).unwrap()
        });
        Policies { version, ..compiled.clone() }
    }
}

/// What arguments of any shape ask to have written.
pub fn skus_of(arguments: &Value) -> Vec<&'static str> {
    let lines = arguments["lines"].as_array().into_iter().flatten().map(|line| &line["sku"]);
    lines.chain([&arguments["subject"]]).filter_map(known_sku).collect()
}

pub fn known_sku(name: &Value) -> Option<&'static str> {
    SKUS.into_iter().find(|sku| name == sku)
}
