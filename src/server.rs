//! A running gateway, and the order in which it stops.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use actix_web::dev::ServerHandle;
use actix_web::web::Data;
use actix_web::{App, HttpServer};
use anyhow::{Context, Result};
use tokio::net::TcpSocket;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use writgate_engine::Engine;

use crate::settings::Backing;

/// Twice the default timeout of a send. One that takes longer is reconciled by another process.
const DRAIN_PATIENCE: Duration = Duration::from_secs(60);
/// For the last answers to be written.
const CLOSE_PATIENCE_SECONDS: u64 = 2;
#[cfg(target_os = "linux")]
const UNREAD_PATIENCE_MS: u32 = 30_000;
const BACKLOG: u32 = 4096;
/// Longer than load balancers commonly keep an idle connection, so that they close it first.
const KEEP_ALIVE: Duration = Duration::from_secs(75);

pub struct Gateway {
    pub engine: Engine,
    http: Option<ServerHandle>,
    stop_worker: CancellationToken,
}

impl Gateway {
    /// Without a listener, it is a worker alone.
    pub async fn start(backing: Backing, listener: Option<TcpListener>, with_worker: bool) -> Result<Self> {
        let engine =
            Engine::start(backing.settings(listener.as_ref().map(TcpListener::local_addr).transpose()?)?).await?;
        let http = listener.map(|listener| serve(engine.clone(), listener)).transpose()?;
        let stop_worker = CancellationToken::new();
        if with_worker {
            tokio::spawn(writgate_worker::run(engine.clone(), stop_worker.clone()));
        }
        Ok(Self { engine, http, stop_worker })
    }

    /// Sends run on the HTTP workers' runtimes, so they are drained before those stop.
    pub async fn stop(self) {
        self.stop_worker.cancel();
        if !self.engine.drain(DRAIN_PATIENCE).await {
            tracing::warn!("stopping with work in flight, which will be reconciled when its lease runs out");
        }
        if let Some(http) = self.http {
            http.stop(true).await;
        }
    }
}

fn serve(engine: Engine, listener: TcpListener) -> Result<ServerHandle> {
    let app = move || {
        App::new()
            .app_data(Data::new(engine.for_this_runtime()))
            .app_data(Data::new(writgate_web::ApiDocument(writgate_api::document)))
            .configure(writgate_api::routes)
            .configure(writgate_web::routes)
    };
    let server = HttpServer::new(app)
        .disable_signals()
        .tcp_nodelay(true)
        .keep_alive(KEEP_ALIVE)
        .shutdown_timeout(CLOSE_PATIENCE_SECONDS)
        .listen(listener)?
        .run();
    let handle = server.handle();
    tokio::spawn(server);
    Ok(handle)
}

pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Each accepted connection inherits it, and is closed if its client stops reading an answer.
        #[cfg(target_os = "linux")]
        nix::sys::socket::setsockopt(&socket, nix::sys::socket::sockopt::TcpUserTimeout, &UNREAD_PATIENCE_MS)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)?.into_std()
    };
    bind().with_context(|| format!("cannot listen on {address}; set WRITGATE_LISTEN to another address"))
}

/// Cancelled by Ctrl-C, SIGTERM or a hang-up. From this call on, they no longer end the process themselves.
pub fn stop_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
