//! What this process holds for each organisation: a snapshot of its configuration, and its share of sends.
//!
//! A snapshot may be a second old. That is safe because every decision that relies on one is
//! committed only under its epoch, and a refusal is given only after the epoch has been checked.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use tokio::sync::{Mutex, Semaphore};
use writgate_domain::compile;
use writgate_domain::config::Config;
use writgate_domain::egress::EgressFilter;
use writgate_domain::fingerprint::Digest;
use writgate_domain::id::TenantId;
use writgate_domain::tool::Tool;

use crate::access::Key;
use crate::error::{off_thread, stored};
use crate::organisation::{Limits, Preferences, State};
use crate::permits::Permits;
use crate::rate::Bucket;
use crate::share::Share;
use crate::store::{ERA_SHIFT, Store};
use crate::tally::Tally;
use crate::upstream::{Breakers, Tokens};
use crate::{Engine, Error, MasterKey, Result};

/// Reads and replays must follow a change within 2 s.
const SNAPSHOT_LIFE: Duration = Duration::from_secs(1);
/// Earlier versions of tools are compiled again if more than this many are in use.
const MAX_OLD_VERSIONS: u64 = 256;
/// Twice as many as an organisation can have at once.
const MAX_DESTINATIONS: u64 = 100;

#[derive(Default)]
pub struct Tenants(RwLock<HashMap<TenantId, Arc<Tenant>>>);

pub struct Tenant {
    pub id: TenantId,
    pub slug: String,
    pub public_url: String,
    pub store: Store,
    pub master_key: MasterKey,
    pub tally: Tally,
    pub calls: Bucket,
    pub share: Arc<Share>,
    /// Room for deliveries in flight, by destination.
    pub destinations: moka::sync::Cache<String, Arc<Semaphore>>,
    /// The service's own, before the organisation's limits.
    default_egress: EgressFilter,
    default_sends: usize,
    shared_sends: Arc<Semaphore>,
    pub breakers: Breakers,
    pub tokens: Tokens,
    /// With the time at which the last check of its epoch began.
    snapshot: RwLock<(Arc<Snapshot>, Option<Instant>)>,
    checking: Mutex<()>,
    /// By era, since a restored ledger gives the numbers that it has forgotten to other versions.
    old_versions: moka::sync::Cache<(i64, String, i32), Arc<Tool>>,
}

#[derive(Default)]
pub struct Snapshot {
    pub epoch: i64,
    pub config: Config,
    pub keys: HashMap<Digest, Arc<Key>>,
    pub secrets: HashMap<String, String>,
    /// Versions of each tool that computed keys or guards in another way than it does now.
    pub former_versions: HashMap<String, Vec<i32>>,
    pub is_suspended: bool,
    pub limits: Limits,
    pub preferences: Preferences,
    pub egress: EgressFilter,
    pub send_permits: Permits,
}

impl Snapshot {
    /// A recovery begins a new era, so that nothing cached before the restore is taken for the ledger's.
    pub fn era(&self) -> i64 {
        self.epoch >> ERA_SHIFT
    }
}

impl Tenants {
    pub fn all(&self) -> Vec<Arc<Tenant>> {
        self.0.read().values().cloned().collect()
    }
}

impl Engine {
    /// Nothing if there is no such organisation.
    pub(crate) async fn tenant(&self, id: TenantId) -> Result<Option<Arc<Tenant>>> {
        let (tenants, settings) = (&self.shared.tenants.0, &self.shared.settings);
        if let Some(tenant) = tenants.read().get(&id) {
            return Ok(Some(Arc::clone(tenant)));
        }
        let store = self.shared.database.of(id);
        let Some(organisation) = Box::pin(store.organisation()).await? else { return Ok(None) };
        let tenant = Tenant {
            id,
            slug: organisation.slug,
            public_url: settings.public_url.clone(),
            store,
            master_key: settings.master_key.clone(),
            tally: Tally::default(),
            calls: Bucket::default(),
            share: Arc::default(),
            destinations: moka::sync::Cache::new(MAX_DESTINATIONS),
            default_egress: settings.egress.clone(),
            default_sends: settings.max_sends_in_flight,
            shared_sends: Arc::clone(&self.shared.shared_sends),
            breakers: Breakers::default(),
            tokens: Tokens::default(),
            snapshot: RwLock::default(),
            checking: Mutex::default(),
            old_versions: moka::sync::Cache::new(MAX_OLD_VERSIONS),
        };
        Ok(Some(Arc::clone(tenants.write().entry(id).or_insert(Arc::new(tenant)))))
    }
}

impl Tenant {
    pub async fn recent_snapshot(&self) -> Result<Arc<Snapshot>> {
        self.snapshot_no_older_than(SNAPSHOT_LIFE).await
    }

    /// Has every change that was answered before now.
    pub async fn current_snapshot(&self) -> Result<Arc<Snapshot>> {
        self.snapshot_no_older_than(Duration::ZERO).await
    }

    /// Whatever is at hand, without the database.
    pub fn last_snapshot(&self) -> Arc<Snapshot> {
        Arc::clone(&self.snapshot.read().0)
    }

    /// A commit under an epoch shows that it was current when the commit began, which spares a check.
    pub fn confirm_epoch(&self, epoch: i64, at: Instant) {
        let is_news = |(snapshot, checked_at): &(Arc<Snapshot>, Option<Instant>)| {
            snapshot.epoch == epoch && checked_at.is_some_and(|checked_at| checked_at + SNAPSHOT_LIFE / 10 < at)
        };
        if is_news(&self.snapshot.read()) {
            let mut held = self.snapshot.write();
            if is_news(&held) {
                held.1 = Some(at);
            }
        }
    }

    /// Callers that arrive together share one check.
    async fn snapshot_no_older_than(&self, age: Duration) -> Result<Arc<Snapshot>> {
        let asked_at = Instant::now();
        let fresh_enough = || {
            let (snapshot, checked_at) = &*self.snapshot.read();
            checked_at.is_some_and(|at| at + age > asked_at).then(|| Arc::clone(snapshot))
        };
        if let Some(snapshot) = fresh_enough() {
            return Ok(snapshot);
        }
        let _turn = self.checking.lock().await;
        if let Some(snapshot) = fresh_enough() {
            return Ok(snapshot);
        }
        let checked_at = Instant::now();
        let snapshot = Box::pin(self.load(self.last_snapshot())).await?;
        *self.snapshot.write() = (Arc::clone(&snapshot), Some(checked_at));
        Ok(snapshot)
    }

    /// The epoch is read first. A change that lands meanwhile leaves it too old, which only costs another load.
    async fn load(&self, last: Arc<Snapshot>) -> Result<Arc<Snapshot>> {
        if self.store.epoch().await? == Some(last.epoch) {
            return Ok(last);
        }
        // A deleted organisation has no keys and no tools, and so can do nothing.
        let Some(organisation) = self.store.organisation().await? else { return Ok(Arc::default()) };
        let limits: Limits = serde_json::from_str(&organisation.limits)?;
        let sends = limits.sends_in_flight.map_or(self.default_sends, |sends| sends.get() as usize);
        let keeps_permits = last.epoch > 0 && last.limits.sends_in_flight == limits.sends_in_flight;
        let mut next = Snapshot {
            epoch: organisation.epoch,
            is_suspended: stored::<State>(&organisation.state)? == State::Suspended,
            preferences: serde_json::from_str(&organisation.preferences)?,
            egress: self.default_egress.also_allowing(&limits.egress_allow),
            send_permits: if keeps_permits {
                last.send_permits.clone()
            } else {
                Permits::new(sends, Arc::clone(&self.shared_sends))
            },
            limits,
            ..Snapshot::default()
        };
        next.config.pause = serde_json::from_str(&organisation.pause)?;
        next.config.pause.everything |= next.is_suspended;
        next.config.policies = match organisation.policies_version {
            version if version == last.config.policies.version => last.config.policies.clone(),
            version => {
                let stored = serde_json::from_str(&organisation.policies)?;
                let broken = |fault| Error::Internal(format!("the stored policies do not compile: {fault}"));
                off_thread(move || compile::load_policies(&stored, version).map_err(broken)).await?
            }
        };
        for row in self.store.keys().await? {
            for key in Key::restore(row)? {
                next.config.live_keys.insert(key.id);
                next.keys.insert(key.hash, Arc::new(key));
            }
        }
        for row in self.store.secrets().await? {
            next.secrets
                .extend(self.master_key.open(self.id, &row.name, &row.sealed).map(|value| (row.name.clone(), value)));
            next.config.secret_versions.insert(row.name, row.version);
        }
        for (tool, version) in self.store.former_versions().await? {
            next.former_versions.entry(tool).or_default().push(version);
        }
        let mut changed = Vec::new();
        for row in self.store.tools().await? {
            match last.config.tools.get(&row.id).filter(|tool| tool.version == row.version && last.era() == next.era())
            {
                _ if row.is_removed => {}
                Some(tool) => drop(next.config.tools.insert(row.id, Arc::clone(tool))),
                None => changed.push((row.id, row.version)),
            }
        }
        for tool in self.compile(changed).await? {
            // Its circuit may have opened for a fault that this version mends.
            self.breakers.close(&tool.request.connection);
            next.config.tools.insert(tool.id.clone(), tool);
        }
        Ok(Arc::new(next))
    }

    pub async fn tool_version(&self, snapshot: &Snapshot, id: &str, version: i32) -> Result<Arc<Tool>> {
        if let Some(current) = snapshot.config.tools.get(id).filter(|tool| tool.version == version) {
            return Ok(Arc::clone(current));
        }
        let name = (snapshot.era(), id.to_owned(), version);
        if let Some(tool) = self.old_versions.get(&name) {
            return Ok(tool);
        }
        let tool = Box::pin(self.compile(vec![(id.to_owned(), version)])).await?.pop();
        let tool = tool.ok_or_else(|| Error::Internal(format!("version {version} of the tool {id} is not stored")))?;
        self.old_versions.insert(name, Arc::clone(&tool));
        Ok(tool)
    }

    async fn compile(&self, versions: Vec<(String, i32)>) -> Result<Vec<Arc<Tool>>> {
        if versions.is_empty() {
            return Ok(Vec::new());
        }
        let rows = self.store.definitions(versions).await?;
        off_thread(move || {
            let load = |definition: &str, version| -> Result<_> {
                let tool = compile::load(&serde_json::from_str(definition)?, version);
                tool.map(Arc::new).map_err(|fault| Error::Internal(format!("a stored tool does not compile: {fault}")))
            };
            rows.iter().map(|row| load(&row.definition, row.version)).collect()
        })
        .await
    }
}
