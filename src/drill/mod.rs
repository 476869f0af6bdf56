//! The drill: rehearses tools on a private gateway, through a proxy that injects faults, against a fixture.
//!
//! Each check is a *scene*: a copy of the tool under a new id, with whatever would hide the answer taken out,
//! such as the look-up when the key is tested. Verdicts rest on what the proxy saw pass, not on the ledger.

mod basics;
mod claims;
mod heard;
mod invent;
mod proxy;
mod rehearsed;
mod samples;
mod scene;
mod stage;
mod verdict;

use anyhow::Result;

pub use self::rehearsed::Rehearsed;
pub use self::stage::{Setup, Stage};
pub use self::verdict::{Check, Verdict};

/// Runs every check that applies to the tool.
pub async fn rehearse(stage: &Stage, tool: &Rehearsed) -> Result<Vec<Check>> {
    if !tool.can_be_proxied() {
        let fix = "Test it against a disposable server by hand.";
        return Ok(vec![Check::unproven("drill", "Only tools that use HTTP or MCP can be drilled.", fix)]);
    }
    let mut checks = Vec::new();
    let played = async {
        if !tool.is_write() {
            checks.push(basics::read(stage, tool).await?);
            return Ok(());
        }
        // A condition on the record's state must be tried before any write has made it true.
        let before_any_write = tool.has_look_up() && !tool.looks_up_in_a_list();
        let mut nothing_else = None;
        if before_any_write {
            nothing_else = Some(claims::look_up_finds_nothing_else(stage, tool, stage.sample(tool).await?).await?);
        }
        basics::one_write(stage, tool, &mut checks).await?;
        checks.push(basics::concurrent_calls(stage, tool).await?);
        checks.push(basics::lost_answer(stage, tool).await?);
        let mut can_count = false;
        if tool.has_look_up() {
            let arguments = stage.sample(tool).await?;
            let finds = claims::look_up_finds_the_record(stage, tool, &arguments).await?;
            if !before_any_write {
                // The same arguments are the hardest case, unless the tool says that they are written only once.
                let arguments =
                    if tool.derives_its_key() { stage.unwritten_sample(tool).await? } else { Some(arguments) };
                nothing_else = Some(match arguments {
                    Some(arguments) => claims::look_up_finds_nothing_else(stage, tool, arguments).await?,
                    None => claims::no_other_sample(),
                });
                can_count =
                    [Some(&finds), nothing_else.as_ref()].iter().flatten().all(|it| it.verdict == Verdict::Pass);
            }
            checks.extend([finds].into_iter().chain(nothing_else));
        }
        if tool.has_key() {
            checks.push(claims::key_is_honoured(stage, tool, can_count).await?);
        }
        Ok::<_, anyhow::Error>(())
    };
    // A check that is raised as an error ends the tool's drill, since the rest would fail for the same cause.
    if let Err(error) = played.await {
        checks.push(error.downcast()?);
    }
    Ok(checks)
}
