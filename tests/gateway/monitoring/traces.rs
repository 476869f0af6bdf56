use std::sync::Arc;

use nix::sys::signal::Signal;
use parking_lot::Mutex;

use crate::support::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const AGENTS_SPAN: &str = "00f067aa0ba902b7";

async fn traced_call(org: &Org, key: &str, traceparent: &str) -> Answer {
    let body = json!({"arguments": {"customer": format!("private {key}")}}).to_string();
    Answer::of(org.call_request("order", key, 50).header("traceparent", traceparent).body(body)).await
}

fn id_bytes(id: &str) -> [u8; 8] {
    u64::from_str_radix(id, 16).unwrap().to_be_bytes()
}

/// OTLP has a span's id in field 2, and its parent's in field 4, each after its tag and length.
fn parent_of(export: &[u8], span: [u8; 8]) -> [u8; 8] {
    let opening = [&[0x12, 8][..], &span, &[0x22, 8]].concat();
    let at = export.windows(opening.len()).position(|bytes| bytes == opening).expect("the span was exported");
    *export[at + opening.len()..].first_chunk().unwrap()
}

#[tokio::test]
async fn a_trace_leads_from_the_agent_through_an_approval_on_another_replica_to_the_upstream() {
    let exported = Arc::new(Mutex::new(Vec::new()));
    let kept = Arc::clone(&exported);
    let collector = serve(None, move |request: Request| {
        kept.lock().extend(request.body);
        async move { Some(Reply { body: Vec::new(), ..Reply::new(200, Value::Null) }) }
    });
    let stack = Stack::bare().with("OTEL_EXPORTER_OTLP_ENDPOINT", collector.await);
    let mut stack = stack.with_replica(&["serve"]).with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[reviewed()]).await;
    let held = traced_call(&org, "k", &format!("00-{TRACE}-{AGENTS_SPAN}-01")).await;
    org.via(&stack.replicas[1]).confirm(&held).await.is(200, json!({"outcome": "saved"}));
    org.confirm(&traced_call(&org, "other", "anything the agent likes").await).await;
    for replica in &mut stack.replicas {
        replica.process.signal(Signal::SIGTERM);
        eventually("the last export", async || replica.process.has_ended()).await;
    }

    let [first, second] = [0, 1].map(|at| shop.writes()[at].headers["traceparent"].clone());
    let [_, trace, send, _] = Vec::from_iter(first.split('-'))[..] else { panic!("{first}") };
    let export = exported.lock();
    assert_eq!((trace, parent_of(&export, parent_of(&export, id_bytes(send)))), (TRACE, id_bytes(AGENTS_SPAN)));
    assert!(second.len() == first.len() && !second.contains(TRACE), "{second}");
    let words = String::from_utf8_lossy(&export);
    assert!(words.contains(&held.string("/id")) && words.contains("send order") && !words.contains("private"));
}

#[tokio::test]
async fn without_an_exporter_nothing_of_the_agents_trace_is_sent() {
    let (org, shop) = start(&[]).await;
    traced_call(&org, "k", &format!("00-{TRACE}-{AGENTS_SPAN}-01")).await;
    assert!(!shop.writes()[0].headers.contains_key("traceparent"));
}
