//! A private Postgres and Redis, and gateway processes on them.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use nix::sys::signal::Signal;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;
use writgate::local::{Postgres, Redis, Tethered, scratch_folder};
use writgate_engine::MasterKey;

pub const BINARY: &str = env!("CARGO_BIN_EXE_writgate");

pub const OPERATOR_KEY: &str = "a-sample-key-of-the-operator-for-tests";

pub struct Stack {
    pub replicas: Vec<Replica>,
    pub redis: Redis,
    pub postgres: Postgres,
    pub settings: BTreeMap<&'static str, String>,
    pub binary: PathBuf,
    folder: TempDir,
}

pub struct Replica {
    pub url: String,
    pub process: Tethered,
    arguments: Vec<String>,
}

impl Stack {
    /// Two replicas, for tests that break nothing. Its processes end with this one.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Stack> =
            LazyLock::new(|| Stack::bare().with_replica(&["serve"]).with_replica(&["serve"]));
        &SHARED
    }

    pub fn bare() -> Self {
        let folder = scratch_folder(0o711).unwrap();
        let postgres = Postgres::start(&folder.path().join("postgres")).unwrap();
        let redis = Redis::start_if_installed().unwrap().expect("the tests need redis-server");
        let settings = BTreeMap::from([
            ("WRITGATE_DATABASE_URL", postgres.url()),
            ("WRITGATE_REDIS_URL", redis.url()),
            ("WRITGATE_MASTER_KEY", MasterKey::generate()),
            ("WRITGATE_EGRESS_ALLOW", "127.0.0.0/8".into()),
            ("WRITGATE_OPERATOR_KEY", OPERATOR_KEY.into()),
            ("WRITGATE_LOG", "trace".into()),
        ]);
        Self { replicas: Vec::new(), redis, postgres, settings, binary: BINARY.into(), folder }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.settings.insert(name, value.to_string());
        self
    }

    pub fn with_replica(mut self, arguments: &[&str]) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let arguments = Vec::from_iter(arguments.iter().map(ToString::to_string));
        let mut process = self.spawn(&arguments, &address);
        process.wait_until("the gateway", || arguments[0] == "worker" || TcpStream::connect(&address).is_ok()).unwrap();
        self.replicas.push(Replica { url: format!("http://{address}"), process, arguments });
        self
    }

    /// Starts a replica again at its address, and does not wait for it.
    pub fn restart(&mut self, replica: usize) {
        self.replicas[replica].process.end(Signal::SIGKILL);
        let Replica { url, arguments, .. } = &self.replicas[replica];
        self.replicas[replica].process = self.spawn(arguments, url.trim_start_matches("http://"));
    }

    pub fn restart_ended(&mut self) {
        for replica in 0..self.replicas.len() {
            if self.replicas[replica].process.has_ended() {
                self.restart(replica);
            }
        }
    }

    fn spawn(&self, arguments: &[String], address: &str) -> Tethered {
        Tethered::spawn(&self.binary, Signal::SIGKILL, &self.log_file(), |command| {
            self.configure(command.args(arguments)).env("WRITGATE_LISTEN", address);
        })
        .unwrap()
    }

    fn configure<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env_clear().envs(&self.settings)
    }

    pub fn run(&self, arguments: &[&str], input: &str) -> Output {
        let mut command = Command::new(&self.binary);
        let mut child = self
            .configure(command.args(arguments))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // A command that refuses its settings ends without reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        child.wait_with_output().unwrap()
    }

    /// Its updates wait for the gateway's and do not fail, whatever default a test has given the server.
    pub async fn database(&self) -> PgConnection {
        let options = self.postgres.url().parse::<PgConnectOptions>().unwrap();
        let options = options.options([("default_transaction_isolation", "read committed")]);
        PgConnection::connect_with(&options).await.unwrap()
    }

    /// Runs out every lease and timer, as the passing of time would.
    pub async fn expire_leases(&self) {
        let sql = "UPDATE open_work SET due_at = now() WHERE due_at IS NOT NULL;
                   UPDATE outbox SET due_at = now() WHERE due_at IS NOT NULL";
        sqlx::raw_sql(sql).execute(&mut self.database().await).await.unwrap();
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log_file()).unwrap()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn log_file(&self) -> PathBuf {
        self.folder.path().join("gateway.log")
    }
}

/// Below the range that the system hands out, so that nothing takes it before its server does.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(12_000 + rand::random::<u16>() % 6000));
    std::iter::repeat_with(|| NEXT.fetch_add(1, Relaxed))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}
