//! One client, and the frame that is being made for it.

use std::time::Duration;

use playkernel::PlayerId;
use playkernel_bridge::FEED_MARK;

use super::world::SharedWorld;
use crate::wire::bits::write_varint;
use crate::wire::{CLOSE, HAS_INPUT, IS_RESET, OPEN};

/// How many bits of whole entities go in one frame. More wait for the next.
pub(super) const BUDGET: usize = 8 * (16 << 10);

pub(super) struct Viewer {
    pub(super) player: PlayerId,
    /// Its link is behind or broken, so it is sent nothing.
    pub(super) is_paused: bool,
    /// Whether it is among those that may be sent a frame in this tick.
    pub(super) is_listed: bool,
    pub(super) worlds: Vec<SharedWorld>,
    pub(super) budget: usize,
    sections: Vec<u8>,
    /// The name of the table that each handle stands for.
    tables: Vec<Option<&'static str>>,
    /// Set when it is sent new entities of a type that it has from two worlds, whose ids could clash.
    pub(super) may_have_clash: bool,
    /// What its last frame said. There has been none since it began from nothing, if this is `None`.
    told: Option<Header>,
    /// The id of the last input that the game has taken.
    pub(super) last_input: u64,
}

#[derive(Clone, Copy, Default)]
struct Header {
    micros: u64,
    last_input: u64,
}

/// What a frame says of time.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub(super) now: Duration,
    pub(super) step: Duration,
    pub(super) interval: Duration,
}

impl Viewer {
    pub(super) fn new(player: PlayerId, last_input: u64) -> Self {
        Self {
            player,
            is_paused: false,
            is_listed: false,
            worlds: Vec::new(),
            budget: BUDGET,
            sections: Vec::new(),
            tables: Vec::new(),
            may_have_clash: false,
            told: None,
            last_input,
        }
    }

    /// Tells the client of a table, and gives the number that sections call it by.
    pub(super) fn open_table(&mut self, name: &'static str, schema: &str) -> u64 {
        let free = self.tables.iter().position(Option::is_none).unwrap_or(self.tables.len());
        self.tables.resize(self.tables.len().max(free + 1), None);
        self.tables[free] = Some(name);
        self.check_for_twin(name);
        let handle = free as u64;
        let section = self.begin_section(handle, OPEN);
        write_varint(section, schema.len() as u64);
        section.extend_from_slice(schema.as_bytes());
        handle
    }

    pub(super) fn close_table(&mut self, handle: u64) {
        self.begin_section(handle, CLOSE);
        self.tables[handle as usize] = None;
    }

    pub(super) fn check_for_twin(&mut self, name: &str) {
        self.may_have_clash |= self.tables.iter().filter(|table| **table == Some(name)).count() > 1;
    }

    /// Gives the bytes to append the section's body to.
    #[inline]
    pub(super) fn begin_section(&mut self, handle: u64, kind: u64) -> &mut Vec<u8> {
        write_varint(&mut self.sections, handle << 2 | kind);
        &mut self.sections
    }

    /// Moves its frame into `frame`. Returns false if it has nothing to be told.
    pub(super) fn finish(&mut self, timing: Timing, frame: &mut Vec<u8>) -> bool {
        const KEPT_BYTES: usize = 4096;

        self.budget = BUDGET;
        let is_reset = self.told.is_none();
        let told = self.told.unwrap_or_default();
        let last_input = self.last_input;
        let has_input = last_input != told.last_input;
        if self.sections.is_empty() && !has_input && !is_reset {
            return false;
        }
        let micros = timing.now.as_micros() as u64;
        self.told = Some(Header { micros, last_input });
        frame.clear();
        frame.push(FEED_MARK);
        write_varint(
            frame,
            (micros - told.micros) << 2 | (u64::from(has_input) * HAS_INPUT) | (u64::from(is_reset) * IS_RESET),
        );
        if is_reset {
            write_varint(frame, timing.step.as_micros() as u64);
            write_varint(frame, timing.interval.as_micros() as u64);
        }
        if has_input {
            write_varint(frame, last_input - told.last_input);
        }
        frame.append(&mut self.sections);
        self.sections.shrink_to(KEPT_BYTES);
        true
    }
}
