//! Who used the time, and whether the server is keeping up.

use std::cmp::Reverse;
use std::time::Duration;

use playkernel_bus::{Meter, Wire, log};
use serde::Serialize;

use super::stopwatch::Stopwatch;
use super::{Nanos, nanos};
use crate::Topic;
use crate::config::Config;
use crate::host::{Bus, Host};
use crate::replay::LoadChange;

const WINDOW: Nanos = 1_000_000_000;
/// How many windows running it takes to become overloaded, and to recover.
const WINDOWS_TO_CHANGE: u32 = 3;
/// What time spent on calls through a handle is listed under.
const OUTSIDE: &str = "(handle)";

/// The budget was missed in three one-second windows running. It is not published again until after [`Recovered`].
#[derive(Debug, Serialize, Topic)]
#[topic("Kernel.Overload")]
#[non_exhaustive]
pub struct Overload {
    /// What one tick may take.
    pub budget: Duration,
    /// The longest tick of the last window.
    pub longest_tick: Duration,
    /// Who used the last window's time, most first. A turn counts against the service that began it, except that
    /// input, such as an intent, counts against each service that handles it.
    pub services: Vec<(&'static str, Duration)>,
}

/// After an [`Overload`], the budget was kept in three windows running.
#[derive(Debug, Serialize, Topic)]
#[topic("Kernel.Recovered")]
#[non_exhaustive]
pub struct Recovered {
    /// How long ago the overload was published.
    pub after: Duration,
}

#[derive(Default)]
struct Window {
    start: Nanos,
    ticks: u64,
    missed: u64,
    busy: Nanos,
    longest: Nanos,
}

pub(crate) struct Load {
    stopwatch: Stopwatch,
    pub(super) budget: Nanos,
    last_lap: Nanos,
    /// Whose time is running.
    account: Option<usize>,
    /// This window's time by service. The last place is for work from outside.
    used: Vec<Nanos>,
    /// The same, in all the windows before this one.
    used_before: Vec<Nanos>,
    /// While an inlet is served and listeners are metered: the accounts that the running listeners interrupted.
    interrupted: Vec<Option<usize>>,
    is_in_inlet: bool,
    window: Window,
    streak: u32,
    overloaded_since: Option<Nanos>,
}

impl Load {
    pub(super) fn new(config: &Config, services: usize, stopwatch: Stopwatch) -> Self {
        Self {
            stopwatch,
            budget: nanos(config.budget()),
            last_lap: 0,
            account: None,
            used: vec![0; services + 1],
            used_before: vec![0; services + 1],
            interrupted: Vec::new(),
            is_in_inlet: false,
            window: Window::default(),
            streak: 0,
            overloaded_since: None,
        }
    }

    #[inline]
    pub(super) fn read(&self) -> Nanos {
        self.stopwatch.read()
    }

    /// Reads the stopwatch, and closes the running account.
    #[inline]
    pub(crate) fn lap(&mut self) -> Nanos {
        let now = self.read();
        if let Some(account) = self.account.take() {
            self.used[account] += now - self.last_lap;
        }
        self.last_lap = now;
        now
    }

    /// Counts the time from now on against a service. It reads no clock while the service stays the same.
    #[inline]
    pub(crate) fn charge(&mut self, service: Option<u32>) {
        if self.account != Some(self.account_of(service)) {
            self.lap();
            self.charge_from_last_lap(service);
        }
    }

    #[inline]
    pub(super) fn charge_from_last_lap(&mut self, service: Option<u32>) {
        self.account = Some(self.account_of(service));
    }

    /// Counts the time against an inlet's service, but lets each metered listener pay for its own.
    pub(crate) fn begin_inlet(&mut self, service: Option<u32>) {
        self.charge(service);
        self.is_in_inlet = true;
    }

    pub(crate) fn end_inlet(&mut self) {
        self.is_in_inlet = false;
    }

    fn switch_to(&mut self, account: Option<usize>) {
        if self.account != account {
            self.lap();
            self.account = account;
        }
    }

    /// Stops counting, and gives the time.
    #[inline]
    pub(crate) fn pause(&mut self) -> Nanos {
        if self.account.is_some() { self.lap() } else { self.last_lap }
    }

    pub(super) fn is_overloaded(&self) -> bool {
        self.overloaded_since.is_some()
    }

    /// Counts ticks that were slept through as ticks within budget.
    pub(super) fn rest(&mut self, ticks: u64) {
        self.window.ticks += ticks;
    }

    #[inline]
    fn account_of(&self, service: Option<u32>) -> usize {
        service.map_or(self.used.len() - 1, |service| service as usize)
    }
}

fn listener_started(host: &mut Host, wire: &Wire) {
    let load = &mut host.schedule.load;
    if load.is_in_inlet {
        let service = host.services.iter().position(|slot| Some(slot.owner) == wire.terms().service);
        load.interrupted.push(load.account);
        load.switch_to(service.or(load.account));
    }
}

fn listener_finished(host: &mut Host) {
    let load = &mut host.schedule.load;
    if let Some(account) = load.interrupted.pop() {
        load.switch_to(account);
    }
}

/// Records one tick. `behind` is whether normal jobs were left waiting.
#[inline]
pub(super) fn record_tick(bus: &mut Bus, length: Nanos, behind: bool) {
    let schedule = &mut bus.host_mut().schedule;
    let Load { window, budget, .. } = &mut schedule.load;
    window.ticks += 1;
    // Jobs that fill the budget overrun it a little by design.
    window.missed += u64::from(behind || length > budget.saturating_add(*budget / 10));
    window.busy += length;
    window.longest = window.longest.max(length);
    if schedule.now / WINDOW > window.start / WINDOW {
        close_window(bus);
    }
}

#[cold]
fn close_window(bus: &mut Bus) {
    let now = bus.host().schedule.now;
    let load = &mut bus.host_mut().schedule.load;
    let window = std::mem::replace(&mut load.window, Window { start: now, ..Window::default() });
    let over_on_average = window.busy / window.ticks > load.budget.saturating_add(load.budget / 10);
    // The bar to recover is higher than the bar to overload, so a load near either does not flap.
    let changing = match load.overloaded_since {
        None => over_on_average || window.missed * 10 >= window.ticks,
        Some(_) => !over_on_average && window.missed * 20 < window.ticks,
    };
    load.streak = if changing { load.streak + 1 } else { 0 };
    let mut measured = None;
    if load.streak == WINDOWS_TO_CHANGE {
        load.streak = 0;
        measured = Some(measure_change(bus.host(), &window));
    }
    if let Some(change) = bus.host().tape.load_change(measured) {
        publish_change(bus, change);
    }
    let load = &mut bus.host_mut().schedule.load;
    for (total, used) in load.used_before.iter_mut().zip(&mut load.used) {
        *total += std::mem::take(used);
    }
    // Timing each listener is too slow to do always, and only the window that ends in an overload is reported.
    let may_overload_next = load.overloaded_since.is_none() && load.streak == WINDOWS_TO_CHANGE - 1;
    let meter = Meter { started: listener_started, finished: listener_finished };
    bus.hub().set_meter(may_overload_next.then_some(meter));
    if now / (10 * WINDOW) > window.start / (10 * WINDOW) {
        bus.turn(|turn| turn.hub().summarise_faults());
    }
}

fn measure_change(host: &Host, window: &Window) -> LoadChange {
    let load = &host.schedule.load;
    if let Some(since) = load.overloaded_since {
        return LoadChange::Recovered { after: Duration::from_nanos(host.schedule.now - since) };
    }
    let users = account_names(host).zip(&load.used).filter(|(_, used)| **used > 0);
    let mut services: Vec<_> = users.map(|(name, &used)| (name.to_owned(), Duration::from_nanos(used))).collect();
    services.sort_by_key(|&(_, used)| Reverse(used));
    LoadChange::Overloaded { longest_tick: Duration::from_nanos(window.longest), services }
}

/// The time of the turns that each service has begun, since the boot.
pub(crate) fn service_times(host: &Host) -> Vec<(&'static str, Duration)> {
    let load = &host.schedule.load;
    let times = load.used_before.iter().zip(&load.used).map(|(before, used)| Duration::from_nanos(before + used));
    host.services.iter().map(|slot| slot.identity.name).zip(times).collect()
}

fn account_names(host: &Host) -> impl Iterator<Item = &'static str> {
    host.services.iter().map(|slot| slot.identity.name).chain([OUTSIDE])
}

fn publish_change(bus: &mut Bus, change: LoadChange) {
    let schedule = &mut bus.host_mut().schedule;
    let budget = Duration::from_nanos(schedule.load.budget);
    match change {
        LoadChange::Recovered { after } => {
            schedule.load.overloaded_since = None;
            log::info("the kernel keeps its budget again");
            bus.publish(&Recovered { after });
        }
        LoadChange::Overloaded { longest_tick, services } => {
            schedule.load.overloaded_since = Some(schedule.now);
            log::warn(format_args!(
                "the kernel is overloaded: a tick took {longest_tick:?} of a budget of {budget:?}; \
                 the last second's time went to {services:?}"
            ));
            // A replay may lack an onlooker that used some of the time.
            let find = |name: &str| account_names(bus.host()).find(|&own| own == name).unwrap_or(OUTSIDE);
            let services = services.iter().map(|(name, used)| (find(name), *used)).collect();
            bus.publish(&Overload { budget, longest_tick, services });
        }
    }
}
