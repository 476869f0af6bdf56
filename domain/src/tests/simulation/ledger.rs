//! The ledger and the configuration, with the three fences of the engine's commit.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::tools::{Rule, SECRET};
use crate::call::{GuardHash, KeyHash};
use crate::config::Config;
use crate::id::OperationId;
use crate::operation::Operation;
use crate::operation::guard::{self, Rivals};
use crate::operation::machine::Step;
use crate::tool::Tool;

#[derive(Clone, Default)]
pub struct Snapshot {
    pub epoch: i64,
    pub config: Config,
    /// What `config.policies` was compiled from.
    pub rule: Rule,
}

impl Snapshot {
    pub fn account(&self) -> i64 {
        self.config.secret_versions.get(SECRET).copied().unwrap_or(0)
    }
}

pub struct Change {
    pub operation: Arc<Operation>,
    guard: Option<GuardHash>,
    /// The holders of its guard or key, as they were judged.
    pub displaces: Vec<Arc<Operation>>,
}

impl Change {
    /// The step's own change comes first.
    pub fn all_of(step: Step) -> Vec<Self> {
        let (guard, holder) = step.claim.map(|claim| (claim.guard, claim.displaces)).unzip();
        let own = Self { operation: Arc::new(step.operation), guard, displaces: Vec::from_iter(holder.flatten()) };
        [own].into_iter().chain(step.items.into_iter().flat_map(Self::all_of)).collect()
    }

    fn key(&self) -> Option<KeyHash> {
        let call = &self.operation.call;
        (self.operation.revision == 1).then(|| call.key.hash(&call.tool, call.subject()))?
    }
}

#[derive(Default)]
pub struct Ledger {
    pub operations: BTreeMap<OperationId, Arc<Operation>>,
    keys: HashMap<KeyHash, OperationId>,
    guards: HashMap<GuardHash, OperationId>,
    pub snapshot: Rc<Snapshot>,
}

impl Ledger {
    /// Applies all of the changes or none, and says which.
    pub fn commit(&mut self, changes: &[Change], epoch: Option<i64>) -> bool {
        if epoch.is_some_and(|epoch| epoch != self.snapshot.epoch) || !changes.iter().all(|it| self.admits(it, changes))
        {
            return false;
        }
        for change in changes {
            let id = change.operation.id;
            self.keys.extend(change.key().map(|key| (key, id)));
            self.guards.extend(change.guard.map(|guard| (guard, id)));
            self.operations.insert(id, Arc::clone(&change.operation));
        }
        true
    }

    fn admits(&self, change: &Change, all: &[Change]) -> bool {
        let stored_revision = |id| self.operations.get(&id).map_or(0, |stored| stored.revision);
        let revision_with_these = |id| {
            let revised = all.iter().find(|it| it.operation.id == id);
            revised.map_or(stored_revision(id), |it| it.operation.revision)
        };
        let is_free =
            |holder: Option<&OperationId>| holder.is_none_or(|id| change.displaces.iter().any(|it| it.id == *id));
        stored_revision(change.operation.id) == change.operation.revision - 1
            && change.displaces.iter().all(|holder| revision_with_these(holder.id) == holder.revision)
            && is_free(change.key().and_then(|key| self.keys.get(&key)))
            && is_free(change.guard.and_then(|guard| self.guards.get(&guard)))
    }

    pub fn get(&self, id: OperationId) -> Arc<Operation> {
        Arc::clone(&self.operations[&id])
    }

    pub fn items_of(&self, operation: &Operation) -> Vec<Arc<Operation>> {
        let mut items = Vec::from_iter(operation.progress.items.iter().map(|item| self.get(item.id)));
        items.sort_by_key(|item| item.id);
        items
    }

    pub fn key_holder(&self, key: KeyHash) -> Option<Arc<Operation>> {
        self.keys.get(&key).map(|id| self.get(*id))
    }

    pub fn rivals(&self, tool: &Tool, arguments: &Value) -> Rivals {
        let held = |guard| Some((guard, self.get(*self.guards.get(&guard)?)));
        let holders = HashMap::from_iter(guard::needed_by(tool, "", arguments).into_iter().filter_map(held));
        let relatives = holders.values().flat_map(|holder| Rivals::relatives_of(holder)).map(|id| (id, self.get(id)));
        Rivals { relatives: relatives.collect(), latest: holders.clone(), holders, repeat_of: None }
    }
}
