//! A proxy in front of Postgres, which sees each statement and can cut or silence a connection.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::broadcast;
use writgate::local::Postgres;

use super::Stack;

/// What becomes of a statement, and of its connection.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Passed,
    /// It never arrives, and both ends see the connection close.
    Cut,
    /// It runs, and the connection closes in place of the answer.
    Unacknowledged,
    /// Nothing passes any more and neither end is told, as when a machine loses its power.
    Silenced,
}

type Rule = Arc<dyn Fn(&str, &[u8]) -> Fate + Send + Sync>;

#[derive(Clone)]
pub struct Tap {
    pub url: String,
    strikes: broadcast::Sender<(Fate, f64)>,
    socket: Arc<Mutex<PathBuf>>,
}

impl Tap {
    /// `rule` is given each statement's text and the message that holds its parameters.
    pub async fn start(stack: &Stack, rule: impl Fn(&str, &[u8]) -> Fate + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("postgres://writgate@{}/postgres?sslmode=disable", listener.local_addr().unwrap());
        let (tap, rule): (_, Rule) =
            (Self { url, strikes: broadcast::Sender::new(16), socket: Arc::default() }, Arc::new(rule));
        tap.lead_to(&stack.postgres);
        let (strikes, socket) = (tap.strikes.clone(), Arc::clone(&tap.socket));
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let socket = socket.lock().clone();
                if let Ok(server) = UnixStream::connect(socket).await {
                    tokio::spawn(carry(client, server, Arc::clone(&rule), strikes.subscribe()));
                }
            }
        });
        tap
    }

    /// For the connections that are opened from now on.
    pub fn lead_to(&self, postgres: &Postgres) {
        *self.socket.lock() = postgres.socket_folder().join(".s.PGSQL.5432");
    }

    /// Cuts or silences about this share of the connections that are open now.
    pub fn strike(&self, fate: Fate, share: f64) {
        let _ = self.strikes.send((fate, share));
    }

    pub fn open_connections(&self) -> usize {
        self.strikes.receiver_count()
    }
}

async fn carry(
    mut client: TcpStream,
    mut server: UnixStream,
    rule: Rule,
    mut strikes: broadcast::Receiver<(Fate, f64)>,
) -> Option<()> {
    client.set_nodelay(true).ok()?;
    let (mut up, mut down, mut session) =
        (Vec::with_capacity(1 << 16), Vec::with_capacity(1 << 16), Session::default());
    loop {
        let (fate, whole) = tokio::select! {
            count = client.read_buf(&mut up) => {
                count.ok().filter(|count| *count > 0)?;
                session.read(&up, &rule)
            }
            count = server.read_buf(&mut down) => {
                count.ok().filter(|count| *count > 0)?;
                client.write_all(&down).await.ok()?;
                down.clear();
                continue;
            }
            Ok((fate, share)) = strikes.recv() => (if rand::random_bool(share) { fate } else { Fate::Passed }, 0),
        };
        match fate {
            Fate::Passed => server.write_all(up.drain(..whole).as_slice()).await.ok()?,
            Fate::Cut => return None,
            Fate::Unacknowledged => {
                // Postgres runs what it has been sent before it finds the end.
                server.write_all(&up).await.ok()?;
                server.shutdown().await.ok()?;
                return server.read_to_end(&mut down).await.ok().map(drop);
            }
            Fate::Silenced => return tokio::io::copy(&mut client, &mut tokio::io::sink()).await.ok().map(drop),
        }
    }
}

#[derive(Default)]
struct Session {
    has_begun: bool,
    prepared: HashMap<String, String>,
}

impl Session {
    /// The fate of the whole messages at the start of `bytes`, and their length.
    fn read(&mut self, bytes: &[u8], rule: &Rule) -> (Fate, usize) {
        let (mut fate, mut whole) = (Fate::Passed, 0);
        while let Some((kind, body)) = self.message(&bytes[whole..]) {
            whole += kind.len() + 4 + body.len();
            self.has_begun = true;
            let mut texts = body.split(|byte| *byte == 0).map(String::from_utf8_lossy);
            let [first, second] = [(); 2].map(|()| texts.next().unwrap_or_default());
            match kind {
                b"P" => drop(self.prepared.insert(first.into(), second.into())),
                b"B" if fate == Fate::Passed => fate = rule(&self.prepared[&*second], body),
                b"Q" if fate == Fate::Passed => fate = rule(&first, body),
                _ => {}
            }
        }
        (fate, whole)
    }

    /// A letter for its kind, which the first message lacks, and then a length that counts itself.
    fn message<'b>(&self, bytes: &'b [u8]) -> Option<(&'b [u8], &'b [u8])> {
        let (kind, rest) = bytes.split_at_checked(usize::from(self.has_begun))?;
        Some((kind, rest.get(4..u32::from_be_bytes(*rest.first_chunk()?) as usize)?))
    }
}
