//! A value as the codec has it: its numbers in one flat row, and whatever varies in size in a row of parts.

use crate::schema::Shape;

/// What one number stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slot {
    /// An integer, a boolean, or half of a 64-bit integer.
    Plain,
    /// A count of steps of this size. It is expected to go on changing as it last did.
    Stepped(f64),
    /// A count of steps, of which this many make a turn. It runs on past a turn, so that each change is a short one.
    Angle(i32),
}

#[derive(Debug)]
pub(crate) enum PartLayout {
    Text,
    /// An enum or an option: the contents of each variant.
    Choice(Vec<Layout>),
    List(Layout),
    /// A list of keys and values, in the order of the keys.
    Map {
        entry: Layout,
        has_text_keys: bool,
    },
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub(crate) slots: Vec<Slot>,
    pub(crate) parts: Vec<PartLayout>,
    /// Whether it has an integer or a part. Those change rarely, so a code has one flag for them all.
    pub(crate) has_discrete: bool,
}

impl Layout {
    pub(crate) fn of_fields(fields: &[(String, Shape)]) -> Self {
        Self::of(fields.iter().map(|(_, shape)| shape))
    }

    fn of<'a>(shapes: impl IntoIterator<Item = &'a Shape>) -> Self {
        let mut layout = Self::default();
        for shape in shapes {
            layout.add(shape);
        }
        layout.has_discrete = layout.slots.contains(&Slot::Plain) || !layout.parts.is_empty();
        layout
    }

    fn add(&mut self, shape: &Shape) {
        match shape {
            Shape::Bool | Shape::I32 | Shape::U32 => self.slots.push(Slot::Plain),
            Shape::I64 | Shape::U64 => self.slots.extend([Slot::Plain; 2]),
            Shape::Step(step) => self.slots.push(Slot::Stepped(*step)),
            Shape::Angle(steps, _) => self.slots.push(Slot::Angle(steps.cast_signed())),
            Shape::Text => self.parts.push(PartLayout::Text),
            Shape::Struct(fields) => {
                for (_, field) in fields {
                    self.add(field);
                }
            }
            Shape::Tuple(items) => {
                for item in items {
                    self.add(item);
                }
            }
            Shape::Option(inner) => self.parts.push(PartLayout::Choice(vec![Self::default(), Self::of([&**inner])])),
            Shape::Enum(variants) => {
                let variants = variants.iter().map(|(_, contents)| Self::of(contents));
                self.parts.push(PartLayout::Choice(variants.collect()));
            }
            Shape::List(item) => self.parts.push(PartLayout::List(Self::of([&**item]))),
            Shape::Map(key, value) => {
                let entry = Self::of([&**key, &**value]);
                self.parts.push(PartLayout::Map { entry, has_text_keys: **key == Shape::Text });
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.slots.is_empty() && self.parts.is_empty()
    }

    /// The memory that one record takes, without what its parts hold.
    pub(crate) fn record_bytes(&self) -> usize {
        self.slots.len() * size_of::<i32>() + self.parts.len() * size_of::<Part>()
    }

    /// Whether a decoder can work with it: an item that takes no bits would let a few bytes stand for a vast list.
    pub(crate) fn is_sound(&self) -> bool {
        let is_slot_sound = |slot: &Slot| match *slot {
            Slot::Plain => true,
            Slot::Stepped(step) => step > 0.0,
            Slot::Angle(steps) => steps > 0,
        };
        let is_part_sound = |part: &PartLayout| match part {
            PartLayout::Text => true,
            PartLayout::Choice(variants) => variants.iter().all(Self::is_sound),
            PartLayout::List(item) | PartLayout::Map { entry: item, .. } => !item.is_empty() && item.is_sound(),
        };
        self.slots.iter().all(is_slot_sound) && self.parts.iter().all(is_part_sound)
    }
}

/// Text, a variant with its contents, or a list with its items end to end. A table's entities are such a list too.
#[derive(Clone, Debug, Default)]
pub struct Part {
    /// The index of the variant, or the number of items.
    pub(crate) count: usize,
    pub(crate) numbers: Vec<i32>,
    pub(crate) parts: Vec<Part>,
    pub(crate) text: String,
}

/// One value's numbers and parts.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub(crate) numbers: &'a [i32],
    pub(crate) parts: &'a [Part],
}

pub(crate) struct RecordMut<'a> {
    pub(crate) numbers: &'a mut [i32],
    pub(crate) parts: &'a mut [Part],
}

impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        self.count == other.count && self.has_text(&other.text) && self.contents() == other.contents()
    }
}

impl PartialEq for Record<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        are_equal(self.numbers, other.numbers) && self.parts == other.parts
    }
}

/// An empty list points at no memory. With AVX-512, `memcmp` still does a masked read there, which takes 100 ns.
#[inline]
fn are_equal<T: PartialEq>(first: &[T], second: &[T]) -> bool {
    first.len() == second.len() && (first.is_empty() || first == second)
}

impl RecordMut<'_> {
    #[inline]
    pub(crate) fn copy_from(&mut self, source: Record<'_>) {
        self.numbers.copy_from_slice(source.numbers);
        for (part, source) in self.parts.iter_mut().zip(source.parts) {
            if part != source {
                part.clone_from(source);
            }
        }
    }
}

impl Part {
    #[inline]
    pub(crate) fn has_text(&self, text: &str) -> bool {
        are_equal(self.text.as_bytes(), text.as_bytes())
    }

    #[inline]
    pub(crate) fn contents(&self) -> Record<'_> {
        Record { numbers: &self.numbers, parts: &self.parts }
    }

    #[inline]
    pub(crate) fn contents_mut(&mut self) -> RecordMut<'_> {
        RecordMut { numbers: &mut self.numbers, parts: &mut self.parts }
    }

    #[inline]
    pub(crate) fn item(&self, layout: &Layout, index: usize) -> Record<'_> {
        let numbers = layout.slots.len();
        let parts = layout.parts.len();
        Record { numbers: &self.numbers[index * numbers..][..numbers], parts: &self.parts[index * parts..][..parts] }
    }

    #[inline]
    pub(crate) fn item_mut(&mut self, layout: &Layout, index: usize) -> RecordMut<'_> {
        let numbers = layout.slots.len();
        let parts = layout.parts.len();
        RecordMut {
            numbers: &mut self.numbers[index * numbers..][..numbers],
            parts: &mut self.parts[index * parts..][..parts],
        }
    }

    /// The memory that its contents take.
    pub(crate) fn weight(&self) -> usize {
        let inner: usize = self.parts.iter().map(Self::weight).sum();
        size_of_val(&*self.numbers) + size_of_val(&*self.parts) + self.text.len() + inner
    }

    /// Makes room for just one record.
    pub(crate) fn reserve(&mut self, layout: &Layout) {
        self.numbers.reserve_exact(layout.slots.len());
        self.parts.reserve_exact(layout.parts.len());
    }

    /// Adds a blank item to a list.
    pub(crate) fn push_item(&mut self, layout: &Layout) -> RecordMut<'_> {
        self.count += 1;
        self.resize(self.count * layout.slots.len(), self.count * layout.parts.len());
        self.item_mut(layout, self.count - 1)
    }

    #[inline]
    pub(crate) fn resize(&mut self, numbers: usize, parts: usize) {
        self.numbers.resize(numbers, 0);
        self.parts.resize_with(parts, Self::default);
    }
}
