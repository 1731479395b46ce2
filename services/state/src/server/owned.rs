//! What one client knows of the entities that its player owns.

use super::table::Personal;
use super::view::{IdList, Scene, Scratch, View};
use crate::wire::encode::write_whole;
use crate::wire::{OWNED_NOTHING, OWNED_PATCH, OWNED_WHOLE};

#[derive(Clone, Copy)]
pub(super) struct Held {
    id: u64,
    /// Where it is among the client's entities.
    position: u64,
    row: u32,
    serial: u64,
}

#[derive(Default)]
pub(super) struct OwnedView {
    /// In the order of their ids.
    held: Vec<Held>,
    /// The last commit that it was brought up to.
    commit: u64,
}

impl OwnedView {
    /// Says that nothing up to `commit` has concerned it.
    pub(super) fn skip_to(&mut self, commit: u64) {
        self.commit = commit;
    }

    /// Follows the update of `view`, and leaves the section in `scratch.owned`. Returns false if there is nothing to send.
    pub(super) fn update(
        &mut self,
        scene: &Scene<'_>,
        personal: Option<&Personal>,
        view: &View,
        scratch: &mut Scratch,
    ) -> bool {
        let table = scene.table;
        let last_commit = std::mem::replace(&mut self.commit, table.commits);
        if personal.is_none() && self.held.is_empty() {
            return false;
        }
        let list = &mut scratch.owned;
        // The client has dropped what it had of each entity that was removed.
        self.held.retain_mut(|held| {
            let Some(position) = view.position(held.id) else { return false };
            held.position = position;
            table.rows[held.row as usize].serial == held.serial
        });
        std::mem::swap(&mut self.held, &mut scratch.held);
        let mut before = scratch.held.drain(..).peekable();
        for (&id, &row) in personal.iter().flat_map(|personal| &personal.owned) {
            while let Some(lost) = before.next_if(|held| held.id < id) {
                self.release(lost, scene, list);
            }
            let was_held = before.next_if(|held| held.id == id).is_some();
            let Some(position) = view.position(id) else { continue };
            if !was_held && table.rows[row as usize].is_withheld {
                continue;
            }
            self.held.push(Held { id, position, row, serial: table.rows[row as usize].serial });
            let extras = &table.extras[row as usize];
            if was_held && extras.owned_changed_in <= last_commit {
                continue;
            }
            list.push(position);
            if was_held && last_commit + 1 == table.commits {
                list.bits.unsigned(OWNED_PATCH);
                list.bits.copy(&table.codes, extras.owned_code.clone());
            } else {
                list.bits.unsigned(OWNED_WHOLE);
                write_whole(&mut list.bits, &table.owned.layout, table.owned.sent(row as usize));
            }
        }
        for lost in before {
            self.release(lost, scene, list);
        }
        !list.is_empty()
    }

    /// Tells the client that an entity is no longer its own, in the frame that names the new owner.
    fn release(&mut self, lost: Held, scene: &Scene<'_>, list: &mut IdList) {
        if scene.moment.is_whole {
            list.push(lost.position);
            list.bits.unsigned(OWNED_NOTHING);
        } else {
            self.held.push(lost);
        }
    }
}
