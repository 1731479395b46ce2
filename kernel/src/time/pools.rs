//! Where waiting timers are kept: unboxed, in one pool for each line of the source that sets them.
//!
//! With many timers live the cost of one is its cache misses, and a pool slot is little more than the closure.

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
    pool: u32,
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
        let Some(work) = self.remove(slot) else { return false };
        hub.discard(work, None, super::timers::LABEL);
        true
    }

    fn slots(&self) -> Vec<Key> {
        self.keys().collect()
    }
}

/// The line and the service that set a timer, and the type of its closure.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CallSite {
    closure: TypeId,
    location: *const Location<'static>,
    service: Option<u32>,
}

impl CallSite {
    #[inline(always)]
    fn of<W: 'static>(author: Author) -> Self {
        Self { closure: TypeId::of::<W>(), location: author.location, service: author.service }
    }
}

struct Pool {
    slots: Box<dyn Slots>,
    author: Author,
    run: Run,
}

#[derive(Default)]
pub(super) struct Pools {
    pools: Vec<Pool>,
    sites: HashMap<CallSite, u32>,
    /// Timers tend to be set in runs from one site.
    latest: Option<(CallSite, u32)>,
    len: usize,
}

impl Pools {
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
        let site = CallSite::of::<W>(author);
        let pool = match self.latest {
            Some((latest, pool)) if latest == site => pool,
            _ => self.find::<W>(author, work.run),
        };
        self.len += 1;
        Timer { pool, slot: self.slots(pool).insert(work.closure) }
    }

    #[inline]
    pub(super) fn get_mut<W: 'static>(&mut self, timer: Timer) -> Option<&mut W> {
        self.slots(timer.pool).get_mut(timer.slot)
    }

    #[inline]
    pub(super) fn take<W: 'static>(&mut self, timer: Timer) -> Option<W> {
        let work = self.slots(timer.pool).remove(timer.slot)?;
        self.len -= 1;
        Some(work)
    }

    #[inline]
    pub(super) fn discard(&mut self, timer: Timer, hub: &mut Hub<Host>) -> bool {
        let Some(pool) = self.pools.get_mut(timer.pool as usize) else { return false };
        let held = pool.slots.discard(timer.slot, hub);
        self.len -= usize::from(held);
        held
    }

    #[inline]
    pub(super) fn holds(&self, timer: Timer) -> bool {
        self.pools[timer.pool as usize].slots.holds(timer.slot)
    }

    #[inline]
    pub(super) fn author(&self, timer: Timer) -> Author {
        self.pools[timer.pool as usize].author
    }

    #[inline]
    pub(super) fn runner(&self, timer: Timer) -> Run {
        self.pools[timer.pool as usize].run
    }

    pub(super) fn all(&self) -> Vec<Timer> {
        let mut timers = Vec::new();
        for (index, pool) in (0..).zip(&self.pools) {
            for slot in pool.slots.slots() {
                timers.push(Timer { pool: index, slot });
            }
        }
        timers
    }

    #[inline(never)]
    fn find<W: 'static>(&mut self, author: Author, run: Run) -> u32 {
        // Made again here, so that the fast path can keep its own in registers.
        let site = CallSite::of::<W>(author);
        let pool = *self.sites.entry(site).or_insert_with(|| {
            self.pools.push(Pool { slots: Box::new(Slab::<W>::new()), author, run });
            self.pools.len() as u32 - 1
        });
        self.latest = Some((site, pool));
        pool
    }

    #[inline(always)]
    fn slots<W: 'static>(&mut self, pool: u32) -> &mut Slab<W> {
        (&mut *self.pools[pool as usize].slots as &mut dyn Any).downcast_mut().expect("a pool holds one type")
    }
}
