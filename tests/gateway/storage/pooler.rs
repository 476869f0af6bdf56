//! PgBouncer in transaction mode, with so few connections, handed round, that no client keeps one.

use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use nix::sys::signal::Signal;
use sqlx::{Connection, Executor, PgConnection, Row};
use writgate::local::Tethered;

use super::*;
use crate::chaos::{Load, Verdict, fleet_on};

const INSISTS_ON_SETTINGS: &str = "
    CREATE FUNCTION insist() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        ASSERT (current_setting('synchronous_commit'), current_setting('transaction_isolation')) = ('on', 'read committed');
        RETURN NULL;
    END $$;
    CREATE TRIGGER insist AFTER INSERT ON operation EXECUTE FUNCTION insist();
    CREATE TRIGGER insist AFTER UPDATE ON organisation EXECUTE FUNCTION insist()";

fn start_pgbouncer(stack: &Stack) -> (Tethered, String) {
    let (port, owner) = (free_port(), postgres_data(stack).metadata().unwrap());
    let settings = format!(
        "[databases]\npostgres = host={} user=writgate\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
         unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 6\nserver_round_robin = 1\n\
         max_client_conn = 500\n",
        stack.postgres.socket_folder().display()
    );
    let settings = write_for_postgres(stack, "pgbouncer.ini", &settings);
    let program = which::which("pgbouncer").unwrap_or("/usr/sbin/pgbouncer".into());
    let mut pooler = Tethered::spawn(program, Signal::SIGKILL, &stack.folder().join("pgbouncer.log"), |command| {
        command.arg(settings).uid(owner.uid()).gid(owner.gid());
    })
    .unwrap();
    pooler.wait_until("PgBouncer", || TcpStream::connect(("127.0.0.1", port)).is_ok()).unwrap();
    (pooler, format!("postgres://writgate@127.0.0.1:{port}/postgres"))
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_behind_a_pooler_whose_server_has_unsafe_defaults() {
    let mut stack = Stack::bare();
    let defaults = ["--synchronous_commit=off", "--default_transaction_isolation=repeatable read"];
    stack.postgres.restart_with(&defaults.map(String::from)).unwrap();
    let (_pooler, url) = start_pgbouncer(&stack);
    let mut stack = fleet_on(stack, &url);
    let migrated = stack.run(&["migrate"], "");
    assert!(migrated.status.success(), "{migrated:?}");
    stack.database().await.execute(INSISTS_ON_SETTINGS).await.unwrap();

    let handling =
        |_: &Request| if rand::random_ratio(1, 20) { Handling::Lose } else { Handling::Answer(Duration::ZERO) };
    let depot = Depot::start(handling).await;
    let load = Load::start(&stack, &depot, json!({"behavior": {"reconcile": {"escalate_after": "3s"}}}), 1, 4).await;
    eventually("enough writes", async || depot.witness().records.len() > 300).await;
    let verdict = Verdict::reach(&mut stack, &depot, load).await;
    depot.witness().assert_promises_kept("behind a pooler");
    assert!(verdict.provable > 0 && verdict.proved == verdict.provable, "{verdict:#?}");

    let options = url.parse::<sqlx::postgres::PgConnectOptions>().unwrap().extra_float_digits(None);
    let mut neighbour = PgConnection::connect_with(&options).await.unwrap();
    for _ in 0..6 {
        assert_eq!(neighbour.fetch_one("SHOW enable_seqscan").await.unwrap().get::<String, _>(0), "on");
    }
}
