//! Reads typed values out of a document. A fault is noted and reading goes on, so that the author
//! of a file learns of all its faults at once.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use serde_json::Value;
use strum::VariantNames;

use super::{Content, Member, Node};
use crate::refusal::{Code, Position, Problem, Refusal};
use crate::text::shorten;

/// More would bury the first ones, which are often the cause of the rest.
const MAX_PROBLEMS: usize = 1000;
const MAX_SUGGESTIONS: usize = 200;
/// Far beyond any use, and far from overflowing a timestamp.
const LONGEST_DURATION: Duration = Duration::from_hours(100 * 365 * 24);

#[derive(Default)]
pub struct Problems {
    errors: RefCell<BTreeSet<Problem>>,
    warnings: RefCell<BTreeSet<Problem>>,
}

impl Problems {
    pub fn report(&self, position: Position, code: Code, message: impl AsRef<str>, hint: impl Into<String>) {
        note(&self.errors, position, code, message.as_ref(), hint.into());
    }

    /// The warnings; or, if there are errors, a refusal with all of them in the order of the file.
    pub fn finish(self) -> Result<Vec<Problem>, Refusal> {
        let errors = Vec::from_iter(self.errors.into_inner());
        // A cycle leads, since it also breaks whatever reads through it.
        let cycle = errors.iter().find(|problem| problem.code == Code::ConfigDependencyCycle);
        let Some(first) = cycle.or(errors.first()) else { return Ok(Vec::from_iter(self.warnings.into_inner())) };
        let place = first.position.map(|at| format!("Line {}, column {}: ", at.line, at.column)).unwrap_or_default();
        let more = if errors.len() > 1 { format!(" (and {} more)", errors.len() - 1) } else { String::new() };
        let refusal = Refusal::new(
            first.code,
            format!("{place}{}{more}.", first.message),
            first.hint.clone().unwrap_or_default(),
        );
        Err(Refusal { errors, ..refusal })
    }
}

fn note(list: &RefCell<BTreeSet<Problem>>, position: Position, code: Code, message: &str, hint: String) {
    let mut list = list.borrow_mut();
    if list.len() < MAX_PROBLEMS {
        list.insert(Problem {
            position: Some(position),
            pointer: None,
            code,
            message: shorten(message, 500).into(),
            hint: Some(hint),
        });
    }
}

/// A hint that names the known word closest to a wrong one, or else all of them.
pub fn nearest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known = Vec::from_iter(known.into_iter().take(MAX_SUGGESTIONS));
    let wrong = shorten(wrong, 64).to_lowercase();
    let scored = known.iter().map(|word| (strsim::jaro_winkler(&wrong, &word.to_lowercase()), word));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, word)) if score > 0.8 => format!("Did you mean `{word}`?"),
        Some(_) => format!("Use one of: {}.", shorten(&known.join(", "), 400)),
        None => "None is declared.".into(),
    }
}

/// A value in a document, under the name by which it was reached.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub name: &'a str,
    pub node: &'a Node,
    name_position: Position,
    problems: &'a Problems,
}

impl<'a> Field<'a> {
    pub fn root(name: &'a str, node: &'a Node, problems: &'a Problems) -> Self {
        Self { name, node, name_position: node.position, problems }
    }

    /// Reports a fault of the value. Gives nothing, to stand for the value that could not be read.
    pub fn reject<T>(self, code: Code, message: impl AsRef<str>, hint: impl Into<String>) -> Option<T> {
        self.report(code, message, hint);
        None
    }

    /// A block is reported at its name, since its own position is that of its first member.
    pub fn report(self, code: Code, message: impl AsRef<str>, hint: impl Into<String>) {
        let position = if self.scalar().is_some() { self.node.position } else { self.name_position };
        self.problems.report(position, code, message, hint);
    }

    pub fn warn(self, message: &str, hint: &str) {
        note(&self.problems.warnings, self.name_position, Code::ConfigInvalid, message, hint.into());
    }

    fn expected<T>(self, what: &str, hint: impl Into<String>) -> Option<T> {
        self.reject(Code::ConfigInvalid, format!("`{}` must be {what}", self.name), hint)
    }

    /// The part that a JSON pointer leads to, or as far as it leads.
    pub fn at(self, pointer: &str) -> Self {
        let step = |field: Self, name: &str| match &field.node.content {
            Content::Map(members) => {
                let name = name.replace("~1", "/").replace("~0", "~");
                members.iter().find(|member| member.name == name).map(|member| field.member(member))
            }
            Content::List(items) => {
                Some(Self::root(field.name, items.get(name.parse::<usize>().ok()?)?, field.problems))
            }
            Content::Scalar(_) => None,
        };
        let (Ok(reached) | Err(reached)) =
            pointer.split('/').skip(1).try_fold(self, |field, name| step(field, name).ok_or(field));
        reached
    }

    pub fn scalar(self) -> Option<&'a Value> {
        self.node.scalar()
    }

    pub fn is_list(self) -> bool {
        matches!(self.node.content, Content::List(_))
    }

    pub fn text(self) -> Option<&'a str> {
        match self.scalar().and_then(Value::as_str) {
            Some(text) if text.contains('\0') => self.expected("free of U+0000", "Remove the character."),
            Some(text) => Some(text),
            None => self.expected("text", "Put the value in quotes."),
        }
    }

    pub fn flag(self) -> Option<bool> {
        self.scalar().and_then(Value::as_bool).or_else(|| self.expected("true or false", "Write it without quotes."))
    }

    pub fn count(self, range: RangeInclusive<u64>) -> Option<u64> {
        let number = self.scalar().and_then(Value::as_u64).filter(|number| range.contains(number));
        number.or_else(|| {
            let what = format!("a whole number from {} to {}", range.start(), range.end());
            self.expected(&what, "Write digits alone, without quotes or a unit.")
        })
    }

    pub fn millis(self) -> Option<Duration> {
        self.count(0..=LONGEST_DURATION.as_millis() as u64).map(Duration::from_millis)
    }

    pub fn duration(self) -> Option<Duration> {
        let duration = self
            .scalar()
            .and_then(Value::as_str)
            .and_then(crate::time::duration)
            .filter(|span| *span <= LONGEST_DURATION);
        duration.or_else(|| {
            self.expected("a duration with a unit in lower case", "Write it like 500ms, 30s, 10m, 24h or 7d.")
        })
    }

    pub fn one_of<T: FromStr + VariantNames>(self) -> Option<T> {
        self.one_of_as(Code::ConfigInvalid)
    }

    pub fn one_of_as<T: FromStr + VariantNames>(self, code: Code) -> Option<T> {
        let word = self.text()?;
        word.parse().ok().or_else(|| {
            let message = format!("`{word}` is not a known `{}`", self.name);
            self.reject(code, message, nearest(word, T::VARIANTS.iter().copied()))
        })
    }

    pub fn items(self) -> impl Iterator<Item = Field<'a>> {
        let items = match &self.node.content {
            Content::List(items) => Some(&items[..]),
            _ => self.expected("a list", "Start each item with `- `, or write [a, b]."),
        };
        items.unwrap_or_default().iter().map(move |node| Self::root(self.name, node, self.problems))
    }

    /// The members of a mapping whose names are the author's own.
    pub fn members(self) -> impl Iterator<Item = Field<'a>> {
        self.mapping().unwrap_or_default().iter().map(move |member| self.member(member))
    }

    /// The members of a mapping whose names are all among `known`.
    pub fn fields(self, known: &'a [&'a str]) -> Fields<'a> {
        let members = self.mapping();
        for member in members.unwrap_or_default().iter().filter(|member| !known.contains(&member.name.as_str())) {
            let message = format!("unknown key `{}` in `{}`", member.name, self.name);
            self.problems.report(
                member.name_position,
                Code::ConfigInvalid,
                message,
                nearest(&member.name, known.iter().copied()),
            );
        }
        Fields { owner: self, members, known }
    }

    fn mapping(self) -> Option<&'a [Member]> {
        match &self.node.content {
            Content::Map(members) => Some(members),
            _ => self.expected("a mapping", "Write `name: value` pairs under it."),
        }
    }

    fn member(self, member: &'a Member) -> Self {
        Self { name: &member.name, node: &member.value, name_position: member.name_position, problems: self.problems }
    }
}

#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub owner: Field<'a>,
    /// Nothing if the owner is not a mapping, which has been reported.
    members: Option<&'a [Member]>,
    known: &'a [&'a str],
}

impl<'a> Fields<'a> {
    /// A key with no value counts as absent.
    pub fn get(self, name: &str) -> Option<Field<'a>> {
        let member = self.members?.iter().find(|member| member.name == name)?;
        (member.value.scalar() != Some(&Value::Null)).then(|| self.owner.member(member))
    }

    /// The known keys that are present.
    pub fn known(self) -> impl Iterator<Item = Field<'a>> {
        self.known.iter().filter_map(move |name| self.get(name))
    }

    pub fn require(self, name: &str) -> Option<Field<'a>> {
        self.members?;
        self.get(name).or_else(|| {
            self.owner.reject(
                Code::ConfigInvalid,
                format!("`{}` needs `{name}`", self.owner.name),
                format!("Add `{name}`."),
            )
        })
    }

    /// An optional key, read by `read`.
    pub fn read<T>(self, name: &str, read: impl FnOnce(Field<'a>) -> Option<T>) -> Option<T> {
        self.get(name).and_then(read)
    }

    /// The one key of `names` that is present, if any. Two together are a fault.
    pub fn either(self, names: &[&str]) -> Option<Field<'a>> {
        let mut present = names.iter().filter_map(|name| self.get(name));
        let first = present.next()?;
        for second in present {
            second.report(
                Code::ConfigInvalid,
                format!("`{}` and `{}` exclude each other", first.name, second.name),
                "Keep one of them.",
            );
        }
        Some(first)
    }
}
