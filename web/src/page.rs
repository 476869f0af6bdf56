//! How a page, a download or an error is sent.

use std::fmt;

use actix_web::http::StatusCode;
use actix_web::http::header::{ContentDisposition, ContentType, LOCATION};
use actix_web::{HttpResponse, HttpResponseBuilder, ResponseError};
use askama::Template;
use writgate_domain::refusal::Refusal;
use writgate_engine::Error;
use writgate_engine::admin::Download;

use crate::show::Text;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub type Answer = Result<HttpResponse, PageError>;

pub fn html(status: StatusCode, page: &impl Template) -> Answer {
    let html = page.render().map_err(|error| Error::Internal(error.to_string()))?;
    Ok(guarded(status).insert_header(ContentType::html()).body(html))
}

pub fn download(file: Download) -> Answer {
    Ok(guarded(StatusCode::OK)
        .content_type(file.content_type)
        .insert_header(ContentDisposition::attachment(file.name))
        .streaming(file.content))
}

pub fn redirect(to: &str) -> HttpResponse {
    guarded(StatusCode::SEE_OTHER).insert_header((LOCATION, to)).finish()
}

pub fn guarded(status: StatusCode) -> HttpResponseBuilder {
    let mut response = HttpResponse::build(status);
    for header in HEADERS {
        response.insert_header(header);
    }
    response
}

#[derive(Debug)]
pub enum PageError {
    /// Leads to this page for signing in.
    SignIn(String),
    Refused(Box<Refusal>),
    /// No other page would open either, so this one offers to sign out.
    ShutOut {
        refusal: Box<Refusal>,
        form_token: String,
    },
}

impl PageError {
    pub fn into_refusal(self) -> Option<Refusal> {
        match self {
            Self::Refused(refusal) | Self::ShutOut { refusal, .. } => Some(*refusal),
            Self::SignIn(_) => None,
        }
    }
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    title: &'a str,
    detail: Text,
    sign_out_token: Option<&'a str>,
}

impl ResponseError for PageError {
    fn error_response(&self) -> HttpResponse {
        match self {
            Self::SignIn(page) => redirect(page),
            Self::Refused(refusal) | Self::ShutOut { refusal, .. } => {
                let status = status_of(refusal);
                let title = match status.as_u16() {
                    403 => "Not allowed",
                    404 => "Not found",
                    500.. => "Writgate could not answer",
                    _ => "Nothing was changed",
                };
                let sign_out_token =
                    if let Self::ShutOut { form_token, .. } = self { Some(&**form_token) } else { None };
                html(status, &ErrorPage { title, detail: Text::of(&refusal.detail), sign_out_token })
                    .unwrap_or_else(|_| HttpResponse::new(status))
            }
        }
    }
}

pub fn status_of(refusal: &Refusal) -> StatusCode {
    StatusCode::from_u16(refusal.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

impl fmt::Display for PageError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::SignIn(_) => f.write_str("not signed in"),
            Self::Refused(refusal) | Self::ShutOut { refusal, .. } => refusal.fmt(f),
        }
    }
}

impl From<Refusal> for PageError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(Box::new(refusal))
    }
}

impl From<Error> for PageError {
    fn from(error: Error) -> Self {
        error.into_refusal().into()
    }
}
