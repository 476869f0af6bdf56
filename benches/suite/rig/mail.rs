//! A message with attachments, from its call to its sending.

use tokio::sync::oneshot;

use super::agent::approve;
use super::threads::serve_apart;
use super::{Answer, KEY, Org, Priority, Stack, Value, json, tenant};
use crate::support::{Smtp, attachment, letter};

pub const MOST_ATTACHED: usize = 25_000_000;

pub struct Mailroom {
    pub org: Org,
    pub smtp: Smtp,
    _running: oneshot::Sender<()>,
}

impl Mailroom {
    pub async fn open(stack: &Stack, priority: Priority) -> Self {
        let (org, (smtp, _running)) = (tenant(stack, json!({})).await, serve_apart(priority, Smtp::start).await);
        org.put_tools([smtp.tool(json!({}))]).await;
        Self { org, smtp, _running }
    }
}

pub fn message(files: usize, bytes: usize) -> Value {
    let file = |n| {
        let mut content = vec![0; bytes / files];
        rand::fill(&mut content[..]);
        attachment(&format!("{n}.bin"), &content)
    };
    letter(json!({"subject": KEY, "attachments": Value::from_iter((0..files).map(file))}))
}

/// Opens the review page.
pub async fn preview(org: &Org, envelope: &Value) {
    assert_eq!(envelope["status"], "needs_confirmation", "{envelope}");
    let page = org.request("GET", &format!("/operations/{}", envelope["id"].as_str().unwrap()));
    Answer::of(page.header("cookie", format!("writgate_session={}", org.reviewer))).await.is(200, json!({}));
}

pub async fn send(org: &Org, envelope: &Value) {
    approve(org, envelope).await.is(200, json!({"report": "Sent"}));
}
