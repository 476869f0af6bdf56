//! Each release leaves a database in `tests/fixtures`, and every later one must open them all.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use tokio::net::{TcpListener, TcpStream};

use super::scene::{ATTACHED, Call, FOR_EVER, SHOP_SECRET, Scene, USER_TOKEN, open_for_reads, tally};
use super::{postgres_tool, run};
use crate::support::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
/// The base64 of "a sample master key for fixtures".
const MASTER_KEY: &str = "YSBzYW1wbGUgbWFzdGVyIGtleSBmb3IgZml4dHVyZXM=";
/// An approval is bound to its request's address, so the upstreams must be where they were.
const SHOP_PORT: u16 = 11480;
const SMTP_PORT: u16 = 11425;

/// What the world outside the database knew when it was saved.
#[derive(Serialize, Deserialize)]
struct Outside {
    org: String,
    admin_key: String,
    agent_key: String,
    host_key: String,
    calls: BTreeMap<String, Call>,
    orders: Vec<Value>,
}

async fn forward(from: u16, to: u16) {
    let mut listener = None;
    // Another run of these tests may have the port for a moment.
    eventually("the fixtures' port", async || {
        listener = TcpListener::bind(("127.0.0.1", from)).await.ok();
        listener.is_some()
    })
    .await;
    let listener = listener.unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(("127.0.0.1", to)).await?).await
            });
        }
    });
}

async fn upstreams() -> (Shop, Smtp) {
    let (mut shop, mut smtp) = (Shop::start(None).await, Smtp::start().await);
    forward(SHOP_PORT, shop.url.rsplit(':').next().unwrap().parse().unwrap()).await;
    forward(SMTP_PORT, smtp.port).await;
    (shop.url, smtp.port) = (format!("http://127.0.0.1:{SHOP_PORT}"), SMTP_PORT);
    (shop, smtp)
}

fn bare_stack() -> Stack {
    Stack::bare()
        .with("WRITGATE_MASTER_KEY", MASTER_KEY)
        .with("WRITGATE_RETENTION", FOR_EVER)
        .with("WRITGATE_PUBLIC_URL", "http://writgate.test")
}

#[tokio::test]
#[ignore = "it writes this release's fixture; scripts/save-fixture runs it"]
async fn save_this_release() {
    let ((shop, smtp), stack) = (upstreams().await, bare_stack().with_replica(&["serve", "--no-worker"]));
    let Scene { org, host_key, calls } = Scene::set(&stack, &shop, &smtp).await;
    let dump = postgres_tool(&stack, "pg_dump", &["--inserts", "--no-owner", "--no-privileges"]).await;
    // Left out: comments, psql's own commands, and settings that another version of Postgres may lack.
    let is_portable = |line: &&str| !line.is_empty() && !["--", "\\", "SET "].iter().any(|it| line.starts_with(it));
    let outside =
        Outside { org: org.slug, admin_key: org.admin, agent_key: org.agent, host_key, calls, orders: shop.orders() };
    let folder = Path::new(FOLDER).join(env!("CARGO_PKG_VERSION"));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("database.sql"), Vec::from_iter(dump.lines().filter(is_portable)).join("\n") + "\n").unwrap();
    fs::write(folder.join("outside.json"), serde_json::to_string_pretty(&outside).unwrap() + "\n").unwrap();
}

#[test]
fn every_saved_database_is_migrated_replayed_and_carried_on() {
    let folders = Vec::from_iter(fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path()));
    assert!(!folders.is_empty());
    for folder in folders {
        // The end of each runtime frees the ports for the next.
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(open(&folder));
    }
}

async fn open(folder: &Path) {
    let ((shop, smtp), stack) = (upstreams().await, bare_stack());
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    let outside: Outside = serde_json::from_str(&read("outside.json")).unwrap();
    sqlx::raw_sql(AssertSqlSafe(read("database.sql"))).execute(&mut stack.database().await).await.unwrap();
    run(&stack, "migrate").await.is(0, json!({}));
    for order in &outside.orders {
        Answer::of(client().post(format!("{}/orders", shop.url)).body(order.to_string())).await.is(201, json!({}));
    }
    open_for_reads(&shop);

    let stack = stack.with_replica(&["serve", "--no-worker"]);
    let mut org = Org {
        slug: outside.org,
        admin: outside.admin_key,
        agent: outside.agent_key,
        agent_id: String::new(),
        reviewer: String::new(),
        url: stack.replicas[0].url.clone(),
        client: client(),
    };
    org.reviewer = org.login(PASSWORD).await.string("/token");
    let scene = Scene { org, host_key: outside.host_key, calls: outside.calls };
    check_as_saved(&scene).await;

    // The leases that were running when it was saved may not have run out yet.
    let expire_leases = sqlx::query("UPDATE open_work SET due_at = now() WHERE due_at IS NOT NULL AND queue IS NULL");
    expire_leases.execute(&mut stack.database().await).await.unwrap();
    let _stack = stack.with_replica(&["worker"]);
    scene.carry_on().await;
    scene.until_carried_out().await;

    let customers = "bulk-1 bulk-2 edited escalated hosted in_doubt paused preparing queued review saved selecting \
        sending unverified verifying";
    assert_eq!(tally(&shop), BTreeMap::from_iter(customers.split(' ').map(|customer| (customer.into(), 1))));
    for write in &shop.writes()[outside.orders.len()..] {
        let credential = if write.json()["customer"] == "hosted" { USER_TOKEN } else { SHOP_SECRET };
        assert_eq!(write.headers["authorization"], format!("Bearer {credential}"));
    }
    let [letter, _draft] = &smtp.accepted()[..] else { panic!("not two messages") };
    let letter = mail_parser::MessageParser::default().parse(&letter.message).unwrap();
    assert_eq!(&*letter.attachments().next().unwrap().decoded(), ATTACHED);
}

async fn check_as_saved(scene: &Scene) {
    for (key, call) in &scene.calls {
        // A later release may add to an envelope, or advise in other words.
        let mut saved = call.envelope.clone();
        merge(&mut saved, &json!({"next": {"message": null, "after_ms": null}, "replayed": null}));
        let (read, replayed) = (scene.read(key).await, scene.replay(key).await);
        assert!(read.has(&saved) && replayed.has(&saved), "{key}: {saved} became {}", replayed.text);
        assert!(replayed["replayed"] == true && scene.overseer().trail(&read).await.starts_with("received"));
    }
    scene.check_pages().await;
    let org = &scene.org;
    org.call_with("reviewed", "another-key", json!({"arguments": scene.calls["review"].arguments}))
        .await
        .refused(409, "DUPLICATE_SUSPECTED");
    org.call("over-budget", json!({"quantity": 101})).await.refused(403, "POLICY_DENIED");
    org.admin_get("groups").await.is(200, json!({"items": [{"name": "finance"}]}));
    assert!(org.admin_get("audit/export").await.text.contains("operation.rejected"));
}
