//! A tool's definition, and the copies of it that reach nothing but the proxy.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use url::{Position, Url};
use writgate_domain::compile::load;
use writgate_domain::egress::web_address;
use writgate_domain::json::scalar_text;
use writgate_domain::value::Path;

use super::heard::Heard;
use super::proxy::{MARKER, MCP, WRITE};

/// Stands for the end user's token, which only a host can give.
const SESSION_SECRET: &str = "SESSION_TOKEN";
const SENDERS: [&str; 2] = ["request", "mcp"];
const ADDRESSES: [&str; 3] = ["/base_url", "/url", "/auth/token_url"];

pub struct Rehearsed {
    pub id: String,
    /// A tool file with this tool first, then those that it reads through, and their upstreams.
    definition: Value,
}

impl Rehearsed {
    pub fn new(id: String, definition: Value) -> Self {
        Self { id, definition }
    }

    pub fn written(&self) -> &Value {
        &self.definition["tools"][0]
    }

    pub fn behavior(&self) -> &Value {
        &self.written()["behavior"]
    }

    /// A kind of tool whose addresses are not known here would reach its real upstream.
    pub fn can_be_proxied(&self) -> bool {
        let is_known = |tool: &Value| SENDERS.iter().any(|block| tool[block].is_object()) && tool["email"].is_null();
        self.definition["tools"].as_array().into_iter().flatten().all(is_known)
    }

    pub fn is_hidden(&self) -> bool {
        self.written()["hidden"] == true
    }

    pub fn is_write(&self) -> bool {
        self.behavior()["confirmation"].is_object()
    }

    pub fn derives_its_key(&self) -> bool {
        !self.behavior()["idempotency"]["key"].is_null()
    }

    pub fn has_look_up(&self) -> bool {
        ["request", "tool"].iter().any(|read| !self.behavior()["reconcile"][read].is_null())
    }

    pub fn looks_up_in_a_list(&self) -> bool {
        !self.behavior()["reconcile"]["match"].is_null()
    }

    /// By the compiler, which knows when a request takes its upstream's key.
    pub fn has_key(&self) -> bool {
        load(&self.definition, 0).is_ok_and(|tool| tool.upstream_key.is_some())
    }

    /// Without the inputs that dependencies fill.
    pub fn schema_for_agents(&self) -> Value {
        load(&self.definition, 0).map(|tool| tool.schema.document().clone()).unwrap_or_default()
    }

    /// The id of the record that an answer to the write names, if the tool reads it from the body.
    pub fn id_in(&self, answer: &Heard) -> Option<String> {
        scalar_text(&self.id_as_given(answer)?).map(Into::into)
    }

    pub fn id_as_given(&self, answer: &Heard) -> Option<Value> {
        let pick = |path: &Value, root: &Value| Some(Path::parse(path.as_str()?).ok()?.pick(root)?.into_owned());
        let response = &self.written()["response"];
        let path = if response["id"]["source"] == "body" { &response["id"]["path"] } else { &response["id_path"] };
        let holder = match &self.behavior()["bulk"]["results_path"] {
            Value::Null => &answer.body,
            results => &pick(results, &answer.body)?[0].take(),
        };
        pick(path, holder).filter(|_| answer.is_success())
    }

    /// Every address that the file gives this tool.
    pub fn addresses(&self) -> Vec<Url> {
        let mut found = Vec::new();
        each_setting(&mut self.definition.clone(), |settings| {
            found.extend(ADDRESSES.iter().filter_map(|place| absolute(settings.pointer(place)?)))
        });
        found
    }

    /// The names of the secrets that its copies use.
    pub fn secrets(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        each_setting(&mut self.definition.clone(), |settings| {
            let auth = &settings["auth"];
            names.extend(
                ["secret", "refresh_token_secret"].iter().filter_map(|key| Some(auth[key].as_str()?.to_owned())),
            );
            names.extend((auth["type"] == "session").then(|| SESSION_SECRET.to_owned()));
        });
        names
    }

    /// The definition for one scene. Every call waits for a reviewer, and no pause is longer than it must be.
    pub fn copy(&self, scene: &str, proxy: &str, base_path: Option<&str>) -> Value {
        let mut copy = self.definition.clone();
        each_setting(&mut copy, |settings| {
            let is_mcp = settings["tool"].is_string();
            for place in ADDRESSES {
                let Some((url, address)) = settings.pointer_mut(place).and_then(|it| Some((absolute(it)?, it))) else {
                    continue;
                };
                let is_the_servers = place == "/base_url" || (is_mcp && place == "/url");
                let path = base_path.filter(|_| is_the_servers).unwrap_or(&url[Position::BeforePath..]);
                *address = format!("{proxy}{path}").into();
            }
            if settings["auth"]["type"] == "session" {
                settings["auth"] = json!({"type": "bearer", "secret": SESSION_SECRET});
            }
            if settings["retry"].is_object() {
                settings["retry"]["backoff_ms"] = 100.into();
            }
            remove(settings, &["tls", "proxy"]);
            settings["allow_insecure_http"] = true.into();
            settings["circuit_breaker"] = json!({"threshold": 1_000_000});
            settings["headers"][MARKER] = if is_mcp { format!("{scene} {MCP}") } else { scene.into() }.into();
        });
        let tool = &mut copy["tools"][0];
        tool["id"] = scene.into();
        if self.is_write() {
            match tool.get_mut("mcp").filter(|mcp| mcp.is_object()) {
                Some(mcp) => mcp["headers"][MARKER] = format!("{scene} {MCP} {WRITE}").into(),
                // A tool's reads inherit its fixed headers, and not its mapped ones.
                None => tool["request"]["map"]["headers"][MARKER] = format!("{scene} {WRITE}").into(),
            }
            let behavior = &mut tool["behavior"];
            remove(&mut behavior["confirmation"], &["auto_approve", "approvers", "ttl_ms", "review_within"]);
            for name in ["verify", "poll"].into_iter().chain(self.has_look_up().then_some("reconcile")) {
                if let Some(read) = behavior.get_mut(name).filter(|read| read.is_object()) {
                    read["every"] = "100ms".into();
                    remove(read, &["escalate_after"]);
                }
            }
        }
        copy
    }
}

/// Bounds the sends of a copy's write.
pub fn set_attempts(tool: &mut Value, attempts: u32) {
    let sender = if tool["mcp"].is_object() { "mcp" } else { "request" };
    tool[sender]["retry"] = json!({"attempts": attempts, "backoff_ms": 50});
}

pub fn remove(object: &mut Value, names: &[&str]) {
    object.as_object_mut().into_iter().for_each(|members| members.retain(|name, _| !names.contains(&name.as_str())));
}

/// The upstreams and the requests: all that can hold an address, a credential or a header.
fn each_setting(definition: &mut Value, mut visit: impl FnMut(&mut Value)) {
    fn members(value: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
        value.and_then(Value::as_object_mut).into_iter().flat_map(|members| members.values_mut())
    }
    members(definition.get_mut("upstreams")).for_each(&mut visit);
    for tool in definition["tools"].as_array_mut().into_iter().flatten() {
        let mut visit_senders = |owner: &mut Value| {
            for block in SENDERS {
                owner.get_mut(block).filter(|settings| settings.is_object()).into_iter().for_each(&mut visit);
            }
        };
        visit_senders(tool);
        members(tool.get_mut("behavior")).for_each(visit_senders);
    }
}

/// A relative address gives nothing. It follows its `base_url`.
fn absolute(address: &Value) -> Option<Url> {
    web_address(address.as_str()?)
}
