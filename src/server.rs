//! A running gateway, and the order in which it stops.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use actix_web::dev::{Server, ServerHandle, ServiceRequest};
use actix_web::web::Data;
use actix_web::{App, HttpServer};
use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use opentelemetry_sdk::trace::SdkTracerProvider;
use tokio::net::TcpSocket;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use writgate_engine::{Engine, runtimes};

use crate::settings::{self, Backing};
use crate::{log, traces};

/// Twice the default timeout of a send. One that takes longer is reconciled by another process.
const DRAIN_PATIENCE: Duration = Duration::from_secs(60);
/// For the last answers to be written.
const CLOSE_PATIENCE_SECONDS: u64 = 2;
#[cfg(target_os = "linux")]
const UNREAD_PATIENCE_MS: u32 = 30_000;
const USUAL_HEADERS: usize = 7;
const BACKLOG: u32 = 4096;
/// Longer than load balancers commonly keep an idle connection, so that they close it first.
const KEEP_ALIVE: Duration = Duration::from_secs(75);

pub struct Gateway {
    pub engine: Engine,
    servers: Vec<ServerHandle>,
    traces: Option<SdkTracerProvider>,
    stop_worker: CancellationToken,
}

impl Gateway {
    /// Without a listener, it is a worker alone.
    pub async fn start(backing: Backing, listener: Option<TcpListener>, with_worker: bool) -> Result<Self> {
        allow_many_sockets();
        let monitoring = settings::metrics_listen()?.map(bind).transpose()?;
        let settings = backing.settings(listener.as_ref().map(TcpListener::local_addr).transpose()?)?;
        let traces = settings.is_traced.then(traces::start).transpose()?;
        let engine = Engine::start(settings).await?;
        let servers = [listener.map(|it| serve(engine.clone(), it)), monitoring.map(|it| monitor(engine.clone(), it))];
        let servers = servers.into_iter().flatten().collect::<Result<_>>()?;
        let stop_worker = CancellationToken::new();
        if with_worker {
            tokio::spawn(writgate_worker::run(engine.clone(), stop_worker.clone()));
        }
        Ok(Self { engine, servers, traces, stop_worker })
    }

    /// Sends run on the HTTP workers' runtimes, so they are drained before those stop.
    pub async fn stop(self) {
        self.stop_worker.cancel();
        if !self.engine.drain(DRAIN_PATIENCE).await {
            tracing::warn!("stopping with work in flight, which will be reconciled when its lease runs out");
        }
        for server in self.servers {
            server.stop(true).await;
        }
        if let Some(Err(error)) = self.traces.map(|traces| traces.shutdown()) {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

/// Each waiting call holds up to two, and a shell or systemd starts a process with a soft limit of 1,024.
fn allow_many_sockets() {
    let raised =
        getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    if let Err(error) = raised {
        tracing::debug!(%error, "the limit on open files stays as it is");
    }
}

fn serve(engine: Engine, listener: TcpListener) -> Result<ServerHandle> {
    let app = move || {
        App::new()
            .app_data(Data::new(engine.for_this_runtime()))
            .app_data(Data::new(writgate_web::ApiDocument(writgate_api::document)))
            .wrap_fn(|request, service| log::with_request_id(with_compact_headers(request), service))
            .configure(writgate_api::routes)
            .configure(writgate_web::routes)
    };
    let server = HttpServer::new(app)
        .workers(runtimes())
        .disable_signals()
        .tcp_nodelay(true)
        .keep_alive(KEEP_ALIVE)
        .shutdown_timeout(CLOSE_PATIENCE_SECONDS)
        .listen(listener)?
        .run();
    Ok(spawn(server))
}

/// actix gives them 5 kB, which a waiting call would hold throughout. It uses the smaller map again.
fn with_compact_headers(mut request: ServiceRequest) -> ServiceRequest {
    let headers = request.headers_mut();
    if headers.capacity() > 2 * headers.len_keys().max(USUAL_HEADERS) {
        *headers = std::mem::take(headers).into_iter().collect();
    }
    request
}

fn monitor(engine: Engine, listener: TcpListener) -> Result<ServerHandle> {
    let app = move || App::new().app_data(Data::new(engine.clone())).configure(writgate_api::monitoring::routes);
    let server = HttpServer::new(app).workers(1).disable_signals().shutdown_timeout(CLOSE_PATIENCE_SECONDS);
    Ok(spawn(server.listen(listener)?.run()))
}

fn spawn(server: Server) -> ServerHandle {
    let handle = server.handle();
    tokio::spawn(server);
    handle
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
    bind().with_context(|| {
        format!("cannot listen on {address}; set WRITGATE_LISTEN, or WRITGATE_METRICS_LISTEN, to another")
    })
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
