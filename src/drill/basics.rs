//! What holds for every tool: approval, repeats, changed arguments, concurrent calls and a lost answer.

use anyhow::Result;
use futures_util::future::join_all;
use serde_json::Value;

use super::proxy::{Fault, Record};
use super::rehearsed::Rehearsed;
use super::scene::{BETTER_SAMPLES, KEY, Scene, has_ended, is_written, record_id};
use super::stage::Stage;
use super::verdict::{Check, Verdict};
use crate::failure::Failure;
use crate::show::text;

const AT_ONCE: usize = 8;

pub async fn read(stage: &Stage, tool: &Rehearsed) -> Result<Check> {
    let arguments = stage.sample(tool).await?;
    let scene = stage.scene(tool, Fault::None, |_| {}).await?;
    let check = match scene.call(KEY, &arguments).await {
        Ok(answer) => match scene.choose(answer).await? {
            answer if answer["outcome"].is_null() => Check::pass("read", "The fixture answered it."),
            answer => scene.stuck("read", "The read failed.", &answer).await,
        },
        Err(refusal) => Check::fail("read", refusal.message, BETTER_SAMPLES),
    };
    // Made-up arguments seldom name a record that exists.
    let is_excused = check.verdict == Verdict::Fail && !stage.has_samples(tool) && scene.record().trouble.is_none();
    Ok(if is_excused { Check { verdict: Verdict::Unproven, ..check } } else { check })
}

/// One write with no fault, and each way of asking for it again.
pub async fn one_write(stage: &Stage, tool: &Rehearsed, checks: &mut Vec<Check>) -> Result<()> {
    let arguments = stage.sample(tool).await?;
    let scene = stage.scene(tool, Fault::None, |_| {}).await?;
    let writes = |expected| [scene.record().writes, expected];
    let held = scene.prepare(&arguments).await?;
    let is_still_held = scene.call(KEY, &arguments).await?["status"] == "needs_confirmation";
    checks.push(Check::of_gateway("approval", is_still_held, writes(0), "Nothing was sent before approval."));

    let done = scene.until(&scene.confirm(&held).await?, has_ended).await?;
    if !is_written(&done) {
        return Err(not_written(&scene, &done).await.into());
    }
    // The upstream may have asked for another try, as with a 429. That is not a second write.
    let sent = scene.record().writes;
    let taken = scene.record().answers.iter().filter(|answer| answer.is_success()).count().max(1);
    checks.push(Check::of_gateway("write", true, [taken, 1], "One write was sent after approval, and saved."));
    checks.extend(read_back(&scene, tool, &done).await?);

    let (again, approved_again) = (scene.call(KEY, &arguments).await?, scene.confirm(&held).await);
    let is_replayed =
        again["replayed"] == true && again["id"] == done["id"] && is(&approved_again, "CONFIRMATION_STALE");
    checks.push(Check::of_gateway(
        "repeat",
        is_replayed,
        writes(sent),
        "The same key, and the same approval, sent nothing more.",
    ));

    let mut changed = arguments.clone();
    changed["changed_by_the_drill"] = true.into();
    let is_refused = is(&scene.call(KEY, &changed).await, "IDEMPOTENCY_KEY_REUSED");
    checks.push(Check::of_gateway(
        "changed arguments",
        is_refused,
        writes(sent),
        "Other arguments under the same key were refused.",
    ));
    Ok(())
}

fn is(answer: &Result<Value, Failure>, code: &str) -> bool {
    answer.as_ref().is_err_and(|refusal| refusal.code == code)
}

async fn not_written(scene: &Scene<'_>, operation: &Value) -> Check {
    let check = scene
        .stuck("write", &format!("With no fault, the outcome is {}.", text(&operation["outcome"])), operation)
        .await;
    match scene.record().answers.last() {
        Some(answer) if answer.is_success() => check.with_fix(format!(
            "The fixture answered {}. Check `response.id_path`, `response.rules` and `behavior.poll` against what it says.",
            answer.status
        )),
        _ => check,
    }
}

async fn read_back(scene: &Scene<'_>, tool: &Rehearsed, done: &Value) -> Result<Option<Check>> {
    if tool.behavior()["verify"].is_null() {
        let no_id = || {
            Check::fail("record id", "The answer has no id where the tool expects one.", "Correct `response.id_path`.")
        };
        return Ok((done["outcome"] != "saved").then(no_id));
    }
    let last = scene.until(done, |it, _| it["outcome"] == "saved" || !it["escalation"].is_null()).await?;
    Ok(Some(match last["outcome"] == "saved" {
        true => Check::pass("read-back", "`verify` read the record, and it was as expected."),
        false => Check::fail(
            "read-back",
            format!("`verify` did not confirm a write that was saved. {}", scene.last_read(&last).await),
            "Correct its request or `expect`, and check that `response.id_path` gives the id that the request needs.",
        ),
    }))
}

pub async fn concurrent_calls(stage: &Stage, tool: &Rehearsed) -> Result<Check> {
    const CHECK: &str = "concurrent calls";
    let arguments = stage.sample(tool).await?;
    let scene = stage.scene(tool, Fault::None, |_| {}).await?;
    let calls = join_all((0..AT_ONCE).map(|_| scene.call(KEY, &arguments))).await;
    let held = scene.prepare(&arguments).await?;
    let approvals = join_all((0..AT_ONCE).map(|_| scene.confirm(&held))).await;
    let done = scene.until(&held, has_ended).await?;
    let Record { answers, .. } = scene.record();
    if !is_written(&done) {
        scene.ensure_taken(CHECK, &done).await?;
    }
    let is_one = calls.iter().all(|call| call.as_ref().is_ok_and(|it| it["id"] == held["id"]))
        && approvals.iter().any(Result::is_ok);
    let taken = answers.iter().filter(|answer| answer.is_success()).count().max(1);
    Ok(Check::of_gateway(
        CHECK,
        is_one,
        [taken, 1],
        &format!("{AT_ONCE} calls and {AT_ONCE} approvals at once made one write."),
    ))
}

/// With the tool's key and look-up as they are written.
pub async fn lost_answer(stage: &Stage, tool: &Rehearsed) -> Result<Check> {
    const CHECK: &str = "lost answer";
    let arguments = stage.sample(tool).await?;
    let scene = stage.scene(tool, Fault::LoseAnswer, |_| {}).await?;
    let end = scene.write(&arguments, has_ended).await?;
    scene.ensure_taken(CHECK, &end).await?;
    let Record { writes, answers, .. } = scene.record();
    let first = tool.id_in(&answers[0]);
    let second = answers.iter().filter_map(|answer| tool.id_in(answer)).find(|id| Some(id) != first.as_ref());
    let fix = "See the checks of the key and the look-up.";
    Ok(match (first, second) {
        _ if !tool.has_key() && writes > 1 => Check::of_gateway(CHECK, true, [writes, 1], ""),
        (Some(first), Some(second)) => {
            Check::fail(CHECK, format!("One call made two records, {first} and {second}."), fix)
        }
        _ if end["outcome"] == "failed" => {
            let fix =
                "A `conclusive` rule, a look-up's rule or `absence` says more than it can know. Correct or remove it.";
            Check::fail(
                CHECK,
                format!("The write was saved, and is reported as failed. {}", scene.last_word(&end).await),
                fix,
            )
        }
        (Some(first), _) if record_id(&end).is_some_and(|id| id != first) => {
            Check::fail(CHECK, format!("Record {first} was saved, and another is reported."), fix)
        }
        _ if is_written(&end) => {
            let means =
                if writes > 1 && end["evidence"] != "look-up" { "a resend under the same key" } else { "the look-up" };
            Check::pass(CHECK, format!("It was settled as saved, by {means}."))
        }
        _ if tool.has_key() || tool.has_look_up() => Check::unproven(
            CHECK,
            format!("It stayed unknown, and would go to a person. {}", scene.last_word(&end).await),
            fix,
        ),
        _ => Check::pass(CHECK, "It was not sent again, and went to a person as unknown.")
            .with_fix("To settle it without a person, add `request.idempotency` or `behavior.reconcile`."),
    })
}
