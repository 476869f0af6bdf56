//! The values of a tool file: literals, paths and expressions, and the variables that they read.

mod arithmetic;
mod convert;
pub mod effort;
mod expression;
mod meter;
mod money;
mod path;
mod screen;

use std::borrow::Cow;

use serde_json::{Map, Value};
use strum::{Display, EnumCount, EnumString, IntoStaticStr};

pub use expression::{Expression, Needs};
pub use path::Path;

use crate::Random;
use crate::id::random_uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumCount, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Variable {
    Args,
    Context,
    Dependency,
    Selection,
    Vars,
    Tool,
    Agent,
    Operation,
    Target,
    TargetHeaders,
    Item,
    Status,
    Headers,
    Body,
    IsError,
    Text,
    Response,
    Mail,
}

/// What a value reads: a variable, and the names that lead into it as far as they are spelled out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub variable: Variable,
    pub names: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    variables: [Option<&'a Value>; Variable::COUNT],
    random: Option<Random<'a>>,
}

impl<'a> Scope<'a> {
    pub fn with(mut self, variable: Variable, value: impl Into<Option<&'a Value>>) -> Self {
        self.variables[variable as usize] = value.into();
        self
    }

    pub fn generating(self, random: Random<'a>) -> Self {
        Self { random: Some(random), ..self }
    }

    pub fn get(&self, variable: Variable) -> Option<&'a Value> {
        self.variables[variable as usize]
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum EvalError {
    #[error("`{0}` is missing")]
    Missing(String),
    #[error("{0}")]
    Failed(String),
}

impl From<effort::TooHeavy> for EvalError {
    fn from(heavy: effort::TooHeavy) -> Self {
        Self::Failed(heavy.to_string())
    }
}

#[derive(Clone, Debug)]
pub enum Template {
    Literal(Value),
    Path(Variable, Path),
    Expression(Expression),
    Uuid,
    Map(Vec<(String, Template)>),
    List(Vec<Template>),
}

impl Template {
    pub fn is_path_into(&self, variable: Variable) -> bool {
        matches!(self, Self::Path(source, _) if *source == variable)
    }

    /// Nothing where a path leads nowhere. Such a value is left out of its mapping or list.
    pub fn evaluate<'a>(&'a self, scope: &Scope<'a>) -> Result<Option<Cow<'a, Value>>, EvalError> {
        effort::metered(|| self.build(scope))
    }

    fn build<'a>(&'a self, scope: &Scope<'a>) -> Result<Option<Cow<'a, Value>>, EvalError> {
        let built = match self {
            Self::Literal(value) => return Ok(effort::spend_on(value).map(|()| Some(Cow::Borrowed(value)))?),
            Self::Path(variable, path) => {
                // A var that found no room is missing, and must not be left out as if it led nowhere.
                effort::spend(0)?;
                return Ok(scope.get(*variable).map(|root| path.pick_metered(root)).transpose()?.flatten());
            }
            Self::Expression(expression) => expression.evaluate(scope)?,
            Self::Uuid => {
                let random = scope.random.ok_or_else(|| EvalError::Failed("no value can be generated here".into()))?;
                random_uuid(random).to_string().into()
            }
            Self::Map(members) => {
                let mut object = Map::new();
                for (name, member) in members {
                    object.extend(member.build(scope)?.map(|value| (name.clone(), value.into_owned())));
                }
                object.into()
            }
            Self::List(items) => {
                let values = items.iter().filter_map(|item| item.build(scope).transpose());
                values.map(|value| value.map(Cow::into_owned)).collect::<Result<_, _>>()?
            }
        };
        Ok(Some(Cow::Owned(built)))
    }
}
