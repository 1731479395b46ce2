//! What one client knows of a table, and the section that brings it up to date.

use super::commit::Moment;
use super::grid::{Grid, Sight};
use super::owned::Held;
use super::table::{Personal, Row, Table};
use crate::entity::Audience;
use crate::wire::bits::BitWriter;
use crate::wire::encode::write_whole;
use crate::wire::{CHANGES, CODES, INTERIM};

#[derive(Clone, Copy, PartialEq)]
enum Knowledge {
    /// The section that is being made removes it.
    Lost,
    /// The client has an old value, and is sent no change until it has had the whole entity again.
    Stale,
    Still,
    /// It moved in the client's last frame, so the next frame has a code for it.
    Active,
}

impl Knowledge {
    #[inline(always)]
    fn after_change(row: &Row) -> Self {
        if row.is_active { Self::Active } else { Self::Still }
    }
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
    pub(super) has_lost_rows: bool,
}

/// What a view's client must be told.
pub(super) struct Update {
    /// Whether it must first stop expecting codes.
    pub(super) has_missed: bool,
    /// The kind of the section that is waiting in the scratch, if one is.
    pub(super) kind: Option<u64>,
}

/// A list whose ids or positions rise, each written as the gap from the one before.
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
    #[inline]
    pub(super) fn move_to(&mut self, section: &mut BitWriter) {
        if self.is_empty() {
            return section.unsigned(0);
        }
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
    pub(super) held: Vec<Held>,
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

    /// Writes the body of the section that an update has left here.
    #[inline]
    pub(super) fn move_section_to(&mut self, kind: u64, section: &mut BitWriter) {
        if kind != CODES {
            self.removed.move_to(section);
            self.whole.move_to(section);
        }
        section.append(&self.continuing);
        self.continuing.clear();
        if kind == CHANGES {
            self.woken.move_to(section);
        }
    }

    fn section_kind(&self, moment: Moment) -> Option<u64> {
        if self.removed.is_empty() && self.whole.is_empty() && self.woken.is_empty() {
            return if self.continuing.is_empty() { None } else { Some(CODES) };
        }
        Some(if moment.is_whole { CHANGES } else { INTERIM })
    }

    #[inline(always)]
    fn mark(&self, row: u32) -> u64 {
        self.marks[row as usize].saturating_sub(self.stamp)
    }
}

impl View {
    /// Where an entity is among the client's, if it has it.
    pub(super) fn position(&self, id: u64) -> Option<u64> {
        let position = self.known.binary_search_by_key(&id, |known| known.id).ok()?;
        Some(position as u64)
    }

    /// Says that nothing up to `commit` has concerned it.
    pub(super) fn skip_to(&mut self, commit: u64) {
        self.commit = commit;
    }

    /// Brings it up to date, and may leave a section in `scratch`, which must then be moved.
    pub(super) fn update(&mut self, scene: &Scene<'_>, onlooker: Onlooker<'_>, scratch: &mut Scratch) -> Update {
        let is_behind = self.commit + 1 != scene.table.commits;
        let has_missed = is_behind && self.known.iter().any(|known| known.knowledge == Knowledge::Active);
        let may_lack = is_behind || scene.has_new_rows || !self.is_complete || self.had_rules;
        self.had_rules = onlooker.personal.is_some_and(|personal| !personal.rules.is_empty());
        if is_behind {
            self.forget_motion(scene.table);
        }
        let sees_the_same =
            scene.table.audience == Audience::Everyone && !may_lack && !self.had_rules && !scene.has_lost_rows;
        if !sees_the_same {
            scratch.begin(scene.table, onlooker.personal);
            self.find_lost(scene, onlooker.sight, scratch);
            find_unknown(scene, &onlooker, may_lack, scratch);
        }
        if scene.moment.is_whole {
            self.write_changes(scene.table, scratch);
        }
        if !scratch.removed.is_empty() {
            self.known.retain(|known| known.knowledge != Knowledge::Lost);
        }
        self.is_complete = scratch.wanted.is_empty() || choose_whole(scene, onlooker, scratch);
        self.is_in_step = self.is_complete && scene.moment.is_whole;
        if !scratch.urgent.is_empty() {
            self.send_whole(scene.table, scratch);
        }
        self.commit = scene.table.commits;
        Update { has_missed, kind: scratch.section_kind(scene.moment) }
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

    /// Lists as removed each entity that the client may no longer see, and as wanted each that is stale.
    fn find_lost(&mut self, scene: &Scene<'_>, sight: Option<&Sight>, scratch: &mut Scratch) {
        let table = scene.table;
        for (position, known) in self.known.iter_mut().enumerate() {
            let row = &table.rows[known.row as usize];
            let is_seen = match (scratch.mark(known.row), table.audience) {
                _ if row.serial != known.serial => false,
                (SHOWN, _) => true,
                (HIDDEN, _) | (_, Audience::Nobody) => false,
                (_, Audience::Everyone) => true,
                (_, Audience::Near) => sight.is_some_and(|sight| sight.reaches(scene.grid.points[known.row as usize])),
            };
            if !is_seen {
                scratch.removed.push(position as u64);
                known.knowledge = Knowledge::Lost;
                continue;
            }
            scratch.marks[known.row as usize] = scratch.stamp + KNOWN;
            if known.knowledge == Knowledge::Stale {
                scratch.wanted.push(known.row);
            }
        }
    }

    #[inline(never)]
    fn write_changes(&mut self, table: &Table, scratch: &mut Scratch) {
        for (position, known) in self.known.iter_mut().enumerate() {
            let row = &table.rows[known.row as usize];
            match known.knowledge {
                Knowledge::Lost | Knowledge::Stale => {}
                _ if row.placed_in == table.commits => scratch.urgent.push(known.row),
                Knowledge::Active => {
                    write_code(&mut scratch.continuing, table, known.row as usize);
                    known.knowledge = Knowledge::after_change(row);
                }
                Knowledge::Still if row.changed_in == table.commits => {
                    scratch.woken.push(position as u64);
                    write_change(&mut scratch.woken.bits, table, known.row as usize);
                    known.knowledge = Knowledge::after_change(row);
                }
                Knowledge::Still => {}
            }
        }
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

/// Writes a row's latest change for a client that had the one before.
#[inline(always)]
fn write_code(bits: &mut BitWriter, table: &Table, index: usize) {
    match table.rows[index].code {
        Some(code) => bits.code(code),
        None => bits.copy(&table.codes, table.extras[index].long_code.clone()),
    }
}

/// Writes a row's latest change for a client that expects none.
fn write_change(bits: &mut BitWriter, table: &Table, index: usize) {
    let layout = &table.fields.layout;
    for &delta in &table.deltas[index * layout.slots.len()..][..layout.slots.len()] {
        bits.signed(delta);
    }
    if table.rows[index].code.is_some() {
        for _ in &layout.parts {
            bits.flag(false);
        }
    } else {
        let extras = &table.extras[index];
        bits.copy(&table.codes, extras.parts_start..extras.long_code.end);
    }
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
