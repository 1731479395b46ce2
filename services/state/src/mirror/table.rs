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
use crate::wire::decode::{apply_part_patches, apply_patch, read_whole};
use crate::wire::layout::{Layout, Part, Record, Slot};
use crate::wire::{DecodeError, OWNED_NOTHING, OWNED_PATCH, OWNED_WHOLE};

const NO_SUCH_ENTITY: DecodeError = DecodeError("it names an entity that the client does not have");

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

    fn load_with<T: Replicate>(&self, numbers: &[i32]) -> T {
        let mut owned = self.owned.as_ref().map(|owned| Values::new(owned.contents()));
        T::load(&mut Values::new(Record { numbers, parts: &self.fields.parts }), owned.as_mut())
    }

    /// Applies one change. `is_active` says that its floats are expected to go on as they did. Returns whether it changed.
    fn read_change(&mut self, bits: &mut BitReader<'_>, layout: &Layout, is_active: bool) -> Result<bool, DecodeError> {
        let is_as_predicted = is_active && bits.flag()?;
        let mut has_changed = false;
        for ((number, delta), slot) in self.fields.numbers.iter_mut().zip(&mut self.deltas).zip(&layout.slots) {
            if !is_active || !matches!(slot, Slot::Stepped(_)) {
                *delta = 0;
            }
            if !is_as_predicted {
                *delta = delta.wrapping_add(bits.signed()?);
            }
            *number = number.wrapping_add(*delta);
            has_changed |= *delta != 0;
        }
        if !is_as_predicted {
            has_changed |= apply_part_patches(bits, layout, &mut self.fields.parts)?;
        }
        Ok(has_changed)
    }
}

/// Reads the ids of a list, which rise.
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
}

pub(super) struct Table {
    pub(super) name: Arc<str>,
    schema: Schema,
    /// The first type that was found to have this schema.
    rust_type: OnceLock<TypeId>,
    pub(super) fields: Layout,
    owned: Layout,
    pub(super) entities: BTreeMap<u64, Entity>,
    active: BTreeSet<u64>,
    /// Those lately removed, with the time, oldest first. They are drawn until the drawing catches up with that.
    departed: VecDeque<(Duration, u64, Entity)>,
}

impl Table {
    pub(super) fn open(schema: &[u8]) -> Result<Self, DecodeError> {
        const UNKNOWN: DecodeError = DecodeError("a schema is not one that this client knows");

        let schema: Schema = serde_json::from_slice(schema).map_err(|_| UNKNOWN)?;
        let fields = Layout::of_fields(&schema.fields);
        let owned = Layout::of_fields(&schema.owned);
        if !fields.is_sound() || !owned.is_sound() {
            return Err(UNKNOWN);
        }
        Ok(Self {
            name: schema.name.as_str().into(),
            schema,
            rust_type: OnceLock::new(),
            fields,
            owned,
            entities: BTreeMap::new(),
            active: BTreeSet::new(),
            departed: VecDeque::new(),
        })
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

    pub(super) fn read_changes(
        &mut self,
        bits: &mut BitReader<'_>,
        time: Duration,
        interval: Duration,
        events: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        let has_missed = bits.flag()?;
        let is_whole = bits.flag()?;
        if has_missed {
            self.active.clear();
        }
        self.read_removals(bits, time, events)?;
        self.read_wholes(bits, time, events)?;
        let mut changed = Vec::new();
        if is_whole {
            for id in std::mem::take(&mut self.active) {
                let entity = self.entities.get_mut(&id).ok_or(NO_SUCH_ENTITY)?;
                if entity.read_change(bits, &self.fields, true)? {
                    changed.push(id);
                }
            }
        }
        let mut woken = Ids::begin(bits)?;
        while let Some(id) = woken.read(bits)? {
            self.entities.get_mut(&id).ok_or(NO_SUCH_ENTITY)?.read_change(bits, &self.fields, false)?;
            changed.push(id);
        }
        for &id in &changed {
            let entity = self.entities.get_mut(&id).ok_or(NO_SUCH_ENTITY)?;
            entity.history.record(time, interval, &entity.fields.numbers);
            events.push(self.event(id, Change::Changed));
        }
        self.active.append(&mut changed.into_iter().collect());
        Ok(())
    }

    pub(super) fn read_owned(&mut self, bits: &mut BitReader<'_>, events: &mut Vec<Event>) -> Result<(), DecodeError> {
        // This table's changes come just before, and an entity is reported once in a frame.
        let ours = events.iter().rev().take_while(|event| Arc::ptr_eq(&event.name, &self.name));
        let reported: BTreeSet<_> = ours.map(|event| event.id).collect();
        let mut ids = Ids::begin(bits)?;
        while let Some(id) = ids.read(bits)? {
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
        while let Some(id) = ids.read(bits)? {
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
            let mut entity = Entity { fields, owned: None, deltas, history: History::default(), placed_at: time };
            let mut change = Change::Added;
            if let Some(old) = self.entities.remove(&id) {
                change = Change::Changed;
                entity.owned = old.owned;
                entity.history = old.history;
                self.active.remove(&id);
            }
            entity.history.record(time, Duration::ZERO, &entity.fields.numbers);
            self.entities.insert(id, entity);
            events.push(self.event(id, change));
        }
        Ok(())
    }

    fn event(&self, id: u64, change: Change) -> Event {
        Event { name: self.name.clone(), id, change }
    }
}
