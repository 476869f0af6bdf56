//! What a request is made from: the arguments, as edited, and what dependencies have filled in.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::json::Json;
use crate::mail::{File, Lookup};
use crate::prepare::{PrepareError, place_in};
use crate::time::Timestamp;
use crate::tool::{Dependency, Tool};
use crate::value::{Path, Scope, Variable};

/// A dependency is known by its position, below those of the dependencies that lead to it.
pub type Route = Vec<usize>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    /// A reviewer's arguments, in place of the call's.
    pub edited: Option<Json>,
    pub resolved: Vec<Resolved>,
    /// Taken again without asking, while they are still offered.
    pub earlier_choices: Vec<(Route, String)>,
    /// The attachments of a reviewer's edit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<File>,
    /// An email's groups and links, as they were read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lookups: Vec<Lookup>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resolved {
    pub route: Route,
    /// The upstream's id of the item, if it was one of a list.
    pub choice: Option<String>,
    /// With its private fields.
    pub item: Json,
    pub expires_at: Timestamp,
}

/// The arguments with what has been looked up so far, and the variables that come with that.
pub struct Filled<'a> {
    pub arguments: Value,
    pub dependency: Value,
    pub selection: Value,
    /// The next look-up, until all are done.
    pub need: Option<Need<'a>>,
}

pub struct Need<'a> {
    pub route: Route,
    pub dependency: &'a Dependency,
    /// For the dependency's own request.
    pub own: Box<Filled<'a>>,
    /// The argument that options should match.
    pub wanted: Option<Value>,
}

impl Inputs {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn expires_at(&self) -> Option<Timestamp> {
        self.resolved.iter().map(|resolved| resolved.expires_at).min()
    }

    /// Forgets what was looked up, but not what was chosen.
    pub(super) fn to_read_again(&self) -> Self {
        let chosen = self.resolved.iter().filter_map(|it| Some((it.route.clone(), it.choice.clone()?)));
        let still_to_come =
            self.earlier_choices.iter().filter(|(route, _)| self.resolved.iter().all(|it| it.route != *route));
        Self {
            edited: self.edited.clone(),
            resolved: Vec::new(),
            files: self.files.clone(),
            lookups: Vec::new(),
            earlier_choices: chosen.chain(still_to_come.cloned()).collect(),
        }
    }

    /// `arguments` have their defaults.
    pub(super) fn fill<'a>(
        &self,
        tool: &'a Tool,
        arguments: Value,
        context: &Value,
        above: &[usize],
    ) -> Result<Filled<'a>, PrepareError> {
        let mut filled = Filled { arguments, dependency: Map::new().into(), selection: Map::new().into(), need: None };
        for (position, dependency) in tool.dependencies.iter().enumerate() {
            let (route, id) = ([above, &[position]].concat(), &dependency.tool.id);
            let is_given = |input: &Path| input.pick(&filled.arguments).is_some();
            let Some(resolved) = self.resolved.iter().find(|resolved| resolved.route == route) else {
                if dependency.is_only_if_missing && dependency.fills.iter().all(|(input, _)| is_given(input)) {
                    continue;
                }
                let scope = Scope::default()
                    .with(Variable::Args, &filled.arguments)
                    .with(Variable::Context, context)
                    .with(Variable::Dependency, &filled.dependency);
                let given = dependency
                    .arguments
                    .evaluate(&scope)
                    .map_err(|error| PrepareError(format!("in the arguments for {id}, {error}")))?;
                let mut own = self.fill(
                    &dependency.tool,
                    dependency.tool.schema.accept(&given.unwrap_or_default())?.into_owned(),
                    context,
                    &route,
                )?;
                let matching = dependency.select.as_ref().and_then(|select| select.matching.as_ref());
                let wanted = matching.and_then(|(input, _)| input.pick(&filled.arguments)).map(|it| it.into_owned());
                filled.need = own.need.take().or(Some(Need { route, dependency, own: Box::new(own), wanted }));
                return Ok(filled);
            };
            let item = resolved.item.value();
            for (input, source) in &dependency.fills {
                if !dependency.is_only_if_missing || input.pick(&filled.arguments).is_none() {
                    let value = source
                        .pick(&item)
                        .ok_or_else(|| PrepareError(format!("the result of {id} has nothing at {source}")))?;
                    place_in(&mut filled.arguments, input.names(), value.into_owned())?;
                }
            }
            let mut shown = item.clone();
            dependency.tool.response.private_fields.remove(&mut shown);
            for (name, path) in dependency.select.iter().flat_map(|select| &select.facts) {
                path.pick(&shown).into_iter().for_each(|fact| filled.selection[name] = fact.into_owned());
            }
            filled.dependency[id] = item;
        }
        Ok(filled)
    }
}
