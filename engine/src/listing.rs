//! One page of a list, and the way to the next.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use writgate_domain::refusal::Refusal;

const DEFAULT_PAGE: usize = 50;
pub const MAX_PAGE: usize = 200;

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct Paging {
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    #[schemars(range(min = 1, max = MAX_PAGE), extend("default" = DEFAULT_PAGE))]
    pub limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Listing<T> {
    pub items: Vec<T>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

impl Paging {
    pub fn size(&self) -> Result<usize, Refusal> {
        match self.limit.unwrap_or(DEFAULT_PAGE) {
            size @ 1..=MAX_PAGE => Ok(size),
            _ => Err(Refusal::invalid_input(format!("`limit` is from 1 to {MAX_PAGE}."))),
        }
    }

    /// The name of the last item of the page before.
    pub fn after<T: FromStr>(&self) -> Result<Option<T>, Refusal> {
        let parse = |cursor: &String| cursor.parse().ok().filter(|_| !cursor.contains('\0'));
        let unknown = || Refusal::invalid_input("`cursor` is not the `next_cursor` of this list.");
        self.cursor.as_ref().map(|cursor| parse(cursor).ok_or_else(unknown)).transpose()
    }

    /// `rest` begins after the cursor, and has more than a page if there is more.
    pub fn cut<T>(
        &self,
        rest: impl IntoIterator<Item = T>,
        name: impl Fn(&T) -> String,
    ) -> Result<Listing<T>, Refusal> {
        let mut rest = rest.into_iter();
        let items = Vec::from_iter(rest.by_ref().take(self.size()?));
        Ok(Listing { next_cursor: rest.next().and(items.last()).map(name), items })
    }

    /// For a list that is short enough to be read whole. It is put in the order of its names.
    pub fn pick<T>(
        &self,
        all: impl IntoIterator<Item = T>,
        name: impl Fn(&T) -> String,
    ) -> Result<Listing<T>, Refusal> {
        let mut rest = Vec::from_iter(all.into_iter().filter(|item| Some(name(item)) > self.cursor));
        rest.sort_by_cached_key(&name);
        self.cut(rest, name)
    }
}

impl<T> Listing<T> {
    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Listing<U> {
        Listing { items: self.items.into_iter().map(change).collect(), next_cursor: self.next_cursor }
    }

    pub fn try_map<U, E>(self, change: impl FnMut(T) -> Result<U, E>) -> Result<Listing<U>, E> {
        Ok(Listing {
            items: self.items.into_iter().map(change).collect::<Result<_, _>>()?,
            next_cursor: self.next_cursor,
        })
    }
}
