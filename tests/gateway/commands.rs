//! The command line.

use std::path::Path;
use std::process::{Command, Output};

use nix::sys::signal::Signal;
use writgate::local::{Tethered, scratch_folder};

use crate::support::*;

fn document(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("not one document: {output:?}"))
}

#[test]
fn a_wrong_setting_or_input_is_named() {
    let mut stack = Stack::bare();
    let create = |slug| ["org", "create", slug, "--owner", "owner@northwind.test", "--password-stdin"];
    assert!(stack.run(&create("northwind"), PASSWORD).status.success());
    let check = |stack: &Stack, arguments: &[&str], input, status, cause: &str| {
        let output = stack.run(arguments, input);
        assert!(
            output.status.code() == Some(status)
                && document(&output)["error"]["message"].as_str().unwrap().contains(cause),
            "{cause}: {output:?}"
        );
    };
    check(&stack, &create("northwind"), PASSWORD, 1, "already an organisation");
    check(&stack, &create("North Wind"), PASSWORD, 1, "lower-case");
    check(&stack, &create("other"), "short", 1, "at least 12");
    check(&stack, &["tools", "check", "-"], "tools:\n  - id: a\n    behaviour: {}\n", 1, "Line 2, column 5");
    check(&stack, &["tools", "check", "/no/such/file"], "", 1, "cannot read /no/such/file");
    check(&stack, &["serve", "--no-such-flag"], "", 2, "--no-such-flag");

    let (good, nowhere) = (stack.settings.clone(), format!("postgres://me:hunter2@127.0.0.1:{}/writgate", free_port()));
    for (name, value, cause) in [
        ("WRITGATE_DATABASE_URL", "", "WRITGATE_DATABASE_URL is not set"),
        ("WRITGATE_DATABASE_URL", &nowhere, "cannot connect to WRITGATE_DATABASE_URL (127.0.0.1:"),
        ("WRITGATE_DATABASE_URL", &format!("{nowhere}?sslMode=verify-full"), "`sslMode` is not one of"),
        ("WRITGATE_LOG", "writgate=loud", "WRITGATE_LOG must be"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://me:hunter2@127.0.0.1:4318", "with no password"),
        ("WRITGATE_MASTER_KEY", "short", "32 bytes in base64"),
        (
            "WRITGATE_MASTER_KEY",
            &writgate_engine::MasterKey::generate(),
            "not the key that this database was set up with",
        ),
        ("WRITGATE_EGRESS_ALLOW", "10.0.0.0/8, everything", "WRITGATE_EGRESS_ALLOW must be"),
        ("WRITGATE_REDIS_URL", "http://cache", "WRITGATE_REDIS_URL is not usable"),
    ] {
        stack.settings.clone_from(&good);
        stack.settings.insert(name, value.into());
        check(&stack, &["worker"], "", 1, cause);
    }
}

#[test]
fn the_demo_tells_its_story_and_the_shop_agrees() {
    let output = Command::new(BINARY).args(["demo", "--once"]).env_remove("WRITGATE_LISTEN").output().unwrap();
    assert_eq!(
        document(&output)["data"]["counts"],
        json!({"plain_retry": 2, "guarded_retry": 1, "awaiting_review": 0, "booking": 0, "escalated": 1, "mail": 0}),
        "{output:?}"
    );
}

fn start_dev(folder: &Path, run: &str) -> (Tethered, Value) {
    let log = folder.join(run);
    let mut dev = Tethered::spawn(BINARY, Signal::SIGINT, &log, |command| {
        command
            .args(["dev", "--data-dir"])
            .arg(folder.join("data"))
            .env("WRITGATE_LISTEN", "127.0.0.1:0")
            .env("WRITGATE_LOG", "off");
    })
    .unwrap();
    let printed = || serde_json::from_slice::<Value>(&std::fs::read(&log).unwrap()).ok();
    dev.wait_until("dev", || printed().is_some()).unwrap();
    (dev, printed().unwrap()["data"].take())
}

#[tokio::test]
async fn dev_keeps_its_data_through_a_kill_and_leaves_nothing_running() {
    let folder = scratch_folder(0o711).unwrap();
    let (mut dev, first) = start_dev(folder.path(), "first");
    let second = Command::new(BINARY)
        .args(["dev", "--data-dir"])
        .arg(folder.path().join("data"))
        .env("WRITGATE_LISTEN", "127.0.0.1:0")
        .output()
        .unwrap();
    assert!(document(&second)["error"]["message"].as_str().unwrap().contains("another writgate is using"));
    dev.end(Signal::SIGKILL);

    let (mut dev, again) = start_dev(folder.path(), "again");
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let keys = client
        .get(format!("{}/v1/admin/keys", again["url"].as_str().unwrap()))
        .bearer_auth(first["admin_key"].as_str().unwrap());
    Answer::of(keys).await.is(200, json!({"items": [{"role": "admin"}]}));
    dev.end(Signal::SIGINT);
    assert!(!folder.path().join("data/postgres/postmaster.pid").exists());
}
