//! Fills in the defaults that a schema gives.

use serde_json::{Map, Value};

use super::shape::branches;
use crate::value::effort::{NODE, Room, TooHeavy, weight};

/// A member takes far more memory than its text, and is copied wherever the arguments go.
const DEFAULT_COPIES: usize = 4;

pub fn fill(root: &Value, arguments: &mut Value) -> Result<(), TooHeavy> {
    Filler { root, room: Room::FULL }.fill(root, arguments)
}

struct Filler<'a> {
    root: &'a Value,
    room: Room,
}

impl<'a> Filler<'a> {
    fn branches(&mut self, schema: &'a Value) -> Result<Vec<&'a Value>, TooHeavy> {
        let found = branches(self.root, schema, &["allOf"]);
        self.room.spend(found.len() * 2 * NODE).map(|()| found)
    }

    /// A default is taken as it is written: nothing is filled in inside it.
    fn fill(&mut self, schema: &'a Value, value: &mut Value) -> Result<(), TooHeavy> {
        let mut defaults = Map::new();
        for branch in self.branches(schema)? {
            match (&mut *value, branch.get("properties").and_then(Value::as_object), branch.get("items")) {
                (Value::Object(members), Some(properties), _) => {
                    for (name, property) in properties {
                        self.room.spend(NODE)?;
                        match members.get_mut(name) {
                            Some(member @ (Value::Object(_) | Value::Array(_))) => self.fill(property, member)?,
                            Some(_) => {}
                            None => defaults.extend(self.default(name, property)?),
                        }
                    }
                }
                (Value::Array(items), _, Some(each)) => items.iter_mut().try_for_each(|item| self.fill(each, item))?,
                _ => {}
            }
        }
        if let Value::Object(members) = value {
            members.append(&mut defaults);
        }
        Ok(())
    }

    fn default(&mut self, name: &str, property: &'a Value) -> Result<Option<(String, Value)>, TooHeavy> {
        let Some(default) = self.branches(property)?.into_iter().find_map(|it| it.get("default")) else {
            return Ok(None);
        };
        self.room.spend(DEFAULT_COPIES * (NODE + name.len() + weight(default)))?;
        Ok(Some((name.to_owned(), default.clone())))
    }
}
