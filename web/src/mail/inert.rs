//! An HTML part with nothing in it that can load, run or be followed.

use std::fmt::{self, Display};

use askama::filters::HtmlSafe;
use writgate_domain::mail::{Piece, pieces};

use crate::show::Text;

pub struct Inert(Vec<Piece>);

impl HtmlSafe for Inert {}

impl Inert {
    pub fn of(html: &str) -> Self {
        Self(pieces(html).unwrap_or_else(|| vec![Piece::Text(html.into())]))
    }
}

impl Display for Inert {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Open(name) => write!(f, "<{name}>"),
            Piece::Close(name) => write!(f, "</{name}>"),
            Piece::Text(text) => Text::of(text).fmt(f),
            Piece::Target(target) => write!(f, "<code class=\"target\">{}</code>", Text::of(target)),
            Piece::Literal(text) => write!(f, "<code class=\"literal\">{}</code>", Text::of(text)),
            Piece::Image(words) => write!(f, "<span class=\"target\">Picture, not loaded. {}</span>", Text::of(words)),
        })
    }
}
