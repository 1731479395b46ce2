//! The kernel's one link to a recording, whichever way that runs.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use foldhash::HashMap;
use playkernel_bus::Payload;

use super::codec::Codecs;
use super::format::{LoadChange, Note, TaskKey};
use super::player::Player;
use super::recorder::Recorder;
use super::witness::Witness;
use crate::{PlayerId, SessionId};

/// The bus's tap shares the recorder or the player. Neither is borrowed while a handler runs.
#[derive(Clone, Default)]
pub(super) enum Mode {
    #[default]
    Off,
    Recording(Rc<RefCell<Recorder>>),
    Replaying(Rc<RefCell<Player>>),
}

impl Mode {
    #[inline]
    pub(super) fn fact(&self, name: &str, payload: &dyn Payload) {
        match self {
            Self::Off => {}
            Self::Recording(recorder) => recorder.borrow_mut().fact(name, payload),
            Self::Replaying(player) => player.borrow_mut().fact(name, payload),
        }
    }
}

#[derive(Default)]
pub(crate) struct Tape {
    pub(super) mode: Mode,
    pub(super) witness: Witness,
    pub(super) codecs: Codecs,
    /// How many tasks each service has started, by the type of their output.
    task_counts: HashMap<(&'static str, &'static str), u64>,
    /// The ids of the tasks that a replay has been asked to start.
    #[cfg(feature = "runtime")]
    pub(crate) task_ids: HashMap<TaskKey, u64>,
}

impl Tape {
    #[inline(always)]
    pub(crate) fn is_on(&self) -> bool {
        !matches!(self.mode, Mode::Off)
    }

    #[inline(always)]
    pub(crate) fn is_replaying(&self) -> bool {
        matches!(self.mode, Mode::Replaying(_))
    }

    #[inline]
    pub(super) fn recorder(&self) -> Option<RefMut<'_, Recorder>> {
        if let Mode::Recording(recorder) = &self.mode { Some(recorder.borrow_mut()) } else { None }
    }

    #[inline]
    pub(super) fn player(&self) -> Option<RefMut<'_, Player>> {
        if let Mode::Replaying(player) = &self.mode { Some(player.borrow_mut()) } else { None }
    }

    /// Whether there is time left: as the stopwatch says, or as it said in the recording.
    #[inline(always)]
    pub(crate) fn decide(&self, has_time: bool) -> bool {
        if self.is_on() { self.decide_on_tape(has_time) } else { has_time }
    }

    #[cold]
    fn decide_on_tape(&self, has_time: bool) -> bool {
        if let Some(mut recorder) = self.recorder() {
            recorder.decision(has_time);
        }
        self.player().and_then(|mut player| player.decision()).unwrap_or(has_time)
    }

    /// A reading of the stopwatch: this one, or the one in the recording.
    pub(crate) fn read(&self, nanos: u64) -> u64 {
        if let Some(mut recorder) = self.recorder() {
            recorder.reading(nanos);
        }
        self.player().map_or(nanos, |mut player| player.reading())
    }

    /// How the load has changed in this tick: as it was measured, or as it did in the recording.
    pub(crate) fn load_change(&self, measured: Option<LoadChange>) -> Option<LoadChange> {
        if let Some(change) = &measured {
            self.note(&Note::Load(change.clone()));
        }
        self.player().map_or(measured, |mut player| player.step.load.take())
    }

    pub(crate) fn joined(&self, session: SessionId, player: &PlayerId) {
        match &self.mode {
            Mode::Off => {}
            Mode::Recording(_) => self.note(&Note::Joined { number: session.owner().number(), player: player.clone() }),
            Mode::Replaying(replay) => replay.borrow_mut().joined(session, player),
        }
    }

    /// Records or checks an output as if it were a fact.
    pub(crate) fn output(&self, name: &str, payload: &dyn Payload) {
        self.hear_the_witness();
        self.mode.fact(name, payload);
    }

    pub(super) fn hear_the_witness(&self) {
        self.witness.tell(|name, output| self.mode.fact(name, output));
    }

    pub(crate) fn drain_began(&self) {
        self.note(&Note::Drain);
    }

    /// Names an input that the recording cannot hold, or that the replay cannot use.
    pub(crate) fn gap(&self, what: String) {
        match &self.mode {
            Mode::Off => {}
            Mode::Recording(recorder) => recorder.borrow_mut().gap(what),
            Mode::Replaying(player) => player.borrow_mut().gap(what),
        }
    }

    #[cfg_attr(not(feature = "runtime"), expect(dead_code, reason = "there are no tasks"))]
    pub(crate) fn next_task_key(&mut self, service: &'static str, output: &'static str) -> TaskKey {
        let count = self.task_counts.entry((service, output)).or_default();
        *count += 1;
        TaskKey { service: service.to_owned(), output: output.to_owned(), number: *count }
    }

    pub(super) fn note(&self, note: &Note) {
        if let Some(mut recorder) = self.recorder() {
            recorder.note(note);
        }
    }
}
