//! Options, tuples, arrays, lists and maps as fields. A step or a range applies to each number inside.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, Hash};

use crate::cursor::{Rule, Slots, Values};
use crate::field::{Field, Key};
use crate::schema::Shape;

/// An array up to this long is taken for a vector, whose numbers are predicted and interpolated. A longer one is a list.
const LONGEST_VECTOR: usize = 4;

impl<T: Field> Field for Option<T> {
    const NUMBERS: usize = 0;
    const PARTS: usize = 1;
    const NEEDS_STEP: bool = T::NEEDS_STEP;
    const DEPTH: usize = T::DEPTH + 1;

    fn shape(rule: &Rule) -> Shape {
        Shape::Option(Box::new(T::shape(rule)))
    }

    #[inline]
    fn store(&self, rule: &Rule, slots: &mut Slots<'_>) {
        match self {
            None => slots.variant(0, 0, 0, |_| {}),
            Some(value) => slots.variant(1, T::NUMBERS, T::PARTS, |slots| value.store(rule, slots)),
        }
    }

    fn load(rule: &Rule, values: &mut Values<'_>) -> Self {
        let (variant, mut contents) = values.open();
        if variant == 1 { Some(T::load(rule, &mut contents)) } else { None }
    }
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        impl<$($item: Field),*> Field for ($($item,)*) {
            const NUMBERS: usize = 0 $(+ $item::NUMBERS)*;
            const PARTS: usize = 0 $(+ $item::PARTS)*;
            const NEEDS_STEP: bool = false $(|| $item::NEEDS_STEP)*;
            const DEPTH: usize = 1 $(+ $item::DEPTH)*;

            fn shape(rule: &Rule) -> Shape {
                Shape::Tuple(vec![$($item::shape(rule)),*])
            }

            #[inline(always)]
            fn store(&self, rule: &Rule, slots: &mut Slots<'_>) {
                $(self.$index.store(rule, slots);)*
            }

            fn load(rule: &Rule, values: &mut Values<'_>) -> Self {
                ($($item::load(rule, values),)*)
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
}

#[inline]
fn store_list<'a, T: Field + 'a>(items: impl ExactSizeIterator<Item = &'a T>, rule: &Rule, slots: &mut Slots<'_>) {
    const { assert!(T::NUMBERS + T::PARTS > 0, "the items of a replicated list must hold something") };
    slots.list(rule, items.len(), (T::NUMBERS, T::PARTS), |slots| {
        for item in items {
            item.store(rule, slots);
        }
    });
}

fn load_list<T: Field, C: FromIterator<T>>(rule: &Rule, values: &mut Values<'_>) -> C {
    let (count, mut items) = values.open();
    (0..count).map(|_| T::load(rule, &mut items)).collect()
}

macro_rules! lists {
    ($($list:ident)*) => {$(
        impl<T: Field> Field for $list<T> {
            const NUMBERS: usize = 0;
            const PARTS: usize = 1;
            const NEEDS_STEP: bool = T::NEEDS_STEP;
            const DEPTH: usize = T::DEPTH + 1;

            fn shape(rule: &Rule) -> Shape {
                Shape::List(Box::new(T::shape(rule)))
            }

            #[inline]
            fn store(&self, rule: &Rule, slots: &mut Slots<'_>) {
                store_list(self.iter(), rule, slots);
            }

            fn load(rule: &Rule, values: &mut Values<'_>) -> Self {
                load_list(rule, values)
            }
        }
    )*};
}

lists!(Vec VecDeque);

impl<T: Field + Default, const N: usize> Field for [T; N] {
    const NUMBERS: usize = if N <= LONGEST_VECTOR { N * T::NUMBERS } else { 0 };
    const PARTS: usize = if N <= LONGEST_VECTOR { N * T::PARTS } else { 1 };
    const NEEDS_STEP: bool = T::NEEDS_STEP;
    const DEPTH: usize = T::DEPTH + 1;

    fn shape(rule: &Rule) -> Shape {
        if N <= LONGEST_VECTOR { Shape::Tuple(vec![T::shape(rule); N]) } else { Vec::<T>::shape(rule) }
    }

    #[inline(always)]
    fn store(&self, rule: &Rule, slots: &mut Slots<'_>) {
        if N > LONGEST_VECTOR {
            return store_list(self.iter(), rule, slots);
        }
        for item in self {
            item.store(rule, slots);
        }
    }

    fn load(rule: &Rule, values: &mut Values<'_>) -> Self {
        if N <= LONGEST_VECTOR {
            return std::array::from_fn(|_| T::load(rule, values));
        }
        // The list is shorter only if it was too large to send.
        let mut items = Vec::<T>::load(rule, values).into_iter();
        std::array::from_fn(|_| items.next().unwrap_or_default())
    }
}

/// A range is for a map's values, and not for its keys.
fn key_rule(rule: &Rule) -> Rule {
    Rule { range: None, ..*rule }
}

fn map_shape<K: Key, V: Field>(rule: &Rule) -> Shape {
    Shape::Map(Box::new(K::shape(rule)), Box::new(V::shape(rule)))
}

/// `entries` are in the order of their keys.
fn store_map<'a, K: Key + 'a, V: Field + 'a>(
    entries: impl ExactSizeIterator<Item = (&'a K, &'a V)>,
    rule: &Rule,
    slots: &mut Slots<'_>,
) {
    let key_rule = key_rule(rule);
    slots.list(rule, entries.len(), (K::NUMBERS + V::NUMBERS, K::PARTS + V::PARTS), |slots| {
        for (key, value) in entries {
            key.store(&key_rule, slots);
            value.store(rule, slots);
        }
    });
}

impl<K: Key, V: Field> Field for BTreeMap<K, V> {
    const NUMBERS: usize = 0;
    const PARTS: usize = 1;
    const NEEDS_STEP: bool = V::NEEDS_STEP;
    const DEPTH: usize = V::DEPTH + 1;

    fn shape(rule: &Rule) -> Shape {
        map_shape::<K, V>(rule)
    }

    fn store(&self, rule: &Rule, slots: &mut Slots<'_>) {
        store_map(self.iter(), rule, slots);
    }

    fn load(rule: &Rule, values: &mut Values<'_>) -> Self {
        load_list::<(K, V), _>(rule, values)
    }
}

impl<K: Key + Hash, V: Field, H: BuildHasher + Default> Field for HashMap<K, V, H> {
    const NUMBERS: usize = 0;
    const PARTS: usize = 1;
    const NEEDS_STEP: bool = V::NEEDS_STEP;
    const DEPTH: usize = V::DEPTH + 1;

    fn shape(rule: &Rule) -> Shape {
        map_shape::<K, V>(rule)
    }

    fn store(&self, rule: &Rule, slots: &mut Slots<'_>) {
        let mut entries: Vec<_> = self.iter().collect();
        entries.sort_unstable_by_key(|&(key, _)| key);
        store_map(entries.into_iter(), rule, slots);
    }

    fn load(rule: &Rule, values: &mut Values<'_>) -> Self {
        load_list::<(K, V), _>(rule, values)
    }
}
