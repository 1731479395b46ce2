//! What a replicated type looks like. It travels as JSON, so that a page needs no generated decoder.

use serde::{Deserialize, Serialize};

/// The form of one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the protocol page lists them")]
pub enum Shape {
    Bool,
    I32,
    U32,
    I64,
    U64,
    Text,
    /// A whole number of steps of this size.
    Step(f64),
    /// So many steps to a turn, and the size of a turn.
    Angle(u32, f64),
    Struct(Vec<(String, Shape)>),
    Tuple(Vec<Shape>),
    Option(Box<Shape>),
    Enum(Vec<(String, Option<Shape>)>),
    List(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
}

/// One type of entity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// What clients call it.
    pub name: String,
    /// What all who see an entity get.
    pub fields: Vec<(String, Shape)>,
    /// What only its owner gets.
    pub owned: Vec<(String, Shape)>,
}
