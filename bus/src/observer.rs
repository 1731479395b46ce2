//! One optional onlooker, for inspectors and tests.

use crate::wire::WATCHED;
use crate::{Caller, Denied, Fault, FaultKind, Hub, Payload, Wire, catch};

pub(crate) type Observer = Box<dyn FnMut(&Sight<'_>)>;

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
    },
    /// A listener or guard is called.
    HandlerStarted(&'a Wire),
    /// It has returned or panicked.
    HandlerFinished(&'a Wire),
    /// A hook was answered.
    Verdict {
        /// The hook's name.
        hook: &'static str,
        /// The refusal, or `None` if it was allowed.
        denied: Option<&'a Denied>,
    },
    /// A fact was queued for the end of the turn.
    Posted {
        /// Its name.
        topic: &'static str,
        /// Whose code posted it.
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

    /// Removes the observer.
    pub fn stop_observing(&mut self) {
        self.set_observer(None);
    }

    /// Shows something to the observer, if there is one.
    #[inline(always)]
    pub fn show<'a>(&mut self, sight: impl FnOnce() -> Sight<'a>) {
        if self.observer.is_some() {
            std::hint::cold_path();
            self.show_now(&sight());
        }
    }

    #[cold]
    fn show_now(&mut self, sight: &Sight<'_>) {
        if let Some(observer) = &mut self.observer
            && let Err(panic) = catch(|| observer(sight))
        {
            self.stop_observing();
            self.raise(Fault::new(FaultKind::Panic, None, "", format!("the observer {panic}; it was removed")));
        }
    }

    fn set_observer(&mut self, observer: Option<Observer>) {
        self.registry.wires().for_each(|wire| wire.caller.mark(WATCHED, observer.is_some()));
        let old = std::mem::replace(&mut self.observer, observer);
        self.set_limits(self.limits);
        self.discard(old, None, "");
    }
}
