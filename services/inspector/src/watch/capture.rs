//! Records cascades, and keeps the latest of those that pass the filter.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Debug;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use foldhash::HashMap;
use playkernel::ext::Owner;
use playkernel::{Activity, Denied, Fault, Payload, PlayerId, SessionStart, Sessions};
use serde::Serialize;

use super::cascade::{Cascade, StepKind};
use super::filter::{Asked, Filter, Seen};
use super::stats::now_millis;
use crate::site::Site;

/// In each of the two rings.
const MAX_CASCADES: usize = 200;
/// A cascade with a handler this slow is notable.
const SLOW: Duration = Duration::from_millis(2);
/// How many sessions' players one capture remembers.
const MAX_PLAYERS: usize = 200_000;

/// A publish, an ask or the like, whose listeners are about to run.
pub(super) struct Dispatch<'a> {
    pub(super) activity: Activity,
    pub(super) topic: &'a str,
    pub(super) payload: Option<&'a dyn Payload>,
    pub(super) by: Site,
    pub(super) session: Option<Owner>,
    /// How it was queued, if it is a posted fact.
    pub(super) post: Option<Post>,
}

/// A fact that waits for the end of the turn.
#[derive(Clone, Copy)]
pub(super) struct Post {
    pub(super) topic: &'static str,
    pub(super) by: Site,
    /// Its poster's step in the present cascade.
    pub(super) step: Option<usize>,
}

/// A running handler, or the top of the turn.
#[derive(Clone, Copy, Default)]
struct Level {
    handler: Option<usize>,
    /// The latest publish or ask that it made.
    activity: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct About {
    /// It is new for each capture, even in a server that has restarted.
    id: u32,
    filter: Option<Asked>,
    /// How many cascades have passed the filter.
    count: u64,
    /// The players of the sessions that the cascades mention.
    players: BTreeMap<Owner, PlayerId>,
}

#[derive(Default)]
pub(crate) struct Capture {
    id: u32,
    asked: Option<Asked>,
    kept: u64,
    players: HashMap<Owner, PlayerId>,
    /// In a replay, the tick and its recorded date.
    pub(super) moment: Option<(u64, u64)>,
    /// `None` while it is off.
    pub(crate) filter: Option<Filter>,
    /// It follows `filter` only between cascades, so that each is whole.
    is_recording: bool,
    present: Cascade,
    seen: Seen,
    level: Level,
    outer_levels: Vec<Level>,
    ordinary: VecDeque<Cascade>,
    /// Apart from the ordinary ones, since a busy game would push them out.
    notable: VecDeque<Cascade>,
    last_id: u64,
}

impl Capture {
    /// Begins a new capture. To stop one and keep what there is, take its `filter`.
    pub(crate) fn begin(&mut self, filter: Filter, sessions: &Sessions) {
        self.reset();
        for session in sessions.ids() {
            self.players.extend(sessions.player(session).ok().map(|player| (session.owner(), player.clone())));
        }
        self.asked = Some(filter.asked.clone());
        self.filter = Some(filter);
    }

    /// Stops, and forgets what was kept.
    pub(crate) fn reset(&mut self) {
        self.filter = None;
        self.asked = None;
        self.ordinary.clear();
        self.notable.clear();
        self.players.clear();
        self.kept = 0;
        self.id = RandomState::new().hash_one(0) as u32;
    }

    /// What the page is told of the capture, beside its cascades.
    pub(crate) fn about(&self, cascades: &[Cascade]) -> About {
        let sessions = cascades.iter().flat_map(Cascade::sessions);
        let players = sessions.filter_map(|session| Some((session, self.players.get(&session)?.clone()))).collect();
        About { id: self.id, filter: self.asked.clone(), count: self.kept, players }
    }

    /// The cascades that came after the one with this id, oldest first.
    pub(crate) fn after(&self, id: u64) -> Vec<Cascade> {
        let kept = self.ordinary.iter().chain(&self.notable);
        let mut cascades: Vec<_> = kept.filter(|cascade| cascade.id > id).cloned().collect();
        cascades.sort_by_key(|cascade| cascade.id);
        cascades
    }

    /// The step of the handler that is running.
    pub(super) fn running(&self) -> Option<usize> {
        self.level.handler
    }

    /// Begins a cascade with an inlet's name. The item is not shown, since it may hold a login.
    pub(super) fn arrived(&mut self, inlet: &str) {
        if self.is_recording {
            self.note_name(inlet);
            self.level.activity = self.present.add(None, StepKind::Inlet, inlet, Site::of(None));
        }
    }

    pub(super) fn began(&mut self, dispatch: &Dispatch<'_>) {
        if !self.is_recording {
            return;
        }
        let kind = match dispatch.activity {
            // The bridges are shown as further listeners of the fact.
            Activity::Remote => return,
            Activity::Tick => {
                self.level.activity = None;
                return;
            }
            Activity::Ask => StepKind::Ask,
            Activity::Replay => StepKind::Replay,
            Activity::Emit => StepKind::Emit,
            Activity::Fire => StepKind::Fire,
            _ if dispatch.post.is_some() => StepKind::Post,
            _ => StepKind::Publish,
        };
        let parent = match dispatch.post {
            Some(post) => post.step,
            None => self.level.handler,
        };
        if let Some(start) = dispatch.payload.and_then(<dyn Payload>::downcast_ref::<SessionStart>)
            && self.players.len() < MAX_PLAYERS
        {
            self.players.insert(start.session.owner(), start.player.clone());
        }
        self.seen.activity |= self.filter.as_ref().is_some_and(|filter| !filter.leaves_out(dispatch.topic));
        self.note_name(dispatch.topic);
        self.level.activity = self.present.add(parent, kind, dispatch.topic, dispatch.by);
        self.describe_activity(dispatch.payload.map(|payload| payload as &dyn Debug), dispatch.session);
    }

    /// Adds what the latest publish or ask shows of itself.
    pub(super) fn describe_activity(&mut self, detail: Option<&dyn Debug>, session: Option<Owner>) {
        if !self.is_recording {
            return;
        }
        if let (Some(filter), Some(session)) = (&self.filter, session) {
            self.seen.session |= filter.has_session(session, &self.players);
        }
        let Some(step) = self.level.activity else { return };
        self.present.step(step).session = session;
        if let Some(detail) = detail {
            self.present.describe(step, format_args!("{detail:?}"));
        }
    }

    pub(super) fn start_listener(&mut self, site: Site, pattern: &str) {
        if self.is_recording {
            let kind = if self.activity_of(StepKind::Ask).is_some() { StepKind::Guard } else { StepKind::Handler };
            let step = self.present.add(self.level.activity.or(self.level.handler), kind, pattern, site);
            self.enter(step);
        }
    }

    /// Starts code that is not a listener, such as a timer.
    pub(super) fn start_work(&mut self, site: Site, label: &str) {
        if self.is_recording {
            let parent = self.activity_of(StepKind::Inlet).or(self.level.handler);
            let step = self.present.add(parent, StepKind::Handler, label, site);
            self.enter(step);
        }
    }

    pub(super) fn finish(&mut self, time: Duration) {
        let Some(outer) = self.outer_levels.pop() else { return };
        if let Some(step) = self.level.handler {
            self.present.step(step).nanos = time.as_nanos() as u64;
        }
        // A replay's times are not the live server's.
        self.present.is_notable |= time >= SLOW && self.moment.is_none();
        self.level = outer;
    }

    pub(super) fn verdict(&mut self, hook: &str, denied: Option<&Denied>) {
        if !self.is_recording {
            return;
        }
        // A hook can be refused before it has begun.
        let parent = self.activity_of(StepKind::Ask).or(self.level.handler);
        self.level.activity = None;
        match denied {
            Some(denied) => {
                let step = self.present.add(parent, StepKind::Refused, hook, Site::new(denied.service(), None));
                self.make_notable(step, hook, denied.reason());
            }
            None => {
                self.present.add(parent, StepKind::Allowed, hook, Site::of(None));
            }
        }
    }

    pub(super) fn denied(&mut self, topic: &str, by: Site, denied: &Denied) {
        if self.is_recording {
            let step = self.present.add(self.level.handler, StepKind::Denied, topic, by);
            self.make_notable(step, topic, denied.reason());
        }
    }

    pub(super) fn fault(&mut self, fault: &Fault) {
        if self.is_recording {
            let site = Site::new(fault.service, fault.location);
            let step = self.present.add(self.level.handler, StepKind::Fault, &fault.topic, site);
            self.make_notable(step, &fault.topic, &fault.message);
        }
    }

    /// Ends the present cascade.
    pub(super) fn settled(&mut self) {
        let was_recording = self.is_recording;
        self.is_recording = self.filter.is_some();
        if !was_recording {
            return;
        }
        let has_content = self.seen.activity || self.present.is_notable;
        if has_content && self.filter.as_ref().is_some_and(|filter| filter.passes(&self.seen, self.present.text())) {
            self.keep_present();
        }
        self.present.clear();
        self.outer_levels.clear();
        self.level = Level::default();
        self.seen = Seen::default();
    }

    /// The step of the latest activity at this level, if it is of this kind.
    fn activity_of(&self, kind: StepKind) -> Option<usize> {
        self.level.activity.filter(|&step| self.present.kind_of(step) == kind)
    }

    fn enter(&mut self, handler: Option<usize>) {
        self.outer_levels.push(self.level);
        self.level = Level { handler, activity: None };
    }

    /// `step` is `None` if the cascade had no room for it.
    fn make_notable(&mut self, step: Option<usize>, name: &str, reason: &str) {
        if let Some(step) = step {
            self.present.describe(step, format_args!("{reason}"));
        }
        self.present.is_notable = true;
        self.note_name(name);
    }

    fn note_name(&mut self, name: &str) {
        self.seen.name |= self.filter.as_ref().is_some_and(|filter| filter.has_name(name));
    }

    fn keep_present(&mut self) {
        self.last_id += 1;
        self.present.id = self.last_id;
        self.kept += 1;
        self.present.tick = self.moment.map(|(tick, _)| tick);
        self.present.millis = self.moment.map_or_else(now_millis, |(_, millis)| millis);
        let ring = if self.present.is_notable { &mut self.notable } else { &mut self.ordinary };
        // The oldest lends its buffers to the next.
        let spare = if ring.len() == MAX_CASCADES { ring.pop_front() } else { None };
        let finished = std::mem::replace(&mut self.present, spare.unwrap_or_default());
        ring.push_back(finished);
    }
}
