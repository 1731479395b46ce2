//! Turns what a live kernel takes in and publishes into records.

use std::any::Any;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use playkernel_bus::secrets::masked;
use playkernel_bus::{Payload, log};
use serde::Serialize;

use super::codec::{Codec, Writer};
use super::digest::{self, Digest};
use super::format::{Begin, End, Kind, Note, StepKind, UNLISTED};
use super::masking::mask;
use super::writing::Sink;

/// Names made at run time have no end, so only this many of facts are kept.
const MAX_TOPICS: usize = 4096;
/// How many different gaps are logged. The file has them all.
const MAX_LOGGED_GAPS: usize = 64;

pub(super) struct Recorder {
    path: PathBuf,
    sink: Sink,
    names: HashMap<String, u32>,
    /// The body of the record that is being made.
    body: Vec<u8>,
    last_begin: Begin,
    /// A step between ticks is written only once something happens in it.
    unwritten: Option<Begin>,
    end: End,
    last_reading: u64,
    checksum: Digest,
    ticks: u64,
    faults: u64,
    /// The number of the turn after the last step's. It shows whether the program has run any of its own.
    pub(super) next_turn: u64,
    /// The gaps that have been logged.
    logged: BTreeSet<String>,
    /// Those of them that are whole inputs, and not secrets within one.
    pub(super) lost: Vec<String>,
}

impl Recorder {
    pub(super) fn new(path: &Path, sink: Sink) -> Self {
        Self {
            path: path.to_owned(),
            sink,
            names: HashMap::default(),
            body: Vec::new(),
            last_begin: Begin::default(),
            unwritten: None,
            end: End::default(),
            last_reading: 0,
            checksum: Digest::default(),
            ticks: 0,
            faults: 0,
            next_turn: 0,
            logged: BTreeSet::new(),
            lost: Vec::new(),
        }
    }

    pub(super) fn has_stopped(&self) -> bool {
        self.sink.has_stopped()
    }

    pub(super) fn begin(&mut self, begin: Begin) {
        self.ticks += u64::from(matches!(begin.kind, StepKind::Tick { .. }));
        self.last_reading = begin.real_time;
        self.unwritten = Some(begin);
        if begin.kind != StepKind::Input || begin.epoch != self.last_begin.epoch {
            self.write_begin();
        }
    }

    /// `roll` stands for the state of the dice, and `faults` counts from the boot.
    pub(super) fn end(&mut self, roll: u64, faults: u64) {
        if self.unwritten.take().is_some() {
            return;
        }
        self.checksum.add(roll);
        self.end.checksum = self.checksum.get() as u32;
        self.end.faults = faults - std::mem::replace(&mut self.faults, faults);
        self.body.clear();
        rmp_serde::encode::write(&mut self.body, &self.end).expect("numbers always encode");
        self.sink.push(Kind::END, &self.body);
        self.end.topics.clear();
        self.end.marks.clear();
        self.end.decisions.clear();
        self.end.readings.clear();
    }

    pub(super) fn fact(&mut self, topic: &str, payload: &dyn Payload) {
        let Some(digest) = digest::of_fact(topic, payload) else { return };
        self.write_begin();
        self.checksum.add(digest);
        let number = match self.names.get(topic) {
            Some(&number) => number,
            None if self.names.len() >= MAX_TOPICS => UNLISTED,
            None => self.number_of(topic),
        };
        self.end.topics.push(number);
        self.end.marks.extend((digest as u16).to_le_bytes());
    }

    pub(super) fn item(&mut self, inlet: &str, codec: &Codec, item: &dyn Any) {
        self.write_begin();
        let number = self.number_of(inlet);
        let mut body = std::mem::take(&mut self.body);
        body.clear();
        // A `Vec` takes any write.
        _ = rmp::encode::write_uint(&mut body, number.into());
        if self.encode(format_args!("an item of {inlet}"), codec, item, &mut body) {
            self.sink.push(Kind::ITEM, &body);
        }
        self.body = body;
    }

    /// Appends `value` to `bytes`, and names whatever of it is left out. Returns false if that is all of it.
    pub(super) fn encode(
        &mut self,
        what: std::fmt::Arguments<'_>,
        codec: &Codec,
        value: &dyn Any,
        bytes: &mut Vec<u8>,
    ) -> bool {
        let mut writer = Writer::new(bytes);
        let outcome = codec.write(value, &mut writer);
        self.name_secrets(writer.masked, what);
        if let Err(cause) = &outcome {
            self.gap(format!("{what}, which could not be encoded: {cause}"));
        }
        outcome.is_ok()
    }

    /// Records what `cx.recorded` has read, as the field `field`.
    pub(super) fn value(&mut self, name: String, field: &str, value: &impl Serialize) {
        let mut bytes = Vec::new();
        // A `Vec` takes any write.
        _ = rmp::encode::write_str(&mut bytes, field);
        let start = bytes.len();
        if let Err(error) = rmp_serde::encode::write_named(&mut bytes, value) {
            return self.gap(format!("{name}, which could not be encoded: {error}"));
        }
        let mut secrets = Vec::new();
        mask(&mut bytes, &mut secrets);
        self.name_secrets(secrets, format_args!("{name}"));
        self.note(&Note::Value { name, bytes: bytes.split_off(start).into() });
    }

    fn name_secrets(&mut self, names: Vec<String>, what: std::fmt::Arguments<'_>) {
        for name in names {
            self.name_gap(format!("the secret `{}` in {what}", name.escape_debug()));
        }
    }

    pub(super) fn decision(&mut self, has_time: bool) {
        let runs = &mut self.end.decisions;
        // The first run is of yes, and may be empty.
        while runs.is_empty() || (runs.len() % 2 == 1) != has_time {
            runs.push(0);
        }
        *runs.last_mut().expect("it is not empty") += 1;
    }

    pub(super) fn reading(&mut self, nanos: u64) {
        self.end.readings.push(nanos.wrapping_sub(self.last_reading));
        self.last_reading = nanos;
    }

    /// Names an input that is left out whole.
    pub(super) fn gap(&mut self, what: String) {
        if self.name_gap(what.clone()) {
            self.lost.push(what);
        }
    }

    /// Returns true if it was logged, as each is the first time.
    fn name_gap(&mut self, what: String) -> bool {
        let what = masked(&what).into_owned();
        let is_new = self.logged.len() < MAX_LOGGED_GAPS && self.logged.insert(what.clone());
        if is_new {
            log::warn(format_args!("the recording does not hold {what}"));
        }
        self.note(&Note::Gap(what));
        is_new
    }

    pub(super) fn note(&mut self, note: &Note) {
        self.write_begin();
        self.sink.push(Kind::NOTE, &rmp_serde::to_vec_named(note).expect("a note is plain data"));
    }

    pub(super) fn close(&mut self) {
        self.sink.close();
        if !self.has_stopped() {
            let path = self.path.display();
            log::info(format_args!(
                "{path} holds {} ticks, with the checksum {:016x}",
                self.ticks,
                self.checksum.get()
            ));
        }
    }

    fn number_of(&mut self, name: &str) -> u32 {
        if let Some(&number) = self.names.get(name) {
            return number;
        }
        let number = self.names.len() as u32 + 1;
        self.names.insert(name.to_owned(), number);
        self.note(&Note::Name(name.to_owned()));
        number
    }

    #[inline]
    fn write_begin(&mut self) {
        let Some(begin) = self.unwritten.take() else { return };
        self.body.clear();
        rmp_serde::encode::write(&mut self.body, &begin.since(self.last_begin)).expect("numbers always encode");
        self.sink.push(Kind::BEGIN, &self.body);
        self.last_begin = begin;
    }
}
