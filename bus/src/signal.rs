//! An event that one object owns.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use crate::roster::Audience;
use crate::routes::TypedCall;
use crate::{Activity, Connection, Hub, Label, Outcome, Role, Roster, Subject, Terms, Turn};

/// "This object's thing happened": only those who can reach the object can listen.
///
/// Clones are the same Signal. When the last is dropped, its listeners are disconnected. Use it with one bus.
pub struct Signal<H, T>(Rc<Shared<H, T>>);

struct Shared<H, T> {
    name: Label<'static>,
    roster: RefCell<Roster<TypedCall<H, T>>>,
    /// Where to tell the bus that the Signal is gone.
    orphans: RefCell<Weak<RefCell<Vec<Connection>>>>,
}

impl<H, T> Drop for Shared<H, T> {
    fn drop(&mut self) {
        if let Some(orphans) = self.orphans.get_mut().upgrade() {
            orphans.borrow_mut().extend(self.roster.get_mut().members(Audience::All).map(|it| it.wire.connection));
        }
    }
}

impl<H, T> Signal<H, T> {
    /// A Signal with no listeners. The name is only for faults and `wiring()`.
    pub fn new(name: &'static str) -> Self {
        Self(Rc::new(Shared { name: Label(name), roster: RefCell::default(), orphans: RefCell::default() }))
    }

    /// Whether anybody listens.
    pub fn has_listeners(&self) -> bool {
        !self.0.roster.borrow().is_empty()
    }
}

impl<H, T> Default for Signal<H, T> {
    fn default() -> Self {
        Self::new(std::any::type_name::<T>())
    }
}

impl<H, T> Clone for Signal<H, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<H, T> std::fmt::Debug for Signal<H, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Signal").field(&self.0.name.0).finish()
    }
}

impl<H: 'static> Hub<H> {
    /// Listens to a Signal.
    #[track_caller]
    pub fn connect<T: 'static, R: Outcome>(
        &mut self,
        terms: Terms,
        signal: &Signal<H, T>,
        listener: impl Fn(&mut Turn<'_, H>, &T) -> R + 'static,
    ) -> Connection {
        let call = Rc::new(move |turn: Turn<'_, H>, value: &T| turn.handle(|turn| listener(turn, value)));
        signal.0.orphans.replace(Rc::downgrade(&self.registry.orphans));
        let weak = Rc::downgrade(&signal.0);
        self.register(
            terms,
            Subject::new(Role::Signal, signal.0.name.0),
            call.clone(),
            |_, wire| signal.0.roster.borrow_mut().add(wire, call),
            move |_, wire| {
                if let Some(signal) = weak.upgrade() {
                    signal.roster.borrow_mut().remove(wire);
                }
            },
        )
    }
}

impl<H: 'static> Turn<'_, H> {
    /// Runs the listeners of a Signal now.
    #[inline]
    pub fn emit<T>(&mut self, signal: &Signal<H, T>, value: &T) {
        let plan = signal.0.roster.borrow_mut().plan();
        if let Some(level) = self.enter(Activity::Emit, &signal.0.name) {
            self.call_each(level, plan.iter(), value);
        }
    }
}
