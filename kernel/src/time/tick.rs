//! One tick: outside work, timers, tick handlers, jobs.

use std::rc::Rc;
use std::time::Duration;

use playkernel_bus::{Activity, Roster};

use super::{Nanos, jobs, load, nanos, timers};
use crate::host::{Bus, Phase, Turn};
use crate::{Connection, Cx, Io, Kernel, Outcome, Role, Sight};

const LABEL: &str = "tick";

/// Each handler with its service.
pub(super) type Tickers = Roster<(u32, Rc<dyn Fn(Turn<'_>, &Tick)>)>;

/// What a tick handler is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tick {
    /// Counts from 1.
    pub number: u64,
    /// Game time since the boot.
    pub now: Duration,
    /// How much time to simulate: the fixed step, or under [`Kernel::tick`] the time since the last tick.
    pub delta: Duration,
}

impl<S: 'static> Cx<'_, S> {
    /// Calls a method each tick, after the timers and before the jobs: by priority, then oldest first.
    #[track_caller]
    pub fn on_tick<R: Outcome>(&mut self, method: impl Fn(&mut S, &mut Io<'_>, &Tick) -> R + 'static) -> Connection {
        self.each_tick(crate::cx::split!(method))
    }

    /// The same, with a closure.
    #[track_caller]
    pub fn each_tick<R: Outcome>(&mut self, handler: impl Fn(&mut Cx<'_, S>, &Tick) -> R + 'static) -> Connection {
        let (terms, seat, service) = (self.terms(), self.seat.clone(), self.seat.index);
        let call = Rc::new(move |turn: Turn<'_>, tick: &Tick| {
            turn.handle(|turn| handler(&mut Cx::new(turn.reborrow(), &seat), tick))
        });
        self.turn.hub().register(
            terms,
            (Role::Tick, LABEL.into()),
            call.clone(),
            |hub, wire| hub.extension_or_default::<Tickers>().add(wire, (service, call)),
            |hub, wire| hub.extension_or_default::<Tickers>().remove(wire),
        )
    }

    /// Game time since the boot. It stands still within a tick.
    pub fn now(&self) -> Duration {
        self.turn.host_ref().schedule.now()
    }
}

impl Io<'_> {
    /// Game time since the boot. It stands still within a tick.
    pub fn now(&self) -> Duration {
        self.out.schedule.now()
    }
}

impl Kernel {
    /// Runs one tick, for a host with its own frame. `now` is game time since the boot; it never goes back.
    ///
    /// The order is: work from other threads, timers, tick handlers, jobs. Each piece is a turn of its own.
    pub fn tick(&mut self, now: Duration) {
        #[cfg(feature = "runtime")]
        self.exit_if_signal_is_unheeded();
        let delta = now.saturating_sub(self.bus.host().schedule.last_tick.now);
        run_tick(&mut self.bus, nanos(now), delta);
        let schedule = &mut self.bus.host_mut().schedule;
        schedule.grid.pass(schedule.now);
    }

    /// Game time since the boot.
    pub fn now(&self) -> Duration {
        self.bus.host().schedule.now()
    }
}

pub(super) fn run_tick(bus: &mut Bus, now: Nanos, delta: Duration) {
    if bus.host().phase != Phase::Running {
        return;
    }
    let schedule = &mut bus.host_mut().schedule;
    schedule.now = schedule.now.max(now);
    let tick = Tick { number: schedule.last_tick.number + 1, now: schedule.now(), delta };
    schedule.last_tick = tick;
    let start = schedule.load.lap();

    crate::outside::serve(bus);
    let schedule = &bus.host().schedule;
    if schedule.timers.earliest().is_some_and(|earliest| earliest <= schedule.now) {
        timers::run_due(bus);
    }
    for handler in bus.hub().extension::<Tickers>().map(Roster::plan).iter().flat_map(|plan| plan.iter()) {
        let (service, call) = &handler.call;
        bus.host_mut().schedule.load.charge(Some(*service));
        bus.turn(|turn| {
            if let Some(mut level) = turn.enter(Activity::Tick, LABEL, None) {
                _ = turn.call(&mut level, &handler.wire, |turn| call(turn, &tick));
            }
        });
    }
    let schedule = &bus.host().schedule;
    let deadline = start.saturating_add(schedule.load.budget);
    let behind = !schedule.jobs.is_empty() && jobs::run(bus, deadline);

    let length = bus.host_mut().schedule.load.pause() - start;
    bus.hub().show(|| Sight::Ticked(Duration::from_nanos(length)));
    load::record_tick(bus, length, behind);
    crate::drain::end_if_due(bus.host());
}
