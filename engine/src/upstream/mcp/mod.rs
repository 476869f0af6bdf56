//! MCP servers as upstreams, over streamable HTTP.
//!
//! Only `tools/call` can have an effect, and a send makes it at most once. Whatever goes wrong before
//! it is "not sent". The SDK's client is not used: it would rebuild the approved bytes, and its
//! errors do not say whether the call had left.

mod listing;
mod session;

use std::time::Duration;

use url::Url;
use writgate_domain::evidence::{Answer, Exchange};
use writgate_domain::id::TenantId;
use writgate_domain::mcp::{INVALID_REQUEST, UNSUPPORTED_REVISION};
use writgate_domain::prepare::Request;

pub use self::listing::list_mcp_tools;

use self::session::{Generation, Session, Unopened};
use super::NotSent;
use super::wire::Wire;

const MAX_SERVERS: u64 = 4096;
/// After this, a server that has been upgraded is spoken to in its newer way.
const GENERATION_LIFE: Duration = Duration::from_secs(600);

/// Which generation of the protocol each server was last found to speak.
pub struct McpServers(moka::sync::Cache<(TenantId, Url), Generation>);

impl Default for McpServers {
    fn default() -> Self {
        Self(moka::sync::Cache::builder().max_capacity(MAX_SERVERS).time_to_live(GENERATION_LIFE).build())
    }
}

impl McpServers {
    /// `request` has the call's `params` as its body.
    pub(super) async fn call(&self, tenant: TenantId, wire: Wire, request: &Request) -> Result<Exchange, NotSent> {
        let server = (tenant, wire.url.clone());
        let known = self.0.get(&server);
        let session = match Session::open(wire, &request.headers, known).await {
            Ok(session) => session,
            Err(Unopened::TurnedAway(answer)) => return Ok(Exchange::Answered(answer.of_mcp_call(0))),
            Err(Unopened::Failed(not_sent)) => {
                self.0.invalidate(&server);
                return Err(NotSent { is_final: not_sent.is_final && known.is_none(), ..not_sent });
            }
        };
        if known.is_none() {
            self.0.insert(server.clone(), session.generation());
        }
        let id = session::request_id();
        let exchange = session.request(id, "tools/call", &request.body).await;
        let has_session = session.has_id();
        // Ending a session stops a tool that is still at work, perhaps halfway.
        if has_session && !matches!(exchange, Ok(Exchange::InDoubt { .. })) {
            tokio::spawn(session.close());
        }
        match exchange? {
            Exchange::Answered(answer) if has_session && answer.status == 404 => {
                Err(NotSent::for_now("The MCP server had lost its session, and did not take the call."))
            }
            Exchange::Answered(answer)
                if known == Some(Generation::Stateless) && is_for_another_generation(&answer) =>
            {
                self.0.invalidate(&server);
                Err(NotSent::for_now("The MCP server has changed its protocol, and did not take the call."))
            }
            Exchange::Answered(answer) => {
                if answer.status == 400 {
                    self.0.invalidate(&server);
                }
                Ok(Exchange::Answered(answer.of_mcp_call(id)))
            }
            other => Ok(other),
        }
    }
}

/// How servers refuse a revision that they do not know, or a request without a session.
fn is_for_another_generation(answer: &Answer) -> bool {
    const OF_THE_TYPESCRIPT_SDK: i64 = -32000;
    let code = answer.body["error"]["code"].as_i64();
    answer.status == 400 && matches!(code, Some(UNSUPPORTED_REVISION | INVALID_REQUEST | OF_THE_TYPESCRIPT_SDK))
}
