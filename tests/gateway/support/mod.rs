//! The test app: a gateway with its servers, an organisation on it, and an upstream that misbehaves on request.

mod cli;
mod depot;
mod mcp;
mod org;
#[cfg(target_os = "linux")]
mod process;
mod relay;
mod session;
mod shop;
mod smtp;
mod stack;
mod tap;
mod tls;
mod upload;
mod wire;
mod witness;

use std::time::{Duration, Instant};

pub use cli::writgate;
pub use depot::{Depot, Handling};
pub use mcp::{HANDSHAKE, STATELESS, rpc};
pub use org::{Answer, HOOK_SECRET, Org, PASSWORD, client};
#[cfg(target_os = "linux")]
pub use process::Process;
pub use relay::Relay;
pub use serde_json::{Value, json};
pub use session::Session;
pub use shop::{Shop, Way, look_up, order, reviewed, with_key};
pub use smtp::{Delivery, Smtp, attachment, letter};
pub use stack::{BINARY, OPERATOR_KEY, Replica, Stack, free_port};
pub use tap::{Fate, Tap};
pub use tls::Authority;
pub use upload::Upload;
pub use wire::{Reply, Request, serve};
pub use witness::{Witness, text};

/// An organisation on the shared stack, and a shop with its `order` tool registered.
pub async fn start(changes: &[Value]) -> (Org, Shop) {
    start_on(Stack::shared(), changes).await
}

pub async fn start_on(stack: &Stack, changes: &[Value]) -> (Org, Shop) {
    let (org, shop) = (Org::create(stack).await, Shop::start(None).await);
    org.register(&shop, changes).await.is(200, json!({}));
    (org, shop)
}

/// The limit is only there to end a test that has hung.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds().await {
        assert!(Instant::now() < deadline, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

/// A null removes a member.
pub fn merge(base: &mut Value, change: &Value) {
    let (Value::Object(members), Value::Object(changes)) = (&mut *base, change) else { return *base = change.clone() };
    for (name, change) in changes {
        if change.is_null() {
            drop(members.remove(name))
        } else {
            merge(members.entry(name).or_insert(Value::Null), change)
        }
    }
}
