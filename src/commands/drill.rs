//! `writgate tools drill`

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use url::Url;
use wildmatch::WildMatch;
use writgate::local::scratch_folder;
use writgate_domain::document::nearest;
use writgate_domain::egress::is_loopback;
use writgate_domain::refusal::{Code, Refusal};

use super::dev::Local;
use super::tools::Files;
use crate::drill::{Check, Rehearsed, Setup, Stage, Verdict, rehearse};
use crate::failure::{Exit, Failure};
use crate::output::{Output, with_progress};
use crate::server::{bind, stop_signal};
use crate::{input, settings, show};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// A disposable upstream, which gets several real writes for each tool. It cannot be the file's own address
    #[arg(long, value_name = "FIXTURE", value_parser = input::address)]
    base_url: Url,
    /// Only the tools whose id matches. May be repeated
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// The fixture's value for a secret of the file. NAME alone takes it from the environment. May be repeated
    #[arg(long, value_name = "NAME[=VALUE]")]
    secret: Vec<String>,
    /// Arguments in place of the file's samples: a JSON object, or @FILE
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    /// How long to wait for each outcome
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=600))]
    patience: u64,
}

pub async fn run(arguments: Arguments, output: &Output) -> Result<()> {
    let definitions = arguments.files.compile()?.definitions.into_iter();
    let tools = BTreeMap::from_iter(definitions.map(|(id, definition)| (id.clone(), Rehearsed::new(id, definition))));
    refuse_own_address(&arguments.base_url, &tools)?;
    let chosen = choose(&tools, &arguments.only)?;
    let given = arguments.args.map(|given| input::json("--args", &given)).transpose()?;
    if given.as_ref().is_some_and(|given| !given.is_object() || chosen.len() > 1) {
        return Err(
            Refusal::invalid_input("--args takes a JSON object, for one tool. Name the tool with --only.").into()
        );
    }
    let setup = Setup {
        secrets: secrets(&arguments.secret, &tools)?,
        arguments: chosen.iter().cloned().zip(given).collect(),
        fixture: arguments.base_url,
        patience: Duration::from_secs(arguments.patience),
        tools,
    };

    let stop = stop_signal()?;
    // Postgres may run as another user, who must be able to pass through it.
    let (folder, listener) = (scratch_folder(0o711)?, bind("127.0.0.1:0".parse()?)?);
    let gateway = format!("http://{}", listener.local_addr()?).parse()?;
    let local = Local::start(folder.path(), listener, "drill").await?;
    let login = json!({"org": local.owner.org, "email": local.owner.email, "password": local.owner.password});
    let played = stop.run_until_cancelled(async {
        let (stage, mut results) = (Stage::on(gateway, &login, setup).await?, Vec::new());
        for (index, id) in chosen.iter().enumerate() {
            let doing = format!("Drilling {id}, {} of {}", index + 1, chosen.len());
            results.push((id, with_progress(doing, rehearse(&stage, &stage.setup.tools[id])).await?));
        }
        anyhow::Ok(results)
    });
    let played = played.await;
    local.stop().await;
    report(&played.context("the drill was interrupted")??, output)
}

/// By host and port, with all of this machine's names as one.
fn refuse_own_address(fixture: &Url, tools: &BTreeMap<String, Rehearsed>) -> Result<(), Refusal> {
    let host =
        |url: &Url| url.host_str().map(|host| host.trim_end_matches('.').to_owned()).filter(|_| !is_loopback(url));
    // Without a port on either, http: commonly leads to the same server as https:.
    let is_fixture = |own: &Url| {
        host(own) == host(fixture)
            && (own.port() == fixture.port() || own.port_or_known_default() == fixture.port_or_known_default())
    };
    match tools.values().find(|tool| tool.addresses().iter().any(is_fixture)) {
        Some(tool) => Err(Refusal::new(
            Code::InputInvalid,
            format!("{} is the address that `{}` really uses. Nothing was sent.", fixture.authority(), tool.id),
            "The drill makes real writes, and some twice. Give a disposable upstream, on another host or port.",
        )),
        None => Ok(()),
    }
}

fn choose(tools: &BTreeMap<String, Rehearsed>, only: &[String]) -> Result<Vec<String>, Refusal> {
    let ids = || tools.values().filter(|tool| !tool.is_hidden()).map(|tool| tool.id.as_str());
    let patterns = Vec::from_iter(if only.is_empty() {
        vec![WildMatch::new("*")]
    } else {
        only.iter().map(|it| WildMatch::new(it)).collect()
    });
    if let Some(idle) = patterns.iter().find(|pattern| !ids().any(|id| pattern.matches(id))) {
        return Err(Refusal::new(
            Code::InputInvalid,
            format!("No tool of the file matches `{idle}`."),
            nearest(&idle.to_string(), ids()),
        ));
    }
    Ok(ids().filter(|id| patterns.iter().any(|pattern| pattern.matches(id))).map(str::to_owned).collect())
}

/// An unknown name is not quoted, since it may be a value that was given without one.
fn secrets(given: &[String], tools: &BTreeMap<String, Rehearsed>) -> Result<BTreeMap<String, String>, Refusal> {
    let known = std::collections::BTreeSet::from_iter(tools.values().flat_map(Rehearsed::secrets));
    let secret = |pair: &String| {
        let (name, value) =
            pair.split_once('=').map_or((pair.as_str(), None), |(name, value)| (name, Some(value.to_owned())));
        if !known.contains(name) {
            let hint = nearest(name, known.iter().map(String::as_str));
            return Err(Refusal::new(Code::InputInvalid, "--secret names a secret that the file does not use.", hint));
        }
        let unset = || Refusal::invalid_input(format!("{name} is not set in the environment."));
        Ok((name.to_owned(), value.or_else(|| settings::get(name)).ok_or_else(unset)?))
    };
    given.iter().map(secret).collect()
}

fn report(results: &[(&String, Vec<Check>)], output: &Output) -> Result<()> {
    let total =
        |verdict| results.iter().flat_map(|(_, checks)| checks).filter(|check| check.verdict == verdict).count();
    let [passed, failed, unproven] = [Verdict::Pass, Verdict::Fail, Verdict::Unproven].map(total);
    let tools = Value::from_iter(results.iter().map(|(id, checks)| json!({"id": id, "checks": checks})));
    let data = json!({"tools": tools, "passed": passed, "failed": failed, "unproven": unproven});
    let row = |check: &Check| {
        let verdict = match check.verdict {
            Verdict::Pass => "  pass",
            Verdict::Fail => "  FAIL",
            Verdict::Unproven => "  UNPROVEN",
        };
        let fix = check.fix.as_ref().map(|fix| format!("\nFix: {fix}")).unwrap_or_default();
        [verdict.into(), check.check.into(), format!("{}{fix}", check.detail)]
    };
    let totals = format!("{passed} passed, {failed} failed, {unproven} unproven.");
    let words = String::from_iter(
        results.iter().map(|(id, checks)| format!("{id}\n{}\n\n", show::table(checks.iter().map(row)))),
    ) + &totals;
    if failed == 0 && passed > 0 {
        output.success(data, words);
        return Ok(());
    }
    Err(Failure::new(Exit::Failed, "DRILL_FAILED", totals, "Each check that did not pass has its fix.")
        .with_result(data, words)
        .into())
}
