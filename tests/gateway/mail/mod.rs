//! Email, judged by what the mail server accepted.

mod apis;
mod audience;
mod dovecot;
mod drafts;
mod messages;
mod real_servers;
mod replies;

use mail_parser::{Message, MessageParser};

use crate::support::*;

async fn start(changes: Value) -> (Org, Smtp) {
    let (org, smtp) = (Org::create(Stack::shared()).await, Smtp::start().await);
    org.put_tools([smtp.tool(changes)]).await;
    (org, smtp)
}

fn parse(message: &[u8]) -> Message<'_> {
    MessageParser::default().parse(message).unwrap()
}

fn sent() -> Value {
    json!({"outcome": "saved", "report": "Sent"})
}

fn held() -> Value {
    json!({"status": "needs_confirmation", "report": null})
}
