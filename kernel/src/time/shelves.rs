//! Where waiting timers are kept: unboxed, on one shelf for each place in the source that sets them.
//!
//! With many timers live the cost of one is its cache misses, and a shelf slot is little more than the closure.

use std::any::{Any, TypeId};
use std::panic::Location;

use foldhash::HashMap;
use playkernel_bus::Hub;
use slotmap::{DefaultKey, SlotMap};

use super::Nanos;
use crate::host::{Bus, Host};
use crate::service::Author;

/// The key to cancel a timer. Dropping it does not cancel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timer {
    shelf: u32,
    slot: DefaultKey,
}

/// Runs a timer that came due at the given time, and gives the next run of one that repeats.
pub(super) type Run = fn(&mut Bus, Timer, Nanos) -> Option<Again>;

pub(super) enum Again {
    At(Nanos),
    NextTick,
}

trait Slots: Any {
    fn holds(&self, slot: DefaultKey) -> bool;
    fn discard(&mut self, slot: DefaultKey, hub: &mut Hub<Host>) -> bool;
    fn slots(&self) -> Vec<DefaultKey>;
}

impl<W: 'static> Slots for SlotMap<DefaultKey, W> {
    fn holds(&self, slot: DefaultKey) -> bool {
        self.contains_key(slot)
    }

    fn discard(&mut self, slot: DefaultKey, hub: &mut Hub<Host>) -> bool {
        self.remove(slot).map(|work| hub.discard(work, None, super::timers::LABEL)).is_some()
    }

    fn slots(&self) -> Vec<DefaultKey> {
        self.keys().collect()
    }
}

struct Shelf {
    slots: Box<dyn Slots>,
    author: Author,
    run: Run,
}

#[derive(Default)]
pub(super) struct Shelves {
    shelves: Vec<Shelf>,
    places: HashMap<(TypeId, *const Location<'static>, Option<u32>), u32>,
    len: usize,
}

impl Shelves {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(super) fn insert<W: 'static>(&mut self, work: W, author: Author, run: Run) -> Timer {
        let place = (TypeId::of::<W>(), &raw const *author.location, author.service);
        let shelf = self.places.get(&place).copied().unwrap_or_else(|| {
            std::hint::cold_path();
            self.shelves.push(Shelf { slots: Box::new(SlotMap::<DefaultKey, W>::new()), author, run });
            *self.places.entry(place).or_insert(self.shelves.len() as u32 - 1)
        });
        self.len += 1;
        Timer { shelf, slot: self.slots(shelf).insert(work) }
    }

    #[inline]
    pub(super) fn get_mut<W: 'static>(&mut self, timer: Timer) -> Option<&mut W> {
        self.slots(timer.shelf).get_mut(timer.slot)
    }

    #[inline]
    pub(super) fn take<W: 'static>(&mut self, timer: Timer) -> Option<W> {
        self.slots(timer.shelf).remove(timer.slot).inspect(|_| self.len -= 1)
    }

    #[inline]
    pub(super) fn discard(&mut self, timer: Timer, hub: &mut Hub<Host>) -> bool {
        let held = self.shelves.get_mut(timer.shelf as usize).is_some_and(|shelf| shelf.slots.discard(timer.slot, hub));
        self.len -= usize::from(held);
        held
    }

    #[inline]
    pub(super) fn holds(&self, timer: Timer) -> bool {
        self.shelves[timer.shelf as usize].slots.holds(timer.slot)
    }

    #[inline]
    pub(super) fn author(&self, timer: Timer) -> Author {
        self.shelves[timer.shelf as usize].author
    }

    #[inline]
    pub(super) fn runner(&self, timer: Timer) -> Run {
        self.shelves[timer.shelf as usize].run
    }

    pub(super) fn all(&self) -> Vec<Timer> {
        let on = |(shelf, it): (u32, &Shelf)| it.slots.slots().into_iter().map(move |slot| Timer { shelf, slot });
        (0..).zip(&self.shelves).flat_map(on).collect()
    }

    #[inline(always)]
    fn slots<W: 'static>(&mut self, shelf: u32) -> &mut SlotMap<DefaultKey, W> {
        (&mut *self.shelves[shelf as usize].slots as &mut dyn Any).downcast_mut().expect("a shelf holds one type")
    }
}
