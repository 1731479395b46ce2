//! Gives a replaying kernel what the live one took in, and checks what it publishes.

use std::any::Any;
use std::path::Path;

use playkernel_bus::{Payload, secrets};

use super::codec::{Codec, Reader, SessionIds};
use super::digest::{self, Digest};
use super::error::ReplayError;
use super::format::{Build, Header, StepKind, UNLISTED};
use super::reading::{Source, Step};
use super::summary::{Astray, Gap, Summary};
use crate::{PlayerId, SessionId};

/// How many different gaps are listed. Any more are counted as one.
const MAX_GAPS: usize = 64;
const MAX_MATCHES_SHOWN: usize = 3;

pub(crate) struct Player {
    pub(super) header: Header,
    pub(super) source: Source,
    /// The step that is running, or else the next. It is empty once the recording is over.
    pub(super) step: Step,
    pub(super) is_over: bool,
    /// What ended the recording early.
    pub(super) failure: Option<ReplayError>,
    pub(super) has_other_settings: bool,
    pub(super) summary: Summary,
    sessions: SessionIds,
    checksum: Digest,
    cursor: Cursor,
}

/// How much of the step has been used.
#[derive(Default)]
struct Cursor {
    facts: usize,
    run: usize,
    used_of_run: u64,
    readings: usize,
    elapsed: u64,
}

impl Player {
    pub(super) fn open(path: &Path) -> Result<Self, ReplayError> {
        let (mut source, header) = Source::open(path)?;
        let boot = source.next_step()?.filter(|step| step.begin.kind == StepKind::Boot);
        Ok(Self {
            step: boot.ok_or_else(|| source.no_boot())?,
            source,
            is_over: false,
            failure: None,
            has_other_settings: false,
            summary: Summary {
                is_other_build: header.build.digest != Build::of_process().digest,
                ..Summary::default()
            },
            sessions: SessionIds::new(header.key),
            checksum: Digest::default(),
            cursor: Cursor::default(),
            header,
        })
    }

    pub(super) fn begin(&mut self) {
        self.summary.ticks += u64::from(matches!(self.step.begin.kind, StepKind::Tick { .. }));
        for what in std::mem::take(&mut self.step.gaps) {
            self.gap(what);
        }
    }

    /// Checks the step, and reads the next. `roll` stands for the state of the dice, and `faults` counts from the boot.
    pub(super) fn end(&mut self, roll: u64, faults: u64) {
        self.checksum.add(roll);
        self.summary.checksum = self.checksum.get();
        self.summary.faults = faults;
        self.summary.time = std::time::Duration::from_nanos(self.step.begin.now);
        if let Some(end) = &self.step.end {
            self.summary.recorded_faults += end.faults;
            if let Some(&missing) = end.topics.get(self.cursor.facts) {
                self.go_astray(Some(missing), None);
            } else if end.checksum != self.checksum.get() as u32 {
                self.go_astray(None, None);
            }
        }
        for (number, _) in std::mem::take(&mut self.step.joins) {
            self.sessions.set(number, None);
        }
        self.advance();
    }

    fn advance(&mut self) {
        let has_shut_down = self.step.begin.kind == StepKind::Shutdown;
        self.cursor = Cursor::default();
        self.step = Step::default();
        match self.source.next_step() {
            Ok(Some(step)) => {
                self.step = step;
                return;
            }
            Ok(None) if has_shut_down => {}
            Ok(None) => {
                let killed = "the server was killed, or is still running".to_owned();
                self.summary.cut_short = Some(self.source.stopped.take().unwrap_or(killed));
            }
            Err(error) => self.failure = Some(error),
        }
        self.is_over = true;
    }

    pub(super) fn fact(&mut self, topic: &str, payload: &dyn Payload) {
        let Some(digest) = digest::of_fact(topic, payload).filter(|_| !self.is_over) else { return };
        self.checksum.add(digest);
        self.summary.facts += 1;
        let index = self.cursor.facts;
        self.cursor.facts += 1;
        let Some(end) = &self.step.end else { return };
        let recorded = end.topics.get(index).copied();
        let is_same_name = recorded.is_some_and(|number| number == UNLISTED || self.source.name(number) == topic);
        let is_same_value = end.marks.as_chunks().0.get(index) == Some(&(digest as u16).to_le_bytes());
        if !is_same_name || !is_same_value {
            self.go_astray(recorded, Some((topic, payload)));
        }
    }

    #[cold]
    fn go_astray(&mut self, recorded: Option<u32>, replayed: Option<(&str, &dyn Payload)>) {
        if self.summary.astray.is_some() {
            return;
        }
        let recorded = recorded.map(|number| self.source.name(number).to_owned());
        let fact = replayed.map(|(topic, payload)| format!("`{topic}`, as {}", secrets::describe(payload)));
        let replayed = replayed.map(|(topic, _)| topic.to_owned());
        let difference = match (&recorded, fact) {
            (Some(_), Some(fact)) if recorded == replayed => {
                format!("it published {fact}, and the live server's had other values")
            }
            (Some(name), Some(fact)) => format!("it published {fact}, where the live server published `{name}`"),
            (None, Some(fact)) => format!("it published {fact}, which the live server did not"),
            (Some(name), None) => format!("it did not publish `{name}`, which the live server did"),
            (None, None) => "it rolled the dice more or less often than the live server".to_owned(),
        };
        let mut hints = Vec::from_iter(self.latest_matches(replayed.is_some()));
        if self.summary.is_other_build {
            hints.push(format!("Another build of {} made the recording", self.header.build.program));
        }
        if self.has_other_settings {
            hints.push("The live server had another settings file".to_owned());
        }
        hints.extend(self.summary.gaps.iter().map(|gap| format!("The replay did not get {gap}")));
        self.summary.astray = Some(Astray { tick: self.summary.ticks, recorded, replayed, difference, hints });
    }

    /// The facts that led up to a difference point to the rule that has changed.
    fn latest_matches(&self, is_at_a_fact: bool) -> Option<String> {
        let matched = self.step.end.as_ref()?.topics.get(..self.cursor.facts - usize::from(is_at_a_fact))?;
        let latest = &matched[matched.len().saturating_sub(MAX_MATCHES_SHOWN)..];
        let names = Vec::from_iter(latest.iter().map(|&number| format!("`{}`", self.source.name(number))));
        if names.is_empty() {
            return None;
        }
        Some(format!("Just before, it published {} as the live server did", names.join(", ")))
    }

    pub(super) fn gap(&mut self, mut what: String) {
        let gaps = &mut self.summary.gaps;
        if gaps.len() >= MAX_GAPS && gaps.iter().all(|gap| gap.what != what) {
            what = "other inputs".to_owned();
        }
        match gaps.iter_mut().find(|gap| gap.what == what) {
            Some(gap) => gap.count += 1,
            None => gaps.push(Gap { what, first_tick: self.summary.ticks, count: 1 }),
        }
    }

    /// Pairs a session of the replay with the one that its player got in the same step of the recording.
    pub(super) fn joined(&mut self, session: SessionId, player: &PlayerId) {
        let index = self.step.joins.iter().position(|(_, recorded)| recorded == player);
        if let Some((number, _)) = index.and_then(|index| self.step.joins.remove(index)) {
            self.sessions.set(number, Some(session));
        }
    }

    pub(super) fn decode(&self, codec: Option<&Codec>, bytes: &[u8]) -> Result<Box<dyn Any + Send>, String> {
        codec.ok_or("its type is not `recordable`")?.read(&mut Reader { bytes, sessions: &self.sessions })
    }

    /// Gives `None` once the step's are used up.
    pub(super) fn decision(&mut self) -> Option<bool> {
        let runs = &self.step.end.as_ref()?.decisions;
        while self.cursor.used_of_run >= *runs.get(self.cursor.run)? {
            self.cursor.run += 1;
            self.cursor.used_of_run = 0;
        }
        self.cursor.used_of_run += 1;
        Some(self.cursor.run.is_multiple_of(2))
    }

    /// Once the step's readings are used up, each is a microsecond later, so that a budget still runs out.
    pub(super) fn reading(&mut self) -> u64 {
        let recorded = self.step.end.as_ref().and_then(|end| end.readings.get(self.cursor.readings));
        self.cursor.readings += 1;
        self.cursor.elapsed = self.cursor.elapsed.wrapping_add(recorded.copied().unwrap_or(1000));
        self.step.begin.real_time.wrapping_add(self.cursor.elapsed)
    }
}
