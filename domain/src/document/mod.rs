//! A YAML or JSON file as a tree that remembers where each part stood.

mod field;
mod write;
mod yaml;

use std::rc::Rc;

use serde_json::Value;

pub use field::{Field, Fields, Problems, nearest};
pub use write::to_yaml;
pub use yaml::parse;

use crate::refusal::Position;

#[derive(Clone, Debug)]
pub struct Node {
    pub position: Position,
    content: Content,
}

/// Shared, so that an alias costs nothing until its contents are read.
#[derive(Clone, Debug)]
enum Content {
    Scalar(Rc<Value>),
    List(Rc<[Node]>),
    Map(Rc<[Member]>),
}

#[derive(Clone, Debug)]
struct Member {
    name: String,
    name_position: Position,
    value: Node,
}

impl Node {
    /// A stored definition. Its faults are reported at `position`, the place that brought it in.
    pub fn from_json(value: &Value, position: Position) -> Self {
        let node = |value| Self::from_json(value, position);
        let content = match value {
            Value::Array(items) => Content::List(items.iter().map(node).collect()),
            Value::Object(members) => Content::Map(
                members
                    .iter()
                    .map(|(name, value)| Member { name: name.clone(), name_position: position, value: node(value) })
                    .collect(),
            ),
            scalar => Content::Scalar(Rc::new(scalar.clone())),
        };
        Self { position, content }
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => Value::clone(value),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(members) => {
                members.iter().map(|member| (member.name.clone(), member.value.to_json())).collect()
            }
        }
    }

    fn scalar(&self) -> Option<&Value> {
        match &self.content {
            Content::Scalar(value) => Some(value),
            _ => None,
        }
    }
}
