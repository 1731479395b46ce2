//! The client's side: a copy of the state that the server lets it see.

mod clock;
mod header;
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
use crate::wire::budget::Budget;
use crate::wire::{CHANGES, CLOSE, CODES, DecodeError, INTERIM, MISSED, OPEN, OWNED};

/// Why a mirror could not be read as a type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the server {cause} `{name}`; build both from the same types")]
pub struct MismatchError {
    name: &'static str,
    cause: &'static str,
}

/// What happened to an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The entity has been made, or has come into sight.
    Added,
    /// The entity has a new value.
    Changed,
    /// The entity has been removed, or has gone out of sight.
    Removed,
}

/// One thing that a frame did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The name of the entity's type, as in `T::NAME`.
    pub name: std::sync::Arc<str>,
    /// The entity's id.
    pub id: u64,
    /// What happened to the entity.
    pub change: Change,
}

/// A client's copy of the state. Give it each notice, and read it as your own types.
///
/// Make one with `Mirror::new`. A default one is for frames that come from no client, through [`apply`](Self::apply).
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
    /// How far the latest frame raised `last_input`.
    input_rise: u64,
    /// The names of the server's types, once it has listed them.
    type_names: Option<BTreeSet<String>>,
    budget: Budget,
    /// Whether it has had a login ask for state.
    has_asked: bool,
    /// Counts the frames, so that a predictor can tell when one has come.
    frames: u64,
    /// Counts the sessions.
    resets: u64,
}

impl Mirror {
    /// Makes a mirror, and has `login` ask for state. Connect with that login.
    #[cfg(feature = "client")]
    pub fn new(login: &mut playkernel_bridge::client::Login) -> Self {
        login.state = true;
        Self { has_asked: true, ..Self::default() }
    }

    /// Takes in a notice from the client, and gives what that changed.
    ///
    /// ```no_run
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::client::{Client, Login};
    /// # use playkernel_state::Mirror;
    /// # async fn watch(mut login: Login) -> ServiceResult {
    /// let mut mirror = Mirror::new(&mut login);
    /// let mut client = Client::connect("ws://127.0.0.1:7350/ws", login).await?;
    /// let began = std::time::Instant::now();
    /// loop {
    ///     let notice = client.next().await?;
    ///     for event in mirror.take(&notice, began.elapsed())? {
    ///         println!("{} {}: {:?}", event.name, event.id, event.change);
    ///     }
    /// }
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// The mirror is not from [`new`](Self::new), a frame is malformed, or the state takes over about 512 MiB.
    #[cfg(feature = "client")]
    pub fn take(
        &mut self,
        notice: &playkernel_bridge::client::Notice,
        now: Duration,
    ) -> Result<Vec<Event>, DecodeError> {
        use playkernel_bridge::client::Notice;

        if !self.has_asked {
            return Err(crate::wire::NOT_ASKED);
        }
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
        *self = Self { resets: self.resets + 1, has_asked: self.has_asked, ..Self::default() };
        events
    }

    /// Takes in a frame of state that came at `now`, and gives what it changed.
    ///
    /// # Errors
    ///
    /// The frame is malformed, or the state takes over about 512 MiB.
    pub fn apply(&mut self, frame: &[u8], now: Duration) -> Result<Vec<Event>, DecodeError> {
        let frame = frame.strip_prefix(&[FEED_MARK]).ok_or(DecodeError("it lacks its mark"))?;
        let mut budget = std::mem::take(&mut self.budget);
        if budget.needs_weighing() {
            budget.record_weight(self.weight());
        }
        let outcome = self.read_frame(&mut BitReader::new(frame, &mut budget), now);
        self.budget = budget;
        outcome
    }

    /// Every `T`, by its id, with its latest value.
    ///
    /// # Errors
    ///
    /// The server has no type of that name, or its type is not this one.
    pub fn all<T: Replicate>(&self) -> Result<BTreeMap<u64, T>, MismatchError> {
        Ok(self.entities::<T>()?.map(|(id, entity)| (id, entity.load())).collect())
    }

    /// The latest value of one `T`.
    ///
    /// # Errors
    ///
    /// The server has no type of that name, or its type is not this one.
    pub fn get<T: Replicate>(&self, id: u64) -> Result<Option<T>, MismatchError> {
        Ok(self.tables_of::<T>()?.find_map(|table| table.entities.get(&id)).map(Entity::load))
    }

    /// The id of the first `T` that this player owns.
    ///
    /// # Errors
    ///
    /// The server has no type of that name, or its type is not this one.
    pub fn mine<T: Replicate>(&self) -> Result<Option<u64>, MismatchError> {
        Ok(self.entities::<T>()?.find(|(_, entity)| entity.owned.is_some()).map(|(id, _)| id))
    }

    /// Every `T` as it should be drawn at `now`: a little in the past, and between two frames.
    ///
    /// # Errors
    ///
    /// The server has no type of that name, or its type is not this one.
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
        if self.type_names.as_ref().is_some_and(|names| !names.contains(T::NAME)) {
            return Err(MismatchError { name: T::NAME, cause: "has no replicated type" });
        }
        let tables = self.tables.values().filter(|table| &*table.name == T::NAME);
        if !tables.clone().all(Table::holds::<T>) {
            return Err(MismatchError { name: T::NAME, cause: "has other fields in its" });
        }
        Ok(tables)
    }

    fn entities<T: Replicate>(&self) -> Result<impl Iterator<Item = (u64, &Entity)>, MismatchError> {
        Ok(self.tables_of::<T>()?.flat_map(|table| &table.entities).map(|(&id, entity)| (id, entity)))
    }

    /// Roughly how many bytes of memory it takes.
    fn weight(&self) -> usize {
        let closed = self.closed.iter().map(|(_, table)| table);
        self.tables.values().chain(closed).map(Table::weight).sum()
    }

    fn read_frame(&mut self, bits: &mut BitReader<'_>, now: Duration) -> Result<Vec<Event>, DecodeError> {
        let replaced = self.read_header(bits)?;
        while self.closed.pop_front_if(|(closed_at, _)| *closed_at + SPAN < self.time).is_some() {}
        let mut events = Vec::new();
        let mut sections = BTreeSet::new();
        while !bits.is_at_end() {
            let handle = bits.unsigned()?;
            let kind = bits.unsigned()?;
            // A short section can take as long as its table is large.
            if kind <= INTERIM && !sections.insert((handle, kind == OWNED)) {
                return Err(DecodeError("a table has two sections of one kind"));
            }
            self.read_section(handle, kind, bits, &mut events)?;
        }
        self.clock.record(self.time, self.interval, now);
        self.frames += 1;
        Ok(reconcile(&replaced, events))
    }

    fn close(&mut self, table: Table, events: &mut Vec<Event>) {
        table.report_removal(events);
        self.closed.push_back((self.time, table));
    }

    fn read_section(
        &mut self,
        handle: u64,
        kind: u64,
        bits: &mut BitReader<'_>,
        events: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        if kind == OPEN {
            return match self.tables.insert(handle, Table::open(bits)?) {
                Some(_) => Err(DecodeError("a table is opened twice")),
                None => Ok(()),
            };
        }
        let table = self.tables.get_mut(&handle).ok_or(DecodeError("a section is for no table"))?;
        match kind {
            MISSED => table.forget_motion(),
            CODES | CHANGES | INTERIM => table.read_changes(kind, bits, self.time, self.interval, events)?,
            CLOSE => {
                let table = self.tables.remove(&handle).expect("it was just found");
                self.close(table, events);
            }
            OWNED => table.read_owned(bits, events)?,
            _ => return Err(DecodeError("a section is of no known kind")),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::bits::BitWriter;

    const LIMIT: usize = 1 << 20;

    /// Each frame comes a second after the last. It adds a text of 1,000 bytes, and may remove the one before.
    fn frame(id: u64, removes_last: bool) -> Vec<u8> {
        let mut bits = BitWriter::default();
        bits.flag(false);
        bits.flag(id == 0);
        if id == 0 {
            for number in [1_000_000, 1_000_000, 0] {
                bits.unsigned(number);
            }
        }
        bits.bits(0b111, 3);
        if id == 0 {
            bits.unsigned(0);
            bits.unsigned(OPEN);
            bits.text(r#"{"name":"Page","fields":[["text","text"]],"owned":[]}"#);
        }
        bits.unsigned(0);
        bits.unsigned(CHANGES);
        if removes_last && id > 0 {
            bits.unsigned(1);
        }
        bits.unsigned(0);
        bits.unsigned(1);
        bits.unsigned(id);
        bits.text(&"x".repeat(1000));
        bits.unsigned(0);
        let mut frame = vec![FEED_MARK];
        bits.write_to(&mut frame);
        frame
    }

    #[test]
    fn state_that_grows_is_refused_near_the_limit() {
        let mut mirror = Mirror { budget: Budget::new(LIMIT), ..Mirror::default() };
        let error = (0..3000).find_map(|id| mirror.apply(&frame(id, false), Duration::ZERO).err()).unwrap();
        assert!(error.to_string().contains("show this player less"), "{error}");
        assert!((LIMIT..LIMIT * 9 / 8).contains(&mirror.weight()), "{}", mirror.weight());
    }

    #[test]
    fn state_that_has_gone_no_longer_counts() -> Result<(), DecodeError> {
        let mut mirror = Mirror { budget: Budget::new(LIMIT), ..Mirror::default() };
        for id in 0..3000 {
            mirror.apply(&frame(id, true), Duration::ZERO)?;
        }
        assert_eq!(mirror.tables[&0].entities.len(), 1);
        Ok(())
    }
}
