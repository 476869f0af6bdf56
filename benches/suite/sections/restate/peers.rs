//! The two sides of the comparison, each with all the processes that it needs.

use std::any::Any;
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use nix::sys::signal::Signal;
use writgate::local::{Tethered, scratch_folder};

use crate::rig::load::small_order;
use crate::rig::process::Process;
use crate::rig::*;
use crate::support::{client, eventually};

/// Restate's default ports. Nothing else is in the namespace.
const INGRESS: &str = "http://127.0.0.1:8080";
const ADMIN: &str = "http://127.0.0.1:9070";
const HANDLER: &str = "127.0.0.1:9080";

pub struct Peer {
    pub call: Template,
    processes: [Process; 2],
    postgres: Option<Process>,
    _running: Box<dyn Any>,
}

impl Peer {
    pub async fn writgate(upstream: &Upstream) -> Self {
        let stack = gateway().await;
        Self {
            call: small_order(&ordering(&stack, upstream, &[]).await),
            processes: [Process::gateway(&stack), Process(stack.redis.process.id())],
            postgres: Some(Process(stack.postgres.process.id())),
            _running: Box::new(stack),
        }
    }

    pub async fn restate(programs: &Path, upstream: &Upstream) -> Self {
        assert!(has_only_loopback(), "Restate looks for a new release as it starts: run benches/restate/compare");
        let folder = scratch_folder(0o700).unwrap();
        let (log, settings) = (folder.path().join("log"), folder.path().join("restate.toml"));
        std::fs::write(&settings, include_str!("../../../restate/restate.toml")).unwrap();
        let mut server = Tethered::spawn(programs.join("restate-server"), Signal::SIGKILL, &log, |command| {
            command.env_clear().arg("--config-file").arg(&settings).arg("--base-dir").arg(folder.path().join("data"));
        })
        .unwrap();
        let mut handler = Tethered::spawn(programs.join("release/restate-orders"), Signal::SIGKILL, &log, |command| {
            command.args([HANDLER, &format!("{}/orders", upstream.url)]);
        })
        .unwrap();
        handler.wait_until("the handler", || TcpStream::connect(HANDLER).is_ok()).unwrap();
        server.wait_until("Restate", || TcpStream::connect(&ADMIN["http://".len()..]).is_ok()).unwrap();

        let deployment = json!({"uri": format!("http://{HANDLER}")}).to_string();
        eventually("Restate takes the handler", async || {
            let request = client().post(format!("{ADMIN}/deployments")).header("content-type", "application/json");
            request.body(deployment.clone()).send().await.is_ok_and(|answer| answer.status().is_success())
        })
        .await;
        let call = Template::post(INGRESS, "/Shop/order", &[("idempotency-key", KEY)], &tools::arguments(300));
        eventually("Restate takes a call", async || {
            Connection::default().try_send(&call, rand::random()).await.is_ok_and(|reply| reply.status == 200)
        })
        .await;
        let processes = [Process(server.id()), Process(handler.id())];
        Self { call, processes, postgres: None, _running: Box::new((server, handler, folder)) }
    }

    pub fn cpu(&self) -> Duration {
        self.processes.into_iter().chain(self.postgres_family()).map(Process::cpu).sum()
    }

    /// Without Postgres, and of Postgres.
    pub fn memory_mb(&self) -> [f64; 2] {
        [
            self.processes.map(Process::resident_mb).iter().sum(),
            self.postgres_family().map(Process::proportional_mb).sum(),
        ]
    }

    fn postgres_family(&self) -> impl Iterator<Item = Process> {
        self.postgres.into_iter().flat_map(Process::family)
    }
}

/// Some kernels put unconfigured tunnels into every namespace, so it is the routes that tell.
fn has_only_loopback() -> bool {
    let table = |name| std::fs::read_to_string(format!("/proc/self/net/{name}"));
    table("route").unwrap().lines().skip(1).all(|route| route.starts_with("lo\t"))
        && table("ipv6_route").unwrap_or_default().lines().all(|route| route.ends_with(" lo"))
}
