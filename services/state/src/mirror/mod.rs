//! The client's side: a copy of the state that the server lets it see.

mod clock;
mod predictor;
mod table;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use clock::Clock;
use playkernel_bridge::FEED_MARK;
pub use predictor::Predictor;
use table::{Entity, Table};

use crate::entity::Replicate;
use crate::history::SPAN;
use crate::wire::bits::BitReader;
use crate::wire::{CHANGES, CLOSE, DecodeError, HAS_INPUT, IS_RESET, OPEN, OWNED};

/// Why a mirror could not be read as a type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the server's `{0}` has other fields than this client's; build both from the same types")]
pub struct MismatchError(&'static str);

/// What happened to an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It has been made, or has come into sight.
    Added,
    /// It has a new value.
    Changed,
    /// It has been removed, or has gone out of sight.
    Removed,
}

/// One thing that a frame did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The name of the entity's type, as in `T::NAME`.
    pub name: std::sync::Arc<str>,
    /// Which entity.
    pub id: u64,
    /// What happened to it.
    pub change: Change,
}

/// A client's copy of the state. Give it each notice, and read it as your own types.
///
/// It has no clock: `now` is the time since any moment that you choose, such as the start of the program.
#[derive(Default)]
pub struct Mirror {
    /// By their handles.
    tables: BTreeMap<u64, Table>,
    /// Those lately closed or replaced, with the time. They are drawn until the drawing catches up with that.
    closed: VecDeque<(Duration, Table)>,
    /// The ids of the latest intents that the server has refused, which a predictor must not replay.
    refused: BTreeSet<u64>,
    clock: Clock,
    /// The server's game time, as of the latest frame.
    time: Duration,
    step: Duration,
    interval: Duration,
    last_input: u64,
    /// Counts the frames, so that a predictor can tell when one has come.
    frames: u64,
    /// Counts the sessions.
    resets: u64,
}

impl Mirror {
    /// Takes in a notice from a client whose login asked for `state`, and gives what that changed.
    ///
    /// # Errors
    ///
    /// The notice is a frame of state, and is malformed.
    #[cfg(feature = "client")]
    pub fn take(
        &mut self,
        notice: &playkernel_bridge::client::Notice,
        now: Duration,
    ) -> Result<Vec<Event>, DecodeError> {
        use playkernel_bridge::client::Notice;

        match notice {
            Notice::State(frame) => self.apply(frame, now),
            Notice::Reset => Ok(self.clear()),
            Notice::Refused { id, .. } => {
                self.note_refusal(*id);
                Ok(Vec::new())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Has predictors forget the intent `id`, which the server has refused. `take` does this by itself.
    pub fn note_refusal(&mut self, id: u64) {
        self.refused.insert(id);
        if self.refused.len() > predictor::MAX_PENDING {
            self.refused.pop_first();
        }
    }

    /// Forgets everything, as a new session calls for, and gives each entity's removal.
    pub fn clear(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        for table in self.tables.values() {
            table.report_removal(&mut events);
        }
        *self = Self { resets: self.resets + 1, ..Self::default() };
        events
    }

    /// Takes in a frame of state that came at `now`, and gives what it changed.
    ///
    /// # Errors
    ///
    /// The frame is malformed.
    pub fn apply(&mut self, frame: &[u8], now: Duration) -> Result<Vec<Event>, DecodeError> {
        let mut bits = BitReader::new(frame.strip_prefix(&[FEED_MARK]).ok_or(DecodeError("it lacks its mark"))?);
        let replaced = self.read_header(&mut bits)?;
        while self.closed.pop_front_if(|(closed_at, _)| *closed_at + SPAN < self.time).is_some() {}
        let mut events = Vec::new();
        let mut sections = BTreeSet::new();
        while bits.remaining() > 0 {
            let section = bits.varint()?;
            // A short section can take as long as its table is large.
            if section & 3 <= OWNED && !sections.insert(section) {
                return Err(DecodeError("a table has two sections of one kind"));
            }
            self.read_section(section, &mut bits, &mut events)?;
            bits.align();
        }
        self.clock.record(self.time, self.interval, now);
        self.frames += 1;
        Ok(reconcile(&replaced, events))
    }

    /// Every `T`, by its id, with its latest value.
    ///
    /// # Errors
    ///
    /// The server's type of that name is not this one.
    pub fn all<T: Replicate>(&self) -> Result<BTreeMap<u64, T>, MismatchError> {
        Ok(self.entities::<T>()?.map(|(id, entity)| (id, entity.load())).collect())
    }

    /// The latest value of one `T`.
    ///
    /// # Errors
    ///
    /// The server's type of that name is not this one.
    pub fn get<T: Replicate>(&self, id: u64) -> Result<Option<T>, MismatchError> {
        Ok(self.tables_of::<T>()?.find_map(|table| table.entities.get(&id)).map(Entity::load))
    }

    /// The id of the first `T` that this player owns.
    ///
    /// # Errors
    ///
    /// The server's type of that name is not this one.
    pub fn mine<T: Replicate>(&self) -> Result<Option<u64>, MismatchError> {
        Ok(self.entities::<T>()?.find(|(_, entity)| entity.owned.is_some()).map(|(id, _)| id))
    }

    /// Every `T` as it should be drawn at `now`: a little in the past, and between two frames.
    ///
    /// # Errors
    ///
    /// The server's type of that name is not this one.
    pub fn smooth<T: Replicate>(&mut self, now: Duration) -> Result<BTreeMap<u64, T>, MismatchError> {
        let time = self.clock.advance(now);
        let mut drawn = BTreeMap::new();
        let closed = self.closed.iter().filter(|(closed_at, _)| time < *closed_at).map(|(_, table)| table);
        let closed = closed.filter(|table| &*table.name == T::NAME && table.holds::<T>());
        for table in closed.chain(self.tables_of::<T>()?) {
            drawn.extend(table.drawn_at(time).map(|(id, entity)| (id, entity.load_at(time, &table.fields))));
        }
        Ok(drawn)
    }

    /// The server's game time that [`smooth`](Self::smooth) last showed, in milliseconds. Send it for a rewind.
    pub fn seen_at(&self) -> f64 {
        self.clock.shown().as_secs_f64() * 1000.0
    }

    /// The server's game time at `now`, as of the quickest frames. It is behind by their one-way delay.
    pub fn server_time(&self, now: Duration) -> Duration {
        self.clock.server_time(now)
    }

    fn tables_of<T: Replicate>(&self) -> Result<impl Iterator<Item = &Table>, MismatchError> {
        let tables = self.tables.values().filter(|table| &*table.name == T::NAME);
        if !tables.clone().all(Table::holds::<T>) {
            return Err(MismatchError(T::NAME));
        }
        Ok(tables)
    }

    fn entities<T: Replicate>(&self) -> Result<impl Iterator<Item = (u64, &Entity)>, MismatchError> {
        Ok(self.tables_of::<T>()?.flat_map(|table| &table.entities).map(|(&id, entity)| (id, entity)))
    }

    /// Gives the removal of all that it had, if the frame begins from nothing.
    fn read_header(&mut self, bits: &mut BitReader<'_>) -> Result<Vec<Event>, DecodeError> {
        let first = bits.varint()?;
        let mut replaced = Vec::new();
        let mut old_tables = BTreeMap::new();
        if first & IS_RESET != 0 {
            old_tables = std::mem::take(&mut self.tables);
            self.time = Duration::ZERO;
            self.last_input = 0;
            self.step = Duration::from_micros(bits.varint()?);
            self.interval = Duration::from_micros(bits.varint()?);
        }
        self.time = self.time.saturating_add(Duration::from_micros(first >> 2));
        if self.step.is_zero() || self.time.as_micros() >= 1 << 53 {
            return Err(DecodeError("its times make no sense"));
        }
        if first & HAS_INPUT != 0 {
            self.last_input = self.last_input.saturating_add(bits.varint()?);
        }
        for table in old_tables.into_values() {
            self.close(table, &mut replaced);
        }
        Ok(replaced)
    }

    fn close(&mut self, table: Table, events: &mut Vec<Event>) {
        table.report_removal(events);
        self.closed.push_back((self.time, table));
    }

    fn read_section(
        &mut self,
        first: u64,
        bits: &mut BitReader<'_>,
        events: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        let handle = first >> 2;
        let kind = first & 3;
        if kind == OPEN {
            let length = bits.varint()?;
            return match self.tables.insert(handle, Table::open(&bits.bytes(length)?)?) {
                Some(_) => Err(DecodeError("a table is opened twice")),
                None => Ok(()),
            };
        }
        let table = self.tables.get_mut(&handle).ok_or(DecodeError("a section is for no table"))?;
        match kind {
            CHANGES => table.read_changes(bits, self.time, self.interval, events)?,
            CLOSE => {
                let table = self.tables.remove(&handle).expect("it was just found");
                self.close(table, events);
            }
            _ => table.read_owned(bits, events)?,
        }
        Ok(())
    }
}

/// After a resume, an entity that is sent again at once has changed, and has not gone and come.
fn reconcile(replaced: &[Event], mut events: Vec<Event>) -> Vec<Event> {
    if replaced.is_empty() {
        return events;
    }
    let mut gone: BTreeMap<_, _> = replaced.iter().map(|event| ((event.name.clone(), event.id), event)).collect();
    for event in &mut events {
        if event.change == Change::Added && gone.remove(&(event.name.clone(), event.id)).is_some() {
            event.change = Change::Changed;
        }
    }
    gone.into_values().cloned().chain(events).collect()
}
