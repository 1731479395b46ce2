//! What one client knows of the entities that its player owns.

use super::table::Personal;
use super::view::{IdList, Scene, Scratch, View};
use crate::wire::encode::write_whole;
use crate::wire::{OWNED_NOTHING, OWNED_PATCH, OWNED_WHOLE};

#[derive(Clone, Copy)]
struct Held {
    id: u64,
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

    /// Follows the update of `view`, and leaves the section in `scratch`. Returns false if there is nothing to send.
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
        self.held.retain(|held| table.rows[held.row as usize].serial == held.serial && view.knows(held.id));
        let mut before = std::mem::take(&mut self.held).into_iter().peekable();
        for (&id, &row) in personal.iter().flat_map(|personal| &personal.owned) {
            while let Some(lost) = before.next_if(|held| held.id < id) {
                self.release(lost, scene, list);
            }
            let was_held = before.next_if(|held| held.id == id).is_some();
            if !was_held && (table.rows[row as usize].is_withheld || !view.knows(id)) {
                continue;
            }
            self.held.push(Held { id, row, serial: table.rows[row as usize].serial });
            let extras = &table.extras[row as usize];
            if was_held && extras.owned_changed_in <= last_commit {
                continue;
            }
            list.push(id);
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
        if list.is_empty() {
            return false;
        }
        scratch.section.clear();
        list.move_to(&mut scratch.section);
        true
    }

    /// Tells the client that an entity is no longer its own, in the frame that names the new owner.
    fn release(&mut self, lost: Held, scene: &Scene<'_>, list: &mut IdList) {
        if scene.moment.is_whole {
            list.push(lost.id);
            list.bits.unsigned(OWNED_NOTHING);
        } else {
            self.held.push(lost);
        }
    }
}
