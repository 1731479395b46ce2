//! Changes to profiles and records that happen, and are stored, whole or not at all.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use bytes::Bytes;
use playkernel::{PlayerId, SessionId, Sessions};

use crate::batch::Row;
use crate::entry::{EntryWrite, EntryWrites};
use crate::format::Envelope;
use crate::part::{AnyPart, seal_letter};
use crate::pending::Pending;
use crate::profile::{Check, Profile, as_part_mut};
use crate::record::{AnyRecord, HeldRecord};
use crate::row_id::kind_and_key;
use crate::{DataError, Letter, Part, Record};

#[derive(Default)]
struct Edit {
    copies: BTreeMap<usize, Box<dyn AnyPart>>,
    applied: Vec<i64>,
    entries: EntryWrites,
}

struct RecordEdit {
    held: Rc<RefCell<HeldRecord>>,
    value: Option<Box<dyn AnyRecord>>,
    entries: EntryWrites,
}

/// What a transaction has put into the open batch.
#[derive(Default)]
pub(crate) struct Committed {
    /// One of its rows. The rest are stored with that.
    pub(crate) row: Option<PlayerId>,
    pub(crate) bytes: usize,
}

/// A purchase or a trade, from [`Profiles::transact`](crate::Profiles::transact) or
/// [`Records::transaction`](crate::Records::transaction).
pub struct Transaction<'a> {
    sessions: &'a mut Sessions,
    /// With none, it is found through a profile.
    pending: Option<Rc<RefCell<Pending>>>,
    edits: BTreeMap<SessionId, Edit>,
    records: Vec<RecordEdit>,
    sent: Vec<Envelope>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(sessions: &'a mut Sessions) -> Self {
        Self { sessions, pending: None, edits: BTreeMap::new(), records: Vec::new(), sent: Vec::new() }
    }

    pub(crate) fn with_records(
        sessions: &'a mut Sessions,
        pending: Rc<RefCell<Pending>>,
        records: &[Rc<RefCell<HeldRecord>>],
    ) -> Self {
        let edit = |held| RecordEdit { held: Rc::clone(held), value: None, entries: EntryWrites::default() };
        Self { pending: Some(pending), records: records.iter().map(edit).collect(), ..Self::new(sessions) }
    }

    /// This transaction's copy of a part.
    pub fn part<P: Part>(&mut self, session: SessionId) -> Result<&mut P, DataError> {
        let profile = Profile::of(self.sessions, session)?;
        let place = profile.place::<P>()?;
        let copy = match self.edits.entry(session).or_default().copies.entry(place) {
            Entry::Occupied(copy) => copy.into_mut(),
            Entry::Vacant(none) => none.insert(Box::new(profile.part::<P>()?.clone())),
        };
        Ok(as_part_mut(&mut **copy))
    }

    /// This transaction's copy of a record, which is `None` if there is no such record.
    ///
    /// Set it to `Some` to make the record, and to `None` to delete it.
    ///
    /// # Errors
    ///
    /// The transaction was not begun with this record, or what is stored does not fit `R`.
    pub fn record<R: Record>(&mut self, key: impl AsRef<str>) -> Result<&mut Option<R>, DataError> {
        let edit = self.record_edit::<R>(key.as_ref())?;
        let value = match &mut edit.value {
            Some(value) => value,
            none => none.insert(edit.held.borrow_mut().take_value::<R>()?),
        };
        (&mut **value as &mut dyn Any).downcast_mut().ok_or_else(|| DataError::name_taken(R::NAME))
    }

    /// Sends a letter from a player if, and only if, the rest of this transaction is stored.
    pub fn send<L: Letter>(&mut self, from: SessionId, to: impl Into<PlayerId>, letter: &L) -> Result<(), DataError> {
        self.edit(from)?;
        self.send_letter(to, letter)
    }

    /// Sends a letter from the game itself if, and only if, the rest of this transaction is stored.
    pub fn send_letter<L: Letter>(&mut self, to: impl Into<PlayerId>, letter: &L) -> Result<(), DataError> {
        self.sent.push(seal_letter(to.into(), letter)?);
        Ok(())
    }

    /// The sessions as they were before this transaction, to read.
    pub fn sessions(&self) -> &Sessions {
        self.sessions
    }

    /// Makes this transaction stand or fall with a profile, and gives its player.
    pub(crate) fn hold_profile(&mut self, session: SessionId) -> Result<PlayerId, DataError> {
        self.edit(session)?;
        Ok(Profile::of(self.sessions, session)?.player.clone())
    }

    pub(crate) fn apply_letter(&mut self, session: SessionId, id: i64) -> Result<(), DataError> {
        self.edit(session)?.applied.push(id);
        Ok(())
    }

    pub(crate) fn write_with_profile(&mut self, session: SessionId, write: EntryWrite) -> Result<(), DataError> {
        self.edit(session)?.entries.push(write);
        Ok(())
    }

    pub(crate) fn write_with_record<R: Record>(&mut self, key: &str, write: EntryWrite) -> Result<(), DataError> {
        self.record_edit::<R>(key)?.entries.push(write);
        Ok(())
    }

    /// Forgets every record but one, so that only that is written.
    pub(crate) fn keep_only<R: Record>(&mut self, key: &str) {
        self.records.retain(|edit| edit.is::<R>(key));
    }

    fn edit(&mut self, session: SessionId) -> Result<&mut Edit, DataError> {
        Profile::of(self.sessions, session)?;
        Ok(self.edits.entry(session).or_default())
    }

    fn record_edit<R: Record>(&mut self, key: &str) -> Result<&mut RecordEdit, DataError> {
        let edit = self.records.iter_mut().find(|edit| edit.is::<R>(key));
        edit.ok_or_else(|| DataError::NotAskedFor { kind: R::NAME, key: key.to_owned() })
    }

    pub(crate) fn commit(self) -> Result<Committed, DataError> {
        let Self { sessions, pending, edits, records, mut sent } = self;
        let pending = match (pending, edits.keys().next()) {
            (Some(pending), _) => pending,
            (None, Some(&first)) => Profile::of(sessions, first)?.pending.clone(),
            (None, None) if sent.is_empty() => return Ok(Committed::default()),
            (None, None) => return Err(DataError::NothingToSendWith),
        };

        // All that can fail comes first.
        let involves_others = edits.len() + records.len() > 1 || !sent.is_empty();
        let refuse_if_held_back = |id: &PlayerId| {
            if involves_others && pending.borrow().held_back.contains_key(id) {
                return Err(DataError::HeldBack(id.clone()));
            }
            Ok(())
        };
        let mut snapshots = Vec::with_capacity(edits.len());
        for (&session, edit) in &edits {
            let profile = Profile::of(sessions, session)?;
            refuse_if_held_back(&profile.player)?;
            snapshots.push(profile.snapshot(Check::Now, |place| edit.copies.get(&place).map(|copy| &**copy))?);
        }
        let mut packed_records = Vec::with_capacity(records.len());
        for edit in &records {
            refuse_if_held_back(&edit.held.borrow().id)?;
            packed_records.push(edit.pack()?);
        }
        pending.borrow_mut().admit_letters(&mut sent)?;

        // The old values are dropped last, since a `Drop` may panic.
        let mut old_values = Vec::new();
        let mut rows = Vec::with_capacity(edits.len() + records.len());
        for ((session, mut edit), snapshot) in edits.into_iter().zip(snapshots) {
            let profile = Profile::of_mut(sessions, session).expect("it was found above");
            for (place, copy) in edit.copies {
                let slot = &mut profile.contents.slots[place];
                old_values.push(std::mem::replace(&mut slot.value, copy));
                pending.borrow_mut().watches.note_change(session, slot.kind.type_id);
            }
            profile.entries.append(&mut edit.entries);
            let row = profile.stage(snapshot);
            let pending = &mut *pending.borrow_mut();
            pending.turns.note_change(&profile.player);
            pending.batch.rows[row].applied.extend(edit.applied);
            rows.push(row);
        }
        let pending = &mut *pending.borrow_mut();
        for (edit, data) in records.into_iter().zip(packed_records) {
            rows.push(pending.add_row(edit.apply(data)));
        }
        Ok(link(pending, &rows, sent))
    }
}

/// Makes the rows stand or fall together, so that the first can carry all the letters.
fn link(pending: &mut Pending, rows: &[usize], mut letters: Vec<Envelope>) -> Committed {
    let batch = &mut pending.batch;
    let Some(&first) = rows.first() else {
        batch.letters.append(&mut letters);
        return Committed::default();
    };
    batch.rows[first].sent.append(&mut letters);
    let mut bytes = 0;
    for &row in rows {
        batch.link_trade(row, first);
        bytes += batch.rows[row].data.len();
    }
    Committed { row: Some(batch.rows[first].player.clone()), bytes }
}

impl RecordEdit {
    fn is<R: Record>(&self, key: &str) -> bool {
        kind_and_key(&self.held.borrow().id) == Some((R::NAME, key))
    }

    /// Even a record that was not touched is written, since that proves that it is still ours.
    fn pack(&self) -> Result<Bytes, DataError> {
        let data = &self.held.borrow().data;
        match &self.value {
            Some(value) => value.pack(data.len() + 32),
            None => Ok(data.clone()),
        }
    }

    fn apply(self, data: Bytes) -> Row {
        let held = &mut *self.held.borrow_mut();
        held.data = data.clone();
        if self.value.is_some() {
            held.value = self.value;
        }
        let mut row = Row::new(held.id.clone(), held.token, data);
        row.entries = self.entries;
        row
    }
}
