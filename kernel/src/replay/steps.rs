//! Where a recording or a replay starts and stops, and where each of its steps begins and ends.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use playkernel_bus::Owner;

use super::codec::Codecs;
use super::digest::Digest;
use super::error::RecordError;
use super::format::{Begin, Build, Header, Note, SPARE_SERVICES, StepKind};
use super::inputs;
use super::player::Player;
use super::recorder::Recorder;
use super::tape::Mode;
use super::witness::Witness;
use super::writing::Sink;
use crate::host::Bus;
use crate::{Config, Settings};

const OWN_CALL: &str = "a call that the program made on its `Kernel`; make the same call on the `Replay`";

pub(crate) fn digest_of(settings: Option<&Settings>) -> u16 {
    Digest::of_bytes(settings.map_or("", Settings::text).as_bytes()) as u16
}

/// Begins the file. The services have their keys, and none has run.
pub(crate) fn start_recording(bus: &mut Bus, path: &Path, settings: u16) -> Result<(), RecordError> {
    let owners = bus.host().services.len() + SPARE_SERVICES + 1;
    let key = take_keys_up_to(bus, owners);
    let host = bus.host();
    let mend = "see the log for why the recording stopped, and restart the server to begin another";
    let sink = Sink::create(path, host.config.max_recording_bytes, host.monitor.limit("recording", mend))?;
    let players = host.services.iter().filter(|slot| !slot.is_onlooker);
    let mut recorder = Recorder::new(path, sink);
    recorder.note(&Note::Header(Box::new(Header {
        build: Build::of_process(),
        config: Config { seed: Some(host.seed), record: None, ..Config::clone(&host.config) },
        settings,
        key,
        services: players.map(|slot| slot.identity.name.to_owned()).collect(),
        owners,
        is_test: host.schedule.date_follows_game_time(),
    })));
    start(bus, Mode::Recording(Rc::new(RefCell::new(recorder))));
    Ok(())
}

impl Player {
    /// The kernel's own settings, as the live server had them.
    pub(crate) fn config(&self) -> Config {
        self.header.config.clone()
    }

    /// One of the live server's keys.
    pub(crate) fn key(&self) -> Owner {
        self.header.key
    }
}

/// Takes the place of the outside. The services have their keys, and none has run.
pub(crate) fn start_replaying(bus: &mut Bus, mut player: Player, settings: u16) {
    take_keys_up_to(bus, player.header.owners);
    bus.host_mut().schedule.leave_the_systems_clock(player.header.is_test);
    player.has_other_settings = settings != player.header.settings;
    start(bus, Mode::Replaying(Rc::new(RefCell::new(player))));
}

fn start(bus: &mut Bus, mode: Mode) {
    let witness = Witness::on_this_thread();
    let host = bus.host_mut();
    host.sessions.witness = witness.clone();
    host.tape.witness = witness.clone();
    host.tape.mode = mode.clone();
    host.tape.codecs = Codecs::with_basics();
    bus.hub().set_tap(Some(Box::new(move |topic, payload| {
        witness.tell(|name, output| mode.fact(name, output));
        mode.fact(topic, payload);
    })));
}

/// Makes sessions' and scopes' ids independent of the number of services. Gives the last key that it took.
fn take_keys_up_to(bus: &mut Bus, count: usize) -> Owner {
    for _ in bus.host().services.len() + 1..count {
        bus.hub().new_owner(None);
    }
    bus.hub().new_owner(None)
}

/// Refuses a boot whose recording no replay could follow.
pub(crate) fn check_fitness(bus: &Bus) -> Result<(), RecordError> {
    let host = bus.host();
    let mut unfit = inputs::unrecordable_inlets(host);
    if let Some(recorder) = host.tape.recorder() {
        unfit.extend(recorder.lost.iter().cloned());
    }
    if unfit.is_empty() { Ok(()) } else { Err(RecordError::Unfit(unfit)) }
}

/// Call it once the step's times are set. In a replay, it replaces them, and runs what came from outside.
#[inline(always)]
pub(crate) fn begin(bus: &mut Bus, kind: StepKind) {
    if bus.host().tape.is_on() {
        begin_on_tape(bus, kind);
    } else {
        share_the_time(bus);
    }
}

#[inline(always)]
fn share_the_time(bus: &mut Bus) {
    bus.host().schedule.update_shared_date();
    let (tick, unix_nanos) = bus.host().schedule.stamp();
    bus.hub().set_time(tick, unix_nanos);
}

#[cold]
fn begin_on_tape(bus: &mut Bus, kind: StepKind) {
    let turn = bus.hub().turn_counter()();
    let host = bus.host_mut();
    if let Some(mut recorder) = host.tape.recorder() {
        if turn != recorder.next_turn {
            recorder.gap(OWN_CALL.to_owned());
        }
        let (now, real_time, epoch) = host.schedule.times();
        recorder.begin(Begin { kind, now, real_time, epoch });
    }
    if let Some(mut player) = host.tape.player().filter(|player| !player.is_over) {
        player.begin();
        let Begin { now, real_time, epoch, .. } = player.step.begin;
        host.schedule.set_times(now, real_time, epoch);
    }
    share_the_time(bus);
    inputs::serve_recorded(bus);
}

#[inline(always)]
pub(crate) fn end(bus: &mut Bus) {
    if bus.host().tape.is_on() {
        end_on_tape(bus);
    }
}

#[cold]
fn end_on_tape(bus: &mut Bus) {
    let faults = bus.hub().fault_count();
    let turn = bus.hub().turn_counter()();
    let host = bus.host();
    host.tape.hear_the_witness();
    let roll = host.dice.clone().range(0..=u64::MAX);
    if let Some(mut player) = host.tape.player().filter(|player| !player.is_over) {
        player.end(roll, faults);
    }
    let Some(mut recorder) = host.tape.recorder() else { return };
    recorder.end(roll, faults);
    recorder.next_turn = turn;
    let has_stopped = recorder.has_stopped();
    drop(recorder);
    if has_stopped {
        stop_recording(bus);
    }
}

/// Waits until the file is whole. It does nothing if there is no recording.
pub(crate) fn stop_recording(bus: &mut Bus) {
    let Some(mut recorder) = bus.host().tape.recorder() else { return };
    recorder.close();
    drop(recorder);
    bus.host_mut().tape.mode = Mode::Off;
    bus.host_mut().sessions.witness = Witness::default();
    bus.hub().set_tap(None);
}
