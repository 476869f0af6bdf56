//! Turns a tool's templates into the exact request that is approved, sent and resent.

mod body;
mod mcp;

use std::borrow::Cow;

use bytes::Bytes;
use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::json::scalar_text;
use crate::refusal::Refusal;
use crate::text::{RESERVED_IN_URLS, is_header_text};
use crate::tool::{KeyPlace, Method, PathPart, Read, RequestTemplate};
use crate::value::{Scope, Template, Variable};

/// Servers refuse far shorter ones, and the HTTP client takes none over 64 KiB.
const MAX_URL_BYTES: usize = 32 << 10;

/// A request without its credentials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub method: Method,
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// Stored as bytes, beside the rest.
    #[serde(skip)]
    pub body: Bytes,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PrepareError(pub String);

impl From<PrepareError> for Refusal {
    fn from(error: PrepareError) -> Self {
        Self::invalid_input(format!("The request cannot be built from these arguments: {error}."))
    }
}

impl From<Refusal> for PrepareError {
    fn from(refusal: Refusal) -> Self {
        Self(refusal.detail.trim_end_matches('.').to_owned())
    }
}

impl RequestTemplate {
    /// `key` is our idempotency key, and where the upstream takes it.
    pub fn prepare(&self, scope: &Scope, key: Option<(&KeyPlace, &str)>) -> Result<Request, PrepareError> {
        let mut url = self.address(scope)?;
        let mut headers = self.header_values(scope)?;
        let mut body = self.body.as_ref().map(|body| evaluate("the body", body, scope)).transpose()?.flatten();
        match key {
            Some((KeyPlace::Header(name), key)) => headers.push((name.clone(), key.to_owned())),
            Some((KeyPlace::Query(name), key)) => drop(url.query_pairs_mut().append_pair(name, key)),
            Some((KeyPlace::Body(names), key)) => place_in(body.get_or_insert_default().to_mut(), names, key.into())?,
            None => {}
        }
        if let Some(tool) = &self.connection.mcp {
            headers.extend(mcp::headers(tool, body.as_deref())?);
        }
        if url.as_str().len() > MAX_URL_BYTES {
            return Err(PrepareError(format!("the address is longer than {MAX_URL_BYTES} bytes")));
        }
        let body = match body {
            Some(value) => body::encode(self.encoding, &value, &mut headers)?,
            None => Bytes::new(),
        };
        Ok(Request { method: self.method, url: url.into(), headers, body })
    }

    fn address(&self, scope: &Scope) -> Result<Url, PrepareError> {
        let mut url = self.base.clone();
        if self.path.iter().any(|part| matches!(part, PathPart::Value(..))) {
            let mut path = String::new();
            for part in &self.path {
                match part {
                    PathPart::Fixed(text) => path.push_str(text),
                    PathPart::Value(name, template) => {
                        let value = evaluate(name, template, scope)?;
                        let text =
                            value.as_deref().and_then(scalar_text).filter(|text| !matches!(&**text, "" | "." | ".."));
                        let text = text.ok_or_else(|| {
                            PrepareError(format!(
                                "`{name}` in the path must be a number, or text other than \"\", \".\" and \"..\""
                            ))
                        })?;
                        path.extend(utf8_percent_encode(&text, RESERVED_IN_URLS));
                    }
                }
            }
            url.set_path(&path);
        }
        let mut pairs = Vec::new();
        for (name, template) in &self.query {
            match evaluate(name, template, scope)?.as_deref() {
                None | Some(Value::Null) => {}
                Some(Value::Array(items)) if items.iter().all(|item| scalar_text(item).is_some()) => {
                    items.iter().try_for_each(|item| body::flatten(name.clone(), item, &mut pairs))?;
                }
                Some(value) => body::flatten(name.clone(), value, &mut pairs)?,
            }
        }
        if !pairs.is_empty() {
            url.query_pairs_mut().extend_pairs(pairs);
        }
        Ok(url)
    }

    fn header_values(&self, scope: &Scope) -> Result<Vec<(String, String)>, PrepareError> {
        let mut headers = self.connection.headers.clone();
        for (name, template) in &self.headers {
            let Some(value) = evaluate(name, template, scope)?.filter(|value| !value.is_null()) else { continue };
            let text = scalar_text(&value).filter(|text| is_header_text(text));
            let text =
                text.ok_or_else(|| PrepareError(format!("the header `{name}` must be one line of ASCII text")))?;
            headers.retain(|(earlier, _)| earlier != name);
            headers.push((name.clone(), text.into()));
        }
        Ok(headers)
    }
}

impl Read {
    pub fn prepare(&self, scope: &Scope) -> Result<Request, PrepareError> {
        match self {
            Self::Inline(request) => request.prepare(scope, None),
            Self::Tool { tool, arguments } => {
                let arguments = evaluate("the read's arguments", arguments, scope)?.unwrap_or_default();
                let arguments = tool.schema.accept(&arguments)?;
                tool.request.prepare(&scope.with(Variable::Args, &*arguments), None)
            }
        }
    }
}

fn evaluate<'a>(name: &str, template: &'a Template, scope: &Scope<'a>) -> Result<Option<Cow<'a, Value>>, PrepareError> {
    template.evaluate(scope).map_err(|error| PrepareError(format!("in {name}, {error}")))
}

/// Overwrites whatever is there: the caller never chooses the upstream's key, or a looked-up value.
pub(crate) fn place_in(mut place: &mut Value, names: &[String], value: Value) -> Result<(), PrepareError> {
    for name in names {
        if !place.is_object() && !place.is_null() {
            return Err(PrepareError(format!("there is no object to hold `{name}`")));
        }
        place = &mut place[name];
    }
    *place = value;
    Ok(())
}
