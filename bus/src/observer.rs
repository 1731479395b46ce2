//! One optional onlooker, for inspectors and tests.

use std::fmt::Debug;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::wire::{METERED, WATCHED};
use crate::{Caller, Denied, Fault, FaultKind, Hub, Mismatch, Owner, Payload, Wire, catch};

pub(crate) type Observer = Box<dyn FnMut(&Sight<'_>)>;

/// Is shown the name and the value of each fact, just before its listeners run.
pub type Tap = Box<dyn FnMut(&str, &dyn Payload)>;

/// Two functions that are called around each listener, so that the host can time it.
pub struct Meter<H> {
    /// Called before a listener runs.
    pub started: fn(&mut H, &Wire),
    /// Called once it has returned or panicked.
    pub finished: fn(&mut H),
}

/// An item of an inlet, as the observer sees it. It serializes as the item does.
#[derive(Clone, Copy)]
pub struct InletItem<'a>(&'a dyn erased_serde::Serialize);

impl<'a> InletItem<'a> {
    /// Hides the type of `item`.
    pub fn new(item: &'a impl Serialize) -> Self {
        Self(item)
    }
}

impl Serialize for InletItem<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        erased_serde::serialize(self.0, serializer)
    }
}

impl Debug for InletItem<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("InletItem").finish_non_exhaustive()
    }
}

/// A way of running listeners.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// A fact is published.
    Publish,
    /// A fact is handed to the net bridges.
    Remote,
    /// A hook is asked.
    Ask,
    /// A milestone is replayed to a late listener.
    Replay,
    /// A Signal is emitted.
    Emit,
    /// A Sig name is fired.
    Fire,
    /// A tick handler is run.
    Tick,
}

/// One thing that the observer sees.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Sight<'a> {
    /// Listeners are about to run, if there are any.
    Began {
        /// How they were reached.
        activity: Activity,
        /// The topic, hook, Signal or Sig name.
        topic: &'a str,
        /// The fact, when there is one.
        payload: Option<&'a dyn Payload>,
        /// Whose code did this, or `None` at the top of a turn.
        by: Option<&'a Caller>,
        /// Whether the name was made at run time, so that there may be any number of them.
        is_named: bool,
        /// The session that the fact says it is about.
        session: Option<Owner>,
    },
    /// What the hook that has just begun chooses to show of itself.
    Request {
        /// The request, before any guard has changed it.
        request: Option<&'a dyn Debug>,
        /// The session that it is about.
        session: Option<Owner>,
    },
    /// A listener or guard is called.
    HandlerStarted(&'a Wire),
    /// It has returned or panicked.
    HandlerFinished(&'a Wire),
    /// A service's code is called, and is not a listener: a timer, a job, a task's result or a lifecycle step.
    WorkStarted {
        /// What kind of work.
        label: &'a str,
        /// Whose.
        by: &'a Caller,
    },
    /// It has returned or panicked.
    WorkFinished,
    /// All that was posted has been heard. What comes next has another cause.
    Settled,
    /// A tick is over, and took this long.
    Ticked(Duration),
    /// A hook was answered.
    Verdict {
        /// The hook's name.
        hook: &'static str,
        /// The refusal, or `None` if it was allowed.
        denied: Option<&'a Denied>,
    },
    /// A guard has refused a hook, or has failed. The verdict follows.
    Vetoed {
        /// The guard.
        by: &'a Caller,
    },
    /// A fact was queued for the end of the turn.
    Posted {
        /// Its name.
        topic: &'static str,
        /// Whose code posted it.
        by: Option<&'a Caller>,
    },
    /// An item came from outside. Its turn begins next.
    Arrived {
        /// The name of its inlet.
        inlet: &'static str,
        /// What came.
        item: InletItem<'a>,
    },
    /// A handler that is not a guard ended with a refusal. This is no fault, and stops nothing else.
    Refused {
        /// What it was handling: a topic, or a kind of work such as `timer`.
        topic: &'a str,
        /// Whose handler it was.
        by: Option<&'a Caller>,
        /// The refusal. It names a hook if it was passed on from an `ask`, and none if it is the handler's own `deny`.
        denied: &'a Denied,
    },
    /// A fact was sent in a way that does not match the net bridges' marks. This comes once for each name.
    Mismatch {
        /// The fact's name.
        topic: &'a str,
        /// What was wrong. It prints with the mend.
        mismatch: Mismatch,
        /// Whose code published it, or `None` if it was posted or came at the top of a turn.
        by: Option<&'a Caller>,
    },
    /// A fault happened. The observer sees every repeat.
    Fault(&'a Fault),
}

impl<H: 'static> Hub<H> {
    /// Sets the observer, in place of any other. One that panics is removed, with a fault.
    pub fn observe(&mut self, observer: impl FnMut(&Sight<'_>) + 'static) {
        self.set_observer(Some(Box::new(observer)));
    }

    /// Adds to the observer that is there, so that both see everything.
    pub fn also_observe(&mut self, mut observer: impl FnMut(&Sight<'_>) + 'static) {
        match self.observer.take() {
            Some(mut first) => self.observe(move |sight| {
                first(sight);
                observer(sight);
            }),
            None => self.observe(observer),
        }
    }

    /// Removes the observer.
    pub fn stop_observing(&mut self) {
        self.set_observer(None);
    }

    /// Sets or removes the tap. Unlike the observer, it leaves listeners on their fast path.
    pub fn set_tap(&mut self, tap: Option<Tap>) {
        self.tap = tap;
        self.set_limits(self.limits);
    }

    /// Sets or removes the meter, between turns. While there is one, every listener takes the slow path.
    pub fn set_meter(&mut self, meter: Option<Meter<H>>) {
        if meter.is_some() != self.meter.is_some() {
            for wire in self.registry.wires() {
                wire.caller.mark(METERED, meter.is_some());
            }
        }
        self.meter = meter;
    }

    /// Sets a second onlooker, which leaves dispatch on its fast path.
    ///
    /// It is shown faults, refusals, mismatches and the length of each tick. It is shown the rest only while
    /// [`inspect_closely`](Self::inspect_closely) is on, or there is an observer.
    pub fn set_inspector(&mut self, inspector: impl FnMut(&Sight<'_>) + 'static) {
        self.inspector = Some(Box::new(inspector));
        self.rewatch();
    }

    /// Says whether the inspector is to be shown everything.
    pub fn inspect_closely(&mut self, is_on: bool) {
        if self.inspects_closely != is_on {
            self.inspects_closely = is_on;
            self.rewatch();
        }
    }

    /// How often each type of fact has been published, by its name. These are counted whether or not anyone looks.
    pub fn typed_uses(&self) -> Vec<(&'static str, u64)> {
        self.routes.uses()
    }

    /// How many facts have been published by name, and how many Sig names fired, since the inspector was set.
    pub fn named_uses(&self) -> (u64, u64) {
        (self.named_uses, self.sig_uses)
    }

    /// Shows something to the observer, if there is one.
    #[inline(always)]
    pub fn show<'a>(&mut self, sight: impl FnOnce() -> Sight<'a>) {
        if self.is_watched {
            std::hint::cold_path();
            self.show_now(&sight());
        }
    }

    /// Shows something that comes seldom, and so is shown to the inspector at all times.
    #[inline(always)]
    pub fn show_rare<'a>(&mut self, sight: impl FnOnce() -> Sight<'a>) {
        if self.is_watched || self.inspector.is_some() {
            std::hint::cold_path();
            self.show_now(&sight());
        }
    }

    #[cold]
    fn show_now(&mut self, sight: &Sight<'_>) {
        // So that the turn ends with `Settled`.
        self.unsettled |= self.is_watched && !matches!(sight, Sight::Settled | Sight::Ticked(_));
        if let Some((removed, panic)) = call(&mut self.observer, sight) {
            self.dismiss(removed, &panic);
        }
        if let Some((removed, panic)) = call(&mut self.inspector, sight) {
            self.dismiss(removed, &panic);
        }
    }

    #[cold]
    fn dismiss(&mut self, removed: Observer, panic: &str) {
        self.rewatch();
        self.discard(removed, None, "");
        self.raise(Fault::new(FaultKind::Panic, None, "", format!("the observer {panic}; it was removed")));
    }

    fn set_observer(&mut self, observer: Option<Observer>) {
        let old = std::mem::replace(&mut self.observer, observer);
        self.rewatch();
        self.discard(old, None, "");
    }

    fn rewatch(&mut self) {
        self.is_watched = self.observer.is_some() || (self.inspector.is_some() && self.inspects_closely);
        for wire in self.registry.wires() {
            wire.caller.mark(WATCHED, self.is_watched);
        }
        self.set_limits(self.limits);
    }
}

/// Calls an onlooker. If it panics, it is taken out, and given with the message.
#[inline]
fn call(slot: &mut Option<Observer>, sight: &Sight<'_>) -> Option<(Observer, String)> {
    let observer = slot.as_mut()?;
    let panic = catch(|| observer(sight)).err()?;
    Some((slot.take()?, panic))
}
