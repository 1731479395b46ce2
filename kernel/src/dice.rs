//! Random numbers that a seed decides.

use std::hash::{BuildHasher, RandomState};
use std::ops::{Range, RangeInclusive};

use rand_pcg::Pcg64;
use rand_pcg::rand_core::{Rng, SeedableRng};

use crate::{Cx, Kernel};

/// Random numbers for a game. One seed gives the same rolls on every platform, and in every release.
///
/// The kernel's own dice are `io.dice` and [`Cx::dice`]. Make others with [`new`](Self::new), as for a daily dungeon.
/// Rolls can be predicted by someone who sees enough of them, so do not make passwords or tokens from them.
///
/// ```
/// use playkernel::Dice;
///
/// let mut dice = Dice::new(7);
/// let damage = dice.range(1..=6);
/// let is_critical = dice.chance(0.05);
/// let mut deck = ["ace", "king", "queen"];
/// dice.shuffle(&mut deck);
/// assert!(dice.pick(&deck).is_some());
/// assert_eq!(Dice::new(7).range(1..=6), damage);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dice(Pcg64);

impl Dice {
    /// Dice whose rolls all follow from `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Pcg64::seed_from_u64(seed))
    }

    /// A number from `low..high` or `low..=high`, each as likely as any other. Integers and floats both work.
    ///
    /// # Panics
    ///
    /// The range is empty, or is not finite.
    #[track_caller]
    pub fn range<T>(&mut self, range: impl DiceRange<T>) -> T {
        range.roll(self).expect("`dice.range` needs a finite range that is not empty; check its bounds first")
    }

    /// True with this probability: `chance(0.25)` is true one time in four.
    ///
    /// # Panics
    ///
    /// `probability` is not from 0 to 1.
    #[track_caller]
    pub fn chance(&mut self, probability: f64) -> bool {
        assert!(
            (0.0..=1.0).contains(&probability),
            "`dice.chance` takes 0 to 1, not {probability}; divide a percentage by 100, and clamp a sum"
        );
        self.fraction() < probability
    }

    /// One of `items`, or `None` if there are none.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        let last = items.len().checked_sub(1)?;
        items.get(self.range(0..=last))
    }

    /// Puts `items` in a random order, each order as likely as any other.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            let other = self.range(0..=last);
            items.swap(last, other);
        }
    }

    /// From 0 to `max`, inclusive. This is Lemire's method, which rejects the draws that would give a bias.
    fn up_to(&mut self, max: u64) -> u64 {
        let Some(count) = max.checked_add(1) else { return self.0.next_u64() };
        loop {
            let product = u128::from(self.0.next_u64()) * u128::from(count);
            let remainder = product as u64;
            if remainder >= count || remainder >= count.wrapping_neg() % count {
                return (product >> 64) as u64;
            }
        }
    }

    /// From 0 up to, but not including, 1.
    fn fraction(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }
}

/// A range that [`Dice::range`] can draw from: `low..high` or `low..=high`, of integers of up to 64 bits or of floats.
pub trait DiceRange<T> {
    /// Draws a number, or gives `None` if the range has none.
    #[doc(hidden)]
    fn roll(self, dice: &mut Dice) -> Option<T>;
}

impl<T: Number> DiceRange<T> for Range<T> {
    fn roll(self, dice: &mut Dice) -> Option<T> {
        T::roll(dice, self.start, self.end.previous()?)
    }
}

impl<T: Number> DiceRange<T> for RangeInclusive<T> {
    fn roll(self, dice: &mut Dice) -> Option<T> {
        T::roll(dice, *self.start(), *self.end())
    }
}

/// A kind of number that dice can draw.
pub trait Number: Copy {
    /// The greatest value below this one.
    fn previous(self) -> Option<Self>;

    /// Draws from `low` to `high`, inclusive.
    fn roll(dice: &mut Dice, low: Self, high: Self) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Number for $integer {
            fn previous(self) -> Option<Self> {
                self.checked_sub(1)
            }

            fn roll(dice: &mut Dice, low: Self, high: Self) -> Option<Self> {
                let span = u64::try_from(high as i128 - low as i128).ok()?;
                Some((low as i128 + i128::from(dice.up_to(span))) as Self)
            }
        }
    )*};
}
integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Number for $float {
            fn previous(self) -> Option<Self> {
                self.is_finite().then_some(self.next_down())
            }

            fn roll(dice: &mut Dice, low: Self, high: Self) -> Option<Self> {
                let span = f64::from(high) - f64::from(low);
                if !span.is_finite() || span < 0.0 {
                    return None;
                }
                let drawn = (f64::from(low) + span * dice.fraction()) as Self;
                // Rounding could carry it past the end.
                Some(drawn.min(high))
            }
        }
    )*};
}
floats!(f32, f64);

/// A seed for a kernel whose settings give none.
pub(crate) fn random_seed() -> u64 {
    // The standard hasher's keys come from the system, except in a browser. There the time tells runs apart.
    RandomState::new().hash_one(web_time::SystemTime::now())
}

impl<S: 'static> Cx<'_, S> {
    /// The kernel's dice, which follow the `seed` of its settings. A method handler has them as `io.dice`.
    #[inline]
    pub fn dice(&mut self) -> &mut Dice {
        &mut self.turn.host().dice
    }
}

impl Kernel {
    /// The seed that the kernel's dice began with. Give it as `seed` in the settings to get the same rolls again.
    pub fn seed(&self) -> u64 {
        self.bus.host().seed
    }
}
