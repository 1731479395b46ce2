//! Work that may wait for a tick with time to spare.

use std::collections::VecDeque;

use anymap3::AnyMap;
use playkernel_bus::Label;

use super::Nanos;
use crate::cx::Bindings;
use crate::host::{Bus, Host, Turn};
use crate::service::{Author, as_service};
use crate::{Cx, FaultKind, Outcome, ServiceResult};

const LABEL: &str = "job";
/// A job that starts as the budget runs out still has this long, so a long job always makes progress.
const SHORTEST_SLICE: Nanos = 100_000;

/// How long a job may wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// It runs in the next tick, whatever the budget.
    Critical,
    /// It runs while the budget lasts, and at least one runs each tick.
    Normal,
    /// It has a tenth of the time left for jobs, and whatever normal jobs leave. At least one runs each tick.
    Background,
}

/// How far a long job has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The job is finished.
    Done,
    /// Call it again in a later tick.
    More,
}

/// The closure waits unboxed, in a queue for its type and urgency.
struct Job {
    /// Takes the closure from that queue.
    take: fn(&mut Turn<'_>, Urgency, Author, Action),
    author: Author,
}

/// What to do with a closure that is taken from its queue.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Run,
    Drop,
}

pub(super) struct Jobs {
    queues: [VecDeque<Job>; 3],
    closures: AnyMap,
    /// When the running job should stop, on the stopwatch.
    slice_end: Option<Nanos>,
    limit: usize,
}

impl Jobs {
    pub(super) fn new(limit: usize) -> Self {
        Self { queues: Default::default(), closures: AnyMap::new(), slice_end: None, limit }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.queues.iter().all(VecDeque::is_empty)
    }

    #[inline(always)]
    fn push<F: FnMut(&mut Turn<'_>) -> Progress + 'static>(&mut self, urgency: Urgency, author: Author, call: F) {
        self.closures::<F>(urgency).push_back(call);
        self.queues[urgency as usize].push_back(Job { take: take::<F>, author });
    }

    #[inline(always)]
    fn closures<F: 'static>(&mut self, urgency: Urgency) -> &mut VecDeque<F> {
        &mut self.closures.entry::<[VecDeque<F>; 3]>().or_default()[urgency as usize]
    }
}

fn take<F: FnMut(&mut Turn<'_>) -> Progress + 'static>(
    turn: &mut Turn<'_>,
    urgency: Urgency,
    author: Author,
    action: Action,
) {
    let Some(mut call) = turn.host().schedule.jobs.closures::<F>(urgency).pop_front() else { return };
    if action == Action::Run && call(turn) == Progress::More {
        turn.host().schedule.jobs.push(urgency, author, call);
    }
}

impl<S: 'static> Cx<'_, S> {
    /// Queues `work` for a tick. Jobs of one urgency run in the order queued.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use playkernel::prelude::*;
    /// struct Map {
    ///     is_drawn: bool,
    /// }
    /// impl Service for Map {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.job(Urgency::Background, |cx| cx.is_drawn = true);
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Map { is_drawn: false })?;
    /// game.advance(Duration::from_millis(50));
    /// assert!(game.service::<Map>().unwrap().is_drawn);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    #[inline]
    pub fn job<R: Outcome>(&mut self, urgency: Urgency, work: impl FnOnce(&mut Cx<'_, S>) -> R + 'static) {
        let mut work = Some(work);
        self.queue_job(urgency, move |cx| {
            if let Some(work) = work.take() {
                work(cx).into_result()?;
            }
            Ok(Progress::Done)
        });
    }

    /// Queues work that is called at most once a tick until it is done or fails.
    ///
    /// It should work while [`has_time`](Self::has_time).
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use playkernel::prelude::*;
    /// struct Forest {
    ///     trees: u32,
    /// }
    /// impl Service for Forest {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.long_job(Urgency::Normal, |cx| {
    ///             while cx.trees < 1000 {
    ///                 if !cx.has_time() {
    ///                     return Ok(Progress::More);
    ///                 }
    ///                 cx.trees += 1;
    ///             }
    ///             Ok(Progress::Done)
    ///         });
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Forest { trees: 0 })?;
    /// game.advance(Duration::from_secs(1));
    /// assert_eq!(game.service::<Forest>().unwrap().trees, 1000);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    #[inline]
    pub fn long_job(
        &mut self,
        urgency: Urgency,
        work: impl FnMut(&mut Cx<'_, S>) -> ServiceResult<Progress> + 'static,
    ) {
        self.refuse_once("a long job");
        self.queue_job(urgency, work);
    }

    #[track_caller]
    #[inline]
    fn queue_job(
        &mut self,
        urgency: Urgency,
        mut work: impl FnMut(&mut Cx<'_, S>) -> ServiceResult<Progress> + 'static,
    ) {
        self.refuse_priority("a job, whose urgency orders it");
        let call = move |turn: &mut Turn<'_>| {
            let mut progress = Progress::Done;
            as_service(turn, |cx| {
                progress = work(cx)?;
                Ok(())
            });
            progress
        };
        let author = self.author();
        let bindings = self.bindings;
        let jobs = &mut self.turn.host().schedule.jobs;
        if jobs.queues[urgency as usize].len() < jobs.limit {
            if bindings.is_empty() {
                jobs.push(urgency, author, call);
            } else {
                jobs.push(urgency, author, while_live(bindings, call));
            }
            return;
        }
        let message =
            format!("{} {urgency:?} jobs wait, so this one is refused; queue fewer, or raise `max_jobs`", jobs.limit);
        self.turn.host().limits.jobs.hit();
        self.turn.outbox().fault(FaultKind::Overflow, LABEL, message);
    }

    /// Whether the running job may go on in this tick. Outside a job it is always true.
    pub fn has_time(&self) -> bool {
        let Host { schedule, tape, .. } = self.turn.host_ref();
        schedule.jobs.slice_end.is_none_or(|end| tape.decide(schedule.load.read() < end))
    }
}

fn while_live(
    bindings: Bindings,
    mut call: impl FnMut(&mut Turn<'_>) -> Progress,
) -> impl FnMut(&mut Turn<'_>) -> Progress {
    move |turn| {
        if bindings.are_live(turn.hub()) { call(turn) } else { Progress::Done }
    }
}

/// Runs the jobs that were waiting when it began. Returns whether a normal one had to go on waiting.
pub(super) fn run(bus: &mut Bus, deadline: Nanos) -> bool {
    let [critical, normal, background] = bus.host().schedule.jobs.queues.each_ref().map(VecDeque::len);
    run_queue(bus, Urgency::Critical, critical, deadline, critical);
    let spare = deadline.saturating_sub(bus.host_mut().schedule.load.lap());
    let reserved = if background > 0 { spare / 10 } else { 0 };
    let normal = run_queue(bus, Urgency::Normal, normal, deadline - reserved, 1);
    run_queue(bus, Urgency::Background, background, deadline, 1);
    run_queue(bus, Urgency::Normal, normal, deadline, 0) > 0
}

/// Runs the critical jobs once more, at the shutdown.
pub(crate) fn run_critical_jobs(bus: &mut Bus) {
    let waiting = bus.host().schedule.jobs.queues[Urgency::Critical as usize].len();
    run_queue(bus, Urgency::Critical, waiting, Nanos::MAX, waiting);
}

/// Runs `at_least` jobs, and more of the first `waiting` until the deadline. Returns how many of those are left.
fn run_queue(bus: &mut Bus, urgency: Urgency, waiting: usize, deadline: Nanos, at_least: usize) -> usize {
    let mut ran = 0;
    while ran < waiting {
        let Host { schedule, tape, .. } = bus.host_mut();
        let now = schedule.load.lap();
        if ran >= at_least && !tape.decide(now < deadline) {
            break;
        }
        let Some(job) = schedule.jobs.queues[urgency as usize].pop_front() else { break };
        schedule.jobs.slice_end = Some(deadline.max(now.saturating_add(SHORTEST_SLICE)));
        schedule.load.charge_from_last_lap(job.author.service);
        job.author.run(bus, &Label(LABEL), |turn| (job.take)(turn, urgency, job.author, Action::Run));
        ran += 1;
    }
    bus.host_mut().schedule.jobs.slice_end = None;
    waiting - ran
}

pub(super) fn discard_all(turn: &mut Turn<'_>) {
    let queues = std::mem::take(&mut turn.host().schedule.jobs.queues);
    for (urgency, queue) in [Urgency::Critical, Urgency::Normal, Urgency::Background].into_iter().zip(queues) {
        for Job { take, author } in queue {
            let caller = author.caller(turn.host());
            turn.isolate(&caller, &Label(LABEL), |turn| take(turn, urgency, author, Action::Drop));
        }
    }
}
