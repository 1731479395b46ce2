//! A kernel for tests and specs: it records what happens, and fails on a fault that nobody expected.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use crate::builder::Registration;
use crate::ext::Mismatch;
use crate::host::Phase;
pub use crate::time::VirtualClock;
use crate::time::{VirtualTime, run_tick_in_place};
use crate::{
    Activity, BootError, Cx, Denied, Fault, Hook, Kernel, KernelBuilder, Service, ServiceResult, Sight, SpecFailure,
    Topic, UtcTime,
};

/// How many facts of each topic, refusals and faults are kept. Past it, the oldest go.
const KEPT: usize = 10_000;

/// Noon on Monday 1 January 2024.
const DEFAULT_START: UtcTime = UtcTime::from_unix_millis(1_704_110_400_000);

/// Runs the boot specs of `S`, for a `#[test]`.
pub fn run_specs<S: Service>() -> Result<(), SpecFailure> {
    playkernel_specs::run(S::name(), &S::specs())
}

/// A service with no behaviour. A test adds listeners and guards through it, with [`TestKernel::probe`].
pub struct Probe;

impl Service for Probe {
    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

/// Kept in the server's data by a net bridge that plays clients for a test. A mismatch then fails that test.
#[doc(hidden)]
#[derive(Default)]
pub struct EnforcedMarks;

/// Stands in for a need, and does nothing.
struct Absent;

impl Service for Absent {
    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

/// Something that a test expected and did not get.
#[derive(Debug, thiserror::Error)]
#[error("{message} ({location})")]
pub struct Unmet {
    message: String,
    location: &'static Location<'static>,
}

impl Unmet {
    /// For a crate that adds expectations of its own. The error names the caller's line.
    #[track_caller]
    pub fn new(message: String) -> Self {
        Self { message, location: Location::caller() }
    }
}

#[derive(Default)]
struct Record {
    /// How often each topic was published, and its latest payloads as `Debug` prints them.
    facts: HashMap<String, (usize, VecDeque<String>)>,
    refusals: VecDeque<Denied>,
    /// The refusals that ended handlers other than guards.
    denials: VecDeque<Denied>,
    mismatches: Vec<(String, Mismatch)>,
    /// How many of those the test has looked at.
    mismatches_seen: usize,
    faults: VecDeque<Fault>,
}

fn keep<T>(latest: &mut VecDeque<T>, item: T) {
    if latest.len() == KEPT {
        latest.pop_front();
    }
    latest.push_back(item);
}

impl Record {
    fn see(&mut self, sight: &Sight<'_>) {
        match *sight {
            Sight::Began { activity: Activity::Publish, topic, payload: Some(payload), .. } => {
                let (count, latest) = self.facts.entry(topic.to_owned()).or_default();
                *count += 1;
                keep(latest, format!("{payload:?}"));
            }
            Sight::Verdict { denied: Some(denied), .. } => keep(&mut self.refusals, denied.clone()),
            Sight::Refused { denied, .. } => keep(&mut self.denials, denied.clone()),
            Sight::Mismatch { topic, mismatch, .. } => self.mismatches.push((topic.to_owned(), mismatch)),
            Sight::Fault(fault) => keep(&mut self.faults, fault.clone()),
            _ => {}
        }
    }
}

/// A [`Kernel`] that runs no specs, follows a virtual clock, and records every fact, refusal and fault.
///
/// Its checks return errors, so the same code serves in a spec and in a test. End with [`finish`](Self::finish):
/// one that is dropped with an unexpected fault panics instead.
pub struct TestKernel {
    kernel: Kernel,
    record: Rc<RefCell<Record>>,
    clock: VirtualClock,
    faults_expected: u64,
}

impl TestKernel {
    /// Boots one service. Whatever it needs is met by a stand-in that does nothing.
    #[track_caller]
    pub fn of(service: impl Service) -> Result<Self, BootError> {
        Self::boot(Kernel::builder().service(service))
    }

    /// Boots several services, or some with [`stand_in`](KernelBuilder::stand_in)s of your own.
    ///
    /// The date is noon on Monday 1 January 2024, and the seed is 0 unless the settings give one.
    ///
    /// # Errors
    ///
    /// The boot failed.
    pub fn boot(builder: KernelBuilder) -> Result<Self, BootError> {
        Self::boot_at(builder, DEFAULT_START)
    }

    /// Boots several services, with `start` as the date and time of the boot.
    ///
    /// # Errors
    ///
    /// The boot failed.
    pub fn boot_at(builder: KernelBuilder, start: UtcTime) -> Result<Self, BootError> {
        let record = Rc::<RefCell<Record>>::default();
        let recorder = record.clone();
        let mut builder = builder.service(Probe).observer(move |sight| recorder.borrow_mut().see(sight));
        let clock = VirtualClock::default();
        builder.scratch = true;
        builder.virtual_time = Some(VirtualTime { clock: clock.clone(), start });
        let unmet: Vec<_> = builder.services.iter().flat_map(|service| service.needs.services.clone()).collect();
        for need in unmet {
            if builder.services.iter().all(|service| service.provides != need) {
                builder.services.push(Registration::new(Absent, need));
            }
        }
        Ok(Self { kernel: builder.boot()?, record, clock, faults_expected: 0 })
    }

    /// Runs `work` as a service of the test's own, to play the part of the rest of the game.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// let mut game = TestKernel::boot(Kernel::builder())?;
    /// game.probe(|cx| cx.guard(|_, _: &mut MayJoin| -> ServiceResult { deny("closed") }));
    /// assert!(game.start_session("red").is_err());
    /// game.expect_refused::<MayJoin>("closed")?;
    /// game.finish()?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    pub fn probe<R>(&mut self, work: impl FnOnce(&mut Cx<'_, Probe>) -> R) -> R {
        self.kernel.with(work).expect("every test kernel has a probe")
    }

    /// Plays `time` of the game at the fixed step, as `run` would, without waiting for it.
    pub fn advance(&mut self, time: Duration) {
        self.clock.spend(self.kernel.now().saturating_sub(self.clock.now()));
        let end = self.clock.now().saturating_add(time);
        loop {
            let now = self.clock.now();
            let mut next = self.kernel.catch_up(now);
            // `run` would be woken by what that tick sent to an inlet or a handle.
            if self.kernel.bus.host().outside.inbox.has_work() && !self.kernel.shutdown_requested() {
                next = self.kernel.catch_up(now);
            }
            if now >= end || self.kernel.shutdown_requested() {
                return;
            }
            self.clock.spend(next.map_or(end, |next| next.min(end)).saturating_sub(self.clock.now()));
        }
    }

    /// Moves the date on by `time`, and runs each daily and weekly timer on each day that it is due.
    ///
    /// Only those ticks are played, and game time stands still. To play every tick, use [`advance`](Self::advance).
    pub fn fast_forward(&mut self, time: Duration) {
        let end = self.kernel.utc_now() + time;
        while let Some(due) = self.kernel.bus.host().schedule.next_calendar_date()
            && due <= end
        {
            if self.kernel.shutdown_requested() || self.kernel.bus.host().phase != Phase::Running {
                return;
            }
            self.set_utc(due.max(self.kernel.utc_now()));
            run_tick_in_place(&mut self.kernel.bus);
        }
        self.set_utc(end);
    }

    /// Steps the date to `time`, as when a machine's clock is set. Timers that this makes due run in the next tick.
    pub fn set_utc(&mut self, time: UtcTime) {
        self.kernel.bus.host_mut().schedule.set_utc(time);
    }

    /// The clock that ticks and budgets follow here.
    pub fn clock(&self) -> VirtualClock {
        self.clock.clone()
    }

    /// Waits for every async task, for 30 real seconds at most, and delivers the results in the order spawned.
    ///
    /// A test kernel delivers them nowhere else, so threads cannot change the order of play.
    #[cfg(feature = "runtime")]
    #[track_caller]
    pub fn finish_tasks(&mut self) -> Result<(), Unmet> {
        if crate::outside::waiting::finish_all(&mut self.kernel.bus, Duration::from_secs(30)) {
            return Ok(());
        }
        Err(Unmet::new("a task was still under way after 30 seconds".to_owned()))
    }

    /// How many times `T` was published.
    pub fn count<T: Topic>(&self) -> usize {
        self.record.borrow().facts.get(T::NAME).map_or(0, |(count, _)| *count)
    }

    /// What was published under a name, oldest first, as `Debug` prints it.
    pub fn published(&self, topic: &str) -> Vec<String> {
        self.record.borrow().facts.get(topic).into_iter().flat_map(|(_, latest)| latest.clone()).collect()
    }

    /// Checks that a fact like this was published. Facts are compared as `Debug` prints them.
    #[track_caller]
    pub fn expect<T: Topic>(&self, fact: &T) -> Result<(), Unmet> {
        let wanted = format!("{fact:?}");
        let published = self.published(T::NAME);
        if published.contains(&wanted) {
            return Ok(());
        }
        Err(Unmet::new(format!("{wanted} was not published; `{}` had [{}]", T::NAME, published.join(", "))))
    }

    /// Checks that no `T` was published.
    #[track_caller]
    pub fn expect_none<T: Topic>(&self) -> Result<(), Unmet> {
        match self.published(T::NAME).first() {
            Some(first) => Err(Unmet::new(format!("`{}` should not have been published, but {first} was", T::NAME))),
            None => Ok(()),
        }
    }

    /// Checks that `K` was refused for this reason.
    #[track_caller]
    pub fn expect_refused<K: Hook>(&self, reason: &str) -> Result<(), Unmet> {
        let record = self.record.borrow();
        let reasons: Vec<_> = record.refusals.iter().filter(|it| it.hook() == K::NAME).map(Denied::reason).collect();
        if reasons.contains(&reason) {
            return Ok(());
        }
        Err(Unmet::new(format!("`{}` was not refused with {reason:?}; its refusals were {reasons:?}", K::NAME)))
    }

    /// Checks that a listener, a timer or another handler that is not a guard ended with `deny(reason)`.
    ///
    /// A refusal that it passed on from an `ask` counts too.
    #[track_caller]
    pub fn expect_denied(&self, reason: &str) -> Result<(), Unmet> {
        let record = self.record.borrow();
        let reasons: Vec<_> = record.denials.iter().map(Denied::reason).collect();
        if reasons.contains(&reason) {
            return Ok(());
        }
        Err(Unmet::new(format!("no handler ended with the refusal {reason:?}; they ended with {reasons:?}")))
    }

    /// The facts that never left this server because they were sent against the net bridges' marks, by name.
    ///
    /// With a bridge that is in memory, one that this has not given fails the test.
    pub fn mismatches(&self) -> Vec<(String, Mismatch)> {
        let record = &mut *self.record.borrow_mut();
        record.mismatches_seen = record.mismatches.len();
        record.mismatches.clone()
    }

    /// Takes the oldest fault whose text holds `part`, so that it does not fail the test.
    #[track_caller]
    pub fn expect_fault(&mut self, part: &str) -> Result<Fault, Unmet> {
        let faults = &mut self.record.borrow_mut().faults;
        let Some(index) = faults.iter().position(|fault| fault.to_string().contains(part)) else {
            return Err(Unmet::new(format!("no fault says {part:?}; the faults were {}", describe(faults))));
        };
        self.faults_expected += 1;
        Ok(faults.remove(index).expect("it was just found"))
    }

    /// Takes every fault so far, so that none fails the test.
    pub fn take_faults(&mut self) -> Vec<Fault> {
        self.faults_expected = self.kernel.fault_count();
        std::mem::take(&mut self.record.borrow_mut().faults).into()
    }

    /// Shuts down, and checks that there was no unexpected fault or [mismatch](Self::mismatches).
    #[track_caller]
    pub fn finish(mut self) -> ServiceResult {
        Ok(self.close()?)
    }

    #[track_caller]
    fn close(&mut self) -> Result<(), Unmet> {
        let enforces_marks = self.kernel.scopes().server_data().find::<EnforcedMarks>().is_some();
        // A failed `stop` is a fault too, and is counted below.
        _ = self.kernel.shutdown();
        // The kernel's own count, in case a service has replaced the observer.
        let unexpected = self.kernel.fault_count() - self.faults_expected;
        let faults = self.take_faults().into();
        let seen = self.record.borrow().mismatches_seen;
        let unseen = self.mismatches().split_off(seen);
        if unexpected > 0 {
            return Err(Unmet::new(format!("{unexpected} unexpected fault(s): {}", describe(&faults))));
        }
        match unseen.first() {
            Some((topic, mismatch)) if enforces_marks => Err(Unmet::new(format!("`{topic}`: {mismatch}"))),
            _ => Ok(()),
        }
    }
}

/// The first few faults, with no repeats, since a tick handler's would hide all others.
fn describe(faults: &VecDeque<Fault>) -> String {
    let mut seen = BTreeSet::new();
    let distinct = faults.iter().filter(|&fault| seen.insert((fault.location, &fault.topic, &fault.message)));
    format!("[{}]", distinct.take(10).map(Fault::to_string).collect::<Vec<_>>().join(";\n"))
}

impl Drop for TestKernel {
    fn drop(&mut self) {
        let Err(unmet) = self.close() else { return };
        if std::thread::panicking() {
            // A failed `assert!` shows only the effect, and this may be its cause.
            eprintln!("the test kernel also saw this: {}", unmet.message);
            return;
        }
        // A boot spec must not panic, so there the harness is told instead.
        assert!(playkernel_specs::fail_running(&unmet.message), "{}", unmet.message);
    }
}

impl Deref for TestKernel {
    type Target = Kernel;

    fn deref(&self) -> &Kernel {
        &self.kernel
    }
}

impl DerefMut for TestKernel {
    fn deref_mut(&mut self) -> &mut Kernel {
        &mut self.kernel
    }
}
