//! Seeded property tests, over nested shapes that use each of serde's attributes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::IpAddr;

use fastrand::Rng;
use playkernel_data::{Migrate, Value};
use serde::{Deserialize, Serialize};

use crate::{load_as, save_and_load};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Unit,
    Number(i64),
    Float(f32),
    Text(String),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    Pair(Box<Shape>, Box<Shape>),
    List(Vec<Shape>),
    Set(HashSet<(u8, String)>),
    ByText(HashMap<String, Shape>),
    ByKey(BTreeMap<Key, Shape>),
    Tagged(Box<Tagged>),
    Adjacent(Box<Adjacent>),
    Untagged(Box<Untagged>),
    Flat(Box<Flat>),
    #[serde(rename_all = "camelCase")]
    Sparse {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        the_items: Vec<Shape>,
        #[serde(rename = "other", alias = "older")]
        maybe: Option<Box<Shape>>,
    },
    // Some values of the rest cannot come back.
    Wide(i128),
    Address(IpAddr),
    Doubt(Option<Option<u8>>),
    Nothing(Option<()>),
    NoDefault {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        items: Vec<Shape>,
    },
    WrongDefault {
        #[serde(default, skip_serializing_if = "is_one")]
        count: u8,
    },
    Ambiguous(Ambiguous),
    Even(Even),
}

fn is_one(count: &u8) -> bool {
    *count == 1
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Key {
    Plain,
    Point(i32, i32),
    Named { flags: BTreeSet<bool> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Empty,
    Sword { gem: Option<u32>, inner: Shape },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "t", content = "c")]
enum Adjacent {
    Empty,
    One(Shape),
    Fields { inner: Shape },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Count(u32),
    Fields { inner: Shape, note: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Flat {
    level: u8,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rest {
    title: Option<String>,
    inner: Shape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Ambiguous {
    Small(u8),
    Large(u64),
    Short { x: u8 },
    Long { x: u8, y: Option<u8> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "u8")]
struct Even(u8);

impl TryFrom<u8> for Even {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, &'static str> {
        if number.is_multiple_of(2) { Ok(Self(number)) } else { Err("it is odd") }
    }
}

struct Maker {
    random: Rng,
    /// Whether to make values that may not come back.
    is_risky: bool,
}

impl Maker {
    fn shape(&mut self, depth: u32) -> Shape {
        if self.is_risky && self.random.u8(..8) == 0 {
            return self.risky(depth);
        }
        if depth == 0 {
            return self.leaf();
        }
        let depth = depth - 1;
        match self.random.u8(..14) {
            0 => Shape::Pair(self.shape(depth).into(), self.shape(depth).into()),
            1 => Shape::List(self.many(|maker| maker.shape(depth))),
            2 => Shape::ByText(self.many(|maker| (maker.text(), maker.shape(depth)))),
            3 => Shape::ByKey(self.many(|maker| (maker.key(), maker.shape(depth)))),
            4 => Shape::Tagged(Tagged::Empty.into()),
            5 | 6 => Shape::Tagged(Tagged::Sword { gem: self.maybe(|_| 7), inner: self.shape(depth) }.into()),
            7 => {
                Shape::Adjacent(self.maybe(|maker| Adjacent::One(maker.shape(depth))).unwrap_or(Adjacent::Empty).into())
            }
            8 => Shape::Adjacent(Adjacent::Fields { inner: self.shape(depth) }.into()),
            9 => Shape::Untagged(Untagged::Count(self.random.u32(..)).into()),
            10 => Shape::Untagged(Untagged::Fields { inner: self.shape(depth), note: self.maybe(Self::text) }.into()),
            11 | 12 => {
                let rest = Rest { title: self.maybe(Self::text), inner: self.shape(depth) };
                Shape::Flat(Flat { level: self.random.u8(..), rest }.into())
            }
            _ => Shape::Sparse {
                the_items: self.many(|maker| maker.shape(depth)),
                maybe: self.maybe(|maker| maker.shape(depth).into()),
            },
        }
    }

    fn leaf(&mut self) -> Shape {
        match self.random.u8(..6) {
            0 => Shape::Unit,
            1 => Shape::Number(self.random.i64(..) >> self.random.u8(..64)),
            2 => Shape::Float(self.random.f32()),
            3 => Shape::Text(self.text()),
            4 => Shape::Bytes(self.many(|maker| maker.random.u8(..))),
            _ => Shape::Set(self.many(|maker| (maker.random.u8(..), maker.text()))),
        }
    }

    fn risky(&mut self, depth: u32) -> Shape {
        match self.random.u8(..9) {
            0 => Shape::Wide(self.random.i128(..)),
            1 => Shape::Address(IpAddr::from([192, 0, 2, self.random.u8(..)])),
            2 => Shape::Doubt(self.maybe(|maker| maker.maybe(|_| 1))),
            3 => Shape::Nothing(self.maybe(|_| ())),
            4 => Shape::NoDefault { items: self.many(|maker| maker.shape(depth.saturating_sub(1))) },
            5 => Shape::WrongDefault { count: self.random.u8(..3) },
            6 => Shape::Ambiguous(Ambiguous::Large(self.random.u64(..512))),
            7 => Shape::Ambiguous(Ambiguous::Long { x: 1, y: self.maybe(|_| 2) }),
            _ => Shape::Even(Even(self.random.u8(..))),
        }
    }

    fn key(&mut self) -> Key {
        match self.random.u8(..3) {
            0 => Key::Plain,
            1 => Key::Point(self.random.i32(..), self.random.i32(-2..2)),
            _ => Key::Named { flags: self.many(|maker| maker.random.bool()) },
        }
    }

    fn text(&mut self) -> String {
        self.many(|maker| maker.random.char(..))
    }

    fn many<T, C: FromIterator<T>>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> C {
        (0..self.random.u8(..4)).map(|_| make(self)).collect()
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.random.bool() { Some(make(self)) } else { None }
    }
}

fn shape(seed: u64, is_risky: bool) -> Shape {
    Maker { random: Rng::with_seed(seed), is_risky }.shape(4)
}

#[test]
fn a_value_comes_back_equal_or_is_refused_and_only_if_it_would_not() {
    let mut refused = 0;
    for seed in 0..600 {
        let shape = shape(seed, true);
        let plain_round_trip = rmp_serde::from_slice::<Shape>(&rmp_serde::to_vec_named(&shape).unwrap());
        match save_and_load(&shape) {
            Ok(loaded) => assert_eq!(loaded, [shape.clone(), shape], "seed {seed}"),
            Err(error) => {
                assert_ne!(plain_round_trip.ok(), Some(shape), "seed {seed} was refused for nothing: {error}");
                refused += 1;
            }
        }
    }
    assert!((60..500).contains(&refused), "{refused} were refused, so one side was hardly tried");
}

fn maps_in<'a>(tree: &'a mut Value, index: &mut usize) -> Option<&'a mut Value> {
    if tree.is_map() {
        if *index == 0 {
            return Some(tree);
        }
        *index -= 1;
    }
    match tree {
        Value::Array(items) => items.iter_mut().find_map(|item| maps_in(item, index)),
        Value::Map(entries) => {
            entries.iter_mut().find_map(|(key, value)| maps_in(key, index).or_else(|| maps_in(value, index)))
        }
        _ => None,
    }
}

fn to_tree(shape: &Shape) -> Value {
    rmpv::decode::read_value(&mut &rmp_serde::to_vec_named(shape).unwrap()[..]).unwrap()
}

#[test]
fn a_field_that_is_planted_anywhere_in_a_stored_value_is_kept_or_refused() {
    let mut refused = 0;
    let mut kept = 0;
    for seed in 0..1000 {
        let shape = shape(seed, false);
        let tree = to_tree(&shape);
        assert_eq!(load_as(&tree), Ok(shape), "seed {seed}");
        for mut index in 0..12 {
            let mut planted = tree.clone();
            let Some(map) = maps_in(&mut planted, &mut index) else { break };
            map.add("planted", [Shape::Unit, Shape::Number(7)][seed as usize % 2].clone()).unwrap();
            match load_as::<Shape>(&planted) {
                Ok(loaded) => {
                    assert!(format!("{loaded:?}").contains("planted"), "seed {seed} dropped it from {planted}");
                    kept += 1;
                }
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 1000 && kept > 100, "{refused} were refused and {kept} kept, so one side was hardly tried");
}
