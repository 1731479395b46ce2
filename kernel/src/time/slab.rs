//! Values under generational keys. Its free places are a stack: `slotmap` chains them through the slots, and
//! following that chain after random cancels was a cache miss for each new timer.

/// A generation in the high half and a place in the low. 0 is never given out.
pub(super) type Key = u64;

enum Slot<W> {
    Free,
    Held(u32, W),
}

pub(super) struct Slab<W> {
    slots: Vec<Slot<W>>,
    /// The next key of each free place.
    free: Vec<Key>,
}

const GENERATION: Key = 1 << 32;

impl<W> Slab<W> {
    pub(super) fn new() -> Self {
        Self { slots: Vec::new(), free: Vec::new() }
    }

    #[inline]
    pub(super) fn insert(&mut self, value: W) -> Key {
        let key = match self.free.pop() {
            Some(key) => key,
            None => {
                self.slots.push(Slot::Free);
                GENERATION + self.slots.len() as Key - 1
            }
        };
        self.slots[key as u32 as usize] = Slot::Held((key / GENERATION) as u32, value);
        key
    }

    #[inline]
    pub(super) fn holds(&self, key: Key) -> bool {
        let wanted = (key / GENERATION) as u32;
        matches!(self.slots.get(key as u32 as usize), Some(&Slot::Held(generation, _)) if generation == wanted)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, key: Key) -> Option<&mut W> {
        let Slot::Held(_, value) = self.slot(key)? else { return None };
        Some(value)
    }

    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> Option<W> {
        let Slot::Held(_, value) = std::mem::replace(self.slot(key)?, Slot::Free) else { return None };
        // A place whose generations have run out is not used again.
        self.free.extend(key.checked_add(GENERATION));
        Some(value)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = Key> {
        (0..).zip(&self.slots).filter_map(|(place, slot)| match slot {
            Slot::Held(generation, _) => Some(Key::from(*generation) * GENERATION + place),
            Slot::Free => None,
        })
    }

    #[inline]
    fn slot(&mut self, key: Key) -> Option<&mut Slot<W>> {
        if self.holds(key) { Some(&mut self.slots[key as u32 as usize]) } else { None }
    }
}
