//! How a typed value gets into its flat form and out again. The derive calls these, in the order of the fields.

use std::ops::RangeInclusive;
use std::slice;

use crate::wire::layout::{Layout, Part, Record, RecordMut};

/// How many numbers, parts and bytes of text one entity's fields may hold, and its owner's fields as many again.
const MAX_WEIGHT: usize = 1 << 18;

/// What a field's attributes say.
#[derive(Clone, Debug)]
pub struct Rule {
    /// Such as `Fighter.x`.
    pub field: &'static str,
    /// How its floats are rounded.
    pub precision: Precision,
    /// The values that its numbers may have.
    pub range: Option<RangeInclusive<f64>>,
}

/// How a float becomes a whole number.
#[derive(Clone, Copy, Debug)]
pub enum Precision {
    /// The field holds no float.
    Exact,
    /// To the nearest multiple of this.
    Step(f64),
    /// To one of so many steps of a turn, and the size of a turn.
    Angle(u32, f64),
}

impl Precision {
    /// Whether values can be rounded to it.
    pub const fn is_sound(self) -> bool {
        match self {
            Self::Exact => true,
            Self::Step(step) => step.is_normal() && step > 0.0,
            Self::Angle(steps, _) => steps >= 2 && steps <= 1 << 20,
        }
    }
}

/// Where a value is being stored.
pub struct Slots<'a> {
    numbers: slice::IterMut<'a, i32>,
    parts: slice::IterMut<'a, Part>,
    pub(crate) outcome: Outcome,
}

/// What storing a value came to.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) has_changed: bool,
    weight: usize,
    /// About the first field that could not be stored. Each such field keeps the value that it had.
    pub(crate) mistake: Option<String>,
}

impl<'a> Slots<'a> {
    #[inline(always)]
    pub(crate) fn new(record: RecordMut<'a>) -> Self {
        Self { numbers: record.numbers.iter_mut(), parts: record.parts.iter_mut(), outcome: Outcome::default() }
    }

    /// Begins at one item of a list. It checks no bounds yet, so a type pays nothing for slots that it lacks.
    #[inline(always)]
    pub(crate) fn at(list: &'a mut Part, layout: &Layout, index: usize) -> Self {
        let numbers = list.numbers.get_mut(index * layout.slots.len()..).unwrap_or_default();
        let parts = list.parts.get_mut(index * layout.parts.len()..).unwrap_or_default();
        Self::new(RecordMut { numbers, parts })
    }

    /// Replaces the next number with what `update` makes of it.
    #[inline(always)]
    pub(crate) fn number(&mut self, update: impl FnOnce(i32) -> i32) {
        let slot = self.numbers.next().expect("a type has as many numbers as its shape");
        let number = update(*slot);
        self.outcome.has_changed |= number != *slot;
        *slot = number;
    }

    /// Leaves the next `count` numbers as they are.
    #[inline(always)]
    pub(crate) fn refuse(&mut self, count: usize, rule: &Rule, value: f64) {
        self.numbers.nth(count - 1);
        self.outcome.mistake.get_or_insert_with(|| out_of_range(rule, value));
    }

    #[inline]
    pub(crate) fn text(&mut self, rule: &Rule, text: &str) {
        let part = self.part();
        if self.has_room(rule, text.len()) && !part.has_text(text) {
            text.clone_into(&mut part.text);
            self.outcome.has_changed = true;
        }
    }

    /// Stores the variant with this index, whose contents have so many numbers and parts.
    #[inline]
    pub fn variant(&mut self, index: usize, numbers: usize, parts: usize, store: impl FnOnce(&mut Slots<'_>)) {
        let part = self.part();
        if part.count != index {
            *part = Part { count: index, ..Part::default() };
            self.outcome.has_changed = true;
        }
        self.outcome.weight += numbers + parts;
        part.resize(numbers, parts);
        self.descend(part, store);
    }

    /// Stores a list whose items each have so many numbers and parts.
    #[inline]
    pub(crate) fn list(
        &mut self,
        rule: &Rule,
        count: usize,
        (numbers, parts): (usize, usize),
        store: impl FnOnce(&mut Slots<'_>),
    ) {
        let part = self.part();
        if !self.has_room(rule, count * (numbers + parts)) {
            return;
        }
        self.outcome.has_changed |= part.count != count;
        part.count = count;
        part.resize(count * numbers, count * parts);
        self.descend(part, store);
    }

    #[inline]
    fn part(&mut self) -> &'a mut Part {
        self.parts.next().expect("a type has as many parts as its shape")
    }

    #[inline]
    fn descend(&mut self, part: &mut Part, store: impl FnOnce(&mut Slots<'_>)) {
        let mut inner = Slots::new(part.contents_mut());
        inner.outcome = std::mem::take(&mut self.outcome);
        store(&mut inner);
        self.outcome = inner.outcome;
    }

    #[inline]
    fn has_room(&mut self, rule: &Rule, weight: usize) -> bool {
        self.outcome.weight += weight;
        if self.outcome.weight <= MAX_WEIGHT {
            return true;
        }
        self.outcome.mistake.get_or_insert_with(|| too_large(rule));
        false
    }
}

#[cold]
fn out_of_range(rule: &Rule, value: f64) -> String {
    let field = rule.field;
    let cause = match &rule.range {
        _ if !value.is_finite() => "which is no finite number; look for a division by zero".to_owned(),
        Some(range) if !range.contains(&value) => format!("which is outside its range of {range:?}; clamp it first"),
        _ => "which is more than two billion of its steps; give it a larger step".to_owned(),
    };
    format!("`{field}` is {value}, {cause}")
}

#[cold]
fn too_large(rule: &Rule) -> String {
    format!(
        "with `{}`, an entity holds over {MAX_WEIGHT} numbers and bytes of text; split it into several entities",
        rule.field
    )
}

/// Where a value is being loaded from.
pub struct Values<'a> {
    numbers: slice::Iter<'a, i32>,
    parts: slice::Iter<'a, Part>,
}

impl<'a> Values<'a> {
    #[inline]
    pub(crate) fn new(record: Record<'a>) -> Self {
        Self { numbers: record.numbers.iter(), parts: record.parts.iter() }
    }

    #[inline]
    pub(crate) fn number(&mut self) -> i32 {
        *self.numbers.next().expect("a type has as many numbers as its shape")
    }

    #[inline]
    pub(crate) fn text(&mut self) -> &'a str {
        &self.part().text
    }

    /// The index of the next variant or the length of the next list, and its contents.
    #[inline]
    pub fn open(&mut self) -> (usize, Self) {
        let part = self.part();
        (part.count, Self::new(part.contents()))
    }

    #[inline]
    fn part(&mut self) -> &'a Part {
        self.parts.next().expect("a type has as many parts as its shape")
    }
}
