//! One tool: what it guarantees, a console to try it in, and its history.

use std::sync::Arc;
use std::time::Duration;

use actix_web::web::Path;
use askama::Template;
use serde_json::{Value, json};
use writgate_domain::json::{self, Json};
use writgate_domain::refusal::Refusal;
use writgate_domain::tool::Tool;
use writgate_engine::admin::ToolVersion;
use writgate_engine::{CallContent, CallRequest, Listing, Paging, Wait};

use super::after;
use crate::frame::Frame;
use crate::page::{Answer, PageError, redirect};
use crate::session::Admin;
use crate::show::{Badge, Diff, Fact, Text, When};

const VERSIONS_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "admin/tool.html")]
struct ToolPage {
    frame: Frame,
    tool: Arc<Tool>,
    is_paused: bool,
    /// Each id with its name.
    keys: Vec<(String, String)>,
    /// With this in the form, sending it twice makes one call.
    idempotency_key: String,
    tried: Option<Value>,
    versions: Listing<ToolVersion>,
}

impl ToolPage {
    fn guarantees(&self) -> Vec<String> {
        self.tool.describe().guarantees
    }

    fn windows(&self) -> Vec<(&'static str, String)> {
        let behavior = &self.tool.behavior;
        let in_words = |span: Option<Duration>| {
            span.map_or("It has no key.".into(), |span| humantime::format_duration(span).to_string())
        };
        let windows = [
            ("A retry is replayed for", Some(behavior.replay_window)),
            ("A repeat is refused for", Some(behavior.duplicates.window)),
            ("A review may take", Some(behavior.review.within)),
            ("A confirmation lasts", Some(behavior.review.ttl)),
            ("The upstream keeps a key for", self.tool.upstream_key.as_ref().map(|key| key.window)),
            ("Doubt reaches a person within", Some(behavior.escalate_after)),
        ];
        windows.into_iter().map(|(name, span)| (name, in_words(span))).collect()
    }

    /// One blank of the right type for each input.
    fn sample(&self) -> String {
        let blank =
            |schema: &Value| match (schema.get("default").or(schema.pointer("/enum/0")), schema["type"].as_str()) {
                (Some(given), _) => given.clone(),
                (_, Some("integer" | "number")) => json!(1),
                (_, Some("boolean")) => json!(false),
                (_, Some("array")) => json!([]),
                (_, Some("object")) => json!({}),
                _ => json!(""),
            };
        let inputs = self.tool.schema.document()["properties"].as_object().into_iter().flatten();
        format!("{:#}", Value::from_iter(inputs.map(|(name, schema)| (name.clone(), blank(schema)))))
    }

    fn verdict(&self, tried: &Value) -> &'static str {
        match tried["verdict"].as_str() {
            Some("send") => "It would be sent without a review.",
            Some("review") => "It would wait for a person.",
            Some("select") => "The agent would be asked to choose.",
            Some("deny") => "A policy would refuse it.",
            Some(_) => "It would fail before being sent.",
            None => "The answer",
        }
    }

    fn facts(&self, tried: &Value) -> Vec<Fact> {
        let names = ["reason", "summary", "preview", "policies", "options", "data", "error"];
        names
            .iter()
            .filter(|name| !tried[**name].is_null() && tried[**name] != json!([]))
            .map(|name| Fact::of(name, &tried[*name]))
            .collect()
    }
}

pub async fn show(admin: Admin, id: Path<String>) -> Answer {
    show_with(admin, &id, None).await
}

async fn show_with(admin: Admin, id: &str, tried: Option<Value>) -> Answer {
    let config = admin.access.config();
    let page = ToolPage {
        tool: Arc::clone(config.tools.get(id).ok_or_else(|| Refusal::not_found("tool"))?),
        frame: Frame::of(&admin, "/tools").await?,
        is_paused: config.pause.tools.contains(id),
        keys: admin.engine.agent_keys_for(&admin.access, id),
        idempotency_key: format!("console-{}", writgate_engine::random_token()),
        versions: admin
            .engine
            .tool_versions(&admin.access, id, &Paging { limit: Some(VERSIONS_SHOWN), ..admin.query.paging() })
            .await?,
        tried,
    };
    page.frame.render(&page)
}

pub async fn call(mut admin: Admin, id: Path<String>) -> Answer {
    let call = async {
        let form = &admin.form;
        let body = Json::of(
            &json!({"arguments": json::parse(form.text("arguments").as_bytes())?, "dry_run": !form.has("for_real")}),
        );
        let idempotency_key = Some(form.text("idempotency_key").as_bytes());
        let request = CallRequest {
            tool: &id,
            idempotency_key,
            body: CallContent::Text(body.text().to_owned().into()),
            wait: Wait::USUAL,
            traceparent: None,
        };
        Ok::<_, PageError>(admin.engine.call_as(&admin.access, form.text("key"), request).await?.envelope.value())
    };
    let outcome = call.await;
    let tried = admin.visit.note(outcome);
    match tried.as_ref().and_then(|envelope| envelope["id"].as_str()) {
        Some(operation) => Ok(redirect(&format!("/operations/{operation}"))),
        None => show_with(admin, &id, tried).await,
    }
}

pub async fn pause(admin: Admin, id: Path<String>) -> Answer {
    let outcome = admin.engine.set_pause(&admin.access, admin.form.has("paused"), Some(id.clone())).await;
    after(admin, outcome, &format!("/tools/{id}?done=saved"), async |admin| show(admin, id).await).await
}

pub async fn remove(admin: Admin, id: Path<String>) -> Answer {
    let outcome = admin.engine.remove_tool(&admin.access, &id).await;
    after(admin, outcome, "/tools?done=removed", async |admin| show(admin, id).await).await
}
