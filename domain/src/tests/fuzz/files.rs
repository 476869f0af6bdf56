//! YAML, and the tool, policy and notification files that are written in it.

use serde_json::Value;

use super::*;
use crate::compile::{Catalog, Server, check_policies, compile, load, load_policies, notifications};
use crate::document::{self, Problems, to_yaml};
use crate::egress::EgressFilter;
use crate::refusal::Refusal;
use crate::tests::seeded;

const YAML: &[&str] = &[
    "base: &base {a: 1, b: [x, 'y', \"z\\n\"]}\nmore:\n  <<: *base\n  text: |\n    one\n    two\n  list:\n  - 0.5\n  - ? k\n    : >-\n      v\n",
    "---\n- &a [1, ~]\n- [*a, *a]\n- {\"<<\": {a: 1}, 200: no} # note\n",
];
const TOOLS: &[&str] = &[
    include_str!("../../../../examples/orders.yaml"),
    include_str!("../../../../examples/bulk-orders.yaml"),
    include_str!("../../../../examples/patch-if-match.yaml"),
    include_str!("../../../../examples/resend.yaml"),
    include_str!("../../../../examples/slack.yaml"),
    include_str!("../../../../examples/square.yaml"),
    "tools:
  - id: mail
    tool: {description: Sends.}
    email: {account: orders@northwind.test, smtp: {host: mail.northwind.test, port: 465}, imap: {host: mail.northwind.test, secret: S}}
    behavior: {effect: side-effect, confirmation: {required: true}}
  - id: remote
    tool: {description: Calls., input_schema: {properties: {a: {$ref: '#/$defs/a'}}, $defs: {a: {default: 1}}}}
    mcp: {url: 'https://shop.test/mcp', tool: order, map: $, idempotency: {argument: key, window: 1h}}
    behavior: {effect: side-effect, confirmation: {required: true, auto_approve: args.a < 2}}",
];
const POLICIES: &[&str] = &["policies:
  - {name: big, tools: [create_*], when: args.quantity > 500, review: {approvals: 2, group: finance}}
  - {name: freeze, effects: [destructive], deny: Not now.}
  - {name: stock, budget: {sum: args.quantity, limit: 10000, per: 24h, over: review}}"];
const NOTIFICATIONS: &[&str] = &["notifications:
  - {type: webhook, url: 'https://hooks.northwind.test/in', secret: HOOK, events: [operation.settled], tools: [create_*]}
  - {type: slack, secret: HOOK, events: [confirmation.requested]}
  - {type: email, group: on-call, events: [operation.escalated], remind_after: 30m}"];
const TOKENS: &str = "|[]|{}|null|true|0|-1|0.5|1e400|18446744073709551616|''|$|$.a|$[*]|'{a}'|'/{'|'http://['|é|0s|1ns|\
    500000000000y|*a|&a |<<: |{expr: '1 +'}|{source: item, path: $}|{$ref: '#'}|[[]]|\"\\0\"|\"\\r\\n\"|\n|  |- |? |: |#|!|---\n";

fn names_a_place_in(text: &str, refusal: &Refusal) -> bool {
    let lines = text.split(['\n', '\r']).count() + 1;
    let is_inside =
        |problem: &crate::refusal::Problem| problem.position.is_some_and(|it| (1..=lines).contains(&it.line));
    !refusal.errors.is_empty() && refusal.errors.iter().all(is_inside)
}

fn read(text: &str) -> Result<Value, Refusal> {
    let problems = Problems::default();
    let root = document::parse(text.as_bytes(), &problems);
    problems.finish().map(|_| root.unwrap().to_json())
}

/// As it comes back from the database.
fn stored(value: &Value) -> Value {
    serde_json::from_str(&value.to_string()).unwrap()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn yaml_that_is_read_can_be_written_and_read_again(text in damaged_text(YAML, TOKENS)) {
        match read(&text) {
            Ok(value) => {
                let file = serde_json::json!([stored(&value)]);
                prop_assert_eq!(read(&to_yaml(&file, 0)).ok(), Some(file));
            }
            Err(refusal) => prop_assert!(names_a_place_in(&text, &refusal), "{:?}", refusal),
        }
    }

    #[test]
    fn a_tool_that_compiles_loads_from_its_definition(text in damaged_text(TOOLS, TOKENS)) {
        match compile(text.as_bytes(), &Catalog::default(), None) {
            Ok(compiled) => {
                for definition in compiled.definitions.values() {
                    prop_assert_eq!(load(&stored(definition), 1).err().map(|it| it.detail), None);
                }
            }
            Err(refusal) => prop_assert!(names_a_place_in(&text, &refusal), "{:?}", refusal),
        }
    }

    #[test]
    fn policies_that_pass_load_from_what_is_stored(text in damaged_text(POLICIES, TOKENS)) {
        match check_policies(text.as_bytes()) {
            Ok(file) => prop_assert_eq!(load_policies(&stored(&file), 1).err().map(|it| it.detail), None),
            Err(refusal) => prop_assert!(names_a_place_in(&text, &refusal), "{:?}", refusal),
        }
    }

    #[test]
    fn notifications_are_all_taken_or_refused_with_a_place(text in damaged_text(NOTIFICATIONS, TOKENS)) {
        let server = Server { secrets: &["HOOK".into()].into(), egress: &EgressFilter::default(), proxies: &[] };
        prop_assert!(notifications(NOTIFICATIONS[0].as_bytes(), &server, &|_| None).is_ok());
        match notifications(text.as_bytes(), &server, &|_| None) {
            Ok(taken) => prop_assert_eq!(taken.len(), read(&text).unwrap()["notifications"].as_array().map_or(0, Vec::len)),
            Err(refusal) => prop_assert!(names_a_place_in(&text, &refusal), "{:?}", refusal),
        }
    }
}
