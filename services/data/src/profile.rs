//! A loaded profile. It lives in its session's data, so that any handler can borrow a part of it.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use playkernel::{PlayerId, ServiceResult, SessionId, Sessions};

use crate::batch::Batch;
use crate::format::{Parts, Stored, pack, unpack};
use crate::part::{AnyPart, Kind};
use crate::{DataError, LoadError, Part, Transaction};

/// How many letters, and how many confirmations, may wait for one batch.
pub(crate) const MAX_WAITING: usize = 100_000;

/// What the profiles hand to the driver.
pub(crate) struct Pending {
    /// The driver's time at the last tick.
    pub(crate) now: Duration,
    /// Sessions with changes that are in no batch yet, and since when.
    pub(crate) changed: VecDeque<(SessionId, Duration)>,
    pub(crate) batch: Batch,
    pub(crate) letters: usize,
}

impl Pending {
    pub(crate) fn room_for_letters(&mut self, count: usize) -> Result<(), DataError> {
        if self.letters + count > MAX_WAITING {
            return Err(DataError::Backlog(self.letters));
        }
        self.letters += count;
        Ok(())
    }
}

pub(crate) struct Slot {
    kind: Kind,
    pub(crate) value: Box<dyn AnyPart>,
    dirty: bool,
}

/// The decoded parts. They are made off the kernel's thread.
pub(crate) struct Contents {
    /// Every part as last encoded, those that this server does not know included.
    stored: Parts,
    pub(crate) slots: Vec<Slot>,
}

impl Contents {
    pub(crate) fn open(data: &[u8], kinds: &[Kind]) -> Result<Self, LoadError> {
        let stored = unpack(data)?;
        let slot = |&kind: &Kind| {
            let part = stored.get(kind.name);
            // A migrated part is saved at once, so that its migrations do not run again.
            Ok(Slot { kind, value: (kind.open)(part)?, dirty: part.is_some_and(|part| part.version < kind.version) })
        };
        let slots = kinds.iter().map(slot).collect::<Result<_, _>>()?;
        Ok(Self { stored, slots })
    }
}

/// A profile, encoded but not yet staged.
pub(crate) struct Snapshot {
    changed: Vec<(usize, Stored)>,
    data: Vec<u8>,
}

pub(crate) struct Profile {
    pub(crate) player: PlayerId,
    pub(crate) token: i64,
    pub(crate) contents: Contents,
    /// Whether it is in [`Pending::changed`].
    pub(crate) queued: bool,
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

    pub(crate) fn is_dirty(&self) -> bool {
        self.contents.slots.iter().any(|slot| slot.dirty)
    }

    /// Encodes the dirty parts, and those for which `copy` has a newer value. Nothing changes yet.
    pub(crate) fn snapshot<'a>(
        &'a self,
        copy: impl Fn(usize) -> Option<&'a dyn AnyPart>,
    ) -> Result<Snapshot, DataError> {
        let Contents { stored, slots } = &self.contents;
        let mut changed = Vec::new();
        for (place, slot) in slots.iter().enumerate() {
            if let Some(value) = copy(place).or(slot.dirty.then_some(&*slot.value)) {
                changed.push((place, value.store(stored.get(slot.kind.name).map_or(0, |old| old.bytes.len()) + 32)?));
            }
        }
        let mut parts: BTreeMap<_, _> = stored.iter().map(|(name, part)| (name.as_str(), part)).collect();
        parts.extend(changed.iter().map(|(place, part)| (slots[*place].kind.name, part)));
        let data = pack(&parts)?;
        Ok(Snapshot { changed, data })
    }

    /// Puts a snapshot into the next batch, and gives its row.
    pub(crate) fn stage(&mut self, snapshot: Snapshot) -> usize {
        for (place, part) in snapshot.changed {
            let slot = &mut self.contents.slots[place];
            slot.dirty = false;
            match self.contents.stored.get_mut(slot.kind.name) {
                Some(old) => *old = part,
                None => _ = self.contents.stored.insert(slot.kind.name.to_owned(), part),
            }
        }
        self.pending.borrow_mut().batch.put(&self.player, self.token, snapshot.data)
    }

    pub(crate) fn save(&mut self) -> Result<(), DataError> {
        self.snapshot(|_| None).map(|snapshot| _ = self.stage(snapshot))
    }

    pub(crate) fn queue(&mut self, session: SessionId) {
        if !std::mem::replace(&mut self.queued, true) {
            let pending = &mut *self.pending.borrow_mut();
            pending.changed.push_back((session, pending.now));
        }
    }
}

pub(crate) fn as_part<P: Part>(value: &dyn AnyPart) -> &P {
    (value as &dyn Any).downcast_ref().expect("a slot holds its kind")
}

pub(crate) fn as_part_mut<P: Part>(value: &mut dyn AnyPart) -> &mut P {
    (value as &mut dyn Any).downcast_mut().expect("a slot holds its kind")
}

/// Profiles, through `io.sessions` or `cx.sessions()`. Before `ProfileLoaded` there is none, never a default.
pub trait Profiles {
    /// A part, to read.
    fn part<P: Part>(&self, session: SessionId) -> Result<&P, DataError>;

    /// A part, to change. It is stored within a second.
    fn part_mut<P: Part>(&mut self, session: SessionId) -> Result<&mut P, DataError>;

    /// Edits copies of any parts of any sessions. They are swapped in only if `work` succeeds, and stored together.
    fn transact<R>(&mut self, work: impl FnOnce(&mut Transaction<'_>) -> ServiceResult<R>) -> ServiceResult<R>;
}

impl Profiles for Sessions {
    fn part<P: Part>(&self, session: SessionId) -> Result<&P, DataError> {
        let profile = Profile::of(self, session)?;
        Ok(as_part(&*profile.contents.slots[profile.place::<P>()?].value))
    }

    fn part_mut<P: Part>(&mut self, session: SessionId) -> Result<&mut P, DataError> {
        let profile = Profile::of_mut(self, session)?;
        let place = profile.place::<P>()?;
        profile.queue(session);
        let slot = &mut profile.contents.slots[place];
        slot.dirty = true;
        Ok(as_part_mut(&mut *slot.value))
    }

    fn transact<R>(&mut self, work: impl FnOnce(&mut Transaction<'_>) -> ServiceResult<R>) -> ServiceResult<R> {
        let mut transaction = Transaction::new(self);
        let result = work(&mut transaction)?;
        transaction.commit()?;
        Ok(result)
    }
}
