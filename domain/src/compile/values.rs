//! Compiles values, and checks what each one reads against what its place offers.

use std::cell::{Cell, RefCell};

use serde_json::Value;

use super::bulk::Mode;
use crate::document::{Field, nearest};
use crate::privacy::PrivateFields;
use crate::refusal::Code;
use crate::tool::InputSchema;
use crate::value::Variable::{self, *};
use crate::value::{Access, Expression, Path, Template};

const KNOWN_BEFORE_SENDING: &[&str] = &["id", "reference", "reference_digits", "upstream_key"];
const KNOWN_AFTER_SENDING: &[&str] =
    &["id", "reference", "reference_digits", "upstream_key", "first_sent_at", "record_id"];

/// What conditions see of an MCP tool's result, beside its `body`.
pub const OF_MCP_RESULTS: &[Variable] = &[IsError, Text];

/// Whose answers a tool's rules judge. An upstream's rules serve tools of either kind.
#[derive(Clone, Copy, PartialEq)]
pub enum Answerer {
    Http,
    Mcp,
    Either,
}

/// Where in a tool a value stands.
#[derive(Clone)]
pub struct Place<'a> {
    variables: Vec<Variable>,
    /// What a bare path leads into.
    bare: Variable,
    is_after_sending: bool,
    may_generate: bool,
    /// Set where a person will see the value.
    shown_without: Option<&'a PrivateFields>,
    code: Code,
}

impl Place<'_> {
    pub fn and(mut self, more: &[Variable]) -> Self {
        self.variables.extend(more);
        self
    }

    pub fn only(self, variables: &[Variable]) -> Self {
        Self { variables: variables.to_vec(), bare: variables[0], ..self }
    }
}

/// The values of one tool.
pub struct Values<'a> {
    schema: Option<&'a InputSchema>,
    is_write: bool,
    has_target: bool,
    bulk: Option<Mode>,
    pub answerer: Answerer,
    pub is_mail: bool,
    noted: [Cell<bool>; 3],
    /// What an email tool's values have read.
    accesses: RefCell<Vec<Access>>,
    /// The dependencies, selection facts and vars that have been declared so far.
    declared: RefCell<Vec<(Variable, String)>>,
}

/// What a check across blocks needs to know has been read.
#[derive(Clone, Copy)]
pub enum Noted {
    Reference,
    Response,
    /// Anything that tells one item of a bulk write from another.
    OwnItem,
}

impl<'a> Values<'a> {
    pub fn new(schema: Option<&'a InputSchema>, is_write: bool, has_target: bool, bulk: Option<Mode>) -> Self {
        Self {
            schema,
            is_write,
            has_target,
            bulk,
            answerer: Answerer::Http,
            is_mail: false,
            noted: Default::default(),
            accesses: RefCell::default(),
            declared: RefCell::default(),
        }
    }

    pub fn answered_by(self, answerer: Answerer) -> Self {
        Self { answerer, ..self }
    }

    pub fn for_mail(self, is_mail: bool) -> Self {
        Self { is_mail, ..self }
    }

    /// All that has been read since it was last asked.
    pub fn take_accesses(&self) -> Vec<Access> {
        self.accesses.take()
    }

    /// Whether a value has read this since it was last asked.
    pub fn take_note_of(&self, noted: Noted) -> bool {
        self.noted[noted as usize].take()
    }

    pub fn declare<'n>(&self, variable: Variable, names: impl IntoIterator<Item = &'n str>) {
        self.declared.borrow_mut().extend(names.into_iter().map(|name| (variable, name.to_owned())));
    }

    pub fn check_input(&self, field: Field, input: &Path) {
        self.check(field, &Access { variable: Args, names: input.names().to_vec() }, &self.in_arguments());
    }

    pub fn in_look_up(&self) -> Place<'static> {
        self.in_arguments().and(&[Dependency])
    }

    pub fn in_vars(&self) -> Place<'static> {
        self.in_look_up().and(if self.has_target { &[Target] } else { &[] })
    }

    pub fn is_native_bulk(&self) -> bool {
        self.bulk == Some(Mode::Native)
    }

    pub fn in_arguments(&self) -> Place<'static> {
        Place {
            variables: vec![Args, Context],
            bare: Args,
            is_after_sending: false,
            may_generate: false,
            shown_without: None,
            code: Code::ConfigMappingInvalid,
        }
    }

    pub fn in_request(&self) -> Place<'static> {
        let place = Place { may_generate: true, ..self.in_look_up() }.and(&[Vars]);
        place
            .and(if self.is_write { &[Operation] } else { &[] })
            .and(if self.has_target { &[Target, TargetHeaders] } else { &[] })
            .and(if self.bulk == Some(Mode::Each) { &[Item] } else { &[] })
    }

    pub fn in_answer(&self) -> Place<'static> {
        Place { may_generate: false, is_after_sending: true, ..self.in_request() }
            .and(&[Status, Headers, Body])
            .and(if self.answerer == Answerer::Http { &[] } else { OF_MCP_RESULTS })
    }

    pub fn in_follow_up(&self) -> Place<'static> {
        Place { is_after_sending: true, ..self.in_request() }.and(if self.is_native_bulk() {
            &[Response, Item]
        } else {
            &[Response]
        })
    }

    pub fn in_follow_up_answer(&self) -> Place<'static> {
        Place { may_generate: false, ..self.in_follow_up() }.and(&[Status, Headers, Body])
    }

    pub fn in_approval(&self) -> Place<'static> {
        Place { code: Code::ConfigConfirmationInvalid, ..self.in_vars() }.and(&[Vars])
    }

    pub fn in_preview<'p>(&self, private_fields: &'p PrivateFields) -> Place<'p> {
        Place { shown_without: Some(private_fields), ..self.in_approval() }.and(&[Selection])
    }

    pub fn template(&self, field: Field, place: &Place) -> Option<Template> {
        match field.scalar() {
            Some(Value::String(text)) if Path::is_meant(text) => self.picked(field, place.bare, place),
            Some(literal) => Some(Template::Literal(literal.clone())),
            None if field.is_list() => {
                Some(Template::List(field.items().filter_map(|item| self.template(item, place)).collect()))
            }
            None => self.descriptor(field, place).unwrap_or_else(|| Some(Template::Map(self.templates(field, place)))),
        }
    }

    pub fn templates(&self, field: Field, place: &Place) -> Vec<(String, Template)> {
        field.members().filter_map(|member| Some((member.name.to_owned(), self.template(member, place)?))).collect()
    }

    /// Nothing if the mapping has none of the exact shapes of a descriptor, and so is data.
    fn descriptor(&self, field: Field, place: &Place) -> Option<Option<Template>> {
        let mut members = Vec::from_iter(field.members().take(3));
        members.sort_by_key(|member| member.name != "source");
        let (source, other) = match members[..] {
            [only] if only.name == "expr" => return Some(self.expression(only, place).map(Template::Expression)),
            [source, other] if source.name == "source" => {
                (source.scalar()?.as_str().filter(|name| !Path::is_meant(name))?, other)
            }
            _ => return None,
        };
        match (source, other.name) {
            ("constant", "value") => Some(Some(Template::Literal(other.node.to_json()))),
            ("generated", "generator") if other.scalar().is_none_or(|name| name != "uuid") => {
                Some(other.reject(Code::ConfigInvalid, "the only generator is `uuid`", "Write `generator: uuid`."))
            }
            ("generated", "generator") if place.may_generate => Some(Some(Template::Uuid)),
            ("generated", "generator") => Some(field.reject(
                place.code,
                "a generated value cannot stand here",
                "Generate values only in a request.",
            )),
            (_, "path") => Some(match source.parse() {
                Ok(variable) => self.picked(other, variable, place),
                Err(_) => members[0].reject(
                    place.code,
                    format!("there is no variable `{source}` here"),
                    self.offered(source, place),
                ),
            }),
            _ => None,
        }
    }

    fn picked(&self, field: Field, variable: Variable, place: &Place) -> Option<Template> {
        self.path_into(field, variable, place).map(|path| Template::Path(variable, path))
    }

    pub fn path_into(&self, field: Field, variable: Variable, place: &Place) -> Option<Path> {
        let path = path(field)?;
        self.check(field, &Access { variable, names: path.names().to_vec() }, place);
        Some(path)
    }

    /// `true` and `1` are expressions too.
    pub fn expression(&self, field: Field, place: &Place) -> Option<Expression> {
        let source = match field.scalar() {
            Some(plain @ (Value::Bool(_) | Value::Number(_))) => &plain.to_string(),
            _ => field.text()?,
        };
        match Expression::parse(source) {
            Ok(expression) => {
                expression.accesses().iter().for_each(|access| self.check(field, access, place));
                Some(expression)
            }
            Err(fault) => field.reject(
                Code::ConfigInvalid,
                format!("`{}` is not a valid expression: {fault}", field.name),
                "Write CEL, such as args.quantity <= 100.",
            ),
        }
    }

    fn check(&self, field: Field, Access { variable, names }: &Access, place: &Place) {
        if !place.variables.contains(variable) {
            return field.report(place.code, format!("`{variable}` is not known here"), self.offered("", place));
        }
        if matches!(variable, Tool | Agent) && names.is_empty() {
            field.report(
                place.code,
                format!("`{variable}` has members, and cannot be compared whole"),
                "Write tool.id, or agent.name.",
            );
        }
        if self.is_mail {
            self.accesses.borrow_mut().push(Access { variable: *variable, names: names.clone() });
        }
        let declared = self.declared.borrow();
        let members: Option<Vec<&str>> = match variable {
            Tool => Some(vec!["id", "effect"]),
            Agent => Some(vec!["id", "name", "subject"]),
            // A policy is for any tool, so it has no schema and may read any of their vars.
            Dependency | Selection | Vars if self.schema.is_some() => {
                Some(declared.iter().filter(|(it, _)| it == variable).map(|(_, name)| name.as_str()).collect())
            }
            Args => {
                let inputs = self
                    .schema
                    .and_then(InputSchema::declared)
                    .filter(|it| names.first().is_some_and(|name| !it.contains(name)));
                inputs.map(|inputs| inputs.iter().map(String::as_str).collect())
            }
            Operation => Some(if place.is_after_sending { KNOWN_AFTER_SENDING } else { KNOWN_BEFORE_SENDING }.to_vec()),
            Mail => Some(crate::mail::VARIABLE_MEMBERS.map(|(name, _)| name).to_vec()),
            Response => Some(vec!["status", "headers", "body"]),
            _ => None,
        };
        if let Some((members, name)) =
            members.zip(names.first()).filter(|(members, name)| !members.contains(&name.as_str()))
        {
            let message = if *variable == Args {
                format!("`{name}` is not declared in `input_schema`")
            } else {
                format!("`{variable}` has no `{name}` here")
            };
            field.report(place.code, message, nearest(name, members));
        }
        if let Some(name) = names
            .first()
            .filter(|name| matches!(variable, Headers | TargetHeaders) && name.contains(char::is_uppercase))
        {
            field.report(
                place.code,
                "header names are read in lower case",
                format!("Write `{}`.", name.to_lowercase()),
            );
        }
        if let Some(name) =
            names.iter().find(|name| place.shown_without.is_some_and(|private| private.hides_from_reviewers(name)))
        {
            field.report(
                place.code,
                format!("`{name}` is private or looks like a credential, so it cannot be shown"),
                "Show a label in its place.",
            );
        }
        let noted = match variable {
            Operation if names.first().is_none_or(|name| name.starts_with("reference")) => Noted::Reference,
            Response => Noted::Response,
            Args => Noted::OwnItem,
            // Where an answer is judged, `item` is the upstream's.
            Item if !place.variables.contains(&Body) => Noted::OwnItem,
            _ => return,
        };
        self.noted[noted as usize].set(true);
    }

    fn offered(&self, wrong: &str, place: &Place) -> String {
        nearest(wrong, place.variables.iter().map(|variable| variable.into()))
    }
}

pub fn path(field: Field) -> Option<Path> {
    Path::parse(field.text()?).map_or_else(
        |fault| {
            field.reject(
                Code::ConfigInvalid,
                format!("`{}` is not a valid path: {fault}", field.name),
                "Write a JSONPath, such as $.order.id or $['content-type'].",
            )
        },
        Some,
    )
}
