//! A tool's input schema: what it declares, its defaults, and the check of a call against it.

mod cost;
mod defaults;
mod for_models;
mod keywords;
mod shape;

use std::borrow::Cow;
use std::collections::BTreeSet;

use jsonschema::{PatternOptions, Validator};
use serde_json::{Value, json};

pub use self::shape::{keywords as schema_keywords, subschemas};

use self::cost::Prices;
use self::shape::branches;
use crate::refusal::{Code, Problem, Refusal};
use crate::text::shorten;
use crate::value::Path;
use crate::value::effort::TooHeavy;

const MAX_VIOLATIONS: usize = 20;
/// The keywords under which the root declares inputs.
const DECLARING: &[&str] = &["allOf", "anyOf", "oneOf", "then", "else"];
const OPENINGS: [&str; 2] = ["additionalProperties", "unevaluatedProperties"];

#[derive(Debug)]
pub struct InputSchema {
    document: Value,
    validator: Validator,
    /// The top-level inputs, or nothing if the schema lets others in too.
    declared: Option<BTreeSet<String>>,
    has_defaults: bool,
    prices: Prices,
    /// The schema as it was written, if this one leaves out inputs that dependencies fill.
    whole: Option<Box<Self>>,
    /// Inputs that only a dependency may fill.
    reserved: Vec<Path>,
}

impl InputSchema {
    /// The root refuses undeclared properties unless it says otherwise. A fault comes with its JSON pointer.
    pub fn compile(mut document: Value) -> Result<Self, (String, String)> {
        shape::check_references(&document)?;
        let declared = close_root(&mut document).map_err(|fault| (String::new(), fault.to_owned()))?;
        let validator = jsonschema::options()
            .offline()
            .with_pattern_options(PatternOptions::regex())
            .should_validate_formats(true)
            .with_keyword("uniqueItems", |_, setting, _| keywords::unique_items(setting))
            .with_keyword("multipleOf", |_, setting, _| keywords::multiple_of(setting))
            .build(&document)
            .map_err(|error| (error.instance_path().to_string(), error.to_string()))?;
        let text = document.to_string();
        let (has_defaults, prices) = (text.contains("\"default\":"), Prices::of(&document, &text));
        Ok(Self { document, validator, declared, has_defaults, prices, whole: None, reserved: Vec::new() })
    }

    /// The schema that agents see: `reserved` inputs are gone from it, and `optional` ones not required.
    pub fn for_agents(self, reserved: Vec<Path>, optional: &[Path]) -> Option<Self> {
        if reserved.is_empty() && optional.is_empty() {
            return Some(self);
        }
        let mut document = self.document.clone();
        for (path, is_reserved) in reserved.iter().map(|it| (it, true)).chain(optional.iter().map(|it| (it, false))) {
            let (name, parents) = path.names().split_last()?;
            let Some(owner) =
                parents.iter().try_fold(&mut document, |schema, name| schema.get_mut("properties")?.get_mut(name))
            else {
                continue;
            };
            owner
                .get_mut("required")
                .and_then(Value::as_array_mut)
                .into_iter()
                .for_each(|required| required.retain(|it| it != name));
            owner
                .get_mut("properties")
                .and_then(Value::as_object_mut)
                .filter(|_| is_reserved)
                .map(|it| it.remove(name));
        }
        Some(Self { reserved, whole: Some(Box::new(self)), ..Self::compile(document).ok()? })
    }

    /// For arguments that dependencies have completed.
    pub fn check_filled(&self, arguments: &Value) -> Result<(), Refusal> {
        self.whole.as_ref().map_or(Ok(()), |whole| whole.accept(arguments).map(drop))
    }

    pub fn document(&self) -> &Value {
        &self.document
    }

    pub fn declared(&self) -> Option<&BTreeSet<String>> {
        self.declared.as_ref()
    }

    /// Whether the schema names this top-level input.
    pub fn has_input(&self, name: &str) -> bool {
        let is_in = |branch: &&Value| branch["properties"].get(name).is_some();
        match &self.declared {
            Some(declared) => declared.contains(name),
            None => branches(&self.document, &self.document, DECLARING).iter().any(is_in),
        }
    }

    /// Arguments whose defaults are too heavy come back as they are, and are never accepted.
    pub fn with_defaults<'a>(&self, arguments: &'a Value) -> Cow<'a, Value> {
        self.filled(arguments).unwrap_or(Cow::Borrowed(arguments))
    }

    fn filled<'a>(&self, arguments: &'a Value) -> Result<Cow<'a, Value>, TooHeavy> {
        let mut arguments = Cow::Borrowed(arguments);
        if self.has_defaults {
            defaults::fill(&self.document, arguments.to_mut())?;
        }
        Ok(arguments)
    }

    /// The arguments with their defaults, if they fit.
    pub fn accept<'a>(&self, arguments: &'a Value) -> Result<Cow<'a, Value>, Refusal> {
        if let Some(input) = self.reserved.iter().find(|input| input.pick(arguments).is_some()) {
            return Err(Refusal::new(
                Code::InputSchemaViolation,
                format!("{input} is filled in by a look-up, and cannot be given."),
                "Leave it out.",
            ));
        }
        let affordable = self.filled(arguments).ok().filter(|it| self.prices.allow_checking(&self.document, it));
        let arguments = affordable.ok_or_else(|| {
            let detail = format!("The arguments cannot be checked against the tool's input_schema: {TooHeavy}.");
            Refusal::new(Code::TooLarge, detail, "Send less in one call, or have the tool's schema simplified.")
        })?;
        if self.validator.is_valid(&arguments) {
            return Ok(arguments);
        }
        let explained =
            self.prices.allow_explaining(&self.document, &arguments).then(|| self.validator.iter_errors(&arguments));
        let errors: Vec<Problem> = (explained.into_iter().flatten().take(MAX_VIOLATIONS))
            .map(|error| Problem {
                position: None,
                pointer: Some(shorten(error.instance_path().as_str(), 200).into()),
                code: Code::InputSchemaViolation,
                message: shorten(&error.masked_with("the value").to_string(), 300).into(),
                hint: None,
            })
            .collect();
        let first = errors.first().map(|first| match first.pointer.as_deref() {
            Some("") | None => first.message.clone(),
            Some(pointer) => format!("at {pointer}, {}", first.message),
        });
        let detail = format!(
            "The arguments do not fit the tool's input_schema: {}.",
            first.as_deref().unwrap_or("they are too large or nest too deeply to say where")
        );
        Err(Refusal {
            errors,
            ..Refusal::new(Code::InputSchemaViolation, detail, "Correct the arguments. The key is still unused.")
        })
    }
}

/// Returns the inputs that the root declares, or nothing if it lets others in too.
fn close_root(document: &mut Value) -> Result<Option<BTreeSet<String>>, &'static str> {
    let declaring = branches(document, document, DECLARING);
    let names = BTreeSet::from_iter(
        declaring.iter().filter_map(|branch| branch.get("properties")?.as_object()).flat_map(|it| it.keys().cloned()),
    );
    let says_otherwise = |schema: &&Value| {
        schema.get("patternProperties").is_some()
            || OPENINGS.iter().any(|it| schema.get(it).is_some_and(|rule| rule != false))
    };
    let is_open = branches(document, document, &[]).iter().any(says_otherwise);

    let root = document.as_object_mut().ok_or("it must be a mapping")?;
    if root.entry("type").or_insert("object".into()) != "object" {
        return Err("its `type` must be object, since arguments are named");
    }
    // Before draft 2019, whatever stands beside a reference is ignored.
    if let Some(reference) = root.remove("$ref")
        && let Value::Array(all) = root.entry("allOf").or_insert(json!([]))
    {
        all.push(json!({"$ref": reference}));
    }
    if is_open {
        return Ok(None);
    }
    if root
        .get("required")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .any(|name| !names.contains(name))
    {
        return Err("`required` names an input that `properties` does not declare, so no call could pass");
    }
    root.insert("additionalProperties".into(), false.into());
    if let Value::Object(properties) = root.entry("properties").or_insert(json!({})) {
        for name in &names {
            properties.entry(name).or_insert(json!({}));
        }
    }
    Ok(Some(names))
}
