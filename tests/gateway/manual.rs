//! The README's commands work, and the manual has every setting, command and code, and no broken link.

use std::collections::BTreeSet;
use std::fs::{read_dir, read_to_string};
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::Signal;
use writgate::local::{Tethered, scratch_folder};

use crate::support::*;

const README: &str = include_str!("../../README.md");
const NOT_FOR_USERS: [&str; 6] =
    ["CARGO_PKG_VERSION", "LC_ALL", "MAIL_PORT", "PG_VERSION", "SESSION_TOKEN", "SHOP_URL"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_under(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

fn pages() -> Vec<PathBuf> {
    let all = ["docs", "README.md", "CHANGELOG.md"].into_iter().flat_map(|name| files_under(root().join(name)));
    all.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

fn between<'t>(text: &'t str, opening: &'t str, closing: &'t str) -> impl Iterator<Item = &'t str> {
    text.split(opening).skip(1).filter_map(move |rest| rest.split(closing).next())
}

/// The other command of the README is the one that runs this test.
#[tokio::test]
async fn the_readmes_demo_and_call_give_what_it_shows() {
    let [scripts, call] = Vec::from_iter(between(README, "```sh\n", "```"))[..] else { panic!("{README}") };
    let (folder, demo) = (scratch_folder(0o700).unwrap(), scripts.split_whitespace().next().unwrap());
    let (printed, log) = (folder.path().join("printed"), folder.path().join("log"));
    let mut running = Tethered::spawn(root().join(demo), Signal::SIGINT, &log, |command| {
        command.env("WRITGATE_LISTEN", "127.0.0.1:0").env("WRITGATE_BINARY", BINARY);
        command.stdout(std::fs::File::create(&printed).unwrap());
    })
    .unwrap();
    let document = || serde_json::from_str::<Value>(&read_to_string(&printed).unwrap()).ok();
    running.wait_until("the demo", || document().is_some()).unwrap();
    let told = document().unwrap()["data"].take();

    let shown: Value = serde_json::from_str(between(README, "```json\n", "```").next().unwrap()).unwrap();
    for _ in 0..2 {
        let mut shell = Command::new("sh");
        shell.env("WRITGATE_URL", text(&told["url"])).env("AGENT_KEY", text(&told["agent_key"])).env("no_proxy", "*");
        let answer: Value = serde_json::from_slice(&shell.args(["-c", call]).output().unwrap().stdout).unwrap();
        for field in ["/status", "/outcome", "/evidence", "/next/action"] {
            assert_eq!(answer.pointer(field), shown.pointer(field), "{answer}");
        }
    }
    let orders = Answer::of(client().get(format!("{}/orders", text(&told["shop_url"])))).await;
    assert_eq!(orders.text.matches("BERGS").count(), 1, "{}", orders.text);
}

#[tokio::test]
async fn the_reference_has_every_setting_command_and_code() {
    let reference = read_to_string(root().join("docs/reference.md")).unwrap();
    let mut names = BTreeSet::new();
    for source in files_under(root().join("src")).into_iter().map(|path| read_to_string(path).unwrap()) {
        let words = source.split('"').filter(|word| word.chars().all(|it| it.is_ascii_uppercase() || it == '_'));
        names.extend(words.filter(|word| word.contains('_') && !NOT_FOR_USERS.contains(word)).map(str::to_owned));
    }
    let codes = &writgate_api::document()["components"]["schemas"]["Code"]["enum"];
    names.extend(codes.as_array().unwrap().iter().map(text));

    let mut commands = vec![vec![]];
    while let Some(words) = commands.pop() {
        let asked = Vec::from_iter(words.iter().map(String::as_str).chain(["--help"]));
        let help = writgate(&[], &asked, b"").await.answer.text;
        let listed =
            between(&help, "Commands:\n", "\n\n").flat_map(str::lines).filter_map(|it| it.split_whitespace().next());
        let longer =
            Vec::from_iter(listed.filter(|word| *word != "help").map(|word| [&words[..], &[word.into()]].concat()));
        if longer.is_empty() {
            names.insert(format!("`writgate {}", words.join(" ")));
        }
        commands.extend(longer);
    }
    assert!(names.len() > 70, "{names:?}");
    assert_eq!(Vec::from_iter(names.iter().filter(|name| !reference.contains(*name))), [""; 0]);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.trim().chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        String::from_iter(kept).to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for page in pages() {
        for link in between(&read_to_string(&page).unwrap(), "](", ")").filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name("").join(file) };
            let has_heading = |text: String| between(&text, "# ", "\n").any(|heading| anchor(heading) == wanted);
            if !target.exists() || !(wanted.is_empty() || read_to_string(&target).is_ok_and(has_heading)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
