//! The private gateway and its proxy, shared by all scenes.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::{Value, json};
use url::Url;

use super::proxy::{Fault, Proxy};
use super::rehearsed::Rehearsed;
use super::scene::Scene;
use crate::client::{Client, Request};
use crate::show::text;

/// For a secret that was not given. It has the form of a test key, which fixtures that check the form accept.
const STAND_IN_SECRET: &str = "sk_test_writgate_drill";

pub struct Setup {
    pub fixture: Url,
    /// All of the file's tools, since one may make the record that another's sample needs.
    pub tools: BTreeMap<String, Rehearsed>,
    pub secrets: BTreeMap<String, String>,
    /// In place of the file's samples, by tool.
    pub arguments: BTreeMap<String, Value>,
    /// How long an outcome may take.
    pub patience: Duration,
}

pub struct Stage {
    pub setup: Setup,
    pub(super) agent: Client,
    /// The organisation's owner, who administers and reviews.
    pub(super) owner: Client,
    pub(super) proxy: Proxy,
    scenes: Mutex<usize>,
    /// The samples that each tool has been given so far.
    pub(super) used: Mutex<HashMap<String, Vec<Value>>>,
}

impl Stage {
    /// `login` is the body that signs the organisation's owner in.
    pub async fn on(gateway: Url, login: &Value, setup: Setup) -> Result<Self> {
        let nobody = Client::new(gateway)?;
        let owner =
            nobody.with_token(&text(&nobody.send(&Request::post(&["v1", "auth", "login"], login)).await?["token"]))?;
        let key =
            owner.send(&Request::post(&["v1", "admin", "keys"], &json!({"name": "drill", "role": "agent"}))).await?;
        for name in std::collections::BTreeSet::from_iter(setup.tools.values().flat_map(Rehearsed::secrets)) {
            let value = setup.secrets.get(&name).map_or(STAND_IN_SECRET, String::as_str);
            owner.send(&Request::put(&["v1", "admin", "secrets", &name], &json!({"value": value}))).await?;
        }
        let (agent, proxy) = (nobody.with_token(&text(&key["key"]))?, Proxy::start(&setup.fixture).await?);
        Ok(Self { setup, agent, owner, proxy, scenes: Mutex::default(), used: Mutex::default() })
    }

    /// Ends the scene before. `edit` changes this scene's copy of the tool.
    pub(super) async fn scene(
        &self,
        tool: &Rehearsed,
        fault: Fault,
        edit: impl FnOnce(&mut Value),
    ) -> Result<Scene<'_>> {
        let id = {
            let mut count = self.scenes.lock();
            *count += 1;
            format!("writgate-drill-{count}")
        };
        let base_path = Some(self.setup.fixture.path()).filter(|path| *path != "/");
        let mut copy = tool.copy(&id, &self.proxy.origin, base_path);
        edit(&mut copy["tools"][0]);
        self.proxy.begin(&id, fault);
        let apply = Request::put(&["v1", "admin", "tools"], &copy).query("prune", Some(true));
        self.owner.send(&apply).await.with_context(|| format!("the drill's copy of {}", tool.id))?;
        Ok(Scene { stage: self, id })
    }
}
