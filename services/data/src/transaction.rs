//! Changes to one or several profiles that happen, and are stored, whole or not at all.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use playkernel::{PlayerId, SessionId, Sessions};

use crate::format::Envelope;
use crate::part::AnyPart;
use crate::profile::{Profile, as_part, as_part_mut};
use crate::{DataError, Letter, Part};

#[derive(Default)]
struct Edit {
    copies: BTreeMap<usize, Box<dyn AnyPart>>,
    sent: Vec<Envelope>,
    applied: Vec<i64>,
}

/// A purchase or a trade, from [`Profiles::transact`](crate::Profiles::transact).
pub struct Transaction<'a> {
    sessions: &'a mut Sessions,
    edits: BTreeMap<SessionId, Edit>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(sessions: &'a mut Sessions) -> Self {
        Self { sessions, edits: BTreeMap::new() }
    }

    /// This transaction's copy of a part.
    pub fn part<P: Part>(&mut self, session: SessionId) -> Result<&mut P, DataError> {
        let profile = Profile::of(self.sessions, session)?;
        let place = profile.place::<P>()?;
        let copy = match self.edits.entry(session).or_default().copies.entry(place) {
            Entry::Occupied(copy) => copy.into_mut(),
            Entry::Vacant(none) => none.insert(Box::new(as_part::<P>(&*profile.contents.slots[place].value).clone())),
        };
        Ok(as_part_mut(&mut **copy))
    }

    /// Sends a letter if, and only if, the rest of this transaction is stored.
    pub fn send<L: Letter>(&mut self, from: SessionId, to: impl Into<PlayerId>, letter: &L) -> Result<(), DataError> {
        let envelope = Envelope::new(to.into(), letter)?;
        self.edit(from).map(|edit| edit.sent.push(envelope))
    }

    /// The sessions as they were before this transaction, to read.
    pub fn sessions(&self) -> &Sessions {
        self.sessions
    }

    pub(crate) fn apply_letter(&mut self, session: SessionId, id: i64) -> Result<(), DataError> {
        self.edit(session).map(|edit| edit.applied.push(id))
    }

    fn edit(&mut self, session: SessionId) -> Result<&mut Edit, DataError> {
        Profile::of(self.sessions, session)?;
        Ok(self.edits.entry(session).or_default())
    }

    pub(crate) fn commit(self) -> Result<(), DataError> {
        let Self { sessions, edits } = self;
        let Some(&first) = edits.keys().next() else { return Ok(()) };
        // All that can fail comes first.
        let snapshot = |(&session, edit): (&SessionId, &Edit)| {
            Profile::of(sessions, session)?.snapshot(|place| edit.copies.get(&place).map(|copy| &**copy))
        };
        let snapshots = edits.iter().map(snapshot).collect::<Result<Vec<_>, _>>()?;
        let pending = Profile::of(sessions, first)?.pending.clone();
        pending.borrow_mut().room_for_letters(edits.values().map(|edit| edit.sent.len()).sum())?;

        // The old values are dropped last, since a `Drop` may panic.
        let (mut first_row, mut old) = (None, Vec::new());
        for ((session, edit), snapshot) in edits.into_iter().zip(snapshots) {
            let profile = Profile::of_mut(sessions, session).expect("it was found above");
            let slots = &mut profile.contents.slots;
            old.extend(edit.copies.into_iter().map(|(place, copy)| std::mem::replace(&mut slots[place].value, copy)));
            let row = profile.stage(snapshot);
            let batch = &mut pending.borrow_mut().batch;
            batch.rows[row].sent.extend(edit.sent);
            batch.rows[row].applied.extend(edit.applied);
            batch.link(row, *first_row.get_or_insert(row));
        }
        Ok(())
    }
}
