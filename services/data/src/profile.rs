//! A loaded profile. It lives in its session's data, so that any handler can borrow a part of it.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use playkernel::{PlayerId, SessionId, Sessions};
use serde::Serialize;

use crate::batch::{PartCheck, Row};
use crate::codec::ReadBack;
use crate::entry::EntryWrites;
use crate::format::{Parts, Stored, unpack};
use crate::part::{AnyPart, Kind};
use crate::pending::Pending;
use crate::row_data::{RowData, SharedParts};
use crate::{DataError, LoadError, Part};

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It is encoded, and known to read back.
    Checked,
    /// It is encoded, and was left for another thread to read back.
    Unchecked,
    Changed,
}

pub(crate) struct Slot {
    pub(crate) kind: Kind,
    pub(crate) value: Box<dyn AnyPart>,
    state: State,
}

/// The decoded parts. They are made off the kernel's thread.
#[derive(Serialize)]
pub(crate) struct Contents {
    /// Every part as last encoded, those that this server does not know included.
    stored: Arc<SharedParts>,
    #[serde(skip)]
    pub(crate) slots: Vec<Slot>,
}

impl Contents {
    pub(crate) fn open(data: &[u8], kinds: &[Kind]) -> Result<Self, LoadError> {
        Self::of_parts(unpack(data)?, kinds)
    }

    pub(crate) fn stored(&self) -> &SharedParts {
        &self.stored
    }

    pub(crate) fn of_parts(stored: Parts, kinds: &[Kind]) -> Result<Self, LoadError> {
        let mut slots = Vec::with_capacity(kinds.len());
        for &kind in kinds {
            let part = stored.get(kind.name);
            // A migrated part is saved at once, so that its migrations do not run again.
            let is_migrated = part.is_some_and(|part| part.version < kind.version);
            let state = if is_migrated { State::Changed } else { State::Checked };
            slots.push(Slot { kind, value: (kind.open)(part)?, state });
        }
        let stored = stored.into_iter().map(|(name, part)| (name.into(), part.into())).collect();
        Ok(Self { stored: Arc::new(stored), slots })
    }
}

/// When a snapshot's parts are read back.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Check {
    /// For a caller who must be told, or a row that something already rests on.
    Now,
    /// Off the kernel's thread, before the batch is sent.
    Later,
}

/// A profile, encoded but not yet staged.
pub(crate) struct Snapshot {
    encoded: Vec<EncodedPart>,
    parts: Arc<SharedParts>,
    data: RowData,
}

struct EncodedPart {
    place: usize,
    stored: Arc<Stored>,
    unchecked: Option<ReadBack>,
}

pub(crate) struct Profile {
    pub(crate) player: PlayerId,
    pub(crate) token: i64,
    pub(crate) contents: Contents,
    /// The scores that go with its next snapshot.
    pub(crate) entries: EntryWrites,
    /// Whether it is in [`Pending::changed`].
    pub(crate) is_queued: bool,
    pub(crate) pending: Rc<RefCell<Pending>>,
}

impl Profile {
    pub(crate) fn of(sessions: &Sessions, session: SessionId) -> Result<&Self, DataError> {
        sessions.data(session)?.find().ok_or(DataError::NotLoaded(session))
    }

    pub(crate) fn of_mut(sessions: &mut Sessions, session: SessionId) -> Result<&mut Self, DataError> {
        sessions.data_mut(session)?.find_mut().ok_or(DataError::NotLoaded(session))
    }

    pub(crate) fn place<P: Part>(&self) -> Result<usize, DataError> {
        self.contents
            .slots
            .iter()
            .position(|slot| slot.kind.type_id == TypeId::of::<P>())
            .ok_or(DataError::Undeclared(P::NAME))
    }

    pub(crate) fn part<P: Part>(&self) -> Result<&P, DataError> {
        let value: &dyn Any = &*self.contents.slots[self.place::<P>()?].value;
        Ok(value.downcast_ref().expect("a slot holds its kind"))
    }

    pub(crate) fn part_mut<P: Part>(&mut self, session: SessionId) -> Result<&mut P, DataError> {
        let place = self.place::<P>()?;
        self.queue(session);
        let pending = &mut *self.pending.borrow_mut();
        pending.turns.note_change(&self.player);
        pending.watches.note_change(session, TypeId::of::<P>());
        let slot = &mut self.contents.slots[place];
        slot.state = State::Changed;
        Ok(as_part_mut(&mut *slot.value))
    }

    /// Its size when it was last encoded.
    pub(crate) fn size(&self) -> usize {
        self.contents.stored.values().map(|part| part.bytes.len()).sum()
    }

    pub(crate) fn has_changed(&self) -> bool {
        self.contents.slots.iter().any(|slot| slot.state == State::Changed)
    }

    /// Encodes the changed parts, and those for which `copy` has a newer value. Nothing changes yet.
    pub(crate) fn snapshot<'a>(
        &'a self,
        check: Check,
        copy: impl Fn(usize) -> Option<&'a dyn AnyPart>,
    ) -> Result<Snapshot, DataError> {
        let Contents { stored, slots } = &self.contents;
        let mut parts = Arc::clone(stored);
        let mut encoded = Vec::new();
        for (place, slot) in slots.iter().enumerate() {
            let value = match (copy(place), slot.state) {
                (Some(copy), _) => copy,
                (None, State::Changed) => &*slot.value,
                (None, State::Unchecked) if check == Check::Now => &*slot.value,
                (None, _) => continue,
            };
            let room = stored.get(slot.kind.name).map_or(0, |old| old.bytes.len()) + 32;
            let (new, unchecked) = match check {
                Check::Now => (value.save(room)?, None),
                Check::Later => {
                    let (new, read_back) = value.save_unchecked(room)?;
                    (new, Some(read_back))
                }
            };
            let new = Arc::new(new);
            let parts = Arc::make_mut(&mut parts);
            match parts.get_mut(slot.kind.name) {
                Some(old) => *old = new.clone(),
                None => _ = parts.insert(slot.kind.name.into(), new.clone()),
            }
            encoded.push(EncodedPart { place, stored: new, unchecked });
        }
        let data = RowData::of_parts(parts.clone())?;
        Ok(Snapshot { encoded, parts, data })
    }

    /// Puts a snapshot into the open batch, and gives its row's place.
    pub(crate) fn stage(&mut self, snapshot: Snapshot) -> usize {
        let mut row = Row::new(self.player.clone(), self.token, snapshot.data);
        row.entries = std::mem::take(&mut self.entries);
        for part in snapshot.encoded {
            let slot = &mut self.contents.slots[part.place];
            slot.state = State::Checked;
            if let Some(read_back) = part.unchecked {
                slot.state = State::Unchecked;
                row.unchecked.push(PartCheck::new(slot.kind.name, read_back, part.stored).into());
            }
        }
        self.contents.stored = snapshot.parts;
        self.pending.borrow_mut().add_row(row)
    }

    pub(crate) fn save(&mut self, check: Check) -> Result<(), DataError> {
        // A bad snapshot must not replace a good one, on which a trade or a confirmation may rest.
        let replaces_a_row = self.pending.borrow().batch.holds(&self.player);
        let snapshot = self.snapshot(if replaces_a_row { Check::Now } else { check }, |_| None)?;
        self.stage(snapshot);
        Ok(())
    }

    pub(crate) fn queue(&mut self, session: SessionId) {
        if !self.is_queued {
            self.is_queued = true;
            let pending = &mut *self.pending.borrow_mut();
            pending.changed.push_back((session, pending.now));
        }
    }
}

pub(crate) fn as_part_mut<P: Part>(value: &mut dyn AnyPart) -> &mut P {
    (value as &mut dyn Any).downcast_mut().expect("a slot holds its kind")
}
