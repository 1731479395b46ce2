//! What one client knows of a table, and the section that brings it up to date.

use super::commit::Moment;
use super::grid::{Grid, Sight};
use super::table::{Personal, Table};
use crate::entity::Audience;
use crate::wire::bits::BitWriter;
use crate::wire::encode::write_whole;

#[derive(Clone, Copy, PartialEq)]
enum Knowledge {
    /// The client has an old value, and is sent no change until it has had the whole entity again.
    Stale,
    Still,
    /// It changed in the client's last frame, so the next frame has a code for it.
    Active,
}

#[derive(Clone, Copy)]
struct Known {
    id: u64,
    serial: u64,
    row: u32,
    knowledge: Knowledge,
}

#[derive(Clone, Default)]
pub(super) struct View {
    /// In the order of their ids.
    known: Vec<Known>,
    /// The last commit that it was brought up to.
    commit: u64,
    /// Whether it has all that it may see.
    pub(super) is_complete: bool,
    /// Whether it also expects of each entity just what the table does. Two such views of the same entities are equal.
    pub(super) is_in_step: bool,
    /// Whether the player had any rule, so that an entity may have come back into sight with no change to the table.
    pub(super) had_rules: bool,
}

/// Whom a section is for.
pub(super) struct Onlooker<'a> {
    pub(super) personal: Option<&'a Personal>,
    pub(super) sight: Option<&'a Sight>,
    /// How many bits of whole entities the frame still has room for.
    pub(super) budget: &'a mut usize,
}

/// One commit of a table.
pub(super) struct Scene<'a> {
    pub(super) table: &'a Table,
    pub(super) grid: &'a Grid,
    pub(super) moment: Moment,
    pub(super) has_new_rows: bool,
}

/// A list whose ids rise, each written as the gap from the one before.
#[derive(Default)]
pub(super) struct IdList {
    pub(super) bits: BitWriter,
    count: u64,
    next_id: u64,
}

impl IdList {
    #[inline]
    pub(super) fn push(&mut self, id: u64) {
        self.bits.unsigned(id - self.next_id);
        self.next_id = id.wrapping_add(1);
        self.count += 1;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Writes the list, and empties it.
    pub(super) fn move_to(&mut self, section: &mut BitWriter) {
        section.unsigned(self.count);
        section.append(&self.bits);
        self.bits.clear();
        self.count = 0;
        self.next_id = 0;
    }
}

/// Space that all views take turns to use.
#[derive(Default)]
pub(super) struct Scratch {
    /// By row: what the view that is being updated has decided, if it is above `stamp`.
    marks: Vec<u64>,
    stamp: u64,
    /// The rows to send whole: those that must go in this frame, and those that may wait.
    urgent: Vec<u32>,
    wanted: Vec<u32>,
    removed: IdList,
    whole: IdList,
    continuing: BitWriter,
    woken: IdList,
    trial: BitWriter,
    pub(super) owned: IdList,
    /// The section that was last written.
    pub(super) section: BitWriter,
}

const SHOWN: u64 = 1;
const HIDDEN: u64 = 2;
const KNOWN: u64 = 3;

impl Scratch {
    fn begin(&mut self, table: &Table, personal: Option<&Personal>) {
        self.stamp += KNOWN;
        if self.marks.len() < table.rows.len() {
            self.marks.resize(table.rows.len(), 0);
        }
        let Some(personal) = personal else { return };
        for &(row, is_shown) in personal.rules.values() {
            self.marks[row as usize] = self.stamp + if is_shown { SHOWN } else { HIDDEN };
        }
        for &row in personal.owned.values() {
            self.marks[row as usize] = self.stamp + SHOWN;
        }
    }

    #[inline(always)]
    fn mark(&self, row: u32) -> u64 {
        self.marks[row as usize].saturating_sub(self.stamp)
    }
}

impl View {
    pub(super) fn knows(&self, id: u64) -> bool {
        self.known.binary_search_by_key(&id, |known| known.id).is_ok()
    }

    /// Says that nothing up to `commit` has concerned it.
    pub(super) fn skip_to(&mut self, commit: u64) {
        self.commit = commit;
    }

    /// Brings it up to date, and leaves the section in `scratch`. Returns false if there is nothing to send.
    pub(super) fn update(&mut self, scene: &Scene<'_>, onlooker: Onlooker<'_>, scratch: &mut Scratch) -> bool {
        let is_behind = self.commit + 1 != scene.table.commits;
        let has_missed = is_behind && !self.known.is_empty();
        let may_lack = is_behind || scene.has_new_rows || !self.is_complete || self.had_rules;
        self.had_rules = onlooker.personal.is_some_and(|personal| !personal.rules.is_empty());
        scratch.begin(scene.table, onlooker.personal);
        if has_missed {
            self.forget_motion(scene.table);
        }
        self.review_known(scene, onlooker.sight, scratch);
        find_unknown(scene, &onlooker, may_lack, scratch);
        self.is_complete = choose_whole(scene, onlooker, scratch);
        self.is_in_step = self.is_complete && scene.moment.is_whole;
        self.send_whole(scene.table, scratch);
        self.commit = scene.table.commits;

        let Scratch { section, removed, whole, continuing, woken, .. } = scratch;
        if !has_missed && removed.is_empty() && whole.is_empty() && continuing.len() == 0 && woken.is_empty() {
            return false;
        }
        section.clear();
        section.flag(has_missed);
        section.flag(scene.moment.is_whole);
        removed.move_to(section);
        whole.move_to(section);
        section.append(continuing);
        continuing.clear();
        woken.move_to(section);
        true
    }

    /// After a frame that it was not sent, the client can predict nothing.
    fn forget_motion(&mut self, table: &Table) {
        for known in &mut self.known {
            if table.rows[known.row as usize].changed_in > self.commit {
                known.knowledge = Knowledge::Stale;
            } else if known.knowledge == Knowledge::Active {
                known.knowledge = Knowledge::Still;
            }
        }
    }

    #[inline]
    fn review_known(&mut self, scene: &Scene<'_>, sight: Option<&Sight>, scratch: &mut Scratch) {
        let table = scene.table;
        self.known.retain_mut(|known| {
            let row = &table.rows[known.row as usize];
            let is_seen = match (scratch.mark(known.row), table.audience) {
                _ if row.serial != known.serial => false,
                (SHOWN, _) => true,
                (HIDDEN, _) | (_, Audience::Nobody) => false,
                (_, Audience::Everyone) => true,
                (_, Audience::Near) => sight.is_some_and(|sight| sight.reaches(scene.grid.points[known.row as usize])),
            };
            if !is_seen {
                scratch.removed.push(known.id);
                return false;
            }
            scratch.marks[known.row as usize] = scratch.stamp + KNOWN;
            match known.knowledge {
                Knowledge::Stale => scratch.wanted.push(known.row),
                _ if !scene.moment.is_whole => {}
                _ if row.placed_in == table.commits => scratch.urgent.push(known.row),
                Knowledge::Active => {
                    scratch.continuing.copy(&table.codes, row.code.clone());
                    if !row.is_active {
                        known.knowledge = Knowledge::Still;
                    }
                }
                Knowledge::Still if row.is_active => {
                    scratch.woken.push(known.id);
                    write_change(&mut scratch.woken.bits, table, known.row as usize);
                    known.knowledge = Knowledge::Active;
                }
                Knowledge::Still => {}
            }
            true
        });
    }

    fn send_whole(&mut self, table: &Table, scratch: &mut Scratch) {
        let before = self.known.len();
        scratch.urgent.sort_unstable_by_key(|&row| table.rows[row as usize].id);
        for index in scratch.urgent.drain(..) {
            let row = &table.rows[index as usize];
            scratch.whole.push(row.id);
            write_whole(&mut scratch.whole.bits, &table.fields.layout, table.fields.sent(index as usize));
            self.is_in_step &= !row.is_active;
            let known = Known { id: row.id, serial: row.serial, row: index, knowledge: Knowledge::Still };
            match self.known[..before].binary_search_by_key(&row.id, |known| known.id) {
                Ok(position) => self.known[position] = known,
                Err(_) => self.known.push(known),
            }
        }
        if self.known.len() > before {
            // Two sorted runs, which this sort merges.
            self.known.sort_by_key(|known| known.id);
        }
    }
}

/// Writes a row's latest change for a client that expects none.
fn write_change(bits: &mut BitWriter, table: &Table, index: usize) {
    let layout = &table.fields.layout;
    for &delta in &table.deltas[index * layout.slots.len()..][..layout.slots.len()] {
        bits.signed(delta);
    }
    if layout.parts.is_empty() {
        return;
    }
    let patches = table.extras[index].parts_start..table.rows[index].code.end;
    if patches.is_empty() {
        for _ in &layout.parts {
            bits.flag(false);
        }
    }
    bits.copy(&table.codes, patches);
}

/// Adds to `wanted` each entity that the client may see and does not have.
#[inline]
fn find_unknown(scene: &Scene<'_>, onlooker: &Onlooker<'_>, may_lack: bool, scratch: &mut Scratch) {
    if let Some(personal) = onlooker.personal {
        for &row in personal.owned.values().chain(personal.rules.values().map(|(row, _)| row)) {
            if scratch.mark(row) == SHOWN {
                scratch.marks[row as usize] = scratch.stamp + KNOWN;
                scratch.wanted.push(row);
            }
        }
    }
    let mut consider = |row: u32| {
        if scratch.mark(row) == 0 {
            scratch.wanted.push(row);
        }
    };
    match (scene.table.audience, onlooker.sight) {
        (Audience::Everyone, _) if may_lack => {
            for (index, row) in scene.table.rows.iter().enumerate() {
                if row.serial != 0 {
                    consider(index as u32);
                }
            }
        }
        (Audience::Near, Some(sight)) => scene.grid.search(sight, consider),
        _ => {}
    }
}

/// Moves as much of `wanted` into `urgent` as fits. Returns whether all did.
fn choose_whole(scene: &Scene<'_>, onlooker: Onlooker<'_>, scratch: &mut Scratch) -> bool {
    let table = scene.table;
    let wanted = scratch.wanted.len();
    scratch.wanted.retain(|&index| !table.rows[index as usize].is_withheld);
    let is_none_withheld = scratch.wanted.len() == wanted;
    // The player's own come first, then the nearest, or with no distances the newest.
    scratch.wanted.sort_by_cached_key(|&index| {
        let row = &table.rows[index as usize];
        let is_owned = onlooker.personal.is_some_and(|personal| personal.owned.contains_key(&row.id));
        let distance = match onlooker.sight {
            Some(sight) if table.audience == Audience::Near => {
                sight.squared_distance(scene.grid.points[index as usize])
            }
            _ => 0.0,
        };
        (!is_owned, distance.to_bits(), std::cmp::Reverse(row.serial))
    });
    for index in scratch.wanted.drain(..) {
        if *onlooker.budget == 0 {
            return false;
        }
        scratch.trial.clear();
        scratch.trial.unsigned(table.rows[index as usize].id);
        write_whole(&mut scratch.trial, &table.fields.layout, table.fields.sent(index as usize));
        *onlooker.budget = onlooker.budget.saturating_sub(scratch.trial.len());
        scratch.urgent.push(index);
    }
    is_none_withheld
}
