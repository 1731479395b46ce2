//! What the kernel keeps inside its bus, for handlers to borrow.

use std::rc::Rc;

use anymap3::AnyMap;
use playkernel_bus::{Denied, Refusal};
use playkernel_hooks::Hook;
use playkernel_milestones::Milestones;
use qcell::QCellOwner;

use crate::drain::Drain;
use crate::outside::Outside;
use crate::replay::Tape;
use crate::service::Slot;
use crate::time::Schedule;
use crate::{Config, Dice, Limit, Monitor, Scopes, SessionId, Sessions};

pub(crate) type Bus = playkernel_bus::Bus<Host>;
pub(crate) type Turn<'a> = playkernel_bus::Turn<'a, Host>;
pub(crate) type Outbox<'a> = playkernel_bus::Outbox<'a, Host>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Also where a failed boot stays while it is undone.
    #[default]
    Booting,
    Running,
    Closing,
    Stopped,
}

/// The kernel's own state.
pub struct Host {
    /// The key to every service's state. Holding it mutably is what keeps two borrows from overlapping.
    pub(crate) key: QCellOwner,
    pub(crate) phase: Phase,
    /// In boot order.
    pub(crate) services: Vec<Slot>,
    /// Each service's instance, by its type.
    pub(crate) instances: AnyMap,
    pub(crate) sessions: Sessions,
    pub(crate) scopes: Scopes,
    pub(crate) seed: u64,
    pub(crate) dice: Dice,
    pub(crate) schedule: Schedule,
    pub(crate) outside: Outside,
    /// Each section of the settings, by its type.
    pub(crate) sections: AnyMap,
    pub(crate) config: Rc<Config>,
    pub(crate) monitor: Monitor,
    pub(crate) limits: KernelLimits,
    pub(crate) drain: Drain,
    pub(crate) tape: Tape,
}

/// What the kernel's own limits have turned away.
pub(crate) struct KernelLimits {
    pub(crate) sessions: Limit,
    pub(crate) jobs: Limit,
    #[cfg(feature = "runtime")]
    pub(crate) tasks: Limit,
}

impl KernelLimits {
    pub(crate) fn new(monitor: &Monitor) -> Self {
        Self {
            sessions: monitor.limit("max_sessions", "add servers, or raise `max_sessions` in the `kernel` section"),
            jobs: monitor.limit("max_jobs", "queue fewer jobs, or raise `max_jobs` in the `kernel` section"),
            #[cfg(feature = "runtime")]
            tasks: monitor.limit("max_tasks", "start fewer tasks, or raise `max_tasks` in the `kernel` section"),
        }
    }
}

impl Host {
    pub(crate) fn enter_phase(&mut self, phase: Phase) {
        self.phase = phase;
        self.scopes.is_closed = matches!(phase, Phase::Closing | Phase::Stopped);
        self.monitor.show_phase(phase);
    }
}

impl AsMut<Milestones> for Host {
    fn as_mut(&mut self) -> &mut Milestones {
        &mut self.sessions.milestones
    }
}

#[inline(always)]
pub(crate) fn ask<K: Hook>(turn: &mut Turn<'_>, request: K) -> Result<K, Denied> {
    if turn.host().phase == Phase::Running || turn.host().phase == Phase::Closing {
        return playkernel_hooks::ask(turn, request);
    }
    std::hint::cold_path();
    let reason = match turn.host().phase {
        Phase::Booting => "guards may be missing until every service has started; ask on `Kernel.ServiceRegistered`",
        _ => "the kernel has stopped",
    };
    Err(playkernel_hooks::refuse(turn.reborrow(), request, Denied::new(Refusal::NotRunning, reason)))
}

/// Asks the guards that hear `sender`, in all of its scopes.
#[inline]
pub(crate) fn ask_from<K: Hook>(turn: &mut Turn<'_>, sender: SessionId, request: K) -> Result<K, Denied> {
    let (host, mut outbox) = turn.split();
    if !matches!(host.phase, Phase::Running | Phase::Closing) {
        // That refuses, and says why.
        return ask(turn, request);
    }
    let guards = playkernel_hooks::select(outbox.hub(), sender.owner(), host.scopes.memberships(sender));
    playkernel_hooks::ask_selected(turn, &guards, request)
}

/// Ends the listeners, guards, timers, jobs and tasks of a session or scope.
pub(crate) fn end_owner(turn: &mut Turn<'_>, owner: playkernel_bus::Owner) {
    turn.hub().end_owner(owner);
    crate::time::cancel_bound_timers(turn, owner);
}
