//! Redis over TLS, with a password, behind a sentinel.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use nix::sys::signal::Signal;
use writgate::local::Tethered;

use super::*;

const PASSWORD: &str = "sample-password";

struct Server {
    process: Tethered,
    port: u16,
    socket: PathBuf,
}

impl Server {
    fn start(stack: &Stack, flags: &[&str], settings: &str) -> Self {
        let (port, folder) = (free_port(), stack.folder());
        let [file, socket, log] = ["conf", "sock", "log"].map(|ending| folder.join(format!("{port}.{ending}")));
        let common = format!(
            "bind 127.0.0.1\nport 0\ntls-port {port}\nunixsocket {}\ntls-cert-file redis.pem\ntls-key-file redis.pem\n\
             tls-ca-cert-file roots.pem\ntls-auth-clients no\ntls-replication yes\nrequirepass {PASSWORD}\n",
            shown(&socket)
        );
        std::fs::write(&file, common + settings).unwrap();
        let program = which::which("redis-server").or_else(|_| which::which("valkey-server")).unwrap();
        let mut process = Tethered::spawn(program, Signal::SIGKILL, &log, |command| {
            command.arg(file).args(flags).current_dir(folder);
        })
        .unwrap();
        process.wait_until("Redis", || UnixStream::connect(&socket).is_ok()).unwrap();
        Self { process, port, socket }
    }

    fn ask(&self, command: &str) -> String {
        let (mut connection, mut answer) = (UnixStream::connect(&self.socket).unwrap(), String::new());
        write!(connection, "AUTH {PASSWORD}\r\n{command}\r\n").unwrap();
        connection.shutdown(Shutdown::Write).unwrap();
        connection.read_to_string(&mut answer).unwrap();
        answer
    }
}

/// Replays a new write until this server has been given its result.
async fn is_used(server: &Server, org: &Org, key: &str) {
    eventually("a cached result", async || {
        org.call(key, json!({"customer": key})).await.is(200, json!({"outcome": "saved"}));
        server.ask("INFO commandstats").contains("cmdstat_get:")
    })
    .await;
}

#[tokio::test]
async fn the_gateway_follows_the_master_that_a_sentinel_promotes() {
    let (stack, authority) = (Stack::bare(), Authority::new());
    std::fs::write(stack.folder().join("redis.pem"), authority.client_pem()).unwrap();
    let roots = write_for_postgres(&stack, "roots.pem", &authority.pem());
    let mut master = Server::start(&stack, &[], "save \"\"\nrepl-diskless-sync-delay 0\n");
    let follows = format!("save \"\"\nreplicaof 127.0.0.1 {}\nmasterauth {PASSWORD}\n", master.port);
    let replica = Server::start(&stack, &[], &follows);
    eventually("the replica", async || master.ask("INFO replication").contains("state=online")).await;
    let watches = format!(
        "sentinel monitor cache 127.0.0.1 {} 1\nsentinel auth-pass cache {PASSWORD}\n\
         sentinel down-after-milliseconds cache 2000\nsentinel failover-timeout cache 5000\n",
        master.port
    );
    let sentinel = Server::start(&stack, &["--sentinel"], &watches);
    let sentinels = format!("redis://127.0.0.1:{}, rediss://:{PASSWORD}@127.0.0.1:{}", free_port(), sentinel.port);
    let stack = stack
        .with("WRITGATE_REDIS_URL", format!("rediss://:{PASSWORD}@cache"))
        .with("WRITGATE_REDIS_SENTINELS", sentinels)
        .with("SSL_CERT_FILE", shown(&roots))
        .with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    is_used(&master, &org, "before").await;

    eventually("the sentinel's view", async || sentinel.ask("SENTINEL replicas cache").contains("\r\nok\r\n")).await;
    master.process.end(Signal::SIGKILL);
    is_used(&replica, &org, "after").await;
    assert!(shop.writes().len() == 2 && !stack.log().contains(PASSWORD));
}
