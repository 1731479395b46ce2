//! A MessagePack tree as a flat collection of leaves, so that two trees can be compared whatever their order.

use rmpv::Value;

use super::Rounding;
use super::fingerprint::hash;

/// One move down a tree: into the item, key or value with this index.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Item(usize),
    Key(usize),
    Value(usize),
}

/// What is found at a place in a tree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Leaf {
    /// A scalar, or an empty list or map, with its hash.
    Value(u64),
    /// A map's key that is text, with its hash.
    Name(u64),
    /// One item of a list.
    Item,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    /// A hash of the keys above it. Positions in lists do not count.
    pub(super) path: u64,
    /// A hash of what may choose an enum's variant above it: each map's keys, and those values that are text.
    pub(super) variant: u64,
}

pub(super) struct Walk<F> {
    rounding: Rounding,
    steps: Vec<Step>,
    visit: F,
}

impl<F: FnMut(Place, Leaf, &[Step])> Walk<F> {
    pub(super) fn run(tree: &Value, rounding: Rounding, visit: F) {
        Self { rounding, steps: Vec::new(), visit }.node(tree, Place::default());
    }

    fn node(&mut self, node: &Value, place: Place) {
        match node {
            Value::Array(items) if !items.is_empty() => self.list(items, place),
            Value::Map(entries) if !entries.is_empty() => self.map(entries, place),
            leaf => (self.visit)(place, Leaf::Value(digest(leaf, self.rounding)), &self.steps),
        }
    }

    fn list(&mut self, items: &[Value], place: Place) {
        let inside = Place { path: hash((place.path, "item")), ..place };
        for (index, item) in items.iter().enumerate() {
            (self.visit)(place, Leaf::Item, &self.steps);
            self.child(Step::Item(index), item, inside);
        }
    }

    fn map(&mut self, entries: &[(Value, Value)], place: Place) {
        let keys: Vec<_> = entries.iter().map(|(key, _)| digest(key, self.rounding)).collect();
        let texts: Vec<_> = entries.iter().map(|(_, value)| value.as_str()).collect();
        let variant = hash((place.variant, &keys, texts));
        for (index, (key, value)) in entries.iter().enumerate() {
            if key.is_str() {
                self.steps.push(Step::Key(index));
                (self.visit)(Place { variant, ..place }, Leaf::Name(keys[index]), &self.steps);
                self.steps.pop();
            } else {
                self.child(Step::Key(index), key, Place { path: hash((place.path, "key")), variant });
            }
            self.child(Step::Value(index), value, Place { path: hash((place.path, keys[index])), variant });
        }
    }

    fn child(&mut self, step: Step, node: &Value, place: Place) {
        self.steps.push(step);
        self.node(node, place);
        self.steps.pop();
    }
}

/// A hash of a whole tree, in which neither order nor a number's width counts.
pub(super) fn digest(tree: &Value, rounding: Rounding) -> u64 {
    match tree {
        Value::Nil => hash("nil"),
        Value::Boolean(value) => hash(("bool", value)),
        Value::Integer(number) => match number.as_i64() {
            Some(number) => hash(i128::from(number)),
            None => hash(number.as_u64().map(i128::from).unwrap_or_default()),
        },
        Value::F32(number) => digest_float(f64::from(*number)),
        Value::F64(number) if rounding == Rounding::Allowed => digest_float(f64::from(*number as f32)),
        Value::F64(number) => digest_float(*number),
        Value::String(text) => hash(text.as_bytes()),
        Value::Binary(bytes) => hash(bytes.as_slice()),
        Value::Ext(kind, bytes) => hash((kind, bytes)),
        Value::Array(items) => {
            items.iter().map(|item| hash(digest(item, rounding))).fold(hash("list"), u64::wrapping_add)
        }
        Value::Map(entries) => entries
            .iter()
            .map(|(key, value)| hash((digest(key, rounding), digest(value, rounding))))
            .fold(hash("map"), u64::wrapping_add),
    }
}

fn digest_float(number: f64) -> u64 {
    let whole = number as i128;
    if whole as f64 == number { hash(whole) } else { hash(("float", number.to_bits())) }
}

/// The node that a walk of this same tree reached by `steps`.
pub(super) fn find<'a>(mut node: &'a mut Value, steps: &[Step]) -> &'a mut Value {
    for &step in steps {
        node = match (node, step) {
            (Value::Array(items), Step::Item(index)) => &mut items[index],
            (Value::Map(entries), Step::Key(index)) => &mut entries[index].0,
            (Value::Map(entries), Step::Value(index)) => &mut entries[index].1,
            _ => unreachable!("the steps came from this tree"),
        };
    }
    node
}

/// The way to a node for people to read, such as `bag.3.gem`.
pub(super) fn describe(tree: &mut Value, steps: &[Step]) -> String {
    let mut names = Vec::new();
    for (depth, &step) in steps.iter().enumerate() {
        let name = match step {
            Step::Item(index) => index.to_string(),
            Step::Key(index) | Step::Value(index) => {
                let key = find(find(tree, &steps[..depth]), &[Step::Key(index)]);
                key.as_str().map_or_else(|| key.to_string(), str::to_owned)
            }
        };
        names.push(name);
    }
    names.join(".")
}
