//! `writgate rekey`

use anyhow::{Context, Result};
use writgate_engine::{Engine, Rekeyed};

use crate::output::{Output, with_progress};
use crate::settings::Backing;

pub async fn run(output: &Output) -> Result<()> {
    let engine = Engine::start(Backing::from_environment()?.settings(None)?).await?;
    let found = with_progress("Encrypting", engine.rekey())
        .await
        .context("the rotation has not finished, so keep both keys and run it again")?;
    let Rekeyed { resealed, already_current, unreadable } = found;
    output.success(
        found,
        format_args!(
            "Values encrypted again: {resealed}. Already under this key: {already_current}. Under neither key: {unreadable}.\n\
             WRITGATE_SPARE_MASTER_KEY can go. Sessions, tokens and links that it signed will end with it."
        ),
    );
    Ok(())
}
