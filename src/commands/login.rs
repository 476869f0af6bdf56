//! `writgate login` and `writgate logout`

use anyhow::{Context, Result};
use serde_json::json;

use crate::client::{Client, Request, gateway_url, logins};
use crate::output::Output;
use crate::{input, settings};

#[derive(clap::Args)]
pub struct Arguments {
    /// The organisation's slug
    #[arg(long)]
    org: String,
    #[arg(long)]
    email: String,
    /// Read the password from standard input
    #[arg(long, required = true)]
    password_stdin: bool,
    /// Only print the token, for WRITGATE_KEY. Use this where an agent runs as your user
    #[arg(long)]
    no_save: bool,
}

pub async fn run(Arguments { org, email, no_save, .. }: Arguments, output: &Output) -> Result<()> {
    let (url, password) = (gateway_url()?, input::secret("the password")?);
    let login = Request::post(&["v1", "auth", "login"], &json!({"org": org, "email": email, "password": password}));
    let answer = Client::new(url.clone())?.send(&login.repeatable()).await?;
    let token = answer["token"].as_str().context("the answer has no token")?;
    let file = (!no_save).then(|| logins::save(&url, Some(token))).transpose()?;
    let words = match (&file, settings::get("WRITGATE_KEY")) {
        (None, _) => token.to_owned(),
        (Some(file), None) => format!("Signed in to {org} as {email}. The token is in {}.", file.display()),
        (Some(_), Some(_)) => format!("Signed in to {org} as {email}. Unset WRITGATE_KEY, which comes first."),
    };
    output.success(json!({"org": org, "email": email, "token": token, "saved_in": file}), words);
    Ok(())
}

pub async fn logout(output: &Output) -> Result<()> {
    let url = gateway_url()?;
    let Some(token) = logins::token(&url)? else {
        output.success(json!({"signed_out": false}), format_args!("Nobody is signed in to {url}."));
        return Ok(());
    };
    let logout = Request::post(&["v1", "auth", "logout"], &json!({})).repeatable();
    match Client::new(url.clone())?.with_token(&token)?.send(&logout).await {
        // The token is kept until the gateway has ended it, so that this can be run again.
        Err(failure) if failure.code != "AUTH_REQUIRED" => return Err(failure.into()),
        _ => logins::save(&url, None)?,
    };
    output.success(json!({"signed_out": true}), "Signed out.");
    Ok(())
}
