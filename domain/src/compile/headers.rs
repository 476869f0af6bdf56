//! The headers that a tool file may set.

use crate::document::Field;
use crate::json::scalar_text;
use crate::refusal::Code;
use crate::text::is_header_text;
use crate::value::Path;

/// Set by the HTTP client or by `auth`, or able to change where a request ends.
const RESERVED_HEADERS: &[&str] = &[
    "authorization",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Whether a tool file may set a header of this name.
pub fn is_mappable_header(name: &str) -> bool {
    name.parse::<http::HeaderName>().is_ok_and(|header| !RESERVED_HEADERS.contains(&header.as_str()))
}

/// In lower case.
pub fn header_name(field: Field, name: &str) -> Option<String> {
    match name.parse::<http::HeaderName>() {
        Err(_) => field.reject(
            Code::ConfigMappingInvalid,
            format!("`{name}` is not a header name"),
            "Use letters, digits and -.",
        ),
        Ok(header) if RESERVED_HEADERS.contains(&header.as_str()) => field.reject(
            Code::ConfigMappingInvalid,
            format!("the header `{name}` is reserved"),
            "Remove it. Credentials belong in `auth`.",
        ),
        Ok(header) => Some(header.as_str().to_owned()),
    }
}

pub fn fixed_header(field: Field) -> Option<(String, String)> {
    let value =
        field.scalar().and_then(scalar_text).filter(|text| is_header_text(text) && !Path::is_meant(text)).or_else(
            || {
                field.reject(
                    Code::ConfigMappingInvalid,
                    format!("the header `{}` must be fixed ASCII text", field.name),
                    "Computed headers belong in `map.headers`.",
                )
            },
        );
    Some((header_name(field, field.name)?, value?.into()))
}
