//! The observer. It follows what is running, and tells the tally and the capture.

mod capture;
mod cascade;
mod tally;
mod timeline;

use std::collections::VecDeque;
use std::time::Duration;

use playkernel::{Activity, Sight};

pub(crate) use capture::{Capture, Filter};
pub(crate) use tally::{Kind, Tally};
pub(crate) use timeline::Timeline;

use crate::metrics::Metrics;
use crate::site::Site;

struct Running {
    /// Its place among the tally's handlers.
    place: usize,
    began: u64,
    /// The time of the handlers that it caused to run.
    inner: Duration,
}

pub(crate) struct Watch {
    pub(crate) tally: Tally,
    pub(crate) capture: Capture,
    pub(crate) timeline: Timeline,
    /// The processor's counter, which is a third of the cost of the system's clock.
    clock: quanta::Clock,
    running: Vec<Running>,
    /// The guard that ran last, and so gave the verdict.
    last_finished: Site,
    /// The facts that are posted and not yet heard, each with its poster, and that one's step in the capture.
    posted: VecDeque<(&'static str, Site, Option<usize>)>,
}

impl Watch {
    pub(crate) fn new(metrics: Metrics) -> Self {
        let (running, posted, last_finished) = (Vec::new(), VecDeque::new(), Site::of(None));
        Self {
            tally: Tally::new(metrics),
            capture: Capture::default(),
            timeline: Timeline::default(),
            clock: quanta::Clock::new(),
            running,
            last_finished,
            posted,
        }
    }

    pub(crate) fn see(&mut self, sight: &Sight<'_>) {
        match *sight {
            Sight::Began { activity, topic, payload, by, is_named, session } => {
                let is_delivery = activity == Activity::Publish && self.running.is_empty();
                let poster = self.posted.pop_front_if(|posted| is_delivery && posted.0 == topic);
                let by = poster.map_or(Site::of(by), |(_, site, _)| site);
                self.tally.began(activity, topic, is_named, by);
                self.capture.began(activity, topic, payload, (by, session), poster.map(|(.., step)| step));
            }
            Sight::Request { request, session } => self.capture.request(request, session),
            Sight::HandlerStarted(wire) => self.start(Site::of(wire.caller()), wire.pattern(), true),
            Sight::WorkStarted { label, by } => self.start(Site::of(by), label, false),
            Sight::HandlerFinished(_) | Sight::WorkFinished => self.finish(),
            Sight::Verdict { hook, denied } => {
                denied.inspect(|denied| self.tally.refused(hook, denied, self.last_finished));
                self.capture.verdict(hook, denied);
            }
            Sight::Posted { topic, by } => self.posted.push_back((topic, Site::of(by), self.capture.running())),
            Sight::Fault(fault) => {
                self.tally.fault(fault);
                self.capture.fault(fault);
            }
            Sight::Settled => {
                self.running.clear();
                self.posted.clear();
                self.capture.settled();
            }
            Sight::Ticked(length) => {
                self.tally.metrics.tick_seconds.observe(length.as_secs_f64());
                self.timeline.ticked(length);
            }
            _ => {}
        }
    }

    fn start(&mut self, site: Site, label: &str, is_listener: bool) {
        let place = self.tally.handler(site, label);
        self.capture.start(site, label, is_listener);
        self.running.push(Running { place, began: self.clock.raw(), inner: Duration::ZERO });
    }

    fn finish(&mut self) {
        // There is none for the step in which the watch began.
        let Some(Running { place, began, inner }) = self.running.pop() else { return };
        let time = self.clock.delta(began, self.clock.raw());
        self.running.last_mut().into_iter().for_each(|outer| outer.inner += time);
        self.last_finished = self.tally.ran(place, time.saturating_sub(inner));
        self.capture.finish(time);
    }
}
