//! `writgate secret` and `writgate key`

use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use crate::client::{Client, Request};
use crate::output::Output;
use crate::{input, show};

#[derive(clap::Subcommand)]
pub enum SecretCommand {
    /// Store an upstream's credential, read from standard input. It can never be read back
    Set {
        /// The name by which tool files know it
        #[arg(value_parser = input::name)]
        name: String,
    },
}

#[derive(clap::Subcommand)]
pub enum KeyCommand {
    /// Make a key, and print it once
    Create {
        /// What reviewers see as the caller
        name: String,
        #[arg(long, default_value = "agent", value_parser = ["agent", "host", "admin"])]
        role: String,
        /// The tools that it may call, by id or by a pattern such as 'refund_*' [default: all]
        #[arg(long, value_delimiter = ',', value_name = "TOOL")]
        tools: Option<Vec<String>>,
    },
    /// List the keys, without their secret parts
    List,
    /// End a key. Its operations that have not been sent are cancelled
    Revoke {
        /// The key's id
        #[arg(value_parser = input::name)]
        id: String,
    },
}

pub async fn secret(SecretCommand::Set { name }: SecretCommand, output: &Output) -> Result<()> {
    let put = Request::put(&["v1", "admin", "secrets", &name], &json!({"value": input::secret("the secret")?}));
    output.success(Client::from_environment()?.send(&put).await?, format_args!("Stored {name}."));
    Ok(())
}

pub async fn key(command: KeyCommand, output: &Output) -> Result<()> {
    let client = Client::from_environment()?;
    match command {
        KeyCommand::Create { name, role, tools } => {
            let new = json!({"name": name, "role": role, "tools": tools});
            let made = client.send(&Request::post(&["v1", "admin", "keys"], &new)).await?;
            let (id, key) = (show::text(&made["id"]), show::text(&made["key"]));
            output.success(made, format_args!("Created {id}. The key is shown only now:\n{key}"));
        }
        KeyCommand::List => {
            let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
            while let Some(after) = cursor {
                let page = client.send(&Request::get(&["v1", "admin", "keys"]).query("cursor", Some(after))).await?;
                items.extend_from_slice(show::items(&page["items"]));
                cursor = page["next_cursor"].as_str().map(str::to_owned);
            }
            let keys = json!({"items": items});
            let columns = [
                ("ID", "/id"),
                ("NAME", "/name"),
                ("ROLE", "/role"),
                ("TOOLS", "/tools"),
                ("LAST USED", "/last_used_at"),
            ];
            output.success(&keys, show::listing(&keys["items"], columns));
        }
        KeyCommand::Revoke { id } => {
            let revoked = client.send(&Request::new(Method::DELETE, &["v1", "admin", "keys", &id])).await?;
            output.success(revoked, format_args!("Revoked {id}."));
        }
    }
    Ok(())
}
