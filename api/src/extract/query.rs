//! The query string. A parameter with no value counts as absent.

use std::future::{Ready, ready};

use actix_web::{FromRequest, HttpRequest, dev, web};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use writgate_domain::refusal::Refusal;
use writgate_engine::Paging;

use super::Nothing;
use crate::openapi::{Describe, Operation};

/// Parameters that are read apart from the rest, since serde cannot both flatten and refuse unknown ones.
pub trait Apart: DeserializeOwned + JsonSchema {
    const NAMES: &[&str];
}

impl Apart for Nothing {
    const NAMES: &[&str] = &[];
}

impl Apart for Paging {
    const NAMES: &[&str] = &["cursor", "limit"];
}

pub struct Split<T, U>(Result<(T, U), Refusal>);

pub type Query<T> = Split<T, Nothing>;

/// A list's own parameters, and those that every list takes.
pub type Paged<T = Nothing> = Split<T, Paging>;

impl<T, U> Split<T, U> {
    pub fn both(self) -> Result<(T, U), Refusal> {
        self.0
    }
}

impl<T> Query<T> {
    pub fn read(self) -> Result<T, Refusal> {
        self.0.map(|(all, Nothing {})| all)
    }
}

impl Paged {
    pub fn paging(self) -> Result<Paging, Refusal> {
        self.0.map(|(Nothing {}, paging)| paging)
    }
}

impl<T: DeserializeOwned, U: Apart> FromRequest for Split<T, U> {
    type Error = !;
    type Future = Ready<Result<Self, !>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        let pairs = request.query_string().split('&');
        let given = pairs.filter(|pair| pair.split_once('=').is_none_or(|(_, value)| !value.is_empty()));
        let (apart, rest): (Vec<_>, Vec<_>) =
            given.partition(|pair| pair.split_once('=').is_some_and(|(name, _)| U::NAMES.contains(&name)));
        ready(Ok(Self(parse(&rest).and_then(|rest| Ok((rest, parse(&apart)?))))))
    }
}

fn parse<T: DeserializeOwned>(pairs: &[&str]) -> Result<T, Refusal> {
    web::Query::from_query(&pairs.join("&"))
        .map(web::Query::into_inner)
        .map_err(|error| Refusal::invalid_input(format!("{error}.")))
}

impl<T: JsonSchema, U: Apart> Describe for Split<T, U> {
    fn describe(operation: &mut Operation) {
        operation.query::<T>();
        operation.query::<U>();
    }
}
