//! What an inspector needs, so that it can be attached to a production server and leave dispatch as fast as it was.

use std::time::Duration;

use crate::rooms::Seat;
use crate::{Cx, ScopeId, Sight};

/// What a kernel has done since its boot, from [`Inspection::totals`]. The lists are in no order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Totals {
    /// How often each type of fact has been published.
    pub facts: Vec<(&'static str, u64)>,
    /// How often each hook has been asked.
    pub asks: Vec<(&'static str, u64)>,
    /// How many facts have been published under names made at run time, since [`Inspection::inspect`].
    pub named_facts: u64,
    /// How many Sig names have been fired, since [`Inspection::inspect`].
    pub sig_fires: u64,
    /// The time of the turns that each service has begun.
    pub service_times: Vec<(&'static str, Duration)>,
}

/// A room of any kind, from [`Inspection::room_info`].
#[derive(Debug)]
#[non_exhaustive]
pub struct RoomInfo<'a> {
    /// The name of its kind.
    pub kind: &'static str,
    /// How many seats the room has.
    pub seat_limit: usize,
    /// Those that are taken or reserved, by number.
    pub seats: Vec<&'a Seat>,
}

/// An inspector's verbs on [`Cx`].
pub trait Inspection {
    /// Sets an onlooker that is shown faults, refusals, mismatches and the length of each tick, and slows no dispatch.
    ///
    /// It is shown all that an observer is while [`inspect_closely`](Self::inspect_closely) is on, or there is an
    /// observer. A kernel has one, apart from its observer.
    fn inspect(&mut self, onlooker: impl FnMut(&Sight<'_>) + 'static);

    /// Says whether the onlooker of [`inspect`](Self::inspect) is shown everything, which takes dispatch off its fast
    /// path.
    fn inspect_closely(&mut self, is_on: bool);

    /// The counts that the kernel keeps whether or not anyone looks.
    fn totals(&mut self) -> Totals;

    /// The kind and the seats of a scope, if it is a room.
    fn room_info(&self, scope: ScopeId) -> Option<RoomInfo<'_>>;
}

impl<S: 'static> Inspection for Cx<'_, S> {
    fn inspect(&mut self, onlooker: impl FnMut(&Sight<'_>) + 'static) {
        self.refuse_modifiers("the inspector");
        self.turn.hub().set_inspector(onlooker);
    }

    fn inspect_closely(&mut self, is_on: bool) {
        self.turn.hub().inspect_closely(is_on);
    }

    fn totals(&mut self) -> Totals {
        let (named_facts, sig_fires) = self.turn.hub().named_uses();
        Totals {
            facts: self.turn.hub().typed_uses(),
            asks: playkernel_hooks::uses(self.turn.hub()),
            named_facts,
            sig_fires,
            service_times: crate::time::service_times(self.turn.host()),
        }
    }

    fn room_info(&self, scope: ScopeId) -> Option<RoomInfo<'_>> {
        self.turn.host_ref().scopes.rooms.describe(scope)
    }
}
