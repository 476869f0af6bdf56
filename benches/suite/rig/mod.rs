//! What the sections share: a gateway, a light client and upstream, clocks and tables.

pub mod agent;
pub mod client;
pub mod history;
pub mod load;
pub mod mail;
pub mod process;
pub mod report;
pub mod threads;
pub mod timing;
pub mod tools;
pub mod upstream;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use sqlx::Executor;

pub use self::agent::{Agent, Interface};
pub use self::client::{Connection, KEY, Template};
pub use self::report::{count, heading, ms, row, verdict};
pub use self::threads::Priority;
pub use self::timing::{Times, counting, lasting, medians, repeat, time};
pub use self::upstream::Upstream;
pub use crate::support::{Answer, Org, Stack, Value, json};
use crate::support::{BINARY, OPERATOR_KEY, PASSWORD};

static SCALE: LazyLock<f64> = LazyLock::new(|| {
    std::env::var("WRITGATE_BENCH_SCALE").map_or(1.0, |text| {
        let scale = text.parse().ok().filter(|scale: &f64| scale.is_normal() && *scale > 0.0);
        scale.expect("WRITGATE_BENCH_SCALE must be a number above 0, such as 0.1")
    })
});

pub fn scaled(full: usize) -> usize {
    (full as f64 * *SCALE).ceil() as usize
}

pub fn seconds(full: f64) -> Duration {
    Duration::from_secs_f64(full * *SCALE)
}

pub fn binary() -> PathBuf {
    std::env::var_os("WRITGATE_BENCH_BINARY").map_or(BINARY.into(), |path| {
        std::fs::canonicalize(path).expect("WRITGATE_BENCH_BINARY must be the path of a writgate binary")
    })
}

/// Empty storage, with the Postgres settings of the sizing guide and the product's own log level.
pub async fn storage() -> Stack {
    let mut stack = Stack::bare();
    stack.settings.remove("WRITGATE_LOG");
    stack.binary = binary();
    for setting in ["ALTER SYSTEM SET shared_buffers = '1GB'", "ALTER SYSTEM SET max_wal_size = '8GB'"] {
        stack.database().await.execute(setting).await.unwrap();
    }
    stack.postgres.restart().unwrap();
    stack
}

pub async fn gateway() -> Stack {
    storage().await.with_replica(&["serve"])
}

/// An organisation whose owner is also its administrator, which takes one password hash and no new process.
pub async fn tenant(stack: &Stack, limits: Value) -> Org {
    let mut org = Org {
        slug: format!("org-{}", rand::random::<u64>()),
        admin: String::new(),
        agent: String::new(),
        agent_id: String::new(),
        reviewer: String::new(),
        url: stack.replicas[0].url.clone(),
        client: crate::support::client(),
    };
    let new = json!({"slug": org.slug, "owner": "owner@northwind.test", "limits": limits});
    let invitation = org.send("POST", "/v1/operator/organisations", OPERATOR_KEY, new).await.string("/invite_token");
    let acceptance = json!({"invite_token": invitation, "password": PASSWORD});
    org.reviewer = org.send("POST", "/v1/auth/accept", "", acceptance).await.string("/token");
    org.admin.clone_from(&org.reviewer);
    org.agent = org.new_key(json!({"role": "agent"})).await.string("/key");
    org
}

/// An organisation with no limits, and the tool `order` with `changes` merged in.
pub async fn ordering(stack: &Stack, upstream: &Upstream, changes: &[Value]) -> Org {
    let org = tenant(stack, json!({})).await;
    upstream.register(&org, [tools::order(changes)]).await;
    org
}
