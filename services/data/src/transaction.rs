//! Changes to one or several profiles that happen, and are stored, whole or not at all.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use playkernel::{PlayerId, SessionId, Sessions};

use crate::format::Envelope;
use crate::part::{AnyPart, seal_letter};
use crate::profile::{Check, Profile, as_part_mut};
use crate::{DataError, Letter, Part};

#[derive(Default)]
struct Edit {
    copies: BTreeMap<usize, Box<dyn AnyPart>>,
    applied: Vec<i64>,
}

/// A purchase or a trade, from [`Profiles::transact`](crate::Profiles::transact).
pub struct Transaction<'a> {
    sessions: &'a mut Sessions,
    edits: BTreeMap<SessionId, Edit>,
    sent: Vec<Envelope>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(sessions: &'a mut Sessions) -> Self {
        Self { sessions, edits: BTreeMap::new(), sent: Vec::new() }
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

    /// Sends a letter if, and only if, the rest of this transaction is stored.
    pub fn send<L: Letter>(&mut self, from: SessionId, to: impl Into<PlayerId>, letter: &L) -> Result<(), DataError> {
        let envelope = seal_letter(to.into(), letter)?;
        self.edit(from)?;
        self.sent.push(envelope);
        Ok(())
    }

    /// The sessions as they were before this transaction, to read.
    pub fn sessions(&self) -> &Sessions {
        self.sessions
    }

    pub(crate) fn apply_letter(&mut self, session: SessionId, id: i64) -> Result<(), DataError> {
        self.edit(session)?.applied.push(id);
        Ok(())
    }

    fn edit(&mut self, session: SessionId) -> Result<&mut Edit, DataError> {
        Profile::of(self.sessions, session)?;
        Ok(self.edits.entry(session).or_default())
    }

    pub(crate) fn commit(self) -> Result<(), DataError> {
        let Self { sessions, edits, mut sent } = self;
        let Some(&first) = edits.keys().next() else { return Ok(()) };
        let pending = Profile::of(sessions, first)?.pending.clone();

        // All that can fail comes first.
        let involves_others = edits.len() > 1 || !sent.is_empty();
        let mut snapshots = Vec::with_capacity(edits.len());
        for (&session, edit) in &edits {
            let profile = Profile::of(sessions, session)?;
            if involves_others && pending.borrow().held_back.contains_key(&profile.player) {
                return Err(DataError::HeldBack(profile.player.clone()));
            }
            snapshots.push(profile.snapshot(Check::Now, |place| edit.copies.get(&place).map(|copy| &**copy))?);
        }
        pending.borrow_mut().admit_letters(&mut sent)?;

        // The old values are dropped last, since a `Drop` may panic.
        let mut old_values = Vec::new();
        let mut first_row = None;
        for ((session, edit), snapshot) in edits.into_iter().zip(snapshots) {
            let profile = Profile::of_mut(sessions, session).expect("it was found above");
            for (place, copy) in edit.copies {
                old_values.push(std::mem::replace(&mut profile.contents.slots[place].value, copy));
            }
            let row = profile.stage(snapshot);
            let pending = &mut *pending.borrow_mut();
            pending.turns.note_change(&profile.player);
            // The rows stand or fall together, so the first can carry all the letters.
            pending.batch.rows[row].sent.append(&mut sent);
            pending.batch.rows[row].applied.extend(edit.applied);
            pending.batch.link_trade(row, *first_row.get_or_insert(row));
        }
        Ok(())
    }
}
