//! The same call through any interface.

use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::load::PATIENT;
use super::{Answer, Connection, KEY, Org, Template, Value, binary, json};
use crate::support::STATELESS;

#[derive(Clone, Copy)]
pub enum Interface {
    Http,
    Mcp,
    Cli,
}

impl Interface {
    pub const ALL: [(&str, Self); 3] = [("HTTP", Self::Http), ("MCP", Self::Mcp), ("CLI", Self::Cli)];
}

pub enum Agent<'a> {
    Connected(Connection, Template),
    InShell { org: &'a Org, tool: &'a str, arguments: String },
}

impl<'a> Agent<'a> {
    pub fn new(org: &'a Org, interface: Interface, tool: &'a str, arguments: Value) -> Self {
        let connected = |template| Self::Connected(Connection::default(), template);
        match interface {
            Interface::Http => connected(Template::call(org, tool, arguments, PATIENT)),
            Interface::Mcp => connected(Template::mcp_call(org, STATELESS, tool, arguments)),
            Interface::Cli => Self::InShell { org, tool, arguments: arguments.to_string() },
        }
    }

    /// Returns the envelope.
    pub async fn call(&mut self, key: u128) -> Value {
        match self {
            Self::Connected(connection, template) => connection.try_send(template, key).await.unwrap().envelope(),
            Self::InShell { org, tool, arguments } => {
                let key = format!("{key:032x}");
                let words = ["call", tool, "--key", &key, "--args", "-", "--wait", &PATIENT.to_string()];
                command(org, &org.agent, &words, &arguments.replace(KEY, &key)).await
            }
        }
    }
}

/// Runs a client command that must not be refused, and returns its `data`.
pub async fn command(org: &Org, token: &str, words: &[&str], input: &str) -> Value {
    let mut command = Command::new(binary());
    command.args(words).env_clear().env("WRITGATE_URL", &org.url).env("WRITGATE_KEY", token);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let mut printed: Value = serde_json::from_slice(&child.wait_with_output().await.unwrap().stdout).unwrap();
    assert!(!printed["data"].is_null(), "{words:?}: {printed}");
    printed["data"].take()
}

/// As the reviewer.
pub async fn approve(org: &Org, envelope: &Value) -> Answer {
    let confirmation = envelope["confirmation"]["id"].as_str().unwrap_or_else(|| panic!("not held: {envelope}"));
    org.send("POST", &format!("/v1/confirmations/{confirmation}/confirm"), &org.reviewer, json!({})).await
}
