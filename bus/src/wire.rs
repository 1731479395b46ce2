//! What is known of one listener or guard: its terms, its place in the order, and its state.

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Reverse;
use std::panic::Location;

use serde::Serialize;
use slotmap::DefaultKey;

use crate::{Owner, ScopeId};

/// Higher runs first; equals run oldest first. Any `i32` works.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Priority(pub i32);

impl Priority {
    /// The rules of the game.
    pub const CORE: Self = Self(100);
    /// What follows from the rules: buffs, drops, quests.
    pub const EFFECTS: Self = Self(50);
    /// Audio and visual effects. This is the default.
    pub const PRESENTATION: Self = Self(0);
}

impl From<i32> for Priority {
    fn from(priority: i32) -> Self {
        Self(priority)
    }
}

/// When a listener runs, and how long it lasts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    /// Its place in the order.
    pub priority: Priority,
    /// Whether it is spent by its first call.
    pub once: bool,
    /// Who made it, and answers for its faults.
    pub service: Option<Owner>,
    /// It ends when this does.
    pub session: Option<Owner>,
    /// It ends when this does, and hears no other scope's facts.
    pub scope: Option<ScopeId>,
}

impl Terms {
    /// The default terms, at another priority.
    pub fn at(priority: impl Into<Priority>) -> Self {
        Self { priority: priority.into(), ..Self::default() }
    }

    /// Whether a listener on these terms hears a fact that names `scope`.
    #[inline]
    pub fn hears(&self, scope: Option<ScopeId>) -> bool {
        self.scope.is_none() || scope.is_none() || self.scope == scope
    }

    pub(crate) fn owners(&self) -> impl Iterator<Item = Owner> {
        [self.service, self.session, self.scope.map(ScopeId::owner)].into_iter().flatten()
    }
}

/// The key to disconnect a listener or guard. Dropping it does not disconnect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Connection {
    pub(crate) key: DefaultKey,
    pub(crate) tag: u64,
}

/// What a wire listens to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum Role {
    /// One topic.
    Listener,
    /// A family of topics.
    Family,
    /// A hook.
    Guard,
    /// A Signal.
    Signal,
    /// A Sig name.
    Sig,
    /// Whatever is published remotely.
    Bridge,
    /// Each tick.
    Tick,
    /// The result of an async task.
    Task,
}

// A caller with no flag set takes the fast path.
pub(crate) const GONE: u8 = 1;
pub(crate) const ONCE: u8 = 2;
pub(crate) const MUTED: u8 = 4;
pub(crate) const RETIRED: u8 = 8;
pub(crate) const WATCHED: u8 = 16;
pub(crate) const METERED: u8 = 32;

/// Whose code is running, so that a fault can name it.
#[derive(Clone, Debug)]
pub struct Caller {
    pub(crate) service: Option<&'static str>,
    pub(crate) location: &'static Location<'static>,
    /// Counts up from 1 for listeners. Other callers have 0.
    pub(crate) age: u64,
    pub(crate) flags: Cell<u8>,
}

impl Caller {
    /// A caller that is not a listener, such as a lifecycle step or a timer.
    #[inline]
    pub fn new(service: Option<&'static str>, location: &'static Location<'static>) -> Self {
        Self { service, location, age: 0, flags: Cell::new(0) }
    }

    /// The name of its service.
    pub fn service(&self) -> Option<&'static str> {
        self.service
    }

    /// Where it was registered.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }

    pub(crate) fn has(&self, flag: u8) -> bool {
        self.flags.get() & flag != 0
    }

    pub(crate) fn mark(&self, flag: u8, on: bool) {
        self.flags.set(if on { self.flags.get() | flag } else { self.flags.get() & !flag });
    }
}

/// The running order: exact before family, then higher priority, then older.
pub(crate) type Rank = (bool, Reverse<Priority>, u64);

/// One listener or guard, as `wiring()` lists it.
#[derive(Debug)]
#[repr(C)]
pub struct Wire {
    pub(crate) caller: Caller,
    pub(crate) role: Role,
    pub(crate) pattern: Cow<'static, str>,
    pub(crate) terms: Terms,
    pub(crate) connection: Connection,
}

impl Wire {
    /// Its service and source location.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// What kind of thing it listens to.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The topic, family, hook, Signal or Sig name that it listens to.
    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// Its priority and owners.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// Its place in the order of connecting. Among equal priorities, the lower runs first.
    pub fn age(&self) -> u64 {
        self.caller.age
    }

    /// The key that disconnects it.
    pub fn connection(&self) -> Connection {
        self.connection
    }

    #[inline]
    pub(crate) fn rank(&self) -> Rank {
        (self.role == Role::Family, Reverse(self.terms.priority), self.caller.age)
    }
}
