//! `writgate doctor`

use anyhow::Result;
use serde_json::json;
use writgate_engine::Settings;
use writgate_engine::doctor::{Check, Verdict, examine};

use crate::failure::{Exit, Failure};
use crate::output::{Output, with_progress};
use crate::settings::{self, Backing};

pub async fn run(output: &Output) -> Result<()> {
    let checks = match read_settings() {
        Ok(settings) => {
            let examined = with_progress("Checking", examine(&settings)).await;
            [Check::ok("settings", "all can be read")].into_iter().chain(examined).collect()
        }
        Err(error) => vec![Check::problem("settings", error, "Correct it, and run this again for the other checks.")],
    };
    let (data, words) = (json!({"checks": checks}), Vec::from_iter(checks.iter().map(line)).join("\n"));
    let Some(Check { found, fix, .. }) = checks.iter().find(|check| check.verdict == Verdict::Problem) else {
        output.success(data, words);
        return Ok(());
    };
    Err(Failure::new(Exit::Failed, "CHECK_FAILED", found, fix.unwrap_or_default()).with_result(data, words).into())
}

fn read_settings() -> writgate_engine::Result<Settings> {
    settings::metrics_listen()?;
    Backing::from_environment()?.settings(settings::listen()?)
}

fn line(Check { name, verdict, found, fix }: &Check) -> String {
    let fix = fix.map(|fix| format!("\n{:25}{fix}", "")).unwrap_or_default();
    format!("{verdict:9}{name:16}{found}{fix}")
}
