//! Measures how long work takes: on the machine's clock, or on a test's.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use web_time::Instant;

use super::{Nanos, nanos};

/// The clock of a [`TestKernel`](crate::testing::TestKernel). It moves only when it is told to.
#[derive(Clone, Debug, Default)]
pub struct VirtualClock(Rc<Cell<Duration>>);

impl VirtualClock {
    /// The time since the boot.
    pub fn now(&self) -> Duration {
        self.0.get()
    }

    /// Moves on without ticking: call it in a handler to give that a cost, or outside one to stall the server.
    pub fn spend(&self, time: Duration) {
        self.0.set(self.now().saturating_add(time));
    }
}

pub(super) enum Stopwatch {
    Real(Instant),
    Virtual(VirtualClock),
}

impl Stopwatch {
    pub(super) fn new(clock: Option<VirtualClock>) -> Self {
        clock.map_or_else(|| Self::Real(Instant::now()), Self::Virtual)
    }

    #[inline]
    pub(super) fn read(&self) -> Nanos {
        match self {
            Self::Real(start) => nanos(start.elapsed()),
            Self::Virtual(clock) => nanos(clock.now()),
        }
    }
}
