//! The change to one entity's numbers, and its code: how far that is from the prediction.

use std::hint::select_unpredictable;

use crate::wire::bits::{BitWriter, ShortCode};
use crate::wire::layout::{Layout, Slot};

/// Encodes the numbers of one type's entities.
pub(super) struct Coder {
    lanes: Vec<Lane>,
    has_discrete: bool,
}

/// One of those numbers.
struct Lane {
    /// All ones if it has a step, and so is predicted to change as it last did, and else 0.
    predicted: i32,
    is_integer: bool,
    /// That of the entity that was last advanced.
    miss: i32,
}

pub(super) struct Motion {
    /// There unless an integer has changed, or it takes too many bits. It says that no part has changed.
    pub(super) code: Option<ShortCode>,
    /// Whether any number has changed.
    pub(super) has_changed: bool,
    /// Whether one with a step has.
    pub(super) has_moved: bool,
}

impl Coder {
    pub(super) fn new(layout: &Layout) -> Self {
        let lane = |slot: &Slot| Lane {
            predicted: if let Slot::Stepped(_) = slot { -1 } else { 0 },
            is_integer: *slot == Slot::Plain,
            miss: 0,
        };
        Self { lanes: layout.slots.iter().map(lane).collect(), has_discrete: layout.has_discrete }
    }

    /// Makes an entity's `new` numbers its `old` ones, and the differences its `deltas`.
    #[inline(always)]
    pub(super) fn advance(&mut self, new: &[i32], old: &mut [i32], deltas: &mut [i32]) -> Motion {
        // It is not as predicted, and nothing discrete has changed.
        let mut code = ShortCode::zeros(1 + u32::from(self.has_discrete));
        let mut changed_bits = 0;
        let mut moved_bits = 0;
        let mut missed_bits = 0;
        let mut integer_bits = 0;
        for (index, lane) in self.lanes[..new.len()].iter_mut().enumerate() {
            let change = new[index].wrapping_sub(old[index]);
            let miss = change.wrapping_sub(deltas[index] & lane.predicted);
            old[index] = new[index];
            deltas[index] = change;
            lane.miss = miss;
            changed_bits |= change;
            moved_bits |= change & lane.predicted;
            missed_bits |= miss;
            if lane.is_integer {
                integer_bits |= miss;
            } else {
                code.signed(miss);
            }
        }
        let code = select_unpredictable(missed_bits == 0, ShortCode::ONE, code);
        Motion {
            code: if integer_bits == 0 && code.fits() { Some(code) } else { None },
            has_changed: changed_bits != 0,
            has_moved: moved_bits != 0,
        }
    }

    /// Writes the last entity's code in the form that can say anything, up to the patches to its parts.
    pub(super) fn write_long_code(&self, bits: &mut BitWriter) {
        bits.flag(false);
        if self.has_discrete {
            bits.flag(true);
        }
        for lane in &self.lanes {
            bits.signed(lane.miss);
        }
    }
}
