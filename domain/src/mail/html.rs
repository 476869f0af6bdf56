//! An HTML part as a reviewer may safely see it: all of its words, its outline, and every address in it.
//!
//! No attribute survives, so nothing can load, run or be styled out of sight.

use std::cell::{Cell, RefCell};

use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer};
use linkify::{LinkFinder, LinkKind};

const KEPT: [&str; 24] = [
    "del",
    "s",
    "strike",
    "sub",
    "sup",
    "b",
    "blockquote",
    "br",
    "code",
    "em",
    "hr",
    "i",
    "li",
    "ol",
    "p",
    "pre",
    "strong",
    "table",
    "tbody",
    "td",
    "th",
    "tr",
    "u",
    "ul",
];
const BLOCKS: [&str; 13] =
    ["article", "center", "dd", "div", "dt", "footer", "h1", "h2", "h3", "h4", "h5", "h6", "section"];
/// Readers differ in whether they show what these hold, and in where they end. So it is shown, as it is written.
const LITERAL: [&str; 10] =
    ["iframe", "noembed", "noframes", "noscript", "plaintext", "script", "style", "textarea", "title", "xmp"];
/// No page has this element, so closing one cannot close a part of the page.
const BLOCK: &str = "mail-block";
const WITH_TARGETS: [&str; 8] = ["action", "background", "data", "formaction", "href", "poster", "src", "srcset"];
const MAX_DEPTH: usize = 40;
/// The tokenizer's time grows with the square of a tag's attributes.
const MAX_PARTS_OF_A_TAG: usize = 10_000;
const FED_AT_ONCE: usize = 256;

#[derive(Debug, PartialEq)]
pub enum Piece {
    Open(&'static str),
    Close(&'static str),
    Text(String),
    /// An address that the message links to or loads.
    Target(String),
    /// With its alternative text.
    Image(String),
    /// A comment, a style sheet or the like, which some reader may show.
    Literal(String),
}

/// Every element that is opened is closed. Nothing if the markup would take too long to read.
pub fn pieces(html: &str) -> Option<Vec<Piece>> {
    let (tokenizer, input) = (Tokenizer::new(Sink::default(), Default::default()), BufferQueue::default());
    let (sink, mut rest) = (&tokenizer.sink, html);
    while !rest.is_empty() {
        let (chunk, after) = rest.split_at(rest.ceil_char_boundary(FED_AT_ONCE));
        let parts = chunk.bytes().filter(|it| it.is_ascii_whitespace() || b"/\"'".contains(it)).count();
        sink.parts_pending.set(sink.parts_pending.get() + parts);
        if sink.parts_pending.get() > MAX_PARTS_OF_A_TAG {
            return None;
        }
        input.push_back(chunk.into());
        let _ = tokenizer.feed(&input);
        rest = after;
    }
    tokenizer.end();
    let mut outline = sink.outline.take();
    outline.close_down_to(0);
    Some(outline.pieces)
}

pub(super) fn links(html: &str) -> Option<Vec<String>> {
    let of_piece = |piece| match piece {
        Piece::Target(target) => vec![target],
        Piece::Text(text) | Piece::Literal(text) => links_in_text(&text).collect(),
        _ => Vec::new(),
    };
    Some(pieces(html)?.into_iter().flat_map(of_piece).collect())
}

pub(super) fn links_in_text(text: &str) -> impl Iterator<Item = String> {
    let mut finder = LinkFinder::new();
    finder.kinds(&[LinkKind::Url]);
    Vec::from_iter(finder.links(text).map(|link| link.as_str().to_owned())).into_iter()
}

pub(super) fn with_history(mut html: String, quoted: &str) -> String {
    if !quoted.is_empty() {
        let quoted = quoted.replace('&', "&amp;").replace('<', "&lt;").replace('\n', "<br>\n");
        let end = html.to_ascii_lowercase().rfind("</body>").unwrap_or(html.len());
        html.insert_str(end, &format!("\n<blockquote type=\"cite\">{quoted}</blockquote>\n"));
    }
    html
}

#[derive(Default)]
struct Sink {
    outline: RefCell<Outline>,
    parts_pending: Cell<usize>,
}

#[derive(Default)]
struct Outline {
    pieces: Vec<Piece>,
    open: Vec<&'static str>,
    /// The literal element that is being read.
    code: Option<String>,
}

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _: u64) -> TokenSinkResult<()> {
        let outline = &mut *self.outline.borrow_mut();
        match token {
            Token::ParseError(_) => return TokenSinkResult::Continue,
            Token::CharacterTokens(text) => match (&mut outline.code, outline.pieces.last_mut()) {
                (Some(earlier), _) | (None, Some(Piece::Text(earlier))) => earlier.push_str(&text),
                _ => outline.pieces.push(Piece::Text(text.to_string())),
            },
            // Outlook renders what a conditional comment holds.
            Token::CommentToken(text) => outline.add_literal(text.to_string()),
            Token::TagToken(tag) => {
                outline.end_code();
                outline.on_tag(&tag);
                if outline.code.is_some() {
                    return TokenSinkResult::RawData(RawKind::Rawtext);
                }
            }
            _ => outline.end_code(),
        }
        self.parts_pending.set(0);
        TokenSinkResult::Continue
    }
}

impl Outline {
    fn on_tag(&mut self, tag: &Tag) {
        let name = &*tag.name;
        let kept = KEPT.into_iter().find(|kept| *kept == name).or(BLOCKS.contains(&name).then_some(BLOCK));
        if tag.kind == TagKind::EndTag {
            if let Some(depth) = self.open.iter().rposition(|open| Some(*open) == kept) {
                self.close_down_to(depth);
            }
            return;
        }
        if let Some(kept) = kept.filter(|_| self.open.len() < MAX_DEPTH) {
            self.pieces.push(Piece::Open(kept));
            self.open.extend((!matches!(kept, "br" | "hr")).then_some(kept));
        }
        if name == "img" {
            let alt = tag.attrs.iter().find(|attribute| &*attribute.name.local == "alt");
            self.pieces.push(Piece::Image(alt.map(|alt| alt.value.to_string()).unwrap_or_default()));
        }
        for attribute in &tag.attrs {
            match (&*attribute.name.local, attribute.value.trim()) {
                ("xmlns", _) | (_, "") => {}
                (_, value) if value.starts_with("data:image/") && name == "img" => {}
                (name, value) if WITH_TARGETS.contains(&name) => self.pieces.push(Piece::Target(value.into())),
                ("label" | "placeholder" | "srcdoc" | "value", value) => self.add_literal(value.into()),
                (_, value) => self.pieces.extend(links_in_text(value).map(Piece::Target)),
            }
        }
        self.code = LITERAL.contains(&name).then(String::new);
    }

    fn end_code(&mut self) {
        let code = self.code.take().unwrap_or_default();
        self.add_literal(code);
    }

    fn add_literal(&mut self, text: String) {
        self.pieces.extend((!text.trim().is_empty()).then_some(Piece::Literal(text)));
    }

    fn close_down_to(&mut self, depth: usize) {
        self.pieces.extend(self.open.drain(depth..).rev().map(Piece::Close));
    }
}
