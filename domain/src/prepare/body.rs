//! Bodies as JSON, as a form, or as multipart form data.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use serde_json::Value;
use url::form_urlencoded;

use super::PrepareError;
use crate::fingerprint::fingerprint;
use crate::json::scalar_text;
use crate::text::is_header_text;
use crate::tool::Encoding;

/// A nested field repeats its parents' names, so names are bounded to keep a form near its input's size.
const MAX_FIELD_NAME_BYTES: usize = 256;

/// Adds the content type to `headers`, unless the tool has set its own.
pub fn encode(encoding: Encoding, value: &Value, headers: &mut Vec<(String, String)>) -> Result<Bytes, PrepareError> {
    let (content_type, bytes) = match encoding {
        Encoding::Json => ("application/json".into(), serde_json::to_vec(value).expect("a value is JSON")),
        Encoding::Form => {
            let mut pairs = Vec::new();
            fields(value)?.try_for_each(|(name, value)| flatten(name.clone(), value, &mut pairs))?;
            let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
            ("application/x-www-form-urlencoded".into(), form.into_bytes())
        }
        Encoding::Multipart => multipart(value)?,
        Encoding::Text => {
            let text =
                value.as_str().ok_or_else(|| PrepareError("a body in the encoding `text` must be text".into()))?;
            ("text/plain".into(), text.into())
        }
    };
    if !headers.iter().any(|(name, _)| name == "content-type") {
        headers.push(("content-type".into(), content_type));
    }
    Ok(bytes.into())
}

fn fields(value: &Value) -> Result<impl Iterator<Item = (&String, &Value)>, PrepareError> {
    value
        .as_object()
        .map(|members| members.iter())
        .ok_or_else(|| PrepareError("a form's body must be an object".into()))
}

/// Nested values as `a[b][0]=c`. Null, like an empty list or object, is an empty string.
pub fn flatten(name: String, value: &Value, pairs: &mut Vec<(String, String)>) -> Result<(), PrepareError> {
    walk(name, value, &|_| false, &mut |name, value| {
        pairs.push((name, scalar_text(value).unwrap_or_default().into()));
        Ok(())
    })
}

fn walk(
    name: String,
    value: &Value,
    is_whole: &impl Fn(&Value) -> bool,
    leaf: &mut impl FnMut(String, &Value) -> Result<(), PrepareError>,
) -> Result<(), PrepareError> {
    if name.len() > MAX_FIELD_NAME_BYTES {
        return Err(PrepareError(format!(
            "a field's name, with its parents', is longer than {MAX_FIELD_NAME_BYTES} bytes"
        )));
    }
    match value {
        Value::Object(members) if !members.is_empty() && !is_whole(value) => {
            members.iter().try_for_each(|(key, member)| {
                // `a][b` would otherwise name another field than the one that was approved.
                if key.is_empty() || key.contains(['[', ']']) {
                    return Err(PrepareError(format!(
                        "a member of `{name}` has an empty name, or a square bracket in its name"
                    )));
                }
                walk(format!("{name}[{key}]"), member, is_whole, leaf)
            })
        }
        Value::Array(items) if !items.is_empty() => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| walk(format!("{name}[{index}]"), item, is_whole, leaf)),
        _ => leaf(name, value),
    }
}

/// RFC 7578. An object with `filename`, and `content` or `content_base64`, is a file.
fn multipart(value: &Value) -> Result<(String, Vec<u8>), PrepareError> {
    // A body cannot contain its own hash.
    let boundary = hex::encode(&fingerprint(value).0[..20]);
    let is_file = |value: &Value| {
        value["filename"].is_string() && (value["content"].is_string() || value["content_base64"].is_string())
    };
    let quoted = |text: &str| text.replace('\\', "%5C").replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let mut bytes = Vec::new();
    let mut part = |name: String, value: &Value| {
        let mut head = format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"", quoted(&name));
        let content = if let Some(filename) = value["filename"].as_str() {
            let content_type = value["content_type"].as_str().unwrap_or("application/octet-stream");
            if !is_header_text(content_type) {
                return Err(PrepareError(format!("the content_type of `{name}` must be one line of ASCII text")));
            }
            head += &format!("; filename=\"{}\"\r\nContent-Type: {content_type}", quoted(filename));
            match value["content_base64"].as_str() {
                Some(encoded) => BASE64_STANDARD
                    .decode(encoded)
                    .map_err(|_| PrepareError(format!("the content_base64 of `{name}` is not base64")))?,
                None => value["content"].as_str().unwrap_or_default().into(),
            }
        } else {
            scalar_text(value).unwrap_or_default().as_bytes().into()
        };
        bytes.extend([head.as_bytes(), b"\r\n\r\n", &content, b"\r\n"].concat());
        Ok(())
    };
    fields(value)?.try_for_each(|(name, value)| walk(name.clone(), value, &is_file, &mut part))?;
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    Ok((format!("multipart/form-data; boundary={boundary}"), bytes))
}
