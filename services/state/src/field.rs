//! The types that a replicated type can hold: here numbers and text, and in `containers` the rest.

use playkernel::{PlayerId, ScopeId, SessionId};

use crate::cursor::{Precision, Rule, Slots, Values};
use crate::schema::Shape;

/// An angle's count of steps starts again past this, long before it could overflow.
const MAX_WINDING: i32 = 1 << 24;

/// A type that can be a field of replicated state. Derive `Replicate` to make a struct or an enum one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of replicated state",
    note = "add `#[derive(Replicate)]` to it, or leave the field out with `#[skip]`",
    note = "a type with a `#[player]`, `#[owner]` or `#[position]` field can only be an entity"
)]
pub trait Field: Sized {
    #[doc(hidden)]
    const NUMBERS: usize;
    #[doc(hidden)]
    const PARTS: usize;
    /// Whether it holds floats that its own attributes say nothing of.
    #[doc(hidden)]
    const NEEDS_STEP: bool = false;
    /// Working this out fails to compile for a type that holds itself.
    #[doc(hidden)]
    const DEPTH: usize = 0;

    #[doc(hidden)]
    fn shape(rule: &Rule) -> Shape;
    #[doc(hidden)]
    fn store(&self, rule: &Rule, slots: &mut Slots<'_>);
    #[doc(hidden)]
    fn load(rule: &Rule, values: &mut Values<'_>) -> Self;
}

/// A type that can be the key of a replicated map.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the key of a replicated map",
    note = "use text or an integer"
)]
pub trait Key: Field + Ord {}

#[inline(always)]
fn is_in_range(rule: &Rule, value: f64) -> bool {
    rule.range.as_ref().is_none_or(|range| range.contains(&value))
}

impl Field for bool {
    const NUMBERS: usize = 1;
    const PARTS: usize = 0;

    fn shape(_: &Rule) -> Shape {
        Shape::Bool
    }

    #[inline(always)]
    fn store(&self, _: &Rule, slots: &mut Slots<'_>) {
        slots.number(|_| i32::from(*self));
    }

    #[inline]
    fn load(_: &Rule, values: &mut Values<'_>) -> Self {
        values.number() != 0
    }
}

/// An integer is its low 32 bits, and if it is wide its high 32 too.
macro_rules! integers {
    ($($shape:ident in $halves:literal: $($integer:ty)*;)*) => {$($(
        impl Key for $integer {}

        impl Field for $integer {
            const NUMBERS: usize = $halves;
            const PARTS: usize = 0;

            fn shape(_: &Rule) -> Shape {
                Shape::$shape
            }

            #[inline(always)]
            fn store(&self, rule: &Rule, slots: &mut Slots<'_>) {
                if !is_in_range(rule, *self as f64) {
                    return slots.refuse($halves, rule, *self as f64);
                }
                for half in 0..$halves {
                    slots.number(|_| (*self as i64 >> (32 * half)) as i32);
                }
            }

            #[inline]
            fn load(_: &Rule, values: &mut Values<'_>) -> Self {
                let mut bits = 0;
                for half in 0..$halves {
                    bits |= u64::from(values.number().cast_unsigned()) << (32 * half);
                }
                bits as Self
            }
        }
    )*)*};
}

integers! {
    I32 in 1: i8 i16 i32 u8 u16;
    U32 in 1: u32;
    I64 in 2: i64 isize;
    U64 in 2: u64 usize;
}

/// The nearest whole number, if that is an `i32`. It is quicker than `round`, which is a call on most processors.
#[inline(always)]
fn nearest(value: f64) -> Option<i32> {
    // Floats of this size are whole numbers, so the sum is rounded, and its low bits are the answer.
    const WHOLE: f64 = (3_u64 << 51) as f64;

    if value.abs() < f64::from(i32::MAX) { Some((value + WHOLE).to_bits() as i32) } else { None }
}

/// The count of steps that points where `target` does, and is the shortest turn from `old`.
#[inline(always)]
pub(crate) fn turn_towards(old: i32, target: i32, steps: i32) -> i32 {
    let old = if old.unsigned_abs() > MAX_WINDING.cast_unsigned() { 0 } else { old };
    let ahead = (i64::from(target) - i64::from(old)).rem_euclid(steps.into()) as i32;
    old.wrapping_add(if ahead > steps / 2 { ahead - steps } else { ahead })
}

/// Dividing by 100 gives 0.3 where multiplying by 0.01 does not.
pub(crate) fn from_steps(count: i32, step: f64) -> f64 {
    f64::from(count) / (1.0 / step)
}

macro_rules! floats {
    ($($float:ty)*) => {$(
        impl Field for $float {
            const NUMBERS: usize = 1;
            const PARTS: usize = 0;
            const NEEDS_STEP: bool = true;

            fn shape(rule: &Rule) -> Shape {
                float_shape(rule)
            }

            #[inline(always)]
            fn store(&self, rule: &Rule, slots: &mut Slots<'_>) {
                // The range is rounded as the value was, or `0.1_f32` would be outside `..=0.1`.
                let is_in_range =
                    rule.range.as_ref().is_none_or(|range| (*range.start() as Self..=*range.end() as Self).contains(self));
                store_float((*self).into(), is_in_range, rule, slots);
            }

            #[inline]
            fn load(rule: &Rule, values: &mut Values<'_>) -> Self {
                load_float(values.number(), rule) as Self
            }
        }
    )*};
}

floats!(f32 f64);

const HAS_STEP: &str = "the derive sees to it that each float has a step";

fn float_shape(rule: &Rule) -> Shape {
    match rule.precision {
        Precision::Step(step) => Shape::Step(step),
        Precision::Angle(steps, turn) => Shape::Angle(steps, turn),
        Precision::Exact => unreachable!("{HAS_STEP}"),
    }
}

#[inline(always)]
fn store_float(value: f64, is_in_range: bool, rule: &Rule, slots: &mut Slots<'_>) {
    let steps_per_unit = match rule.precision {
        Precision::Step(step) => 1.0 / step,
        Precision::Angle(steps, turn) => f64::from(steps) / turn,
        Precision::Exact => unreachable!("{HAS_STEP}"),
    };
    let Some(count) = nearest(value * steps_per_unit).filter(|_| is_in_range) else {
        return slots.refuse(1, rule, value);
    };
    match rule.precision {
        Precision::Angle(steps, _) => slots.number(|old| turn_towards(old, count, steps.cast_signed())),
        Precision::Step(_) | Precision::Exact => slots.number(|_| count),
    }
}

#[inline]
fn load_float(count: i32, rule: &Rule) -> f64 {
    match rule.precision {
        Precision::Step(step) => from_steps(count, step),
        Precision::Angle(steps, turn) => f64::from(count.rem_euclid(steps.cast_signed())) * turn / f64::from(steps),
        Precision::Exact => unreachable!("{HAS_STEP}"),
    }
}

macro_rules! texts {
    ($($text:ty)*) => {$(
        impl Key for $text {}

        impl Field for $text {
            const NUMBERS: usize = 0;
            const PARTS: usize = 1;

            fn shape(_: &Rule) -> Shape {
                Shape::Text
            }

            #[inline]
            fn store(&self, rule: &Rule, slots: &mut Slots<'_>) {
                slots.text(rule, self.as_ref());
            }

            fn load(_: &Rule, values: &mut Values<'_>) -> Self {
                values.text().into()
            }
        }
    )*};
}

texts!(String PlayerId);

/// An id is its text, as it is in facts.
macro_rules! ids {
    ($($id:ty)*) => {$(
        impl Key for $id {}

        impl Field for $id {
            const NUMBERS: usize = 0;
            const PARTS: usize = 1;

            fn shape(_: &Rule) -> Shape {
                Shape::Text
            }

            fn store(&self, rule: &Rule, slots: &mut Slots<'_>) {
                slots.text(rule, &self.to_string());
            }

            fn load(_: &Rule, values: &mut Values<'_>) -> Self {
                // Only a broken server sends other text, and no kernel gives out this id.
                values.text().parse().or_else(|_| "0-0".parse()).expect("this is how an id is written")
            }
        }
    )*};
}

ids!(ScopeId SessionId);
