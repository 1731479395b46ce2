//! Everything of a bus but its host. The methods are spread over this crate by job.

use std::cell::Cell;
use std::rc::Rc;

use anymap3::AnyMap;

use crate::context::Context;
use crate::fault::Faults;
use crate::marks::Marks;
use crate::observer::{Meter, Observer, Tap};
use crate::outbox::Backlog;
use crate::registry::Registry;
use crate::remote::Remote;
use crate::routes::Routes;
use crate::sig::{self, SigTable};

/// The caps that end a runaway.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// How deep publishes, asks, Signals and replays may nest. The default is 64.
    pub nesting: u8,
    /// How many facts one turn may post. The default is a million.
    pub posts_per_turn: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { nesting: 64, posts_per_turn: 1_000_000 }
    }
}

/// The wiring of a [`Bus`](crate::Bus). Nothing here runs a listener, so it can be borrowed beside the host.
pub struct Hub<H> {
    /// From this depth on, dispatch takes its slow path. One comparison covers the cap, onlookers and `destroyed`.
    pub(crate) slow_path_depth: u16,
    /// The same for a publish by name and for Sig, whose slow paths also count them for an inspector.
    pub(crate) slow_named_depth: u16,
    pub(crate) slow_sig_depth: u16,
    /// How many posts a turn may make on the fast path: its allowance, or none while they are to be shown.
    pub(crate) fast_posts: usize,
    /// Whether anyone is to be shown everything.
    pub(crate) is_watched: bool,
    /// Whether the end of the turn has anything to do.
    pub(crate) unsettled: bool,
    pub(crate) destroyed: bool,
    /// How many turns have ended.
    pub(crate) turns: Rc<Cell<u64>>,
    pub(crate) limits: Limits,
    pub(crate) observer: Option<Observer>,
    pub(crate) inspector: Option<Observer>,
    pub(crate) inspects_closely: bool,
    pub(crate) named_uses: u64,
    pub(crate) sig_uses: u64,
    pub(crate) context: Context,
    pub(crate) tap: Option<Tap>,
    pub(crate) meter: Option<Meter<H>>,
    pub(crate) routes: Routes<H>,
    pub(crate) registry: Registry<H>,
    pub(crate) backlog: Backlog<H>,
    pub(crate) faults: Faults,
    pub(crate) sig: SigTable<H>,
    pub(crate) remote: Remote<H>,
    pub(crate) marks: Marks,
    extensions: AnyMap,
}

impl<H: 'static> Hub<H> {
    pub(crate) fn new() -> Self {
        let limits = Limits::default();
        Self {
            slow_path_depth: limits.nesting.into(),
            slow_named_depth: limits.nesting.into(),
            slow_sig_depth: sig::MAX_DEPTH,
            fast_posts: limits.posts_per_turn,
            is_watched: false,
            unsettled: false,
            destroyed: false,
            turns: Rc::default(),
            limits,
            observer: None,
            inspector: None,
            inspects_closely: false,
            named_uses: 0,
            sig_uses: 0,
            context: Context::default(),
            tap: None,
            meter: None,
            routes: Routes::default(),
            registry: Registry::default(),
            backlog: Backlog::default(),
            faults: Faults::default(),
            sig: SigTable::default(),
            remote: Remote::default(),
            marks: Marks::default(),
            extensions: AnyMap::new(),
        }
    }

    /// Changes the caps.
    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        let is_slow = self.is_watched || self.tap.is_some() || self.destroyed;
        self.slow_path_depth = if is_slow { 0 } else { limits.nesting.into() };
        self.fast_posts = if self.is_watched { 0 } else { limits.posts_per_turn };
        let is_counted = self.inspector.is_some();
        self.slow_named_depth = if is_counted { 0 } else { self.slow_path_depth };
        self.slow_sig_depth = if is_counted || self.is_watched { 0 } else { sig::MAX_DEPTH };
    }

    /// Gives a function that tells the number of the running turn, for code that is not lent the turn itself.
    pub fn turn_counter(&self) -> impl Fn() -> u64 + use<H> {
        let turns = self.turns.clone();
        move || turns.get()
    }

    /// The session that a fact is about, if its type names one.
    pub fn session_of(&self, event: &crate::Event<'_>) -> Option<crate::Owner> {
        self.routes.session_of(event.topic(), event.payload()).flatten()
    }

    /// State of a layer built on the bus, such as Hooks, if it has been made.
    #[inline]
    pub fn extension<X: 'static>(&mut self) -> Option<&mut X> {
        self.extensions.get_mut()
    }

    /// State of a layer built on the bus, such as Hooks. It starts as its default.
    pub fn extension_or_default<X: Default + 'static>(&mut self) -> &mut X {
        self.extensions.entry().or_default()
    }
}
