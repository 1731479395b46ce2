//! Records cascades, and keeps the latest of those that pass the filter.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::time::Duration;

use playkernel::ext::Owner;
use playkernel::{Activity, Denied, Fault, Payload, name};

use super::cascade::Cascade;
use super::tally::now_millis;
use crate::site::Site;

/// In each of the two rings.
const MAX_CASCADES: usize = 200;
/// A cascade with a handler this slow is notable.
const SLOW: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(crate) struct Filter {
    pub(crate) names: Option<name::Patterns>,
    pub(crate) session: Option<Owner>,
}

/// A running handler, or the top of the turn.
#[derive(Clone, Copy, Default)]
struct Level {
    handler: Option<usize>,
    /// The latest publish or ask that it made.
    activity: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Capture {
    /// `None` while it is off.
    pub(crate) filter: Option<Filter>,
    /// It follows `filter` only between cascades, so that each is whole.
    is_recording: bool,
    present: Cascade,
    /// Whether anything but handlers has happened, and whether the filter's names and session were met.
    has_activity: bool,
    has_name: bool,
    has_session: bool,
    level: Level,
    outer_levels: Vec<Level>,
    /// The ordinary ones, and apart from them the notable, which a busy game would otherwise push out.
    rings: [VecDeque<Cascade>; 2],
    last_id: u64,
}

impl Capture {
    /// A new filter begins a new capture. Stopping keeps what there is.
    pub(crate) fn set(&mut self, filter: Option<Filter>) {
        if filter.is_some() {
            self.rings = Default::default();
        }
        self.filter = filter;
    }

    /// Oldest first.
    pub(crate) fn after(&self, id: u64) -> Vec<Cascade> {
        let newest = self.rings.iter().flat_map(|ring| ring.iter().rev().take_while(|it| it.id > id));
        let mut cascades: Vec<_> = newest.cloned().collect();
        cascades.sort_by_key(|cascade| cascade.id);
        cascades
    }

    pub(super) fn running(&self) -> Option<usize> {
        self.level.handler
    }

    /// A posted fact has a `poster`, and goes under that step.
    pub(super) fn began(
        &mut self,
        activity: Activity,
        topic: &str,
        payload: Option<&dyn Payload>,
        (by, session): (Site, Option<Owner>),
        poster: Option<Option<usize>>,
    ) {
        if !self.is_recording {
            return;
        }
        let (kind, parent) = match (activity, poster) {
            // The bridges are shown as further listeners of the fact.
            (Activity::Remote, _) => return,
            (Activity::Tick, _) => return self.level.activity = None,
            (_, Some(poster)) => ("post", poster),
            (Activity::Ask, _) => ("ask", self.level.handler),
            (Activity::Replay, _) => ("replay", self.level.handler),
            (Activity::Emit, _) => ("emit", self.level.handler),
            (Activity::Fire, _) => ("fire", self.level.handler),
            _ => ("publish", self.level.handler),
        };
        self.has_activity = true;
        self.meet(topic);
        self.level.activity = self.present.add(parent, kind, topic, by);
        self.request(payload.map(|payload| payload as _), session);
    }

    pub(super) fn request(&mut self, detail: Option<&dyn Debug>, session: Option<Owner>) {
        if self.is_recording {
            self.has_session |= self.filter.as_ref().is_some_and(|filter| filter.session == session);
            self.level.activity.into_iter().for_each(|step| self.present.step(step).session = session);
            detail.inspect(|detail| self.present.describe(self.level.activity, format_args!("{detail:?}")));
        }
    }

    pub(super) fn start(&mut self, site: Site, label: &str, is_listener: bool) {
        if self.is_recording {
            let activity = self.level.activity.filter(|_| is_listener);
            let is_guard = activity.is_some_and(|step| self.present.step(step).kind == "ask");
            let handler = self.present.add(
                activity.or(self.level.handler),
                if is_guard { "guard" } else { "handler" },
                label,
                site,
            );
            self.outer_levels.push(std::mem::replace(&mut self.level, Level { handler, activity: None }));
        }
    }

    pub(super) fn finish(&mut self, time: Duration) {
        if let Some(outer) = self.outer_levels.pop() {
            self.level.handler.into_iter().for_each(|step| self.present.step(step).nanos = time.as_nanos() as u64);
            self.present.is_notable |= time >= SLOW;
            self.level = outer;
        }
    }

    pub(super) fn verdict(&mut self, hook: &str, denied: Option<&Denied>) {
        if !self.is_recording {
            return;
        }
        // A hook can be refused before it has begun.
        let is_this = |&step: &usize| self.present.step(step).kind == "ask";
        let parent = self.level.activity.take().filter(is_this).or(self.level.handler);
        let kind = if denied.is_some() { "refused" } else { "allowed" };
        let step = self.present.add(parent, kind, hook, Site::new(denied.and_then(Denied::service), None));
        if let Some(denied) = denied {
            self.present.describe(step, format_args!("{}", denied.reason()));
            self.present.is_notable = true;
            self.meet(hook);
        }
    }

    pub(super) fn fault(&mut self, fault: &Fault) {
        if self.is_recording {
            let step =
                self.present.add(self.level.handler, "fault", &fault.topic, Site::new(fault.service, fault.location));
            self.present.describe(step, format_args!("{}", fault.message));
            self.present.is_notable = true;
            self.meet(&fault.topic);
        }
    }

    pub(super) fn settled(&mut self) {
        if std::mem::replace(&mut self.is_recording, self.filter.is_some()) {
            let is_wanted =
                |it: &Filter| (it.names.is_none() || self.has_name) && (it.session.is_none() || self.has_session);
            if (self.has_activity || self.present.is_notable) && self.filter.as_ref().is_some_and(is_wanted) {
                self.keep_present();
            }
            self.present.clear();
            self.outer_levels.clear();
            (self.level, self.has_activity, self.has_name, self.has_session) = Default::default();
        }
    }

    fn meet(&mut self, name: &str) {
        self.has_name |= self.filter.as_ref().and_then(|it| it.names.as_ref()).is_some_and(|names| names.matches(name));
    }

    fn keep_present(&mut self) {
        self.last_id += 1;
        (self.present.id, self.present.millis) = (self.last_id, now_millis());
        let ring = &mut self.rings[usize::from(self.present.is_notable)];
        // The oldest lends its buffers to the next.
        let spare = if ring.len() == MAX_CASCADES { ring.pop_front() } else { None };
        ring.push_back(std::mem::replace(&mut self.present, spare.unwrap_or_default()));
    }
}
