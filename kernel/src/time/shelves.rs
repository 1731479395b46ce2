//! Where waiting timers are kept: unboxed, on one shelf for each place in the source that sets them.
//!
//! With many timers live the cost of one is its cache misses, and a shelf slot is little more than the closure.

use std::any::{Any, TypeId};
use std::panic::Location;

use foldhash::HashMap;
use playkernel_bus::Hub;

use super::slab::{Key, Slab};
use crate::host::{Bus, Host};
use crate::service::Author;

/// The key to cancel a timer. Dropping it does not cancel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timer {
    shelf: u32,
    slot: Key,
}

/// Runs a timer that came due at the given time, and gives the next run of one that repeats.
///
/// The wheel's times are nanoseconds of game time, and the calendar's are milliseconds since 1970.
pub(super) type Run = fn(&mut Bus, Timer, u64) -> Option<Again>;

/// A timer's closure, with the function that knows its type.
pub(super) struct Work<W> {
    pub(super) closure: W,
    pub(super) run: Run,
}

pub(super) enum Again {
    At(u64),
    NextTick,
}

trait Slots: Any {
    fn holds(&self, slot: Key) -> bool;
    fn discard(&mut self, slot: Key, hub: &mut Hub<Host>) -> bool;
    fn slots(&self) -> Vec<Key>;
}

impl<W: 'static> Slots for Slab<W> {
    fn holds(&self, slot: Key) -> bool {
        Slab::holds(self, slot)
    }

    fn discard(&mut self, slot: Key, hub: &mut Hub<Host>) -> bool {
        self.remove(slot).map(|work| hub.discard(work, None, super::timers::LABEL)).is_some()
    }

    fn slots(&self) -> Vec<Key> {
        self.keys().collect()
    }
}

type Place = (TypeId, *const Location<'static>, Option<u32>);

struct Shelf {
    slots: Box<dyn Slots>,
    author: Author,
    run: Run,
}

#[derive(Default)]
pub(super) struct Shelves {
    shelves: Vec<Shelf>,
    places: HashMap<Place, u32>,
    /// Timers tend to be set in runs from one place.
    latest: Option<(Place, u32)>,
    len: usize,
}

impl Shelves {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Whether a list of this many keys is mostly of cancelled timers, and is worth sweeping.
    #[inline]
    pub(super) fn is_outnumbered_by(&self, keys: usize) -> bool {
        keys > 4 * self.len + 1024
    }

    #[inline(always)]
    pub(super) fn insert<W: 'static>(&mut self, work: Work<W>, author: Author) -> Timer {
        let place = (TypeId::of::<W>(), &raw const *author.location, author.service);
        let shelf = match self.latest {
            Some((latest, shelf)) if latest == place => shelf,
            _ => self.find::<W>(place, author, work.run),
        };
        self.len += 1;
        Timer { shelf, slot: self.slots(shelf).insert(work.closure) }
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

    #[inline(never)]
    fn find<W: 'static>(&mut self, place: Place, author: Author, run: Run) -> u32 {
        let shelf = *self.places.entry(place).or_insert_with(|| {
            self.shelves.push(Shelf { slots: Box::new(Slab::<W>::new()), author, run });
            self.shelves.len() as u32 - 1
        });
        self.latest.insert((place, shelf)).1
    }

    #[inline(always)]
    fn slots<W: 'static>(&mut self, shelf: u32) -> &mut Slab<W> {
        (&mut *self.shelves[shelf as usize].slots as &mut dyn Any).downcast_mut().expect("a shelf holds one type")
    }
}
