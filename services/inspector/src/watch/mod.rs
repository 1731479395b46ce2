//! The observer. It follows what is running, and tells the stats and the capture.

mod capture;
mod cascade;
mod filter;
mod stats;
mod timeline;

use std::collections::VecDeque;
use std::time::Duration;

use playkernel::ext::Mismatch;
use playkernel::{Activity, Sight, name};

pub(crate) use capture::Capture;
pub(crate) use filter::{Asked, Filter};
pub(crate) use stats::{FaultContext, Handler, Incident, Missent, Stats};
pub(crate) use timeline::{Second, Timeline};

use self::capture::{Dispatch, Post};
use crate::metrics::Metrics;
use crate::site::Site;

struct Running {
    /// Its place among the stats' handlers.
    place: usize,
    began: u64,
    /// The time of the handlers that it caused to run.
    inner: Duration,
}

pub(crate) struct Watch {
    pub(crate) stats: Stats,
    pub(crate) capture: Capture,
    pub(crate) timeline: Timeline,
    /// The processor's counter, which is a third of the cost of the system's clock.
    clock: quanta::Clock,
    running: Vec<Running>,
    /// The guard that has just refused.
    last_guard: Site,
    /// The facts that are posted and not yet heard, oldest first.
    posted: VecDeque<Post>,
    /// The post that is being delivered, or that just was.
    delivered: Option<Post>,
}

impl Watch {
    pub(crate) fn new(metrics: Metrics) -> Self {
        Self {
            stats: Stats::new(metrics),
            capture: Capture::default(),
            timeline: Timeline::default(),
            clock: quanta::Clock::new(),
            running: Vec::new(),
            last_guard: Site::of(None),
            posted: VecDeque::new(),
            delivered: None,
        }
    }

    pub(crate) fn see(&mut self, sight: &Sight<'_>) {
        match *sight {
            Sight::Began { activity, topic, payload, by, is_named, session } => {
                let post = self.take_post(activity, topic);
                let by = post.map_or(Site::of(by), |post| post.by);
                self.stats.began(activity, topic, is_named, by);
                self.capture.began(&Dispatch { activity, topic, payload, by, session, post });
            }
            Sight::Request { request, session } => self.capture.describe_activity(request, session),
            Sight::HandlerStarted(wire) => {
                let site = Site::of(wire.caller());
                self.capture.start_listener(site, wire.pattern());
                self.start(site, wire.pattern());
            }
            Sight::WorkStarted { label, by } => {
                let site = Site::of(by);
                self.capture.start_work(site, label);
                self.start(site, label);
            }
            Sight::HandlerFinished(_) | Sight::WorkFinished => self.finish(),
            Sight::Vetoed { by } => self.last_guard = Site::of(by),
            Sight::Verdict { hook, denied } => {
                if let Some(denied) = denied {
                    self.stats.refused(hook, denied, self.last_guard);
                }
                self.capture.verdict(hook, denied);
            }
            Sight::Posted { topic, by } => {
                self.posted.push_back(Post { topic, by: Site::of(by), step: self.capture.running() });
            }
            Sight::Arrived { inlet, .. } => self.capture.arrived(inlet),
            // One that names a hook was passed on from an `ask`, and has been seen as that hook's verdict.
            Sight::Refused { topic, by, denied } if denied.hook().is_empty() => {
                self.stats.denied(topic, Site::of(by), denied);
                self.capture.denied(topic, Site::of(by), denied);
            }
            Sight::Mismatch { topic, mismatch, by } => {
                let by = match by {
                    Some(caller) => Site::of(caller),
                    None => self.poster_of(topic, mismatch),
                };
                self.stats.missent.push(Missent { topic: name::shortened(topic).to_owned(), mismatch, by });
            }
            Sight::Fault(fault) => {
                self.stats.fault(fault);
                self.capture.fault(fault);
            }
            Sight::Settled => self.settle(),
            Sight::Ticked(length) => {
                self.stats.metrics.tick_seconds.observe(length.as_secs_f64());
                self.timeline.ticked(length);
            }
            _ => {}
        }
    }

    /// Ends the present cascade.
    pub(crate) fn settle(&mut self) {
        self.running.clear();
        self.posted.clear();
        self.delivered = None;
        self.capture.settled();
    }

    /// Says which tick of a recording comes next, and its date, to show in place of the system's.
    pub(crate) fn set_moment(&mut self, tick: u64, millis: u64) {
        self.stats.date = Some(millis);
        self.capture.moment = Some((tick, millis));
    }

    /// The post that this activity delivers, if it is one. Posts are delivered in order, when no handler is running.
    fn take_post(&mut self, activity: Activity, topic: &str) -> Option<Post> {
        if activity != Activity::Publish || !self.running.is_empty() {
            return None;
        }
        self.delivered = self.posted.pop_front_if(|post| post.topic == topic);
        self.delivered
    }

    /// Who posted a fact that is reported as missent.
    fn poster_of(&self, topic: &str, mismatch: Mismatch) -> Site {
        // A missing mark shows once the fact has been heard, and the others just before.
        let post = if mismatch == Mismatch::Unmarked { self.delivered.as_ref() } else { self.posted.front() };
        match post {
            Some(post) if post.topic == topic => post.by,
            _ => Site::of(None),
        }
    }

    fn start(&mut self, site: Site, label: &str) {
        let place = self.stats.handler(site, label);
        self.running.push(Running { place, began: self.clock.raw(), inner: Duration::ZERO });
    }

    fn finish(&mut self) {
        // There is none for the step in which the observer was added.
        let Some(Running { place, began, inner }) = self.running.pop() else { return };
        let time = self.clock.delta(began, self.clock.raw());
        if let Some(outer) = self.running.last_mut() {
            outer.inner += time;
        }
        self.stats.ran(place, time.saturating_sub(inner));
        self.capture.finish(time);
    }
}
