//! A hierarchical timing wheel: adding costs the same however many wait, and so does finding that none is due.
//!
//! Level 0 has 64 slots of about a millisecond, and each level above is 64 times as coarse. When time reaches a
//! slot, its items move to finer ones, and from the finest they come due.

use super::Nanos;

const UNIT_BITS: u32 = 20;
const LEVEL_BITS: u32 = 6;
const SLOTS: usize = 1 << LEVEL_BITS;
/// Enough to place any `u64`, so nothing ever wraps.
const LEVELS: usize = 8;
/// An emptied slot keeps room for this many, so that a crowd passing through does not leave every slot large.
const KEPT_ROOM: usize = 4096;

/// Ordered by when it is due, and then by age.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Item<K> {
    pub(super) due: Nanos,
    pub(super) age: u64,
    pub(super) key: K,
}

pub(super) struct Wheel<K> {
    /// Made on first use, so that a kernel with no timers boots without them.
    slots: Vec<Vec<Item<K>>>,
    occupied: [u64; LEVELS],
    /// The unit of time that places are relative to.
    position: u64,
    /// Nothing is due before this.
    earliest: Nanos,
    len: usize,
}

impl<K: Copy> Wheel<K> {
    pub(super) fn new() -> Self {
        Self { slots: Vec::new(), occupied: [0; LEVELS], position: 0, earliest: Nanos::MAX, len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// A time that is not after the first item's.
    #[inline]
    pub(super) fn earliest(&self) -> Option<Nanos> {
        (self.len > 0).then_some(self.earliest)
    }

    #[inline]
    pub(super) fn insert(&mut self, item: Item<K>) {
        if self.slots.is_empty() {
            self.slots.resize_with(LEVELS * SLOTS, Vec::new);
        }
        self.len += 1;
        self.earliest = self.earliest.min(item.due);
        self.place(item);
    }

    /// Moves the items due by `now` into `due`, in order.
    pub(super) fn take_due(&mut self, now: Nanos, due: &mut Vec<Item<K>>) {
        self.earliest = Nanos::MAX;
        while let Some((index, start)) = self.first_slot() {
            if start > now {
                self.earliest = start;
                break;
            }
            self.position = start >> UNIT_BITS;
            let mut items = std::mem::take(&mut self.slots[index]);
            if index < SLOTS {
                // Each fine slot is sorted apart, which costs far less than sorting a whole tick's items.
                items.sort_unstable_by_key(|item| (item.due, item.age));
                let count = items.partition_point(|item| item.due <= now);
                due.extend(items.drain(..count));
                self.len -= count;
                if let Some(waiting) = items.first() {
                    self.earliest = waiting.due;
                    self.slots[index] = items;
                    return;
                }
            }
            self.occupied[index / SLOTS] &= !(1 << (index % SLOTS));
            for item in items.drain(..) {
                self.place(item);
            }
            items.shrink_to(KEPT_ROOM);
            self.slots[index] = items;
        }
        self.position = now >> UNIT_BITS;
    }

    pub(super) fn retain(&mut self, keep: impl Fn(K) -> bool) {
        self.len = 0;
        for (index, slot) in self.slots.iter_mut().enumerate() {
            // With no branch on `keep`, its cache misses overlap.
            let mut kept = 0;
            for at in 0..slot.len() {
                slot[kept] = slot[at];
                kept += usize::from(keep(slot[at].key));
            }
            slot.truncate(kept);
            self.len += slot.len();
            if slot.is_empty() {
                self.occupied[index / SLOTS] &= !(1 << (index % SLOTS));
                slot.shrink_to(KEPT_ROOM);
            }
        }
    }

    #[inline]
    fn place(&mut self, item: Item<K>) {
        let unit = (item.due >> UNIT_BITS).max(self.position);
        let level = ((unit ^ self.position) | 1).ilog2() / LEVEL_BITS;
        let slot = (unit >> (level * LEVEL_BITS)) as usize % SLOTS;
        self.occupied[level as usize] |= 1 << slot;
        self.slots[level as usize * SLOTS + slot].push(item);
    }

    /// The first slot that holds anything, and when it starts.
    fn first_slot(&self) -> Option<(usize, Nanos)> {
        let level = self.occupied.iter().position(|&slots| slots != 0)?;
        let slot = self.occupied[level].trailing_zeros();
        let shift = level as u32 * LEVEL_BITS;
        let start = (self.position >> shift >> LEVEL_BITS << LEVEL_BITS | u64::from(slot)) << shift;
        Some((level * SLOTS + slot as usize, start << UNIT_BITS))
    }
}
