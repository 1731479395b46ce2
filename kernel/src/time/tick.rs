//! One tick, in five phases: Input, Timers, Update, Jobs and Output.

use std::rc::Rc;
use std::time::Duration;

use playkernel_bus::{Activity, Hub, Label, Plan, Roster, Subject};

use super::{Edge, Nanos, calendar, jobs, load, nanos, timers};
use crate::host::{Bus, Host, Phase, Turn};
use crate::replay::{StepKind, steps};
use crate::{Connection, Cx, Io, Kernel, Outcome, Role, Sight};

const LABEL: &str = "tick";

/// A handler with its service.
type Ticker = (u32, Rc<dyn Fn(Turn<'_>, &Tick)>);
pub(super) type Tickers = Roster<Ticker>;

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
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use playkernel::prelude::*;
    /// struct Cart {
    ///     x: f32,
    /// }
    /// impl Service for Cart {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.on_tick(|cart, _, tick| cart.x += 5.0 * tick.delta.as_secs_f32());
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Cart { x: 0.0 })?;
    /// game.advance(Duration::from_secs(2));
    /// assert_eq!(game.service::<Cart>().unwrap().x.round(), 10.0);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    pub fn on_tick<R: Outcome>(&mut self, method: impl Fn(&mut S, &mut Io<'_>, &Tick) -> R + 'static) -> Connection {
        self.each_tick(crate::cx::split!(method))
    }

    /// Calls a closure each tick, after the timers and before the jobs: by priority, then oldest first.
    #[track_caller]
    pub fn each_tick<R: Outcome>(&mut self, handler: impl Fn(&mut Cx<'_, S>, &Tick) -> R + 'static) -> Connection {
        add_handler(self, LABEL, handler, Hub::extension_or_default)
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
    /// Its phases are Input, Timers, Update, Jobs and Output. Each piece of work in them is a turn of its own.
    pub fn tick(&mut self, now: Duration) {
        #[cfg(feature = "runtime")]
        self.exit_if_signal_is_unnoticed();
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

/// Runs a tick in which no game time passes.
pub(crate) fn run_tick_in_place(bus: &mut Bus) {
    run_tick(bus, bus.host().schedule.now, Duration::ZERO);
}

pub(crate) fn run_tick(bus: &mut Bus, now: Nanos, delta: Duration) {
    if bus.host().phase != Phase::Running {
        return;
    }
    let schedule = &mut bus.host_mut().schedule;
    schedule.now = schedule.now.max(now);
    let tick = Tick { number: schedule.last_tick.number + 1, now: schedule.now(), delta };
    schedule.last_tick = tick;
    let start = schedule.read_real_time();

    steps::begin(bus, StepKind::Tick { delta });
    crate::outside::serve_all(bus);
    if bus.host().schedule.has_edges {
        Edge::Input.run(bus, &tick);
    }
    let schedule = &bus.host().schedule;
    if schedule.timers.earliest().is_some_and(|earliest| earliest <= schedule.now) {
        timers::run_due(bus);
    }
    if !bus.host().schedule.timers.calendar.is_empty() {
        calendar::run_due(bus);
    }
    if let Some(plan) = bus.hub().extension::<Tickers>().map(Roster::plan) {
        run_handlers(bus, &plan, &Label(LABEL), &tick);
    }
    let schedule = &bus.host().schedule;
    let deadline = start.saturating_add(schedule.load.budget);
    let behind = !schedule.jobs.is_empty() && jobs::run(bus, deadline);
    if bus.host().schedule.has_edges {
        Edge::Output.run(bus, &tick);
    }

    let length = bus.host_mut().schedule.load.pause() - start;
    bus.hub().show_rare(|| Sight::Ticked(Duration::from_nanos(length)));
    load::record_tick(bus, length, behind);
    crate::drain::end_if_due(bus.host());
    steps::end(bus);
}

/// Adds `handler` to the roster that `tickers` finds.
#[track_caller]
pub(super) fn add_handler<S: 'static, R: Outcome>(
    cx: &mut Cx<'_, S>,
    label: &'static str,
    handler: impl Fn(&mut Cx<'_, S>, &Tick) -> R + 'static,
    tickers: impl Fn(&mut Hub<Host>) -> &mut Tickers + Copy + 'static,
) -> Connection {
    let terms = cx.terms();
    let instance = cx.instance.clone();
    let service = instance.index;
    let call = Rc::new(move |turn: Turn<'_>, tick: &Tick| {
        turn.handle(|turn| handler(&mut Cx::new(turn.reborrow(), &instance), tick));
    });
    cx.turn.hub().register(
        terms,
        Subject::new(Role::Tick, label),
        call.clone(),
        |hub, wire| tickers(hub).add(wire, (service, call)),
        move |hub, wire| tickers(hub).remove(wire),
    )
}

#[inline(always)]
pub(super) fn run_handlers(bus: &mut Bus, plan: &Plan<Ticker>, label: &Label<'_>, tick: &Tick) {
    for handler in plan.iter() {
        let (service, call) = &handler.call;
        bus.host_mut().schedule.load.charge(Some(*service));
        bus.turn_of(handler.wire.caller(), label, |turn| {
            if let Some(mut level) = turn.enter(Activity::Tick, label) {
                _ = turn.call(&mut level, &handler.wire, |turn| call(turn, tick));
            }
        });
    }
}
