//! What the command line costs: `cargo bench --bench commands [-- DOCUMENT...]`.
//!
//! It imports a generated document of about the size of Stripe's, and any OpenAPI documents that are named.

#![expect(
    clippy::unwrap_used,
    clippy::disallowed_methods,
    reason = "it plays the agent, and stops at the first surprise"
)]

#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/gateway/support/mod.rs"]
mod support;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use self::support::*;

const IMPORTS: usize = 5;
const CALLS: usize = 300;

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

/// Collections that can be created, read, changed and deleted, each with nested and described fields.
fn generated() -> String {
    let field = |n| {
        (
            format!("field_{n}"),
            json!({"type": "string", "maxLength": 5000, "description": "A field of the record. ".repeat(4)}),
        )
    };
    let group =
        |n| (format!("group_{n}"), json!({"type": "object", "properties": Value::from_iter((0..8).map(field))}));
    let (mut paths, mut schemas) = (json!({}), json!({}));
    for n in 0..200 {
        let mut properties = Value::from_iter((0..8).map(group));
        properties["id"] = json!({"type": "string", "readOnly": true});
        properties["parent"] = json!({"$ref": format!("#/components/schemas/thing_{n}")});
        schemas[format!("thing_{n}")] = json!({"type": "object", "properties": properties});
        let content =
            json!({"content": {"application/json": {"schema": {"$ref": format!("#/components/schemas/thing_{n}")}}}});
        let write = json!({"requestBody": content, "responses": {"200": content}});
        paths[format!("/things_{n}")] = json!({"post": write});
        paths[format!("/things_{n}/{{id}}")] = json!({"get": {"responses": {"200": content}}, "delete": {}});
    }
    format!("{:#}", json!({"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}))
}

/// The time, the peak memory in MB, and the number of tools.
fn import(document: &Path) -> (Duration, f64, usize) {
    let (began, mut command) = (Instant::now(), Command::new(BINARY));
    let mut child =
        command.args(["tools", "import"]).arg(document).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut file, mut text) = (child.stdout.take().unwrap(), String::new());
    // Its work is done once it prints, and a full pipe keeps it alive. Linux only.
    file.read_exact(&mut [0]).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
    let peak_kib =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
    file.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success());
    (began.elapsed(), peak_kib.unwrap_or(f64::NAN) * 1024.0 / 1e6, text.matches("\n  - id: ").count())
}

fn imports() {
    let folder = tempfile::tempdir().unwrap();
    let own = folder.path().join("generated.json");
    std::fs::write(&own, generated()).unwrap();
    let named = std::env::args().skip(1).filter(|word| !word.starts_with("--")).map(PathBuf::from);
    for document in [own].into_iter().chain(named) {
        let runs = Vec::from_iter((0..IMPORTS).map(|_| import(&document)));
        println!(
            "import {}: {:.1} MB, {} tools, {:.0} ms, at most {:.0} MB of memory",
            document.file_name().unwrap().display(),
            document.metadata().unwrap().len() as f64 / 1e6,
            runs[0].2,
            median_ms(runs.iter().map(|run| run.0).collect()),
            runs.iter().map(|run| run.1).fold(f64::NAN, f64::max),
        );
    }
}

/// A whole process for each call, against the same write on a connection that is kept open. They take turns.
async fn calls() {
    let stack = Stack::bare().with("WRITGATE_LOG", "warn").with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    let (mut direct, mut by_command) = (Vec::new(), Vec::new());
    for n in 0..CALLS {
        let began = Instant::now();
        org.call(&format!("http-{n}"), json!({"quantity": n})).await.is(200, json!({}));
        direct.push(began.elapsed());
        let (key, arguments, began) = (format!("cli-{n}"), json!({"quantity": CALLS + n}).to_string(), Instant::now());
        org.cli(&["call", "order", "--key", &key, "--args", &arguments]).await.is(0, json!({}));
        by_command.push(began.elapsed());
    }
    assert_eq!(shop.orders().len(), 2 * CALLS);
    let (direct, by_command) = (median_ms(direct), median_ms(by_command));
    println!(
        "a write: {direct:.1} ms over HTTP, {by_command:.1} ms by `writgate call`, which adds {:.1} ms",
        by_command - direct
    );
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    imports();
    calls().await;
}
