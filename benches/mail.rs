//! What a message with 25 MB of attachments costs, on the real binary: `cargo bench --bench mail`.
//! It reads memory as Linux gives it.

#![expect(
    clippy::unwrap_used,
    clippy::disallowed_methods,
    reason = "it plays the agent, and stops at the first surprise"
)]

#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/gateway/support/mod.rs"]
mod support;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use self::support::*;

const ATTACHED_BYTES: usize = 25_000_000;
const QUIET_SPELL: Duration = Duration::from_secs(2);

fn megabytes(stack: &Stack, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", stack.replicas[0].process.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().next().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// Another tenant writes, one call after another and on a thread of its own, for as long as `work` takes.
fn beside(stack: &Stack, work: impl FnOnce()) -> String {
    let (is_over, (ready, warm)) = (AtomicBool::new(false), std::sync::mpsc::channel());
    let write = async {
        let ((org, _shop), mut times) = (start_on(stack, &[]).await, Vec::new());
        while !is_over.load(Relaxed) {
            let (key, began) = (times.len().to_string(), Instant::now());
            org.call(&key, json!({"customer": key, "quantity": 2})).await.is(200, json!({"outcome": "saved"}));
            times.push(began.elapsed().as_secs_f64() * 1000.0);
            (times.len() == 200).then(|| ready.send(()));
        }
        times.split_off(200)
    };
    let mut times = std::thread::scope(|threads| {
        let writer = threads.spawn(|| runtime().block_on(write));
        warm.recv().unwrap();
        work();
        is_over.store(true, Relaxed);
        writer.join().unwrap()
    });
    times.sort_by(f64::total_cmp);
    let [median, p99, slowest] = [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
    format!("median {median:.2} ms, 99th percentile {p99:.1} ms, slowest {slowest:.1} ms of {}", times.len())
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// On a gateway of its own, so that no earlier peak is counted.
fn measure(name: &str, files: usize, is_mcp: bool) {
    let (stack, runtime) = (Stack::bare().with("WRITGATE_LOG", "warn").with_replica(&["serve"]), runtime());
    let (org, smtp) = runtime.block_on(async { (Org::create(&stack).await, Smtp::start().await) });
    runtime.block_on(org.put_tools([smtp.tool(json!({}))]));
    let file = |n| attachment(&format!("{n}.bin"), &Vec::from_iter(rand::random_iter().take(ATTACHED_BYTES / files)));
    let mut arguments = letter(json!({"attachments": Value::from_iter((0..files).map(file))}));
    let request = if is_mcp {
        arguments["idempotency_key"] = "k".into();
        org.mcp_request()
            .body(rpc(HANDSHAKE, "tools/call", json!({"name": "mail", "arguments": arguments})).to_string())
    } else {
        org.call_request("mail", "k", 50).body(json!({"arguments": arguments}).to_string())
    };
    let send = async {
        // This resets the peak.
        std::fs::write(format!("/proc/{}/clear_refs", stack.replicas[0].process.id()), "5").unwrap();
        let (before, began) = (megabytes(&stack, "VmRSS:"), Instant::now());
        let answer = Answer::of(request).await;
        let waiting = if is_mcp { answer.structured() } else { answer };
        let page = format!("/operations/{}", waiting.string("/id"));
        Session::of(&org, &org.reviewer).await.send("GET", &page, "").await.is(200, json!({}));
        let previewed = began.elapsed();
        org.confirm(&waiting).await.is(200, json!({"report": "Sent"}));
        let (sent, extra) = (began.elapsed() - previewed, megabytes(&stack, "VmHWM:") - before);
        println!("{name}: {extra:.0} MB of extra memory, previewed in {previewed:.2?}, sent in {sent:.2?}");
    };
    let quiet = beside(&stack, || std::thread::sleep(QUIET_SPELL));
    let busy = beside(&stack, || runtime.block_on(send));
    assert!(smtp.accepted()[0].message.len() > ATTACHED_BYTES / 3 * 4);
    println!("  another tenant's writes, before:    {quiet}\n  another tenant's writes, meanwhile: {busy}");
}

fn main() {
    measure("one file over HTTP", 1, false);
    measure("ten files over HTTP", 10, false);
    measure("one file over MCP", 1, true);
}
