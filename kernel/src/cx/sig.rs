//! Sig, for a service.

use super::listen::listener_of;
use crate::{Connection, Cx, Outcome, Priority, SigContext};

/// A bus with one fixed payload, for names that come from content files. Get it with [`Cx::sig`].
///
/// Its names are its own: any text will do, and Bus families do not hear them.
pub struct Sig<'a, S>(Cx<'a, S>);

impl<S: 'static> Cx<'_, S> {
    /// The kernel's [`Sig`].
    #[inline(always)]
    pub fn sig(&mut self) -> Sig<'_, S> {
        Sig(self.reborrow())
    }
}

impl<S: 'static> Sig<'_, S> {
    /// Listens to `name`.
    #[track_caller]
    pub fn on<R: Outcome>(
        &mut self,
        name: &str,
        listener: impl Fn(&mut Cx<'_, S>, &SigContext<'_>) -> R + 'static,
        priority: impl Into<Priority>,
    ) -> Connection {
        let mut cx = self.0.at_argument(priority.into());
        let terms = cx.terms();
        cx.turn.sig().on(name, listener_of!(cx, listener), terms)
    }

    /// Removes a listener. Returns false if it was already gone.
    pub fn off(&mut self, connection: Connection) -> bool {
        self.0.disconnect(connection)
    }

    /// Runs the listeners of a name, or of a [`SigContext`]. Eight fires may nest; the ninth is dropped and counted.
    #[inline(always)]
    pub fn fire<'c>(&mut self, context: impl Into<SigContext<'c>>) {
        self.0.turn.sig().fire(context);
    }

    /// Whether anybody listens to `name`.
    #[inline]
    pub fn has(&mut self, name: &str) -> bool {
        self.0.turn.sig().has(name)
    }

    /// How many fires were dropped for depth since the last [`clear`](Self::clear).
    pub fn dropped(&mut self) -> u64 {
        self.0.turn.sig().dropped()
    }

    /// Removes every service's Sig listeners and resets the count, for a new run.
    pub fn clear(&mut self) {
        self.0.turn.sig().clear();
    }
}
