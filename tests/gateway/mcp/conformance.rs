//! The protocol's own conformance suite.

use std::fs;

use super::sdks::run;
use super::*;

/// Those that need no tool, prompt or resource of the suite's own.
const IN_BOTH: &[&str] =
    &["tools-list", "prompts-list", "resources-list", "completion-complete", "dns-rebinding-protection"];
const WITH_HANDSHAKE: &[&str] = &["server-initialize", "ping", "logging-set-level"];
const WITHOUT: &[&str] = &[
    "server-stateless",
    "http-header-validation",
    "caching",
    "sep-2164-resource-not-found",
    "server-sse-multiple-streams",
];
/// The checks of `server-stateless` that call the fixture `test_missing_capability`.
const NEED_A_FIXTURE: &[&str] =
    &["sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"];

#[tokio::test]
async fn the_scenarios_that_need_no_fixtures_pass_in_both_generations() {
    let (org, _shop) = start(&[]).await;
    let gateway = org.clone();
    // The suite sends no credential.
    let proxy = serve(None, move |request: Request| {
        let to = gateway.request(&request.method, "/mcp").bearer_auth(&gateway.agent);
        let forward = request.forwarded(to);
        async { Some(Answer::of(forward).await.into()) }
    });
    let url = format!("{}/mcp", proxy.await);
    for (revision, own) in [("2025-11-25", WITH_HANDSHAKE), (STATELESS, WITHOUT)] {
        for scenario in IN_BOTH.iter().chain(own) {
            let folder = tempfile::tempdir().unwrap();
            let options = [
                "--url",
                &url,
                "--spec-version",
                revision,
                "--scenario",
                scenario,
                "-o",
                folder.path().to_str().unwrap(),
            ];
            let output = run(&org, &[&["node_modules/.bin/conformance", "server"], &options[..]].concat()).await;
            let results = fs::read_dir(&folder).unwrap().next().unwrap_or_else(|| panic!("{output:?}")).unwrap();
            let checks: Vec<Value> =
                serde_json::from_slice(&fs::read(results.path().join("checks.json")).unwrap()).unwrap();
            let is_failure =
                |check: &&Value| check["status"] == "FAILURE" && !NEED_A_FIXTURE.iter().any(|id| check["id"] == *id);
            let passed = checks.iter().filter(|check| check["status"] == "SUCCESS").count();
            assert_eq!(checks.iter().find(is_failure), None, "{revision} {scenario}");
            assert!(passed > 0, "{revision} {scenario} checked nothing");
            println!("{revision} {scenario}: {passed} checks passed");
        }
    }
}
