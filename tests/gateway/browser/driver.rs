//! A headless Chromium, and the few things that tests do with it.

use std::net::TcpStream;
use std::sync::LazyLock;

use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use nix::sys::signal::Signal;
use tempfile::TempDir;
use writgate::local::{Tethered, scratch_folder};

use crate::support::*;

static AXE: LazyLock<String> = LazyLock::new(|| {
    std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/node_modules/axe-core/axe.min.js")).unwrap()
});
const RUN_AXE: &str = "; const done = arguments[0];
    axe.run({resultTypes: ['violations']}).then(({violations}) => done(violations
        .filter(it => ['serious', 'critical'].includes(it.impact)).map(it => [it.id, it.nodes[0].html, it.nodes[0].failureSummary])))";

pub struct Browser {
    pub client: Client,
    port: u16,
    _driver: Tethered,
    _folder: TempDir,
}

impl Browser {
    pub async fn at(url: &str) -> Self {
        let (folder, port) = (scratch_folder(0o700).unwrap(), free_port());
        let mut driver = Tethered::spawn("chromedriver", Signal::SIGTERM, &folder.path().join("log"), |command| {
            command.arg(format!("--port={port}"));
        })
        .unwrap();
        driver.wait_until("chromedriver", || TcpStream::connect(("127.0.0.1", port)).is_ok()).unwrap();
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update \
                     --disable-sync --disable-dev-shm-usage --no-proxy-server --window-size=1200,1000";
        let mut flags = Vec::from_iter(flags.split_whitespace().map(str::to_owned));
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into());
        flags.push(format!("--user-data-dir={}/profile", folder.path().display()));
        flags.extend(nix::unistd::geteuid().is_root().then(|| "--no-sandbox".into()));
        let capabilities = json!({"goog:chromeOptions": {"args": flags}}).as_object().unwrap().clone();
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities(capabilities)
            .connect(&format!("http://127.0.0.1:{port}"))
            .await
            .unwrap();

        let browser = Self { client, port, _driver: driver, _folder: folder };
        browser.client.goto(url).await.unwrap();
        browser
    }

    /// Opens `url`, and signs in when it is asked to.
    pub async fn open(org: &Org, url: &str) -> Self {
        let browser = Self::at(url).await;
        browser.waits_for("h1", "Sign in").await;
        for (name, value) in [("org", org.slug.as_str()), ("email", "owner@northwind.test"), ("password", PASSWORD)] {
            browser.fill(name, value).await;
        }
        browser.click("button").await;
        browser
    }

    /// Opens `path` in the session of the organisation's reviewer.
    pub async fn signed_in(org: &Org, path: &str) -> Self {
        let browser = Self::at(&format!("{}/login", org.url)).await;
        browser
            .client
            .execute("document.cookie = `writgate_session=${arguments[0]}`", vec![json!(org.reviewer)])
            .await
            .unwrap();
        browser.go(path).await;
        browser
    }

    pub async fn go(&self, path: &str) {
        self.client.goto(path).await.unwrap();
    }

    async fn find(&self, selector: &str) -> Element {
        self.client
            .wait()
            .for_element(Locator::Css(selector))
            .await
            .unwrap_or_else(|error| panic!("{selector}: {error}"))
    }

    /// A live list may replace the element between finding and clicking it.
    pub async fn click(&self, selector: &str) {
        eventually(selector, async || self.find(selector).await.click().await.is_ok()).await;
    }

    pub async fn fill(&self, name: &str, text: &str) {
        let field = self.find(&format!("[name='{name}']")).await;
        if field.tag_name().await.unwrap() != "select" {
            field.clear().await.unwrap();
        }
        field.send_keys(text).await.unwrap();
    }

    /// Changes a text box as a paste would.
    pub async fn replace(&self, name: &str, old: &str, new: &str) {
        let (field, script) = (
            self.find(&format!("[name='{name}']")).await,
            "arguments[0].value = arguments[0].value.replace(arguments[1], arguments[2])",
        );
        self.client.execute(script, vec![json!(field), old.into(), new.into()]).await.unwrap();
    }

    pub async fn press(&self, keys: &str) {
        for key in keys.chars() {
            self.client.active_element().await.unwrap().send_keys(&key.to_string()).await.unwrap();
        }
    }

    pub async fn text(&self, selector: &str) -> String {
        self.find(selector).await.text().await.unwrap()
    }

    pub async fn waits_for(&self, selector: &str, text: &str) {
        let shown = async || self.client.find(Locator::Css(selector)).await.ok()?.text().await.ok();
        let is_loaded = async || {
            self.client.execute("return document.readyState", vec![]).await.is_ok_and(|state| state == "complete")
        };
        eventually(text, async || shown().await.is_some_and(|shown| shown.contains(text)) && is_loaded().await).await;
    }

    /// Waits for the text, and checks the page that has it.
    pub async fn sees(&self, selector: &str, text: &str, picture: &str) {
        self.waits_for(selector, text).await;
        // A page that follows its operation would otherwise reload in the middle.
        self.client
            .execute("Object.defineProperty(document, 'hidden', {value: true, configurable: true})", vec![])
            .await
            .unwrap();
        for (width, scheme) in [(1280, "light"), (390, "dark"), (390, "light"), (1280, "dark")]
            .into_iter()
            .take(if screenshots().is_some() { 4 } else { 2 })
        {
            self.emulate("setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}))
                .await;
            self.resize(width, 800).await;
            let faults = self.client.execute_async(&format!("{}{RUN_AXE}", *AXE), vec![]).await.unwrap();
            let size = self
                .client
                .execute("const it = document.documentElement; return [it.scrollWidth, it.scrollHeight]", vec![])
                .await
                .unwrap();
            if let Some(folder) = screenshots() {
                self.resize(width, size[1].as_u64().unwrap().min(2400)).await;
                std::fs::write(
                    format!("{folder}/{picture}-{width}-{scheme}.png"),
                    self.client.screenshot().await.unwrap(),
                )
                .unwrap();
            }
            assert_eq!(faults, json!([]), "{picture}, {width} wide and {scheme}");
            assert!(size[0].as_u64() <= Some(width), "{picture} scrolls sideways at {width}");
        }
        self.resize(1280, 1000).await;
        self.client.execute("delete document.hidden", vec![]).await.unwrap();
    }

    async fn resize(&self, width: u64, height: u64) {
        self.emulate(
            "setDeviceMetricsOverride",
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}),
        )
        .await;
    }

    async fn emulate(&self, command: &str, parameters: Value) {
        let url = format!(
            "http://127.0.0.1:{}/session/{}/goog/cdp/execute",
            self.port,
            self.client.session_id().await.unwrap().unwrap()
        );
        let body = json!({"cmd": format!("Emulation.{command}"), "params": parameters});
        Answer::of(client().post(url).body(body.to_string())).await.is(200, json!({}));
    }

    pub async fn close(self) {
        self.client.close().await.unwrap();
    }
}

fn screenshots() -> Option<String> {
    std::env::var("SCREENSHOTS").ok()
}
