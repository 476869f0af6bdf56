//! A connection to a mail server: to a permitted address, and bounded in time and in what it may send us.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use lettre::transport::smtp::client::{AsyncTokioStream, Certificate, CertificateStore, TlsParameters};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::coop;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use writgate_domain::tool::MailSecurity;

use super::Talk;
use crate::error::off_thread;
use crate::upstream::NotSent;
use crate::upstream::clients::NotPublic;

const MAX_RECEIVED_BYTES: usize = 4 << 20;
/// A task has 128 turns before the runtime runs the others.
const BYTES_PER_TURN: usize = 1024;

trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin + std::fmt::Debug {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin + std::fmt::Debug> Stream for T {}

#[derive(Debug)]
pub struct Socket {
    stream: Box<dyn Stream>,
    peer: SocketAddr,
    /// A process that was frozen past its lease must not go on to the final dot.
    deadline: Instant,
    room: usize,
}

impl Talk<'_> {
    /// The addresses that are judged are the ones connected to, so a name cannot change in between.
    pub(super) async fn connect(&self) -> Result<Socket, NotSent> {
        let found = lookup_host((self.server.host.as_str(), self.server.port)).await.map_err(unreachable)?;
        let permitted = Vec::from_iter(found.filter(|address| self.route.snapshot.egress.permits(address.ip())));
        let mut setback = NotSent { is_final: true, ..unreachable(NotPublic) };
        // An address that does not answer leaves time for the next.
        let patience = self.route.connection.timeout / permitted.len().clamp(1, 4) as u32;
        for peer in permitted {
            match timeout(patience, TcpStream::connect(peer)).await.unwrap_or_else(|late| Err(late.into())) {
                Ok(stream) => {
                    stream.set_nodelay(true).map_err(unreachable)?;
                    let socket =
                        Socket { stream: Box::new(stream), peer, deadline: self.deadline, room: MAX_RECEIVED_BYTES };
                    let is_implicit = self.server.security == MailSecurity::Implicit;
                    return if is_implicit { self.secure(socket).await } else { Ok(socket) };
                }
                Err(error) => setback = unreachable(error),
            }
        }
        Err(setback)
    }

    pub(super) async fn secure(&self, socket: Socket) -> Result<Socket, NotSent> {
        let authorities = self.authorities()?;
        let config = set_up(move || {
            let builder = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
            let builder = builder.with_safe_default_protocol_versions().ok()?;
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(authorities.iter().cloned());
            let builder = if authorities.is_empty() {
                builder.with_platform_verifier().ok()?
            } else {
                builder.with_root_certificates(roots)
            };
            Some(builder.with_no_client_auth())
        });
        let name = ServerName::try_from(self.server.host.clone()).map_err(unreachable)?;
        let stream =
            TlsConnector::from(Arc::new(config.await?)).connect(name, socket.stream).await.map_err(unreachable)?;
        Ok(Socket { stream: Box::new(stream), ..socket })
    }

    /// The same trust, in the form that the SMTP library needs for STARTTLS.
    pub(super) async fn starttls_parameters(&self) -> Result<TlsParameters, NotSent> {
        let (authorities, builder) = (self.authorities()?, TlsParameters::builder(self.server.host.clone()));
        let store = if authorities.is_empty() { CertificateStore::Default } else { CertificateStore::None };
        set_up(move || {
            let mut roots = authorities.iter().map(|der| Certificate::from_der(der.to_vec()).ok());
            roots
                .try_fold(builder.certificate_store(store), |it, root| Some(it.add_root_certificate(root?)))?
                .build()
                .ok()
        })
        .await
    }

    /// Those of `ca_secret`, which take the place of the system's.
    fn authorities(&self) -> Result<Vec<CertificateDer<'static>>, NotSent> {
        let Some(name) = &self.route.connection.tls.ca_secret else { return Ok(Vec::new()) };
        let all: Option<Vec<_>> =
            CertificateDer::pem_slice_iter(self.route.secret(name)?.as_bytes()).map(Result::ok).collect();
        all.filter(|all| !all.is_empty())
            .ok_or_else(|| NotSent::for_good(format!("The secret {name} is not a certificate in PEM form.")))
    }
}

/// The system's authorities are read from disk.
async fn set_up<T: Send + 'static>(work: impl FnOnce() -> Option<T> + Send + 'static) -> Result<T, NotSent> {
    off_thread(|| Ok(work())).await.ok().flatten().ok_or_else(|| NotSent::for_good("TLS cannot be set up."))
}

fn unreachable(cause: impl std::fmt::Display) -> NotSent {
    NotSent::for_now(format!("The mail server could not be reached: {cause}."))
}

impl AsyncTokioStream for Socket {
    fn peer_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.peer)
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let room = self.room.checked_sub(buffer.filled().len() - before);
        self.room = room.ok_or_else(|| io::Error::other("the server sent too much"))?;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if Instant::now() > self.deadline {
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        // A fast server never makes us wait, so a large message must give way to other calls by itself.
        for _ in 0..(bytes.len() / BYTES_PER_TURN).min(64) {
            ready!(coop::poll_proceed(context)).made_progress();
        }
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
