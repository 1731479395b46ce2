//! One client, and the frame that is being made for it.

use playkernel::PlayerId;
use playkernel_bridge::FEED_MARK;

use super::world::SharedWorld;
use crate::entity::type_names;
use crate::wire::bits::BitWriter;
use crate::wire::{CLOSE, OPEN};

/// How many bits of whole entities go in one frame. More wait for the next.
pub(super) const BUDGET: usize = 8 * (16 << 10);

pub(super) struct Viewer {
    pub(super) player: PlayerId,
    /// Its link is behind or broken, so it is sent nothing.
    pub(super) is_paused: bool,
    /// Whether it is among those that may be sent a frame in this tick.
    is_listed: bool,
    pub(super) worlds: Vec<SharedWorld>,
    pub(super) budget: usize,
    /// While it is listed: its frame so far, and what the header of that says.
    frame: BitWriter,
    header: Header,
    /// Whether that frame is worth sending.
    has_news: bool,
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
    /// How far that is above the one before.
    input_rise: u64,
}

/// What a frame says of time, in microseconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Timing {
    pub(super) now: u64,
    pub(super) step: u64,
    pub(super) interval: u64,
}

impl Viewer {
    pub(super) fn new(player: PlayerId, last_input: u64) -> Self {
        Self {
            player,
            is_paused: false,
            is_listed: false,
            worlds: Vec::new(),
            budget: BUDGET,
            frame: BitWriter::default(),
            header: Header::default(),
            has_news: false,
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
        self.begin_section(handle, OPEN).text(schema);
        handle
    }

    pub(super) fn close_table(&mut self, handle: u64) {
        self.begin_section(handle, CLOSE);
        self.tables[handle as usize] = None;
    }

    pub(super) fn check_for_twin(&mut self, name: &str) {
        self.may_have_clash |= self.tables.iter().filter(|table| **table == Some(name)).count() > 1;
    }

    /// Gives the bits to append the section's body to.
    #[inline]
    pub(super) fn begin_section(&mut self, handle: u64, kind: u64) -> &mut BitWriter {
        self.has_news = true;
        self.frame.unsigned(handle);
        self.frame.unsigned(kind);
        &mut self.frame
    }

    pub(super) fn frame_bits(&self) -> usize {
        self.frame.len()
    }

    /// Begins this tick's frame. Returns false if it has been begun.
    #[inline]
    pub(super) fn begin(&mut self, timing: Timing) -> bool {
        if std::mem::replace(&mut self.is_listed, true) {
            return false;
        }
        self.write_header(timing);
        true
    }

    fn write_header(&mut self, timing: Timing) {
        let is_reset = self.told.is_none();
        let told = self.told.unwrap_or_default();
        let input_rise = self.last_input - told.last_input;
        self.header = Header { micros: timing.now, last_input: self.last_input, input_rise };
        self.has_news = is_reset || input_rise != 0;

        let frame = &mut self.frame;
        frame.bits(FEED_MARK.into(), 8);
        let elapsed = timing.now - told.micros;
        let is_usual = !is_reset && elapsed == timing.interval && input_rise == told.input_rise;
        frame.flag(is_usual);
        if is_usual {
            return;
        }
        frame.flag(is_reset);
        if is_reset {
            frame.unsigned(timing.step);
            frame.unsigned(timing.interval);
            frame.unsigned(type_names().len() as u64);
            for name in type_names() {
                frame.text(name);
            }
        }
        let ticks = ((elapsed + timing.step / 2) / timing.step).max(1);
        frame.unsigned(ticks - 1);
        // It is a tick at most, and so a second.
        frame.signed(elapsed.wrapping_sub(ticks * timing.step) as i32);
        frame.flag(input_rise == told.input_rise);
        if input_rise != told.input_rise {
            frame.unsigned(input_rise);
        }
    }

    /// Moves its frame into `bytes`. Returns false if it has nothing to be told.
    pub(super) fn finish(&mut self, bytes: &mut Vec<u8>) -> bool {
        const KEPT_BYTES: usize = 4096;

        self.is_listed = false;
        self.budget = BUDGET;
        if self.has_news {
            self.told = Some(self.header);
            bytes.clear();
            self.frame.write_to(bytes);
        }
        self.frame.clear();
        self.frame.shrink_to(KEPT_BYTES);
        self.has_news
    }
}
