//! Work for later: once, or on a grid.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::panic::Location;
use std::time::Duration;

use playkernel_bus::{Label, Owner, OwnerMap};

use super::calendar::Calendar;
use super::pools::{Again, Pools, Work};
use super::wheel::{Item, Wheel};
use super::{Nanos, Timer, nanos};
use crate::cx::Bindings;
use crate::host::{Bus, Turn};
use crate::rooms::RoomIds;
use crate::service::{Author, as_service};
use crate::{Cx, FaultKind, Io, Out, Outcome, ScopeId, Topic};

pub(super) const LABEL: &str = "timer";

/// One run of a repeating timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Beat {
    /// Its place on the timer's grid. The tick that runs it may be later.
    pub due: Duration,
    /// How many runs before this one were skipped, because the timer fell more than `max_catch_up` behind.
    pub skipped: u64,
}

pub(super) struct Repeating<F> {
    /// Taken out while it runs.
    call: Option<F>,
    pub(super) period: u64,
    /// Whether `cx.once()` ends it with its first run.
    is_once: bool,
}

impl<F> Repeating<F> {
    pub(super) fn new(call: F, period: u64, is_once: bool) -> Self {
        Self { call: Some(call), period, is_once }
    }
}

pub(super) struct Timers {
    pub(super) pools: Pools,
    pub(super) calendar: Calendar,
    /// Cancelling leaves the item here, to be passed over or swept.
    wheel: Wheel<Timer>,
    /// The timers of each session and scope, and some that are over.
    bound: OwnerMap<Vec<Timer>>,
    due: Vec<Item<Timer>>,
    last_age: u64,
    limit: usize,
}

impl Timers {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            pools: Pools::default(),
            calendar: Calendar::default(),
            wheel: Wheel::new(),
            bound: OwnerMap::default(),
            due: Vec::new(),
            last_age: 0,
            limit,
        }
    }

    /// A time that is not after the first timer's.
    #[inline]
    pub(super) fn earliest(&self) -> Option<Nanos> {
        self.wheel.earliest().filter(|_| self.pools.len() > 0)
    }

    #[inline]
    fn schedule(&mut self, timer: Timer, due: Nanos) {
        if self.pools.is_outnumbered_by(self.wheel.len()) {
            self.wheel.retain(|timer| self.pools.holds(timer));
        }
        self.last_age += 1;
        self.wheel.insert(Item { due, age: self.last_age, key: timer });
    }

    fn bind(&mut self, owner: Owner, timer: Timer) {
        let Some(timers) = self.bound.get_mut(owner) else {
            self.bound.insert(owner, vec![timer]);
            return;
        };
        if timers.len() == timers.capacity() {
            timers.retain(|&timer| self.pools.holds(timer));
            timers.reserve(timers.len());
        }
        timers.push(timer);
    }
}

impl Out<'_> {
    /// Publishes `fact` in the first tick that is at least `delay` from now, unless its scope is a room that has ended.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use playkernel::prelude::*;
    /// # #[derive(Debug, serde::Serialize, Topic)]
    /// # #[topic("Combat.Hit")]
    /// # struct Hit(u32);
    /// # let mut game = TestKernel::boot(Kernel::builder())?;
    /// game.probe(|cx| cx.io().out.post_after(Duration::from_secs(3), Hit(7)));
    /// game.advance(Duration::from_secs(2));
    /// game.expect_none::<Hit>()?;
    /// game.advance(Duration::from_secs(2));
    /// game.expect(&Hit(7))?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    pub fn post_after<T: Topic>(&mut self, delay: Duration, fact: T) -> Timer {
        self.publish_after(delay, fact.scope(), move |turn| {
            turn.publish(&fact);
        })
    }

    /// Sets a timer that publishes `fact` after `delay`, and sends it to clients or other servers if it is marked for
    /// them. It is dropped if its scope is a room that has ended.
    #[track_caller]
    pub fn post_remote_after<T: Topic>(&mut self, delay: Duration, fact: T) -> Timer {
        self.publish_after(delay, fact.scope(), move |turn| turn.publish_remote(&fact))
    }

    #[track_caller]
    fn publish_after(
        &mut self,
        delay: Duration,
        scope: Option<ScopeId>,
        publish: impl FnOnce(&mut Turn<'_>) + 'static,
    ) -> Timer {
        let mut bindings = self.bindings.copied().unwrap_or_default();
        if let Some(scope) = scope
            && self.outbox.hub().extension_or_default::<RoomIds>().0.get(scope.owner()).is_some()
        {
            bindings.scope.get_or_insert(scope);
        }
        let timer = self.set_timer(delay, bindings, one_shot(publish));
        if let Some(tentative) = &mut self.tentative {
            tentative.timers.push(timer);
        }
        timer
    }

    /// Sets a timer of the kernel's own. `max_timers` never refuses it, so the caller must bound their number.
    #[track_caller]
    pub(crate) fn set_kernel_timer(&mut self, delay: Duration, work: impl FnOnce(&mut Io<'_>) + 'static) -> Timer {
        let work = one_shot(|turn| work(&mut Io::new(turn)));
        let timer = self.schedule.timers.pools.insert(work, Author { service: None, location: Location::caller() });
        let due = self.schedule.now.saturating_add(nanos(delay));
        self.schedule.timers.schedule(timer, due);
        timer
    }

    #[inline]
    pub(crate) fn cancel(&mut self, timer: Timer) -> bool {
        self.schedule.timers.pools.discard(timer, self.outbox.hub())
    }

    #[track_caller]
    #[inline(always)]
    fn set_timer<W: 'static>(&mut self, delay: Duration, bindings: Bindings, work: Work<W>) -> Timer {
        let Some(timer) = self.store(bindings, work) else { return Timer::default() };
        let due = self.schedule.now.saturating_add(nanos(delay));
        self.schedule.timers.schedule(timer, due);
        timer
    }

    /// Keeps a timer's closure, unless what it is bound to has ended or too many are set.
    #[track_caller]
    #[inline(always)]
    pub(super) fn store<W: 'static>(&mut self, bindings: Bindings, work: Work<W>) -> Option<Timer> {
        if !bindings.are_live(self.outbox.hub()) {
            return None;
        }
        let timers = &mut self.schedule.timers;
        if timers.pools.len() >= timers.limit {
            let message =
                format!("{} timers are set, so this one is refused; cancel some, or raise `max_timers`", timers.limit);
            self.outbox.fault(FaultKind::Overflow, LABEL, message);
            return None;
        }
        let timer = timers.pools.insert(work, Author { service: self.service, location: Location::caller() });
        if !bindings.is_empty() {
            for owner in bindings.owners() {
                timers.bind(owner, timer);
            }
        }
        Some(timer)
    }
}

impl Io<'_> {
    /// Cancels a timer, from this moment. Returns false if it has already run or been cancelled.
    #[inline]
    pub fn cancel(&mut self, timer: Timer) -> bool {
        self.out.cancel(timer)
    }
}

impl<S: 'static> Cx<'_, S> {
    /// Calls a method once, in the first tick that is at least `delay` from now.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use playkernel::prelude::*;
    /// struct Bomb {
    ///     has_gone_off: bool,
    /// }
    /// impl Service for Bomb {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.on_timeout(Duration::from_secs(3), |bomb, _| bomb.has_gone_off = true);
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Bomb { has_gone_off: false })?;
    /// game.advance(Duration::from_secs(4));
    /// assert!(game.service::<Bomb>().unwrap().has_gone_off);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    #[inline]
    pub fn on_timeout<R: Outcome>(
        &mut self,
        delay: Duration,
        method: impl FnOnce(&mut S, &mut Io<'_>) -> R + 'static,
    ) -> Timer {
        self.after(delay, |cx| {
            let (state, mut io) = cx.split_for_handler();
            method(state, &mut io)
        })
    }

    /// Calls a closure once, in the first tick that is at least `delay` from now.
    #[track_caller]
    #[inline]
    pub fn after<R: Outcome>(&mut self, delay: Duration, work: impl FnOnce(&mut Cx<'_, S>) -> R + 'static) -> Timer {
        self.refuse_priority("a timer");
        let work = one_shot(|turn| as_service(turn, |cx| work(cx).into_result()));
        let bindings = self.bindings;
        let (_, mut io) = self.split_for_handler();
        io.out.set_timer(delay, bindings, work)
    }

    /// Calls a method each `period` from now, on that grid however late each run is. A zero period means each tick.
    ///
    /// ```
    /// use std::time::Duration;
    /// use playkernel::prelude::*;
    ///
    /// struct Hero {
    ///     mana: u32,
    /// }
    /// impl Hero {
    ///     fn regain_mana(&mut self, _: &mut Io, _: &Beat) {
    ///         self.mana += 5;
    ///     }
    /// }
    /// impl Service for Hero {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.on_interval(Duration::from_secs(1), Self::regain_mana);
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Hero { mana: 0 })?;
    /// game.advance(Duration::from_secs(3));
    /// assert_eq!(game.service::<Hero>().unwrap().mana, 15);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    pub fn on_interval<R: Outcome>(
        &mut self,
        period: Duration,
        mut method: impl FnMut(&mut S, &mut Io<'_>, &Beat) -> R + 'static,
    ) -> Timer {
        self.every(period, crate::cx::split!(method))
    }

    /// Calls a closure each `period` from now, on that grid however late each run is. A zero period means each tick.
    #[track_caller]
    pub fn every<R: Outcome>(
        &mut self,
        period: Duration,
        mut work: impl FnMut(&mut Cx<'_, S>, &Beat) -> R + 'static,
    ) -> Timer {
        self.refuse_priority("a timer");
        let call = move |turn: &mut Turn<'_>, beat: &Beat| as_service(turn, |cx| work(cx, beat).into_result());
        let work = on_grid(Repeating::new(call, nanos(period), self.is_once()));
        let bindings = self.bindings;
        self.io().out.set_timer(period, bindings, work)
    }

    /// Cancels a timer, from this moment. Returns false if it has already run or been cancelled.
    #[inline]
    pub fn cancel(&mut self, timer: Timer) -> bool {
        self.io().cancel(timer)
    }
}

#[inline(always)]
fn one_shot<F: FnOnce(&mut Turn<'_>) + 'static>(closure: F) -> Work<F> {
    let run = |bus: &mut Bus, timer: Timer, _| {
        let pools = &mut bus.host_mut().schedule.timers.pools;
        let call = pools.take::<F>(timer)?;
        pools.author(timer).run(bus, &Label(LABEL), call);
        None
    };
    Work { closure, run }
}

fn on_grid<F: FnMut(&mut Turn<'_>, &Beat) + 'static>(closure: Repeating<F>) -> Work<Repeating<F>> {
    let run = |bus: &mut Bus, timer: Timer, first_due: Nanos| {
        let schedule = &mut bus.host_mut().schedule;
        let period = schedule.timers.pools.get_mut::<Repeating<F>>(timer)?.period;
        let late_runs = (schedule.now - first_due).checked_div(period).unwrap_or(0);
        let skipped = late_runs.saturating_sub(schedule.grid.max_catch_up - 1);
        let due = if period == 0 { schedule.now } else { first_due + skipped * period };
        if !run_repeating::<F, _>(bus, timer, &Beat { due: Duration::from_nanos(due), skipped }) {
            return None;
        }
        if period == 0 { Some(Again::NextTick) } else { due.checked_add(period).map(Again::At) }
    };
    Work { closure, run }
}

/// Runs a repeating timer once. Returns whether it goes on.
#[inline(always)]
pub(super) fn run_repeating<F: FnMut(&mut Turn<'_>, &A) + 'static, A>(
    bus: &mut Bus,
    timer: Timer,
    argument: &A,
) -> bool {
    let pools = &mut bus.host_mut().schedule.timers.pools;
    let Some(repeating) = pools.get_mut::<Repeating<F>>(timer) else { return false };
    let Some(mut call) = repeating.call.take() else { return false };
    if repeating.is_once {
        pools.take::<Repeating<F>>(timer);
    }
    pools.author(timer).run(bus, &Label(LABEL), |turn| call(turn, argument));

    let Some(repeating) = bus.host_mut().schedule.timers.pools.get_mut::<Repeating<F>>(timer) else {
        bus.turn(|turn| turn.hub().discard(call, None, LABEL));
        return false;
    };
    repeating.call = Some(call);
    true
}

/// Runs the timers that are due, earliest first and then oldest first. Any that they set wait for the next tick.
#[inline(never)]
pub(super) fn run_due(bus: &mut Bus) {
    let schedule = &mut bus.host_mut().schedule;
    let now = schedule.now;
    let timers = &mut schedule.timers;
    let mut due = std::mem::take(&mut timers.due);
    timers.wheel.take_due(now, &mut due);
    // Looking at them all first also brings their slots into the cache together.
    due.retain(|item| timers.pools.holds(item.key));

    let mut items = due.drain(..).peekable();
    let mut catching_up = BinaryHeap::new();
    loop {
        let is_first = |item: &Item<Timer>| catching_up.peek().is_none_or(|Reverse(other)| item < other);
        let item = if let Some(item) = items.next_if(is_first) {
            item
        } else if let Some(Reverse(item)) = catching_up.pop() {
            item
        } else {
            break;
        };
        let run = bus.host().schedule.timers.pools.runner(item.key);
        match run(bus, item.key, item.due) {
            None => {}
            Some(Again::At(due)) if due <= now => catching_up.push(Reverse(Item { due, ..item })),
            Some(Again::At(due)) => bus.host_mut().schedule.timers.wheel.insert(Item { due, ..item }),
            Some(Again::NextTick) => bus.host_mut().schedule.timers.wheel.insert(Item { due: now, ..item }),
        }
    }
    drop(items);
    bus.host_mut().schedule.timers.due = due;
}

/// Cancels the timers of a session or scope that is ending.
pub(crate) fn cancel_bound_timers(turn: &mut Turn<'_>, owner: Owner) {
    let timers = turn.host().schedule.timers.bound.remove(owner).unwrap_or_default();
    for timer in timers {
        Io::new(turn).cancel(timer);
    }
}

pub(super) fn discard_all(turn: &mut Turn<'_>) {
    for timer in turn.host().schedule.timers.pools.all() {
        Io::new(turn).cancel(timer);
    }
}
