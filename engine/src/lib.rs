//! All of Writgate's I/O, behind one [`Engine`].
//!
//! `store` has the only SQL, `upstream` the only outbound connections and `cache` the only Redis.
//! `pipeline` moves operations through the domain's state machine: decide, commit, act.

pub mod access;
pub mod admin;
mod cache;
mod change;
mod clock;
pub mod doctor;
mod error;
mod hints;
mod intake;
mod listing;
mod metrics;
mod notify;
pub mod operator;
mod organisation;
mod permits;
mod pipeline;
mod rate;
mod rotation;
mod secrets;
mod share;
mod store;
mod tally;
mod tenant;
mod trace;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;
use writgate_domain::egress::EgressFilter;
use writgate_domain::envelope::Envelope;
use writgate_domain::operation::Operation;
use writgate_domain::refusal::{Code, Refusal};

pub use cache::RedisAddress;
pub use clock::{now, random_token};
pub use error::{Error, Result};
pub use intake::Incoming;
pub use listing::{Listing, MAX_PAGE, Paging};
pub use organisation::Limits;
pub use pipeline::{
    CallContent, CallRequest, Claim, ClaimLimits, Decision, DryRun, DueWork, Recovered, Reply, ResolveRequest, Similar,
    Wait,
};
pub use rotation::Rekeyed;
pub use secrets::MasterKey;
pub use share::runtimes;
pub use store::{COMMIT_STATEMENTS, DeliveryState, Filter, SESSION_SETTINGS, Work, migrate};
pub use upstream::{Mailer, list_mcp_tools};

use self::access::Logins;
use self::cache::Cache;
use self::hints::Hints;
use self::store::{Database, Lane};
use self::tenant::Tenants;
use self::upstream::Outbound;

#[derive(Clone)]
pub struct Settings {
    pub database_url: String,
    pub master_key: MasterKey,
    pub redis: Option<RedisAddress>,
    /// Where people reach the dashboard, with no slash at its end.
    pub public_url: String,
    pub egress: EgressFilter,
    /// The proxies that a tool may name.
    pub proxies: Vec<Url>,
    /// For each organisation in this process, unless it has a limit of its own.
    pub max_sends_in_flight: usize,
    /// For all organisations together, beyond the few that each can always have.
    pub max_shared_sends: usize,
    /// Unless the organisation has chosen its own.
    pub retention: Duration,
    pub mailer: Option<Mailer>,
    /// Without it, there is no operator's console.
    pub operator_key: Option<String>,
    pub allows_sign_up: bool,
    /// Whether calls and sends make OpenTelemetry spans.
    pub is_traced: bool,
}

/// Cheap to clone. Sockets belong to the runtime that opened them, so each runtime takes a handle
/// of its own with [`Engine::for_this_runtime`].
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    local: Arc<Local>,
}

struct Shared {
    settings: Settings,
    database: Database,
    cache: Cache,
    hints: Arc<Hints>,
    tenants: Tenants,
    parents: pipeline::Parents,
    shared_sends: Arc<Semaphore>,
    logins: Logins,
    sign_ups: rate::Bucket,
    /// Work that must finish before the process ends. Closed once the process is draining.
    tasks: TaskTracker,
    stopped: CancellationToken,
}

struct Local {
    lane: Lane,
    outbound: Outbound,
}

impl Engine {
    /// Connects, brings the schema up to date, and checks the master key against it.
    pub async fn start(settings: Settings) -> Result<Self> {
        let database = Database::connect(&settings.database_url).await?;
        database.migrate().await?;
        rotation::take_up_key(&database, &settings.master_key).await?;

        let (hints, stopped) = (Arc::<Hints>::default(), CancellationToken::new());
        let shared = Shared {
            cache: Cache::start(settings.redis.clone(), Arc::clone(&hints), stopped.clone()),
            tenants: Tenants::default(),
            parents: pipeline::Parents::default(),
            shared_sends: Arc::new(Semaphore::new(settings.max_shared_sends)),
            logins: Logins::default(),
            sign_ups: rate::Bucket::default(),
            tasks: TaskTracker::new(),
            settings,
            database,
            hints,
            stopped,
        };
        let engine = Self::on_this_runtime(Arc::new(shared));
        engine.keep_flushing_tallies();
        engine.keep_sweeping();
        Ok(engine)
    }

    pub fn for_this_runtime(&self) -> Self {
        Self::on_this_runtime(Arc::clone(&self.shared))
    }

    fn on_this_runtime(shared: Arc<Shared>) -> Self {
        let local = Local { lane: Lane::open(&shared.database), outbound: Outbound::default() };
        Self { shared, local: Arc::new(local) }
    }

    pub fn public_url(&self) -> &str {
        &self.shared.settings.public_url
    }

    pub fn envelope(&self, operation: &Operation) -> Envelope {
        Envelope::of(operation, self.public_url())
    }

    /// A probe that fails is no caller's request, so it is neither logged nor counted as a fault.
    pub async fn check_ready(&self) -> Result<()> {
        let is_ready = self.refuse_if_draining().is_ok() && error::in_time(self.shared.database.ping()).await.is_ok();
        let detail = "This replica cannot reach its database, or is shutting down.";
        if is_ready { Ok(()) } else { Err(Refusal::new(Code::Unavailable, detail, "Ask again later.").into()) }
    }

    /// In the OpenMetrics text format.
    pub async fn metrics(&self) -> String {
        let waiting = error::in_time(self.shared.database.waiting()).await;
        let waiting = waiting.inspect_err(|error| tracing::warn!(%error, "what waits could not be counted"));
        metrics::METRICS.render(waiting.ok(), self.shared.cache.is_up())
    }

    /// Takes no more work, lets sends in flight finish and be recorded, and then answers all who wait.
    /// Returns whether everything finished within `patience`.
    pub async fn drain(&self, patience: Duration) -> bool {
        self.shared.tasks.close();
        tracing::debug!(in_flight = self.shared.tasks.len(), "draining");
        let has_finished = tokio::time::timeout(patience, self.shared.tasks.wait()).await.is_ok();
        self.shared.stopped.cancel();
        self.flush_tallies(0).await;
        has_finished
    }

    fn refuse_if_draining(&self) -> Result<()> {
        if self.shared.tasks.is_closed() { Err(Error::unavailable("this replica is shutting down")) } else { Ok(()) }
    }
}
