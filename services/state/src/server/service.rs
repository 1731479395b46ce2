//! The service: it follows who is in which room, and at the end of a tick gives each client its frame.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::rc::Rc;
use std::time::Duration;

use playkernel::Config;
use playkernel::ext::{Infrastructure, Journal, OwnerMap};
use playkernel::prelude::*;
use playkernel_bridge::Bridge;
use playkernel_bridge::feed::{Feed, FeedEvent};

use super::commit::Moment;
use super::replica::Delivery;
use super::state::{Hub, RoomState};
use super::view::Scratch;
use super::viewer::{Timing, Viewer};
use super::world::SharedWorld;
use crate::entity::type_names;
use crate::history::SPAN;

/// Sends each client the state that it may see. Add it beside the [`Bridge`].
pub struct Replication {
    every: NonZeroU32,
    max_rewind: Duration,
    /// There from `init` on.
    running: Option<Running>,
}

impl Default for Replication {
    fn default() -> Self {
        Self { every: NonZeroU32::MIN, max_rewind: Duration::from_millis(500), running: None }
    }
}

impl Replication {
    /// Sends changes only in every so many ticks, in place of each. A new entity still goes in its own tick.
    #[must_use]
    pub fn every(mut self, ticks: u32) -> Self {
        self.every = NonZeroU32::new(ticks).unwrap_or(NonZeroU32::MIN);
        self
    }

    /// Sets how far [`rewind`](crate::State::rewind) may go back, up to a second. The default is half a second.
    #[must_use]
    pub fn max_rewind(mut self, time: Duration) -> Self {
        self.max_rewind = time;
        self
    }
}

/// The clients that have asked for state.
#[derive(Default)]
pub(super) struct Viewers {
    all: OwnerMap<Viewer>,
    /// Those that may have something to be told.
    listed: Vec<SessionId>,
    timing: Timing,
}

impl Viewers {
    pub(super) fn get(&self, session: SessionId) -> Option<&Viewer> {
        self.all.get(session.owner())
    }

    /// A viewer that can be sent a frame now. It is then looked at as the tick ends.
    #[inline]
    pub(super) fn list(&mut self, session: SessionId) -> Option<&mut Viewer> {
        let viewer = self.all.get_mut(session.owner()).filter(|viewer| !viewer.is_paused)?;
        if viewer.begin(self.timing) {
            self.listed.push(session);
        }
        Some(viewer)
    }
}

struct Running {
    hub: Rc<Hub>,
    feed: Feed,
    journal: Journal,
    viewers: Viewers,
    scratch: Scratch,
    frame: Vec<u8>,
    interval: Duration,
}

impl Running {
    fn send(&mut self, io: &mut Io, is_whole: bool) {
        let now = io.now();
        self.hub.now.set(now);
        self.viewers.timing.now = now.as_micros() as u64;
        let movers = self.take_movers(io);
        // Only a whole commit shows what the inputs did.
        if is_whole {
            self.acknowledge_inputs();
        }
        for session in movers {
            self.follow(io, session);
        }
        let moment = Moment { now, interval: self.interval, is_whole };
        let mut delivery = Delivery {
            moment,
            hub: &self.hub,
            sessions: io.sessions,
            viewers: &mut self.viewers,
            scratch: &mut self.scratch,
        };
        self.hub.awake.borrow_mut().retain(|world| {
            let mut world = world.borrow_mut();
            world.send(&mut delivery);
            world.is_awake = world.has_work();
            world.is_awake
        });
        for session in self.viewers.listed.drain(..) {
            let Some(viewer) = self.viewers.all.get_mut(session.owner()) else { continue };
            if std::mem::take(&mut viewer.may_have_clash) {
                report_clashes(&viewer.worlds, &self.hub);
            }
            if viewer.finish(&mut self.frame) {
                self.feed.send(session, &self.frame);
            }
        }
    }

    /// This comes before any frame is begun, since each header names the last input.
    fn acknowledge_inputs(&mut self) {
        let mut applied = self.hub.applied.borrow_mut();
        for &(session, id) in applied.iter() {
            if let Some(viewer) = self.viewers.all.get_mut(session.owner()) {
                viewer.last_input = viewer.last_input.max(id);
            }
        }
        for (session, _) in applied.drain(..) {
            self.viewers.list(session);
        }
    }

    /// Takes in what has happened to the clients, and gives those whose rooms may have changed.
    fn take_movers(&mut self, io: &mut Io) -> BTreeSet<SessionId> {
        let mut movers = BTreeSet::new();
        for (session, event) in self.feed.take_events() {
            self.apply(io, session, event);
            movers.insert(session);
        }
        if let Some(changes) = self.journal.take() {
            movers.extend(changes.joined.into_iter().map(|(_, session)| session));
            movers.extend(changes.left);
            movers.extend(changes.ready);
        }
        for scope in self.hub.new_scopes.take() {
            movers.extend(io.scopes.members(scope).into_iter().flatten());
        }
        movers
    }

    fn apply(&mut self, io: &mut Io, session: SessionId, event: FeedEvent) {
        if event == FeedEvent::Opened {
            let last_input = self.remove_viewer(session).map_or(0, |viewer| viewer.last_input);
            if let Ok(player) = io.sessions.player(session) {
                self.viewers.all.insert(session.owner(), Viewer::new(player.clone(), last_input));
            }
        }
        let Some(viewer) = self.viewers.all.get_mut(session.owner()) else { return };
        viewer.is_paused = event == FeedEvent::Paused;
        if event == FeedEvent::Resumed {
            for shared in &viewer.worlds {
                let world = &mut *shared.borrow_mut();
                world.review();
                self.hub.wake(shared, world);
            }
        }
    }

    /// Has a viewer watch just the worlds that it is in now. One that is paused is dealt with as it resumes.
    fn follow(&mut self, io: &mut Io, session: SessionId) {
        if !io.sessions.is_ready(session) {
            return;
        }
        let Some(viewer) = self.viewers.list(session) else { return };
        let scopes = io.scopes.of_session(session).into_iter().flatten();
        let states = scopes.filter_map(|&scope| io.scopes.data(scope).ok()?.find::<RoomState>());
        let present: Vec<_> = states.map(|room| &room.0.world).chain([&self.hub.server]).cloned().collect();
        let is_among =
            |world: &SharedWorld, worlds: &[SharedWorld]| worlds.iter().any(|other| Rc::ptr_eq(world, other));
        let before = std::mem::take(&mut viewer.worlds);
        for left in before.iter().filter(|world| !is_among(world, &present)) {
            let mut left = left.borrow_mut();
            left.forget_sight(&viewer.player);
            for handle in left.remove_watcher(session) {
                viewer.close_table(handle);
            }
        }
        for joined in present.iter().filter(|world| !is_among(world, &before)) {
            let world = &mut *joined.borrow_mut();
            world.add_watcher(session);
            self.hub.wake(joined, world);
        }
        viewer.worlds = present;
    }

    fn remove_viewer(&mut self, session: SessionId) -> Option<Viewer> {
        let viewer = self.viewers.all.remove(session.owner())?;
        for world in &viewer.worlds {
            world.borrow_mut().remove_watcher(session);
        }
        Some(viewer)
    }
}

/// A client has one list of each type, so it would show only one of two entities with the same id.
fn report_clashes(worlds: &[SharedWorld], hub: &Hub) {
    for (index, world) in worlds.iter().enumerate() {
        for other in &worlds[..index] {
            if let Some((name, id)) = world.borrow().clash_with(&other.borrow()) {
                let mend = "give them different ids, or use a type for each kind of room";
                hub.add_mistake(name, format!("a player is in two rooms that each have `{name}` {id}; {mend}"));
            }
        }
    }
}

/// Sends every change now, whichever tick it is.
pub(crate) fn send_now(cx: &mut Cx<Replication>) {
    send(cx, true);
}

fn send(cx: &mut Cx<Replication>, is_whole: bool) {
    let (service, mut io) = cx.split();
    let Some(running) = &mut service.running else { return };
    running.send(&mut io, is_whole);
    for mistake in running.hub.mistakes.take() {
        cx.report(mistake.topic, mistake.message);
    }
}

fn nearest_micros(time: Duration) -> u64 {
    ((time.as_nanos() + 500) / 1000) as u64
}

fn check_names() -> ServiceResult {
    for pair in type_names().windows(2) {
        let name = &pair[0];
        ensure!(*name != pair[1], "two replicated types are called `{name}`; rename one in its `#[replicate]`");
    }
    Ok(())
}

impl Service for Replication {
    fn needs(needs: &mut Needs) {
        needs.service::<Bridge>();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        check_names()?;
        let max_rewind = cx.max_rewind;
        ensure!(max_rewind <= SPAN, "`max_rewind` is {max_rewind:?}, but only {SPAN:?} of history is kept; lower it");
        let step = cx.settings::<Config>()?.step();
        let mut sent_bytes = BTreeMap::new();
        for name in type_names() {
            let help = "Bytes of replicated state sent to clients, without the headers of frames.";
            sent_bytes.insert(name.as_str(), cx.labelled_counter("state_bytes_total", help, ("type", name)));
        }
        let hub = Rc::new(Hub { sent_bytes, step, max_rewind, ..Hub::default() });
        cx.scopes().server_data().insert(hub.clone());
        let interval = step * cx.every.get();
        let timing = Timing { now: 0, step: nearest_micros(step), interval: nearest_micros(interval) };
        cx.running = Some(Running {
            hub,
            feed: cx.with(Feed::open)??,
            journal: cx.journal(),
            viewers: Viewers { timing, ..Viewers::default() },
            scratch: Scratch::default(),
            frame: Vec::new(),
            interval,
        });
        Ok(())
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        let every = u64::from(cx.every.get());
        cx.on_output(move |cx, tick| send(cx, tick.number % every == 0));
        Ok(())
    }

    fn release(cx: &mut Cx<Self>, session: SessionId) -> ServiceResult {
        let (service, io) = cx.split();
        let Some(running) = &mut service.running else { return Ok(()) };
        let viewer = running.remove_viewer(session);
        let player = io.sessions.player(session)?;
        // A session that has replaced this one may already have been given a sight.
        if io.sessions.of_player(player).is_none() {
            for world in viewer.iter().flat_map(|viewer| &viewer.worlds).chain([&running.hub.server]) {
                world.borrow_mut().forget_sight(player);
            }
        }
        Ok(())
    }
}
