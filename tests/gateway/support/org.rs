//! An organisation, as its administrator, agent and reviewer reach it.

use std::ops::Index;

use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};

use super::{Shop, Stack, Value, eventually, json, merge};

pub const PASSWORD: &str = "a long sample passphrase";

pub const HOOK_SECRET: &str = "whsec_dHdlbnR5LWZvdXIgc2FtcGxlIGJ5dGVz";

pub fn client() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

#[derive(Clone)]
pub struct Org {
    pub slug: String,
    pub admin: String,
    pub agent: String,
    pub agent_id: String,
    pub reviewer: String,
    pub url: String,
    pub client: Client,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub body: Value,
}

impl Answer {
    pub async fn of(request: RequestBuilder) -> Self {
        Self::fetch(request).await.unwrap()
    }

    /// Nothing if no whole answer came.
    pub async fn try_of(request: RequestBuilder) -> Option<Self> {
        Self::fetch(request).await.ok()
    }

    async fn fetch(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let (status, headers, text) = (response.status().as_u16(), response.headers().clone(), response.text().await?);
        Ok(Self { status, headers, body: serde_json::from_str(&text).unwrap_or_default(), text })
    }

    /// Whether the body has these members, at any depth, among others.
    pub fn has(&self, wanted: &Value) -> bool {
        fn has(got: &Value, wanted: &Value) -> bool {
            match (wanted, got.as_array()) {
                (Value::Object(members), _) => members.iter().all(|(name, member)| has(&got[name], member)),
                (Value::Array(items), Some(got)) => {
                    got.len() == items.len() && got.iter().zip(items).all(|(got, item)| has(got, item))
                }
                _ => got == wanted,
            }
        }
        has(&self.body, wanted)
    }

    #[track_caller]
    pub fn is(self, status: u16, wanted: Value) -> Self {
        assert!(
            self.status == status && self.has(&wanted),
            "wanted {status} {wanted}, got {} {}",
            self.status,
            self.text
        );
        self
    }

    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> Self {
        assert_eq!(self.headers["content-type"], "application/problem+json", "{}", self.text);
        self.is(status, json!({"code": code}))
    }

    #[track_caller]
    pub fn string(&self, pointer: &str) -> String {
        self.body
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_else(|| panic!("no {pointer} in {}", self.text))
            .to_owned()
    }

    /// An item of a bulk write, to stand for its operation.
    pub fn item(&self, index: usize) -> Self {
        Self { body: self["items"][index].clone(), ..self.clone() }
    }
}

impl Index<&str> for Answer {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        &self.body[name]
    }
}

impl Org {
    pub async fn create(stack: &Stack) -> Self {
        let slug = format!("org-{}", rand::random::<u32>());
        let created = stack.run(
            &["org", "create", &slug, "--owner", "Owner@northwind.test", "--password-stdin"],
            &format!("{PASSWORD}\r\n"),
        );
        let created: Value = serde_json::from_slice(&created.stdout).unwrap();
        let admin = created["data"]["admin_key"].as_str().unwrap_or_else(|| panic!("{created}")).to_owned();
        let mut org = Self {
            slug,
            admin,
            agent: String::new(),
            agent_id: String::new(),
            reviewer: String::new(),
            url: stack.replicas[0].url.clone(),
            client: client(),
        };
        let key = org.new_key(json!({"role": "agent"})).await;
        (org.agent, org.agent_id) = (key.string("/key"), key.string("/id"));
        org.reviewer = org.login(PASSWORD).await.string("/token");
        org
    }

    /// The same organisation, through another replica.
    pub fn via(&self, replica: &super::Replica) -> Self {
        Self { url: replica.url.clone(), ..self.clone() }
    }

    pub fn elsewhere(&self) -> Self {
        self.via(&Stack::shared().replicas[1])
    }

    pub fn as_agent(&self, token: &str) -> Self {
        Self { agent: token.to_owned(), ..self.clone() }
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.client.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.url))
    }

    pub async fn send(&self, method: &str, path: &str, token: &str, body: Value) -> Answer {
        Answer::of(self.request(method, path).bearer_auth(token).header("prefer", "wait=50").body(body.to_string()))
            .await
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::of(self.request("GET", path).bearer_auth(&self.agent)).await
    }

    pub async fn admin_get(&self, what: &str) -> Answer {
        Answer::of(self.request("GET", &format!("/v1/admin/{what}")).bearer_auth(&self.admin)).await
    }

    pub async fn put(&self, what: &str, body: Value) -> Answer {
        self.send("PUT", &format!("/v1/admin/{what}"), &self.admin, body).await
    }

    pub async fn put_secret(&self, name: &str, value: &str) {
        self.put(&format!("secrets/{name}"), json!({"value": value})).await.is(200, json!({}));
    }

    pub async fn new_key(&self, changes: Value) -> Answer {
        let mut key = json!({"name": "ordering agent"});
        merge(&mut key, &changes);
        self.send("POST", "/v1/admin/keys", &self.admin, key).await
    }

    /// The same organisation, with a new member as its reviewer.
    pub async fn member(&self, role: &str, group: &str) -> Self {
        let invitation =
            json!({"email": format!("{}@northwind.test", rand::random::<u32>()), "role": role, "groups": [group]});
        let token = self.send("POST", "/v1/admin/members", &self.admin, invitation).await.string("/invite_token");
        let accepted =
            self.send("POST", "/v1/auth/accept", "", json!({"invite_token": token, "password": PASSWORD})).await;
        Self { reviewer: accepted.string("/token"), ..self.clone() }
    }

    pub async fn login(&self, password: &str) -> Answer {
        self.send(
            "POST",
            "/v1/auth/login",
            "",
            json!({"org": self.slug, "email": "owner@northwind.test", "password": password}),
        )
        .await
    }

    pub async fn register(&self, shop: &Shop, changes: &[Value]) -> Answer {
        self.put("tools", json!({"upstreams": {"shop": {"base_url": shop.url}}, "tools": [shop.tool(changes)]})).await
    }

    pub fn call_request(&self, tool: &str, key: &str, wait: u32) -> RequestBuilder {
        let request = self
            .request("POST", &format!("/v1/tools/{tool}/calls"))
            .bearer_auth(&self.agent)
            .header("prefer", format!("wait={wait}"));
        if key.is_empty() { request } else { request.header("idempotency-key", key) }
    }

    /// Calls `order`, and waits for as long as it is under way.
    pub async fn call(&self, key: &str, arguments: Value) -> Answer {
        self.call_with("order", key, json!({"arguments": arguments})).await
    }

    pub async fn call_with(&self, tool: &str, key: &str, body: Value) -> Answer {
        Answer::of(self.call_request(tool, key, 50).body(body.to_string())).await
    }

    pub async fn begin(&self, key: &str, arguments: Value) -> Answer {
        Answer::of(self.call_request("order", key, 0).body(json!({"arguments": arguments}).to_string()))
            .await
            .is(202, json!({}))
    }

    pub async fn read(&self, operation: &Answer) -> Answer {
        self.get(&format!("/v1/operations/{}", operation.string("/id"))).await
    }

    pub async fn until(&self, operation: &Answer, wanted: Value) -> Answer {
        eventually(&wanted.to_string(), async || self.read(operation).await.has(&wanted)).await;
        self.read(operation).await
    }

    /// The kinds of its events, in order.
    pub async fn trail(&self, operation: &Answer) -> String {
        let events = self.get(&format!("/v1/operations/{}/events", operation.string("/id"))).await;
        Vec::from_iter(events["items"].as_array().unwrap().iter().map(|event| event["kind"].as_str().unwrap()))
            .join(" ")
    }

    /// As the reviewer.
    pub async fn act(&self, operation: &Answer, action: &str, body: Value) -> Answer {
        self.send("POST", &format!("/v1/operations/{}/{action}", operation.string("/id")), &self.reviewer, body).await
    }

    pub async fn decide(&self, operation: &Answer, action: &str, body: Value) -> Answer {
        self.send(
            "POST",
            &format!("/v1/confirmations/{}/{action}", operation.string("/confirmation/id")),
            &self.reviewer,
            body,
        )
        .await
    }

    pub async fn confirm(&self, operation: &Answer) -> Answer {
        self.decide(operation, "confirm", json!({})).await
    }
}
