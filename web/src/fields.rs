//! What a form or an address carries, as the browser sent it.

use std::collections::BTreeMap;

use actix_web::http::Method;
use actix_web::http::header::CONTENT_LENGTH;
use actix_web::{HttpRequest, web};
use futures_util::{FutureExt, stream};
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use url::form_urlencoded;
use writgate_domain::refusal::{Code, Refusal};
use writgate_engine::access::{MayAdminister, Principal};
use writgate_engine::{Engine, Incoming, Paging, Result};

/// Room for the largest arguments, indented and percent-encoded.
const MAX_FORM_BYTES: usize = 4 << 20;
/// Room for the largest OpenAPI document, or the largest tool file percent-encoded.
const MAX_ADMIN_FORM_BYTES: usize = writgate_import::MAX_DOCUMENT_BYTES + (1 << 20);

#[derive(Clone, Default)]
pub struct Fields(BTreeMap<String, String>);

impl Fields {
    /// A browser sends each line break of a text box as CRLF.
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).map(|(name, value)| (name.into(), value.replace("\r\n", "\n"))).collect())
    }

    /// Empty for a GET. Any other form must have been made for the browser that holds `cookie`, and
    /// sent from our own site.
    pub async fn of_form(
        engine: &Engine,
        request: &HttpRequest,
        body: web::Payload,
        cookie: &str,
        member: Option<&Principal>,
    ) -> Result<Self> {
        if request.method() == Method::GET {
            return Ok(Self::default());
        }
        let body = Incoming::new(body, request.headers().get(CONTENT_LENGTH).map(|length| length.as_bytes()));
        let bytes = match member {
            Some(admin) if admin.has::<MayAdminister>() => body.up_to(MAX_ADMIN_FORM_BYTES, admin).await?,
            Some(member) => body.up_to(MAX_FORM_BYTES, member).await?,
            None => body.small().await?,
        };
        let boundary =
            request.headers().get("content-type").and_then(|it| multer::parse_boundary(it.to_str().ok()?).ok());
        let length = bytes.len();
        let read = move || match boundary {
            // All of it is here, so nothing waits.
            Some(boundary) => Self::with_files(bytes, boundary).now_or_never().unwrap_or_else(|| Err(cut_short())),
            None => Ok(Self::parse(&bytes)),
        };
        let form = if let Some(member) = member { member.compute(length, read).await? } else { read()? };
        let is_from_elsewhere =
            request.headers().get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
        if is_from_elsewhere || cookie.is_empty() || !engine.is_form_token(cookie, form.text("form_token")) {
            return Err(Refusal::new(
                Code::Forbidden,
                "This form is out of date, or did not come from Writgate. Load the page again.",
                "",
            )
            .into());
        }
        Ok(form)
    }

    async fn with_files(bytes: web::Bytes, boundary: String) -> Result<Self, Refusal> {
        let (mut parts, mut form) =
            (multer::Multipart::new(stream::iter([Ok::<_, !>(bytes)]), boundary), Self::default());
        while let Some(part) = parts.next_field().await.map_err(|_| cut_short())? {
            let name = part.name().unwrap_or_default().to_owned();
            let text = String::from_utf8(part.bytes().await.map_err(|_| cut_short())?.into());
            form.0.insert(
                name,
                text.map_err(|_| Refusal::invalid_input("The file is not text in UTF-8. Save it as that."))?,
            );
        }
        Ok(form)
    }

    pub fn remove(&mut self, name: &str) -> String {
        self.0.remove(name).unwrap_or_default()
    }

    /// Empty if it was not sent.
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        !self.text(name).trim().is_empty()
    }

    /// Without the spaces around it, and nothing if it is blank.
    pub fn given(&self, name: &str) -> Option<String> {
        self.has(name).then(|| self.text(name).trim().to_owned())
    }

    /// One of a set of words, a time, or anything else that JSON would give as a string.
    pub fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let read = |text: String| T::deserialize(text.into_deserializer());
        self.given(name)
            .map(read)
            .transpose()
            .map_err(|error: value::Error| Refusal::invalid_input(format!("In `{name}`: {error}.")))
    }

    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T, Refusal> {
        self.optional(name)?.ok_or_else(|| Refusal::invalid_input(format!("`{name}` is missing.")))
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let number = self.given(name).map(|digits| digits.parse()).transpose();
        number.map_err(|_| Refusal::invalid_input(format!("`{name}` is a whole number above 0.")))
    }

    /// Typed with commas, or one on each line.
    pub fn list(&self, name: &str) -> Vec<String> {
        self.text(name).split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    /// The rest of each name that begins with `prefix`.
    pub fn named<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.keys().filter_map(move |name| name.strip_prefix(prefix))
    }

    pub fn paging(&self) -> Paging {
        Paging { cursor: self.given("cursor"), limit: None }
    }

    /// As a query, with one of them replaced, and without what concerned the page before.
    pub fn with(&self, name: &str, value: &str) -> String {
        let kept = self
            .0
            .iter()
            .filter(|(other, value)| ![name, "cursor", "done"].contains(&other.as_str()) && !value.is_empty());
        form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).append_pair(name, value).finish()
    }
}

fn cut_short() -> Refusal {
    Refusal::invalid_input("The form did not arrive whole.")
}
