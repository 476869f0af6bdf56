//! `writgate demo`

mod mail;
mod shop;
mod story;

use anyhow::Result;
use serde_json::json;
use writgate::local::scratch_folder;

use self::shop::Shop;
use super::dev::Local;
use crate::output::Output;
use crate::server::{bind, stop_signal};
use crate::settings::{self, DEFAULT_LISTEN};

const ANY_PORT: &str = "127.0.0.1:0";

#[derive(clap::Args)]
pub struct Arguments {
    /// Exit after the story, with a failure if the shop's own count is wrong
    #[arg(long)]
    once: bool,
}

pub async fn run(arguments: Arguments, output: &Output) -> Result<()> {
    let stop = stop_signal()?;
    let listener = match settings::listen()? {
        Some(chosen) => bind(chosen)?,
        None if arguments.once => bind(ANY_PORT.parse()?)?,
        None => bind(DEFAULT_LISTEN.parse()?).or_else(|_| bind(ANY_PORT.parse()?))?,
    };
    output.say("Starting a private Postgres, Writgate and the Northwind shop.");
    // Postgres may run as another user, who must be able to pass through it.
    let folder = scratch_folder(0o711)?;
    let shop = Shop::start(bind(ANY_PORT.parse()?)?, bind(ANY_PORT.parse()?)?)?;
    let local = Local::start(folder.path(), listener, "northwind").await?;
    let (url, owner) = (local.gateway.engine.public_url(), &local.owner);

    let outcome = stop.run_until_cancelled(async {
        let told = story::tell(url, &owner.admin_key, &shop, output).await?;
        if arguments.once {
            output.success(json!({"counts": told.counts}), "\nThe shop's own records agree with every outcome.");
            return Ok(());
        }
        output.say(format_args!("\nYour turn. Approve the order and the booking, send the reply, and settle the shipment.\n\n  Dashboard     {url}\n{}", owner.in_words()));
        output.say(format_args!("  The shop      {0}/orders, {0}/shipments and {0}/mail\n\nPlace an order as the agent. Run it twice: there is still one.\n", shop.url));
        output.say(format_args!(
            "  curl {url}/v1/tools/create_order/calls \\\n    -H 'Authorization: Bearer {}' \\\n    -H 'Idempotency-Key: my-first-order' -H 'Content-Type: application/json' \\\n    -d '{{\"arguments\": {{\"customer\": \"FRANK\", \"product\": \"Tofu\", \"quantity\": 3}}}}'\n",
            told.agent_key
        ));
        let data = json!({"url": url, "shop_url": shop.url, "org": owner.org, "email": owner.email, "password": owner.password,
                          "admin_key": owner.admin_key, "agent_key": told.agent_key, "mail_url": told.mail_url, "counts": told.counts});
        output.success(data, "Ctrl-C stops everything and deletes the demo's data.");
        std::future::pending().await
    });
    let outcome = outcome.await;
    local.stop().await;
    outcome.unwrap_or(Ok(()))
}
