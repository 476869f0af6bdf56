//! Text, values, times and states as pages show them.

use std::borrow::Borrow;
use std::fmt::{self, Display};

use askama::filters::{Escaper, Html, HtmlSafe};
use serde_json::Value;
use writgate_domain::envelope::AsText;
use writgate_domain::operation::{Operation, Outcome, Phase, Status};
use writgate_domain::text::is_invisible;
use writgate_domain::time::Timestamp;
use writgate_domain::tool::EffectKind;

/// Words of an agent or an upstream: escaped, whole, kept from turning the text around them, and
/// with each invisible character shown as its code.
pub struct Text(pub String);

impl HtmlSafe for Text {}

impl Text {
    pub fn of(words: impl ToString) -> Self {
        Self(words.to_string())
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("<bdi>")?;
        for piece in self.0.split_inclusive(is_invisible) {
            match piece.char_indices().next_back().filter(|(_, last)| is_invisible(*last)) {
                Some((end, last)) => {
                    Html.write_escaped_str(&mut *f, &piece[..end])?;
                    write!(f, "<mark title=\"An invisible character\">U+{:04X}</mark>", u32::from(last))?;
                }
                None => Html.write_escaped_str(&mut *f, piece)?,
            }
        }
        f.write_str("</bdi>")
    }
}

/// A unified difference, with its lines coloured.
pub struct Diff<'a>(pub &'a str);

impl HtmlSafe for Diff<'_> {}

impl Display for Diff<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("<pre class=\"diff\" tabindex=\"0\">")?;
        for line in self.0.lines() {
            let tone = match line.chars().next() {
                Some('+') => "good",
                Some('-') => "bad",
                Some('@') => "quiet",
                _ => "",
            };
            write!(f, "<span class=\"{tone}\">{}</span>", Text::of(line))?;
        }
        f.write_str("</pre>")
    }
}

/// With commas between the thousands.
pub struct Count(pub i64);

impl Count {
    pub fn of(count: impl Borrow<i64>) -> Self {
        Self(*count.borrow())
    }
}

impl Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            ..1000 => write!(f, "{}", self.0),
            _ => write!(f, "{},{:03}", Self(self.0 / 1000), self.0 % 1000),
        }
    }
}

/// The name that the API has for one of a set of values.
pub fn word<T: Copy + Into<&'static str>>(value: &T) -> &'static str {
    (*value).into()
}

pub fn or_blank(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

/// The first few, and how many more there are.
pub fn some_of(names: &[String]) -> Text {
    let (shown, rest) = names.split_at(names.len().min(5));
    Text(if rest.is_empty() { shown.join(", ") } else { format!("{} and {} more", shown.join(", "), rest.len()) })
}

/// One member of an object.
pub struct Fact {
    pub name: Text,
    pub value: Text,
    /// It is shown as JSON, so that it cannot be taken for text that looks the same.
    pub is_json: bool,
}

impl Fact {
    pub fn of(name: &str, value: &Value) -> Self {
        match value {
            Value::String(text) if !text.is_empty() && text.trim() == text => {
                Self { name: Text::of(name), value: Text::of(text), is_json: false }
            }
            other => Self { name: Text::of(name), value: Text(format!("{other:#}")), is_json: true },
        }
    }

    pub fn all_of(value: &Value) -> Vec<Self> {
        match value {
            Value::Object(members) => members.iter().map(|(name, value)| Self::of(name, value)).collect(),
            other => vec![Self::of("value", other)],
        }
    }
}

/// Relative, with the exact time on hover.
pub struct When(pub Timestamp);

impl HtmlSafe for When {}

impl When {
    pub fn of(at: &AsText<Timestamp>) -> Self {
        Self(at.0)
    }

    pub fn at(at: &Timestamp) -> Self {
        Self(*at)
    }

    pub fn is_soon(&self) -> bool {
        self.0.since(writgate_engine::now()).as_secs() < 3600
    }
}

impl Display for When {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (at, now) = (self.0, writgate_engine::now());
        let span = match at.since(now).max(now.since(at)).as_secs() {
            seconds @ 0..60 => format!("{seconds} s"),
            seconds @ 60..3600 => format!("{} min", seconds / 60),
            seconds @ 3600..172_800 => format!("{} h", seconds / 3600),
            seconds => format!("{} days", seconds / 86_400),
        };
        write!(f, "<time datetime=\"{at}\" title=\"{at}\">")?;
        if at > now {
            write!(f, "in {span}")?
        } else {
            write!(f, "{span} ago")?
        }
        f.write_str("</time>")
    }
}

/// An operation's state in words, with the colour that goes with them.
#[derive(Clone, Copy)]
pub struct Badge {
    pub words: &'static str,
    pub tone: &'static str,
}

impl Badge {
    pub fn of(operation: &Operation) -> Self {
        match operation.progress.phase {
            Phase::Paused { .. } => Self { words: "Paused", tone: "quiet" },
            Phase::Held => Self { words: "Held with its bulk write", tone: "quiet" },
            _ if operation.report() == Some("Sent") && operation.outcome() == Outcome::Saved => {
                Self { words: "Sent", tone: "good" }
            }
            _ => Self::of_state(operation.status(), operation.outcome()),
        }
    }

    pub fn of_effect(effect: &EffectKind) -> Self {
        let (words, tone) = match effect {
            EffectKind::ReadOnly => ("Reads", "quiet"),
            EffectKind::SideEffect => ("Writes", "waiting"),
            EffectKind::Destructive => ("Destructive", "bad"),
        };
        Self { words, tone }
    }

    pub fn of_state(status: Status, outcome: Outcome) -> Self {
        let (words, tone) = match (status, outcome) {
            (Status::NeedsSelection, _) => ("Waiting for a choice", "waiting"),
            (Status::NeedsConfirmation, _) => ("Waiting for approval", "waiting"),
            (Status::Draft, _) => ("Draft saved", "quiet"),
            (Status::Executing, _) => ("Under way", "waiting"),
            (Status::Reconciling, _) => ("Unknown, being checked", "doubt"),
            (Status::Escalated, _) => ("Unknown, needs a person", "doubt"),
            (Status::Completed, Outcome::Saved) => ("Saved", "good"),
            (Status::Completed, Outcome::SavedUnverified) => ("Saved, not verified", "doubt"),
            (Status::Completed, Outcome::Partial) => ("Partly saved", "doubt"),
            (Status::Completed, _) => ("Failed", "bad"),
            (Status::Rejected, _) => ("Rejected", "quiet"),
            (Status::Cancelled, _) => ("Cancelled", "quiet"),
            (Status::Expired, _) => ("Expired", "quiet"),
        };
        Self { words, tone }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text_and_hidden_characters_are_shown() {
        let shown = Text::of("<b>pay\u{202e}01</b>").to_string();
        assert_eq!(
            shown,
            "<bdi>&#60;b&#62;pay<mark title=\"An invisible character\">U+202E</mark>01&#60;/b&#62;</bdi>"
        );
    }
}
