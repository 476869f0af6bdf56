//! The tool that most sections call, and its variations.

use std::time::Duration;

use super::{KEY, Value, json};
use crate::support::merge;

pub const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A write that a rule approves, with a schema, the duplicate guard and an upstream key.
pub fn order(changes: &[Value]) -> Value {
    let line = json!({"type": "object", "required": ["sku"], "properties": {"sku": {"type": "string"}}});
    let inputs = json!({
        "customer": {"type": "string"}, "quantity": {"type": "integer"},
        "lines": {"type": "array", "items": line}, "note": {"type": "string"},
    });
    let mut tool = json!({
        "id": "order",
        "upstream": "shop",
        "tool": {
            "description": "Places one order.",
            "input_schema": {"type": "object", "required": ["customer", "quantity"], "properties": inputs},
        },
        "request": {"method": "POST", "url": "/orders", "map": {"body": "$"}, "idempotency": {"header": "Idempotency-Key"}},
        "response": {"id_path": "$.id"},
        "behavior": {"effect": "side-effect", "confirmation": {"required": true, "auto_approve": "args.quantity <= 100"}},
    });
    changes.iter().for_each(|change| merge(&mut tool, change));
    tool
}

fn line(number: usize) -> Value {
    json!({"sku": format!("SKU-{number:06}"), "quantity": 2, "unit_price": 1250})
}

pub fn with_lines(count: usize) -> Value {
    json!({"customer": KEY, "quantity": 2, "lines": Value::from_iter((0..count).map(line))})
}

/// An order of this many bytes, most of them in its lines. No two are alike, since the key is in it.
pub fn arguments(bytes: usize) -> Value {
    let mut order = with_lines((bytes - 100) / (line(0).to_string().len() + 1));
    order["note"] = "x".repeat(bytes - order.to_string().len() - r#","note":"""#.len()).into();
    order
}

/// With the rest of a call or an MCP frame, just under the limit of 1 MiB.
pub const LARGEST: usize = (1 << 20) - 512;

pub const SIZES: [(&str, usize); 2] = [("300 bytes", 300), ("1 MiB", LARGEST)];

/// `order_0`, `order_1` and so on, each with 14 inputs.
pub fn catalog(size: usize) -> impl Iterator<Item = Value> {
    let input =
        |n| (format!("field_{n}"), json!({"type": "string", "description": "One of the order's optional details."}));
    let inputs = json!({"tool": {"input_schema": {"properties": Value::from_iter((0..10).map(input))}}});
    (0..size).map(move |n| order(&[inputs.clone(), json!({"id": format!("order_{n}")})]))
}

pub fn sent_to(path: &str) -> Value {
    json!({"request": {"url": path}})
}

/// For a route that leaves its writes in doubt. It has no upstream key, so only a look-up can settle them.
pub fn looked_up(path: &str) -> Value {
    let reference = json!({"source": "operation", "path": "$.reference"});
    json!({
        "request": {
            "url": path, "idempotency": null, "circuit_breaker": {"threshold": 1_000_000},
            "map": {"body": {"order": "$", "reference": reference}},
        },
        "behavior": {"reconcile": {
            "request": {"method": "GET", "url": "/orders", "map": {"query": {"reference": reference}}},
            "items_path": "$.orders", "match": "item.reference == operation.reference", "id_path": "$.id",
            "every": format!("{}s", LOOK_EVERY.as_secs()),
        }},
    })
}
