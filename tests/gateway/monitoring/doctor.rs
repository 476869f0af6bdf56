use nix::sys::signal::Signal;
use sqlx::Executor;

use crate::support::*;

/// Its exit status, and each check that is not `ok`.
fn examine(stack: &Stack) -> (i32, Vec<String>) {
    let output = stack.run(&["doctor"], "");
    let document: Value = serde_json::from_slice(&output.stdout).unwrap();
    let faults = document["data"]["checks"].as_array().unwrap().iter().filter(|check| check["verdict"] != "ok");
    let faults = faults.inspect(|check| assert!(check["fix"].is_string(), "{check}"));
    let named = faults.map(|check| format!("{}: {}", text(&check["verdict"]), text(&check["name"])));
    (output.status.code().unwrap(), named.collect())
}

#[track_caller]
fn finds(stack: &Stack, status: i32, faults: &[&str]) {
    assert_eq!(examine(stack), (status, Vec::from_iter(faults.iter().map(ToString::to_string))));
}

#[tokio::test]
async fn each_fault_is_named_with_its_fix_and_nothing_is_changed() {
    let mut stack = Stack::bare().with("WRITGATE_PUBLIC_URL", "https://writgate.example");
    for _ in 0..2 {
        finds(&stack, 0, &["warning: schema"]);
    }
    assert!(stack.run(&["rekey"], "").status.success());
    finds(&stack, 0, &[]);

    let good = stack.settings.clone();
    for (name, value, status, fault) in [
        ("WRITGATE_MASTER_KEY", writgate_engine::MasterKey::generate(), 1, "problem: master key"),
        ("WRITGATE_RETENTION", "90".into(), 1, "problem: settings"),
        ("WRITGATE_PUBLIC_URL", "http://writgate.example".into(), 0, "warning: public address"),
        ("WRITGATE_DATABASE_URL", format!("postgres://me@127.0.0.1:{}/db", free_port()), 1, "problem: database"),
    ] {
        stack.settings.insert(name, value);
        finds(&stack, status, &[fault]);
        stack.settings.clone_from(&good);
    }
    stack.database().await.execute("INSERT INTO seaql_migrations VALUES ('m9999_later', 0)").await.unwrap();
    stack.postgres.restart_with(&["--fsync=off", "--synchronous_standby_names=*"].map(String::from)).unwrap();
    stack.redis.process.end(Signal::SIGKILL);
    finds(&stack, 1, &["problem: durability", "problem: failover", "problem: schema", "warning: Redis"]);
}
