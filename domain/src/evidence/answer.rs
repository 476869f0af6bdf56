//! An upstream's answer, and the parts of it that may be passed on.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Map, Value, json};

use super::Record;
use super::mcp::McpAnswer;
use super::private_inputs::PrivateInputs;
use crate::json::{Json, parse_answer, scalar_text, without_bom};
use crate::operation::Operation;
use crate::privacy::Redactor;
use crate::text::shorten;
use crate::time::Timestamp;
use crate::tool::{Rule, Tool};
use crate::value::{EvalError, Path, Scope, Variable};

const MAX_MESSAGE_CHARACTERS: usize = 2000;
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(24);

pub struct Answer {
    pub status: u16,
    /// The length of its body.
    pub bytes: usize,
    status_value: Value,
    headers: Value,
    /// JSON if it can be read as that; otherwise its text, or null if there is none.
    pub body: Value,
    pub(super) mcp: Option<McpAnswer>,
    received_at: Timestamp,
    redactor: Redactor,
    private_inputs: Option<PrivateInputs>,
}

impl Answer {
    /// Header names are in lower case.
    pub fn new(
        status: u16,
        headers: impl IntoIterator<Item = (String, String)>,
        body: &[u8],
        received_at: Timestamp,
        redactor: Redactor,
    ) -> Self {
        let mut joined = Map::new();
        for (name, value) in headers {
            match joined.entry(name).or_insert(Value::Null) {
                Value::String(earlier) => earlier.extend([", ", &value]),
                vacant => *vacant = value.into(),
            }
        }
        let bytes = body.len();
        let body = match without_bom(body) {
            bytes if bytes.trim_ascii().is_empty() => Value::Null,
            bytes => parse_answer(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).into()),
        };
        Self {
            status,
            bytes,
            status_value: status.into(),
            headers: joined.into(),
            body,
            mcp: None,
            received_at,
            redactor,
            private_inputs: None,
        }
    }

    /// The same answer, read as an MCP server's to the call of this id.
    pub fn of_mcp_call(mut self, request_id: u32) -> Self {
        self.mcp = Some(McpAnswer::read(self.status, &mut self.body, request_id));
        self
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status) && self.mcp.as_ref().is_none_or(|mcp| mcp.is_result() && !mcp.is_error())
    }

    /// What it says, for an answer that is no tool's.
    pub fn in_brief(&self) -> String {
        self.quoting(&self.redactor.value(self.body.clone()))
    }

    fn quoting(&self, said: &Value) -> String {
        let opening = self.opening();
        match said {
            Value::Null => format!("{opening}."),
            Value::String(text) => format!("{opening}: {}", shorten(text.trim(), MAX_MESSAGE_CHARACTERS)),
            other => format!("{opening}: {}", shorten(&other.to_string(), MAX_MESSAGE_CHARACTERS)),
        }
    }

    fn opening(&self) -> String {
        match &self.mcp {
            Some(mcp) if mcp.is_error() => "The MCP tool reported an error".into(),
            Some(McpAnswer::Result { .. }) => "The MCP tool answered".into(),
            Some(McpAnswer::Refused) => "The MCP server refused the call".into(),
            Some(McpAnswer::NoResult) if self.status < 300 => "The MCP server gave no result".into(),
            _ => format!("The upstream answered {}", self.status),
        }
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.status, 404 | 410)
    }

    /// Many APIs answer 200 and put the error in the body.
    pub fn hides_an_error(&self) -> bool {
        let is_broken_json = self.body.as_str().is_some_and(|text| text.trim_start().starts_with('{'));
        self.status == 200 && (is_broken_json || shows_an_error(&self.body))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers[name].as_str()
    }

    /// `Retry-After`, in seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.header("retry-after")?.trim();
        let until_date = || {
            let date = httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?;
            Some((Timestamp::from_millis(0) + date).since(self.received_at))
        };
        seconds(text).or_else(|| Some(until_date()?.min(LONGEST_RETRY_AFTER)))
    }

    /// The wait that a rule works out, or else the upstream's own.
    pub(super) fn wait_by(&self, rule: Option<&Rule>, scope: &Scope) -> Option<Duration> {
        let of_rule = || seconds(&scalar_text(&*rule?.retry_after.as_ref()?.evaluate(scope).ok()??)?);
        of_rule().or_else(|| self.retry_after())
    }

    pub(super) fn hiding_inputs(self, operation: &Operation, tool: &Tool) -> Self {
        Self { private_inputs: Some(PrivateInputs::of(operation, tool)), ..self }
    }

    pub(super) fn within<'a>(&'a self, scope: Scope<'a>) -> Scope<'a> {
        let scope = match &self.mcp {
            Some(McpAnswer::Result { is_error, text }) => {
                scope.with(Variable::IsError, is_error).with(Variable::Text, text)
            }
            _ => scope,
        };
        scope
            .with(Variable::Status, &self.status_value)
            .with(Variable::Headers, &self.headers)
            .with(Variable::Body, &self.body)
    }

    pub(super) fn without_secrets(&self, value: &Value) -> Json {
        if self.redactor.is_empty() { Json::of(value) } else { Json::of(&self.redactor.value(value.clone())) }
    }

    pub(super) fn stored_headers(&self) -> Json {
        let mut headers = self.headers.clone();
        headers.as_object_mut().map(|headers| headers.remove("set-cookie"));
        self.without_secrets(&headers)
    }

    /// The `response` variable of later reads.
    pub(super) fn stored(&self, body: &Value) -> Json {
        self.without_secrets(&json!({"status": self.status, "headers": self.stored_headers().value(), "body": body}))
    }

    pub(super) fn for_agents(&self, tool: &Tool, value: &Value) -> Value {
        let mut value = self.redactor.value(value.clone());
        if let Some(inputs) = &self.private_inputs {
            value = inputs.redactor().value(value);
        }
        tool.response.private_fields.remove(&mut value);
        value
    }

    pub(super) fn id(&self, value: Option<&Value>) -> Option<String> {
        let text = scalar_text(value.filter(|value| !value.is_boolean())?)?;
        // An id with a part blanked out would name another record, or none.
        Some(self.redactor.text(text.to_string())).filter(|id| *id == text && !id.trim().is_empty())
    }

    pub(super) fn id_at(&self, path: Option<&Path>, root: &Value) -> Option<String> {
        self.id(path?.pick(root).as_deref())
    }

    /// `source` is the part of the answer that is the record.
    pub(super) fn record(&self, tool: &Tool, id: Option<String>, source: &Value) -> Record {
        let data = match &tool.response.data {
            None if source.is_null() => None,
            None if tool.response.private_fields.0.is_empty() => Some(self.without_secrets(source)),
            // Text that could not be read as JSON may hold a private field, with no way to remove it.
            None if source.is_string() => None,
            None => Some(Json::of(&self.for_agents(tool, source))),
            Some(data) => {
                let source = self.for_agents(tool, source);
                let trimmed =
                    data.evaluate(&self.within(Scope::default()).with(Variable::Body, &source)).ok().flatten();
                trimmed.map(|value| self.without_secrets(&value))
            }
        };
        Record { id, data }
    }

    /// The upstream's own words: the part that a rule points to, or else the whole of `source`.
    pub(super) fn message(&self, tool: &Tool, rule: Option<&Rule>, source: &Value) -> String {
        let source = self.for_agents(tool, source);
        let picked = rule.and_then(|rule| rule.message_path.as_ref()?.pick(&source));
        match picked.as_deref().unwrap_or(&source) {
            Value::String(text)
                if tool.response.private_fields.0.iter().any(|name| picked.is_none() && text.contains(name)) =>
            {
                format!("{} with text that names a private field.", self.opening())
            }
            said => self.quoting(said),
        }
    }

    pub(super) fn cannot_evaluate(&self, tool: &Tool, what: &str, error: &EvalError, source: &Value) -> String {
        format!(
            "{what} could not be evaluated ({}). {}",
            self.redactor.text(error.to_string()),
            self.message(tool, None, source)
        )
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Some(Duration::try_from_secs_f64(text.parse().ok()?).ok()?.min(LONGEST_RETRY_AFTER))
}

pub(super) fn shows_an_error(body: &Value) -> bool {
    let has_content = |value: &Value| match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
    };
    body["ok"] == false || body["success"] == false || has_content(&body["error"]) || has_content(&body["errors"])
}

/// The first rule that holds. One that cannot be evaluated stops the search: it might have held.
pub(super) fn first_rule<'r>(
    rules: impl IntoIterator<Item = &'r Rule>,
    scope: &Scope,
) -> Result<Option<&'r Rule>, EvalError> {
    rules.into_iter().find_map(|rule| rule.when.holds(scope).map(|holds| holds.then_some(rule)).transpose()).transpose()
}
