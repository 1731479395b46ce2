//! What a service is given in its lifecycle steps and closure handlers.

mod act;
mod inspect;
mod listen;
mod modifiers;
mod sig;

use std::ops::{Deref, DerefMut};
use std::rc::Rc;

pub use inspect::ServiceInfo;
pub(crate) use listen::split;
pub use modifiers::Binding;
pub(crate) use modifiers::Bindings;
pub use sig::Sig;

use crate::host::Turn;
use crate::service::{Author, Instance};
use crate::{Io, Priority, Service};

/// A service's view of the kernel. It derefs to the service's own state.
///
/// Every verb takes `&mut self`, so no borrow of the state can live across a publish. That is why a service can be
/// re-entered safely.
pub struct Cx<'a, S> {
    pub(crate) turn: Turn<'a>,
    pub(crate) instance: &'a Rc<Instance<S>>,
    priority: Priority,
    once: bool,
    pub(crate) bindings: Bindings,
}

/// Why a service could not use another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NeedError {
    /// It did not declare the need.
    #[error("`{service}` uses `{needs}` without saying so; add `needs.service::<{needs}>()` to its `needs`")]
    Undeclared {
        /// The service that asked.
        service: &'static str,
        /// The one that it asked for.
        needs: &'static str,
    },
    /// The other service has stopped, or a stand-in took its place.
    #[error("`{needs}` is not running: it has stopped, or a test has a stand-in for it; add it to the test's builder")]
    NotRunning {
        /// The one that was asked for.
        needs: &'static str,
    },
}

impl<'a, S: 'static> Cx<'a, S> {
    #[inline(always)]
    pub(crate) fn new(turn: Turn<'a>, instance: &'a Rc<Instance<S>>) -> Self {
        Self { turn, instance, priority: Priority::default(), once: false, bindings: Bindings::default() }
    }

    /// The service's own state and an [`Io`] together, as a method handler has them.
    #[inline(always)]
    pub fn split(&mut self) -> (&mut S, Io<'_>) {
        let (key, io) = Io::with_key(&mut self.turn, Some(self.instance.index), Some(&self.bindings));
        (key.rw(&self.instance.state), io)
    }

    /// A handler's own `Cx` has no modifiers, so this spares it the cost of passing them on.
    #[inline(always)]
    pub(crate) fn split_for_handler(&mut self) -> (&mut S, Io<'_>) {
        let (key, io) = Io::with_key(&mut self.turn, Some(self.instance.index), None);
        (key.rw(&self.instance.state), io)
    }

    /// An [`Io`], for the verbs that method handlers use, such as those of rooms.
    #[inline(always)]
    pub fn io(&mut self) -> Io<'_> {
        Io::with_key(&mut self.turn, Some(self.instance.index), Some(&self.bindings)).1
    }

    /// Runs `work` as a service that this one [`needs`](Service::needs). Infrastructure builds its verbs on this.
    ///
    /// `work` gets a `Cx` with no modifiers.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # struct Ledger {
    /// #     entries: u32,
    /// # }
    /// # impl Service for Ledger {
    /// #     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    /// #         let _ = cx;
    /// #         Ok(())
    /// #     }
    /// # }
    /// struct Shop;
    /// impl Service for Shop {
    ///     fn needs(needs: &mut Needs) {
    ///         needs.service::<Ledger>();
    ///     }
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.with(|ledger: &mut Cx<Ledger>| ledger.entries += 1)?;
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let game = TestKernel::boot(Kernel::builder().service(Shop).service(Ledger { entries: 0 }))?;
    /// assert_eq!(game.service::<Ledger>().unwrap().entries, 1);
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// This service did not declare the need, or the other one is not running.
    pub fn with<N: Service, R>(&mut self, work: impl FnOnce(&mut Cx<'_, N>) -> R) -> Result<R, NeedError> {
        let host = self.turn.host();
        let own = &host.services[self.instance.index as usize];
        let wanted = std::any::TypeId::of::<N>();
        if own.identity.type_id != wanted && !own.needs.iter().any(|need| need.type_id == wanted) {
            return Err(NeedError::Undeclared { service: own.identity.name, needs: N::name() });
        }
        let instance = host
            .instance::<N>()
            .filter(|instance| host.services[instance.index as usize].running || instance.index == self.instance.index);
        let instance = instance.cloned().ok_or_else(|| NeedError::NotRunning { needs: N::name() })?;
        Ok(work(&mut Cx::new(self.turn.reborrow(), &instance)))
    }

    #[inline(always)]
    fn reborrow(&mut self) -> Cx<'_, S> {
        let Self { instance, priority, once, bindings, .. } = *self;
        Cx { turn: self.turn.reborrow(), instance, priority, once, bindings }
    }

    #[track_caller]
    #[inline(always)]
    pub(crate) fn author(&self) -> Author {
        Author { service: Some(self.instance.index), location: std::panic::Location::caller() }
    }
}

impl<S: 'static> Deref for Cx<'_, S> {
    type Target = S;

    #[inline(always)]
    fn deref(&self) -> &S {
        self.turn.host_ref().key.ro(&self.instance.state)
    }
}

impl<S: 'static> DerefMut for Cx<'_, S> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut S {
        self.turn.host().key.rw(&self.instance.state)
    }
}
