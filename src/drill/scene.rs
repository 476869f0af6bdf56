//! One copy of a tool, as an agent and a reviewer use it.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::proxy::Record;
use super::stage::Stage;
use super::verdict::Check;
use crate::client::Request;
use crate::failure::Failure;
use crate::show::text;

pub const KEY: &str = "drill";
const LOOK_EVERY: Duration = Duration::from_millis(20);
pub const BETTER_SAMPLES: &str =
    "Give `samples` that the fixture takes, each time that it is sent one. If it wants a credential, pass --secret.";

pub struct Scene<'s> {
    pub stage: &'s Stage,
    pub id: String,
}

impl Scene<'_> {
    pub fn record(&self) -> Record {
        self.stage.proxy.record()
    }

    pub async fn call(&self, key: &str, arguments: &Value) -> Result<Value, Failure> {
        let call = Request::call(&self.id, Some(key), &json!({"arguments": arguments})).expect("the key is fixed");
        self.stage.agent.send(&call.wait(0)).await
    }

    /// Takes the first option of every choice, until the operation waits for review or has ended.
    pub async fn choose(&self, mut operation: Value) -> Result<Value> {
        while operation["id"].is_string() {
            operation = self.until(&operation, |it, _| it["status"] != "executing").await?;
            let Some(selection) = operation.get("selection") else { break };
            let choice = json!({"selection_id": selection["id"], "choice": selection["options"][0]["id"]});
            let select = Request::post(&["v1", "operations", &text(&operation["id"]), "select"], &choice);
            operation = self.stage.agent.send(&select.wait(0)).await?;
        }
        Ok(operation)
    }

    /// Calls, and gets as far as the review.
    pub async fn prepare(&self, arguments: &Value) -> Result<Value> {
        let refused = |failure: Failure| {
            Check::fail(
                "sample",
                format!("{} The sample was {arguments}.", failure.message),
                "Give `samples` that fit the tool.",
            )
        };
        let operation = self.choose(self.call(KEY, arguments).await.map_err(refused)?).await?;
        if operation["confirmation"].is_null() && self.record().writes == 0 {
            return Err(self.stuck("sample", "The call did not get as far as its review.", &operation).await.into());
        }
        Ok(operation)
    }

    pub async fn confirm(&self, operation: &Value) -> Result<Value, Failure> {
        let confirm =
            Request::post(&["v1", "confirmations", &text(&operation["confirmation"]["id"]), "confirm"], &json!({}));
        self.stage.owner.send(&confirm.wait(0)).await
    }

    /// Calls, approves, and waits until `is_over`.
    pub async fn write(&self, arguments: &Value, is_over: impl Fn(&Value, &Record) -> bool) -> Result<Value> {
        let approved = self.confirm(&self.prepare(arguments).await?).await?;
        self.until(&approved, is_over).await
    }

    /// The operation once `is_over`, or as it is when patience runs out.
    pub async fn until(&self, operation: &Value, is_over: impl Fn(&Value, &Record) -> bool) -> Result<Value> {
        let read = Request::get(&["v1", "operations", &text(&operation["id"])]);
        let deadline = Instant::now() + self.stage.setup.patience;
        loop {
            // Taken first, so that the operation is at least as new as what the proxy saw.
            let record = self.record();
            let operation = self.stage.agent.send(&read).await?;
            if is_over(&operation, &record) || record.trouble.is_some() || Instant::now() > deadline {
                return Ok(operation);
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// The last thing that the gateway noted of an operation, such as why a read did not settle it.
    pub async fn last_word(&self, operation: &Value) -> String {
        let said = [&operation["items"][0]["error"], &operation["error"]].map(|error| text(&error["message"]));
        if let Some(message) = said.into_iter().find(|message| !message.is_empty()) {
            return message;
        }
        let events = Request::get(&["v1", "operations", &text(&operation["id"]), "events"]);
        let events = self.stage.agent.send(&events).await.unwrap_or_default();
        let mut details = crate::show::items(&events["items"]).iter().map(|event| text(&event["detail"]));
        details.rfind(|detail| !detail.is_empty()).unwrap_or_default()
    }

    /// Why a read settled nothing: what the fixture said to it, if it was sent at all.
    pub async fn last_read(&self, operation: &Value) -> String {
        match self.record().last_read {
            Some(heard) => format!("The read got: {}", heard.in_brief()),
            None => format!("No read was sent. {}", self.last_word(operation).await),
        }
    }

    /// The failed check for an operation that the fixture did not let through.
    pub async fn stuck(&self, check: &'static str, what: &str, operation: &Value) -> Check {
        match self.record().trouble {
            Some(cause) => {
                Check::fail(check, format!("The fixture did not answer: {cause}."), "Start it, and check --base-url.")
            }
            None => Check::fail(check, format!("{what} {}", self.last_word(operation).await), BETTER_SAMPLES),
        }
    }

    /// A check of a lost answer means something only if the fixture took the write whose answer it was.
    pub async fn ensure_taken(&self, check: &'static str, operation: &Value) -> Result<()> {
        match self.record().answers.first() {
            Some(answer) if answer.is_success() => Ok(()),
            Some(answer) => {
                let detail = format!("The fixture did not take another write: {}", answer.in_brief());
                Err(Check::fail(check, detail, BETTER_SAMPLES).into())
            }
            None => Err(self.stuck(check, "The write was not sent.", operation).await.into()),
        }
    }
}

/// Nothing more will happen without a person.
pub fn has_ended(operation: &Value, _: &Record) -> bool {
    operation["next"]["action"] != "poll"
}

pub fn is_written(operation: &Value) -> bool {
    operation["outcome"] == "saved" || operation["outcome"] == "saved-unverified"
}

/// Of the operation, or of the one item that a bulk write has here.
pub fn record_id(operation: &Value) -> Option<&str> {
    operation["record_id"].as_str().or(operation["items"][0]["record_id"].as_str())
}
