//! What a file claims of its upstream, and the gateway must take on trust: the key and the look-up.

use anyhow::Result;
use serde_json::Value;

use super::heard::Heard;
use super::proxy::{Fault, Record};
use super::rehearsed::{Rehearsed, remove, set_attempts};
use super::scene::{has_ended, is_written, record_id};
use super::stage::Stage;
use super::verdict::Check;

const KEY: &str = "key";
const FINDS: &str = "look-up";
const NOTHING_ELSE: &str = "look-up of another";
const REMOVE_THE_KEY: &str = "The upstream does not honour the key, so a resend writes twice. Remove `idempotency` from the \
    request or its upstream, or correct where the key goes. Use `behavior.reconcile` to settle a lost answer.";

/// With no resend, only the look-up can settle doubt.
fn send_once(tool: &mut Value) {
    set_attempts(tool, 1);
}

pub async fn look_up_finds_the_record(stage: &Stage, tool: &Rehearsed, arguments: &Value) -> Result<Check> {
    let scene = stage.scene(tool, Fault::LoseAnswer, send_once).await?;
    let end = scene.write(arguments, has_ended).await?;
    scene.ensure_taken(FINDS, &end).await?;
    let made = tool.id_in(&scene.record().answers[0]);
    if !is_written(&end) {
        let fix = match end["outcome"] == "failed" {
            true => "It reports a saved write as failed. Remove `absence`, or correct the look-up and its `rules`.",
            false => {
                "Check that the upstream keeps the marker, and the look-up's request, `items_path` and `match`. \
                If its search lags, raise --patience."
            }
        };
        return Ok(Check::fail(
            FINDS,
            format!("It did not settle a write that was saved. {}", scene.last_read(&end).await),
            fix,
        ));
    }
    Ok(match (made, record_id(&end)) {
        (Some(made), Some(found)) if made != found => Check::fail(
            FINDS,
            format!("The write made record {made}, and the look-up reported {found}."),
            "Match on `operation.reference`, and have `reconcile.id_path` read the same id as `response.id_path`.",
        ),
        (Some(made), None) => Check::unproven(
            FINDS,
            format!("It found a record, but gave no id to compare with {made}."),
            "Add or correct `reconcile.id_path`.",
        ),
        _ => Check::pass(FINDS, "It found the record of a write whose answer was lost."),
    })
}

/// A write that never arrives has a marker that no record has.
pub async fn look_up_finds_nothing_else(stage: &Stage, tool: &Rehearsed, arguments: Value) -> Result<Check> {
    let scene = stage.scene(tool, Fault::LoseRequests, send_once).await?;
    // By the time of the second read, the first has been judged.
    let end = scene.write(&arguments, |it, record| has_ended(it, record) || record.reads_since_write >= 2).await?;
    let Record { writes, reads_since_write, .. } = scene.record();
    let fix = match tool.looks_up_in_a_list() {
        true => "Send `operation.reference` in the write, and `match` on it. Arguments are shared with older records.",
        false => {
            "Make `saved_when` false until the write has landed. If the fixture was in that state already, give another sample."
        }
    };
    Ok(match end["status"].as_str() {
        _ if writes == 0 || reads_since_write == 0 => {
            return Err(scene.stuck(NOTHING_ELSE, "No look-up was made.", &end).await.into());
        }
        _ if is_written(&end) => Check::fail(NOTHING_ELSE, "A write that never arrived is reported as saved.", fix),
        Some("escalated") => {
            Check::fail(NOTHING_ELSE, format!("For a write that never arrived: {}", scene.last_word(&end).await), fix)
        }
        _ => Check::pass(NOTHING_ELSE, "It found nothing for a write that never arrived."),
    })
}

pub fn no_other_sample() -> Check {
    Check::unproven(
        NOTHING_ELSE,
        "Every sample has been written, so none is left to miss.",
        "Put ${unique} in the sample's key.",
    )
}

/// Sends one request twice under one key. If the look-up `can_count`, it is asked how many records that made.
pub async fn key_is_honoured(stage: &Stage, tool: &Rehearsed, can_count: bool) -> Result<Check> {
    let arguments = stage.sample(tool).await?;
    let twice = |copy: &mut Value| {
        set_attempts(copy, 2);
        remove(&mut copy["behavior"], if can_count { &[] } else { &["reconcile"] });
    };
    let scene = stage.scene(tool, Fault::LoseTwoAnswers, twice).await?;
    let end = scene.write(&arguments, has_ended).await?;
    scene.ensure_taken(KEY, &end).await?;
    let [first, second] = &scene.record().answers[..] else {
        return Ok(Check::unproven(
            KEY,
            "The write was never sent again.",
            "Raise `idempotency.window` above `timeout_ms`.",
        ));
    };
    let ids = tool.id_in(first).zip(tool.id_in(second));
    if let Some((first, second)) = ids.as_ref().filter(|(first, second)| first != second) {
        return Ok(Check::fail(
            KEY,
            format!("The same request under the same key made two records, {first} and {second}."),
            REMOVE_THE_KEY,
        ));
    }
    if can_count && end["status"] == "escalated" {
        return Ok(Check::fail(
            KEY,
            format!("After the same request twice under one key: {}", scene.last_word(&end).await),
            REMOVE_THE_KEY,
        ));
    }

    // The same answer twice shows nothing if a new key gets it too, as with an update or a bare "ok".
    let control = stage.scene(tool, Fault::None, send_once).await?;
    let new_key = control.write(&arguments, |it, record| has_ended(it, record) || !record.answers.is_empty()).await;
    let other = new_key.ok().and_then(|_| control.record().answers.into_iter().next());
    let differs =
        |other: &Heard| if ids.is_some() { tool.id_in(other) != tool.id_in(first) } else { other.body != first.body };
    let is_replay = second.is_success() && (ids.is_some() || second.body == first.body);
    Ok(match &other {
        Some(other) if is_replay && differs(other) => {
            Check::pass(KEY, "A resend got the first answer, and a new key did not.")
        }
        Some(other) if other.is_success() && second.is_refusal() => {
            let check = Check::pass(KEY, format!("A resend was refused, and a new key was not. {}", second.in_brief()));
            if tool.has_look_up() {
                check
            } else {
                check.with_fix("A refusal does not settle a lost answer. Add `behavior.reconcile`.")
            }
        }
        _ if can_count && is_written(&end) => Check::pass(KEY, "After a resend, the look-up found one record."),
        Some(other) if ids.is_none() && second.is_success() && second.body != first.body && differs(other) => {
            Check::fail(
                KEY,
                "A resend got a new answer, as a new key did.",
                format!("{REMOVE_THE_KEY} If answers differ only in a time or the like, declare `response.id_path`."),
            )
        }
        _ => Check::unproven(
            KEY,
            format!("The answers ({} and {}) do not show whether a resend wrote again.", first.status, second.status),
            "Count the effects in the fixture yourself, or declare `response.id_path` or a look-up.",
        ),
    })
}
