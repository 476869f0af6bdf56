//! Writgate's own requests for an organisation: notifications, and its identity provider.

use std::sync::LazyLock;
use std::time::Duration;

use writgate_domain::evidence::{Answer, Exchange};
use writgate_domain::prepare::Request;
use writgate_domain::tool::Connection;

use super::{Outbound, Route};
use crate::tenant::{Snapshot, Tenant};

static CONNECTION: LazyLock<Connection> = LazyLock::new(|| Connection {
    auth: Default::default(),
    headers: Vec::new(),
    // Standard Webhooks asks for 15 to 30 s, and a delivery's claim lasts 30.
    timeout: Duration::from_secs(15),
    max_response_bytes: 1 << 20,
    tls: Default::default(),
    proxy: None,
    mcp: None,
    mail: None,
    breaker: Default::default(),
    circuit: String::new(),
});

impl Outbound {
    /// The answer, or why there is none.
    pub async fn fetch(&self, tenant: &Tenant, snapshot: &Snapshot, request: &Request) -> Result<Answer, String> {
        match self
            .exchange(
                Route {
                    tenant,
                    snapshot,
                    connection: &CONNECTION,
                    user_token: None,
                    start_by: None,
                    traceparent: None,
                },
                request,
            )
            .await
        {
            Exchange::Answered(answer) => Ok(answer),
            Exchange::NotSent { reason, .. } | Exchange::InDoubt { reason } => Err(reason),
        }
    }
}
