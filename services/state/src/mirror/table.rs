//! A client's entities of one type in one room.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::{Change, Event};
use crate::cursor::Values;
use crate::entity::Replicate;
use crate::history::{History, SPAN};
use crate::schema::Schema;
use crate::wire::bits::BitReader;
use crate::wire::budget::Budget;
use crate::wire::decode::{apply_part_patches, apply_patch, read_whole};
use crate::wire::layout::{Layout, Part, Record, Slot};
use crate::wire::{CHANGES, CODES, DecodeError, INTERIM, OWNED_NOTHING, OWNED_PATCH, OWNED_WHOLE};

const NO_SUCH_ENTITY: DecodeError = DecodeError("it names an entity that the client does not have");

/// Roughly what a table takes, and what each byte of its schema adds.
const TABLE_BYTES: usize = 4096;
const SCHEMA_BYTES: usize = 64;

pub(super) struct Entity {
    pub(super) fields: Part,
    /// There while this player owns it.
    pub(super) owned: Option<Part>,
    /// Each number's latest change.
    deltas: Vec<i32>,
    history: History,
    /// When it was last sent whole.
    pub(super) placed_at: Duration,
}

impl Entity {
    pub(super) fn load<T: Replicate>(&self) -> T {
        self.load_with(&self.fields.numbers)
    }

    pub(super) fn load_at<T: Replicate>(&self, time: Duration, layout: &Layout) -> T {
        let mut numbers = self.fields.numbers.clone();
        self.history.sample(time, &layout.slots, &mut numbers);
        self.load_with(&numbers)
    }

    fn weight(&self) -> usize {
        let owned = self.owned.as_ref().map_or(0, Part::weight);
        // A tree's nodes are about half empty.
        2 * size_of::<Self>() + self.fields.weight() + owned + size_of_val(&*self.deltas) + self.history.weight()
    }

    /// Adds its present numbers to its history.
    fn record(&mut self, time: Duration, interval: Duration, budget: &mut Budget) -> Result<(), DecodeError> {
        let before = self.history.weight();
        self.history.record(time, interval, &self.fields.numbers);
        budget.spend(self.history.weight().saturating_sub(before))
    }

    fn load_with<T: Replicate>(&self, numbers: &[i32]) -> T {
        let mut owned = self.owned.as_ref().map(|owned| Values::new(owned.contents()));
        T::load(&mut Values::new(Record { numbers, parts: &self.fields.parts }), owned.as_mut())
    }

    /// Applies the code of an active entity. Returns whether it changed.
    fn read_code(&mut self, bits: &mut BitReader<'_>, layout: &Layout) -> Result<bool, DecodeError> {
        let has_misses = !bits.flag()?;
        let has_discrete = has_misses && layout.has_discrete && bits.flag()?;
        let mut has_changed = false;
        for ((number, delta), slot) in self.fields.numbers.iter_mut().zip(&mut self.deltas).zip(&layout.slots) {
            if !matches!(slot, Slot::Stepped(_)) {
                *delta = 0;
            }
            let is_sent = if *slot == Slot::Plain { has_discrete } else { has_misses };
            if is_sent {
                *delta = delta.wrapping_add(bits.signed()?);
            }
            *number = number.wrapping_add(*delta);
            has_changed |= *delta != 0;
        }
        if has_discrete {
            has_changed |= apply_part_patches(bits, layout, &mut self.fields.parts)?;
        }
        Ok(has_changed)
    }

    fn read_patch(&mut self, bits: &mut BitReader<'_>, layout: &Layout) -> Result<(), DecodeError> {
        for (number, delta) in self.fields.numbers.iter_mut().zip(&mut self.deltas) {
            *delta = bits.signed()?;
            *number = number.wrapping_add(*delta);
        }
        apply_part_patches(bits, layout, &mut self.fields.parts)?;
        Ok(())
    }

    /// Whether its latest change makes it active.
    fn has_moved(&self, layout: &Layout) -> bool {
        self.deltas.iter().zip(&layout.slots).any(|(&delta, slot)| delta != 0 && matches!(slot, Slot::Stepped(_)))
    }
}

/// Reads the ids or the positions of a list, which rise.
struct Ids {
    left: usize,
    next: Option<u64>,
}

impl Ids {
    fn begin(bits: &mut BitReader<'_>) -> Result<Self, DecodeError> {
        Ok(Self { left: bits.count()?, next: Some(0) })
    }

    fn read(&mut self, bits: &mut BitReader<'_>) -> Result<Option<u64>, DecodeError> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        let gap = bits.unsigned()?;
        let id = self.next.and_then(|next| next.checked_add(gap)).ok_or(DecodeError("an id is too large"))?;
        self.next = id.checked_add(1);
        Ok(Some(id))
    }

    /// Reads a position, and gives the id that is there.
    fn read_among(&mut self, bits: &mut BitReader<'_>, ids: &[u64]) -> Result<Option<u64>, DecodeError> {
        let Some(position) = self.read(bits)? else { return Ok(None) };
        let id = usize::try_from(position).ok().and_then(|position| ids.get(position));
        Ok(Some(*id.ok_or(NO_SUCH_ENTITY)?))
    }
}

pub(super) struct Table {
    pub(super) name: Arc<str>,
    schema: Schema,
    /// What it takes with no entities.
    empty_weight: usize,
    /// The first type that was found to have this schema.
    rust_type: OnceLock<TypeId>,
    pub(super) fields: Layout,
    owned: Layout,
    pub(super) entities: BTreeMap<u64, Entity>,
    /// Their ids in order, as of the end of the last section.
    ids: Vec<u64>,
    active: BTreeSet<u64>,
    /// Those lately removed, with the time, oldest first. They are drawn until the drawing catches up with that.
    departed: VecDeque<(Duration, u64, Entity)>,
}

impl Table {
    pub(super) fn open(bits: &mut BitReader<'_>) -> Result<Self, DecodeError> {
        const UNKNOWN: DecodeError = DecodeError("a schema is not one that this client knows");

        let text = bits.text()?;
        let empty_weight = text.len().saturating_mul(SCHEMA_BYTES).saturating_add(TABLE_BYTES);
        bits.budget.spend(empty_weight)?;
        let schema: Schema = serde_json::from_str(&text).map_err(|_| UNKNOWN)?;
        let fields = Layout::of_fields(&schema.fields);
        let owned = Layout::of_fields(&schema.owned);
        if !fields.is_sound() || !owned.is_sound() {
            return Err(UNKNOWN);
        }
        Ok(Self {
            name: schema.name.as_str().into(),
            schema,
            empty_weight,
            rust_type: OnceLock::new(),
            fields,
            owned,
            entities: BTreeMap::new(),
            ids: Vec::new(),
            active: BTreeSet::new(),
            departed: VecDeque::new(),
        })
    }

    pub(super) fn weight(&self) -> usize {
        let departed = self.departed.iter().map(|(_, _, entity)| entity);
        self.empty_weight + self.entities.values().chain(departed).map(Entity::weight).sum::<usize>()
    }

    pub(super) fn holds<T: Replicate>(&self) -> bool {
        if self.rust_type.get() == Some(&TypeId::of::<T>()) {
            return true;
        }
        let is_same = T::schema() == self.schema;
        if is_same {
            self.rust_type.get_or_init(TypeId::of::<T>);
        }
        is_same
    }

    pub(super) fn drawn_at(&self, time: Duration) -> impl Iterator<Item = (u64, &Entity)> {
        let departed = self.departed.iter().filter(move |(removed_at, ..)| time < *removed_at);
        let present = self.entities.iter().map(|(&id, entity)| (id, entity));
        let all = departed.map(|(_, id, entity)| (*id, entity)).chain(present);
        all.filter(move |(_, entity)| entity.history.reaches(time))
    }

    pub(super) fn report_removal(&self, events: &mut Vec<Event>) {
        events.extend(self.entities.keys().map(|&id| self.event(id, Change::Removed)));
    }

    pub(super) fn forget_motion(&mut self) {
        self.active.clear();
    }

    pub(super) fn read_changes(
        &mut self,
        kind: u64,
        bits: &mut BitReader<'_>,
        time: Duration,
        interval: Duration,
        events: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        let events_before = events.len();
        if kind != CODES {
            self.read_removals(bits, time, events)?;
            self.read_wholes(bits, time, events)?;
        }
        let may_have_other_ids = events.len() > events_before;
        let mut changed = Vec::new();
        if kind != INTERIM {
            for id in std::mem::take(&mut self.active) {
                if self.entities.get_mut(&id).ok_or(NO_SUCH_ENTITY)?.read_code(bits, &self.fields)? {
                    changed.push(id);
                }
            }
        }
        if kind == CHANGES {
            let mut patched = Ids::begin(bits)?;
            while let Some(id) = patched.read_among(bits, &self.ids)? {
                self.entities.get_mut(&id).ok_or(NO_SUCH_ENTITY)?.read_patch(bits, &self.fields)?;
                changed.push(id);
            }
        }
        let mut moved = Vec::new();
        for id in changed {
            let entity = self.entities.get_mut(&id).ok_or(NO_SUCH_ENTITY)?;
            entity.record(time, interval, bits.budget)?;
            if entity.has_moved(&self.fields) {
                moved.push(id);
            }
            events.push(self.event(id, Change::Changed));
        }
        self.active.append(&mut moved.into_iter().collect());
        if may_have_other_ids {
            self.ids.clear();
            self.ids.extend(self.entities.keys());
        }
        Ok(())
    }

    pub(super) fn read_owned(&mut self, bits: &mut BitReader<'_>, events: &mut Vec<Event>) -> Result<(), DecodeError> {
        // This table's changes come just before, and an entity is reported once in a frame.
        let ours = events.iter().rev().take_while(|event| Arc::ptr_eq(&event.name, &self.name));
        let reported: BTreeSet<_> = ours.map(|event| event.id).collect();
        let mut ids = Ids::begin(bits)?;
        while let Some(id) = ids.read_among(bits, &self.ids)? {
            let entity = self.entities.get_mut(&id).ok_or(NO_SUCH_ENTITY)?;
            match (bits.unsigned()?, &mut entity.owned) {
                (OWNED_PATCH, Some(owned)) => apply_patch(bits, &self.owned, owned.contents_mut())?,
                (OWNED_WHOLE, owned) => *owned = Some(read_whole(bits, &self.owned)?),
                (OWNED_NOTHING, owned) => *owned = None,
                _ => return Err(DecodeError("an owner's entry makes no sense")),
            }
            if !reported.contains(&id) {
                events.push(self.event(id, Change::Changed));
            }
        }
        Ok(())
    }

    fn read_removals(
        &mut self,
        bits: &mut BitReader<'_>,
        time: Duration,
        events: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        while self.departed.pop_front_if(|(removed_at, ..)| *removed_at + SPAN < time).is_some() {}
        let mut ids = Ids::begin(bits)?;
        while let Some(id) = ids.read_among(bits, &self.ids)? {
            let entity = self.entities.remove(&id).ok_or(NO_SUCH_ENTITY)?;
            self.active.remove(&id);
            self.departed.push_back((time, id, entity));
            events.push(self.event(id, Change::Removed));
        }
        Ok(())
    }

    fn read_wholes(
        &mut self,
        bits: &mut BitReader<'_>,
        time: Duration,
        events: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        let mut ids = Ids::begin(bits)?;
        while let Some(id) = ids.read(bits)? {
            let fields = read_whole(bits, &self.fields)?;
            let deltas = vec![0; fields.numbers.len()];
            bits.budget.spend(2 * size_of::<Entity>() + size_of_val(&*deltas))?;
            let mut entity = Entity { fields, owned: None, deltas, history: History::default(), placed_at: time };
            let mut change = Change::Added;
            if let Some(old) = self.entities.remove(&id) {
                change = Change::Changed;
                entity.owned = old.owned;
                entity.history = old.history;
                self.active.remove(&id);
            }
            entity.record(time, Duration::ZERO, bits.budget)?;
            self.entities.insert(id, entity);
            events.push(self.event(id, change));
        }
        Ok(())
    }

    fn event(&self, id: u64, change: Change) -> Event {
        Event { name: self.name.clone(), id, change }
    }
}
