//! `writgate org`

use std::num::NonZeroU32;

use anyhow::Result;
use serde_json::json;
use writgate_engine::operator::NewOrganisation;
use writgate_engine::{Engine, Limits};

use crate::input;
use crate::output::Output;
use crate::settings::Backing;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create an organisation with its owner, and print its first admin key
    Create {
        /// Its name in lower case, which members type to sign in
        slug: String,
        #[arg(long, value_name = "EMAIL")]
        owner: String,
        /// Read the owner's password from standard input
        #[arg(long, required = true)]
        password_stdin: bool,
        /// The most calls a second that it may make [default: no limit]
        #[arg(long, value_name = "CALLS")]
        rate_limit: Option<NonZeroU32>,
    },
}

pub async fn run(Command::Create { slug, owner, rate_limit, .. }: Command, output: &Output) -> Result<()> {
    let settings = Backing::from_environment()?.settings(None)?;
    let owner_password = input::secret("the password")?;
    let limits = Limits { calls_per_second: rate_limit, ..Limits::default() };
    let engine = Engine::start(settings).await?;
    let admin_key =
        engine.create_organisation(NewOrganisation { slug: slug.clone(), owner, limits }, owner_password).await?;
    output.success(
        json!({"org": slug, "admin_key": admin_key}),
        format_args!("Created {slug}. Its admin key is shown only now:\n{admin_key}"),
    );
    Ok(())
}
