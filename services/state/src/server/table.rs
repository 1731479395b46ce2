//! The entities of one type in one world: what the game last set, what was last sent, and the code for the difference.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use playkernel::PlayerId;

use super::motion::Coder;
use crate::cursor::{Slots, Values};
use crate::entity::{Audience, Replicate};
use crate::history::History;
use crate::wire::bits::{BitWriter, ShortCode};
use crate::wire::layout::{Layout, Part, Record, RecordMut, Slot};

/// Some fields of every row, twice over.
pub(super) struct Columns {
    pub(super) layout: Layout,
    pub(super) set: Part,
    pub(super) sent: Part,
}

impl Columns {
    fn new(layout: Layout) -> Self {
        Self { layout, set: Part::default(), sent: Part::default() }
    }

    #[inline(always)]
    pub(super) fn have_parts_changed(&self, index: usize) -> bool {
        !self.layout.parts.is_empty() && self.set.item(&self.layout, index).parts != self.sent(index).parts
    }

    #[inline]
    pub(super) fn sent(&self, index: usize) -> Record<'_> {
        self.sent.item(&self.layout, index)
    }

    fn add_row(&mut self) {
        self.set.push_item(&self.layout);
        self.sent.push_item(&self.layout);
    }

    pub(super) fn commit(&mut self, index: usize) {
        self.sent.item_mut(&self.layout, index).copy_from(self.set.item(&self.layout, index));
    }

    /// A field that cannot be stored keeps what its row had, which must not be another entity's.
    fn clear(&mut self, index: usize) {
        for rows in [&mut self.set, &mut self.sent] {
            clear(rows.item_mut(&self.layout, index));
        }
    }
}

fn clear(record: RecordMut<'_>) {
    record.numbers.fill(0);
    record.parts.fill(Part::default());
}

/// What every frame needs of a row. Commits are numbered from 1, and the numbers here are those.
#[derive(Default)]
pub(super) struct Row {
    pub(super) id: u64,
    /// Tells this entity from every other that has had its id or its row. It is 0 while the row is free.
    pub(super) serial: u64,
    pub(super) changed_in: u64,
    /// When it was made, or last teleported.
    pub(super) placed_in: u64,
    /// The latest change, for a client that had the one before. If it is not short, the row's extras have it.
    pub(super) code: Option<ShortCode>,
    /// Whether a float of it changed in the latest whole commit, and so is expected to change again.
    pub(super) is_active: bool,
    pub(super) is_pending: bool,
    pub(super) is_placed_anew: bool,
    /// Who may see it has changed since the last whole commit. What was last sent is not for them, so they wait.
    pub(super) is_withheld: bool,
    /// The latest `sync` that named it.
    synced_in: u32,
}

/// What only some rows have.
#[derive(Default)]
pub(super) struct Extras {
    owner: Option<PlayerId>,
    /// The players who have a rule for it.
    ruled: BTreeSet<PlayerId>,
    /// Where in `codes` its latest change is, unless that is short, and where the patches to its parts begin.
    pub(super) long_code: Range<usize>,
    pub(super) parts_start: usize,
    pub(super) owned_changed_in: u64,
    pub(super) owned_code: Range<usize>,
    pub(super) history: History,
}

/// What sets one player apart from the others. Both are by entity id.
#[derive(Default)]
pub(super) struct Personal {
    pub(super) owned: BTreeMap<u64, u32>,
    /// Each entity's row, and whether it is shown or hidden.
    pub(super) rules: BTreeMap<u64, (u32, bool)>,
}

pub(super) struct Table {
    pub(super) name: &'static str,
    pub(super) schema: String,
    pub(super) audience: Audience,
    pub(super) rewinds: bool,
    pub(super) fields: Columns,
    pub(super) owned: Columns,
    /// The index and the step of each number of the position.
    pub(super) position: Vec<(usize, f64)>,
    pub(super) rows: Vec<Row>,
    pub(super) extras: Vec<Extras>,
    /// Each number's latest change.
    pub(super) deltas: Vec<i32>,
    pub(super) coder: Coder,
    by_id: HashMap<u64, u32>,
    free: Vec<u32>,
    /// The rows for the next commit to look at: those that were set, and the active ones.
    pub(super) pending: Vec<u32>,
    pub(super) personal: HashMap<PlayerId, Personal>,
    /// In a private table: the players to whom the next commit may matter. Some are there twice.
    pub(super) concerned: Vec<PlayerId>,
    pub(super) codes: BitWriter,
    pub(super) commits: u64,
    last_serial: u64,
    /// The row after the one that was last set. Most games set their entities in the same order each tick.
    next_row: usize,
    syncs: u32,
    is_syncing: bool,
    /// Whether a row has been added since the last commit.
    pub(super) has_new_rows: bool,
    /// Whether one has been removed since then.
    pub(super) has_lost_rows: bool,
    /// Whether someone may have come to see more since the last commit, other than by moving.
    pub(super) has_new_viewers: bool,
    /// Whether a row has been removed, or who sees what has changed, since the last whole commit.
    pub(super) needs_review: bool,
}

impl Table {
    pub(super) fn new<T: Replicate>() -> Self {
        let schema = T::schema();
        let fields = Columns::new(Layout::of_fields(&schema.fields));
        let step_of = |index: usize| match fields.layout.slots[index] {
            Slot::Stepped(step) => (index, step),
            Slot::Plain | Slot::Angle(_) => (index, 1.0),
        };
        Self {
            name: T::NAME,
            schema: serde_json::to_string(&schema).expect("text and finite numbers always encode"),
            audience: T::AUDIENCE,
            rewinds: T::REWINDS,
            position: T::position().into_iter().map(step_of).collect(),
            coder: Coder::new(&fields.layout),
            fields,
            owned: Columns::new(Layout::of_fields(&schema.owned)),
            rows: Vec::new(),
            extras: Vec::new(),
            deltas: Vec::new(),
            by_id: HashMap::default(),
            free: Vec::new(),
            pending: Vec::new(),
            personal: HashMap::default(),
            concerned: Vec::new(),
            codes: BitWriter::default(),
            commits: 0,
            last_serial: 0,
            next_row: 0,
            syncs: 0,
            is_syncing: false,
            has_new_rows: false,
            has_lost_rows: false,
            has_new_viewers: false,
            needs_review: false,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    #[inline]
    pub(super) fn has_work(&self) -> bool {
        self.needs_review || !self.pending.is_empty()
    }

    /// Adds to `concerned` each player who may see a pending row of a private table.
    pub(super) fn find_concerned(&mut self) {
        for &row in &self.pending {
            let extras = &self.extras[row as usize];
            self.concerned.extend(extras.owner.iter().chain(&extras.ruled).cloned());
        }
    }

    /// The least id that both tables have.
    pub(super) fn shared_id(&self, other: &Self) -> Option<u64> {
        self.by_id.keys().copied().filter(|id| other.by_id.contains_key(id)).min()
    }

    /// Gives what was wrong with the value, if anything was.
    #[inline(always)]
    pub(super) fn set<T: Replicate>(&mut self, id: u64, value: &T) -> Option<String> {
        let found = self.find(id);
        let is_new = found.is_none();
        let index = found.unwrap_or_else(|| self.add(id));
        self.next_row = index + 1;
        let has_new_owner = T::HAS_OWNER && self.extras[index].owner.as_ref() != value.owner();
        if has_new_owner {
            self.hand_over(index, value.owner());
        }
        let mut fields = Slots::at(&mut self.fields.set, &self.fields.layout, index);
        let mut owned = Slots::at(&mut self.owned.set, &self.owned.layout, index);
        value.store(&mut fields, &mut owned);
        let fields = fields.outcome;
        let owned = owned.outcome;
        let row = &mut self.rows[index];
        let last_sync = std::mem::replace(&mut row.synced_in, self.syncs);
        if !row.is_pending && (fields.has_changed || owned.has_changed) {
            self.mark_pending(index);
        }
        if let Some(mistake) = fields.mistake.or(owned.mistake) {
            return Some(self.refuse(id, is_new, &mistake));
        }
        if self.is_syncing && last_sync == self.syncs {
            return Some(self.describe_repeat(id));
        }
        None
    }

    /// Deals with a value that could not be stored whole, and gives the fault's message.
    #[cold]
    fn refuse(&mut self, id: u64, is_new: bool, mistake: &str) -> String {
        let mut result = "Clients keep that field's last good value";
        if is_new {
            self.remove(id);
            result = "The entity is new, so it was not added";
        }
        format!("in `{}` {id}, {mistake}. {result}", self.name)
    }

    #[cold]
    fn describe_repeat(&self, id: u64) -> String {
        format!("one `sync` has `{}` {id} twice, and the last stands; give each entity an id of its own", self.name)
    }

    /// A field that cannot be stored keeps what it had, which must not be the last owner's secret.
    #[inline(never)]
    fn hand_over(&mut self, index: usize, owner: Option<&PlayerId>) {
        clear(self.owned.set.item_mut(&self.owned.layout, index));
        if self.audience == Audience::Nobody {
            clear(self.fields.set.item_mut(&self.fields.layout, index));
        }
        self.mark_pending(index);
        self.set_owner(index, owner);
    }

    pub(super) fn begin_sync(&mut self) {
        // A new row has 0.
        self.syncs = self.syncs.checked_add(1).unwrap_or(1);
        self.is_syncing = true;
        self.next_row = 0;
    }

    /// Removes each entity that has not been set since [`begin_sync`](Self::begin_sync).
    pub(super) fn end_sync(&mut self) {
        self.is_syncing = false;
        for index in 0..self.rows.len() {
            let Row { id, serial, synced_in, .. } = self.rows[index];
            if synced_in != self.syncs && serial != 0 {
                self.remove(id);
            }
        }
    }

    pub(super) fn remove(&mut self, id: u64) -> bool {
        let Some(row) = self.by_id.remove(&id) else { return false };
        let index = row as usize;
        self.set_owner(index, None);
        for player in std::mem::take(&mut self.extras[index]).ruled {
            self.change_personal(&player, |personal| _ = personal.rules.remove(&id));
        }
        self.fields.clear(index);
        self.owned.clear(index);
        self.rows[index] = Row { is_pending: self.rows[index].is_pending, ..Row::default() };
        self.free.push(row);
        self.has_lost_rows = true;
        self.needs_review = true;
        true
    }

    /// Returns false if there is no such entity.
    pub(super) fn teleport(&mut self, id: u64) -> bool {
        let Some(&row) = self.by_id.get(&id) else { return false };
        self.rows[row as usize].is_placed_anew = true;
        self.mark_pending(row as usize);
        true
    }

    /// Shows an entity to a player, hides it, or with `None` does neither. Returns false if there is no such entity.
    pub(super) fn set_rule(&mut self, id: u64, player: &PlayerId, is_shown: Option<bool>) -> bool {
        let Some(&row) = self.by_id.get(&id) else { return false };
        let present = self.personal.get(player).and_then(|personal| personal.rules.get(&id));
        if present.map(|&(_, is_shown)| is_shown) == is_shown {
            return true;
        }
        self.withhold(row as usize);
        if let Some(is_shown) = is_shown {
            self.extras[row as usize].ruled.insert(player.clone());
            self.change_personal(player, |personal| _ = personal.rules.insert(id, (row, is_shown)));
        } else {
            self.extras[row as usize].ruled.remove(player);
            self.change_personal(player, |personal| _ = personal.rules.remove(&id));
        }
        true
    }

    /// An entity as it was sent at `time`, or `None` if it is gone or had not been sent by then.
    pub(super) fn rewind<T: Replicate>(&self, id: u64, time: Duration) -> Option<T> {
        let index = *self.by_id.get(&id)? as usize;
        let history = &self.extras[index].history;
        if !history.reaches(time) {
            return None;
        }
        let Record { numbers, parts } = self.fields.sent(index);
        let mut numbers = numbers.to_vec();
        history.sample(time, &self.fields.layout.slots, &mut numbers);
        let mut fields = Values::new(Record { numbers: &numbers, parts });
        Some(T::load(&mut fields, Some(&mut Values::new(self.owned.sent(index)))))
    }

    #[inline(always)]
    fn find(&self, id: u64) -> Option<usize> {
        if self.rows.get(self.next_row).is_some_and(|row| row.id == id && row.serial != 0) {
            return Some(self.next_row);
        }
        Some(*self.by_id.get(&id)? as usize)
    }

    #[inline(never)]
    fn add(&mut self, id: u64) -> usize {
        let index = self.free.pop().map_or(self.rows.len(), |row| row as usize);
        if index == self.rows.len() {
            self.rows.push(Row::default());
            self.extras.push(Extras::default());
            self.deltas.resize(self.deltas.len() + self.fields.layout.slots.len(), 0);
            self.fields.add_row();
            self.owned.add_row();
        }
        self.last_serial += 1;
        let row = &mut self.rows[index];
        row.id = id;
        row.serial = self.last_serial;
        row.is_placed_anew = true;
        self.by_id.insert(id, u32::try_from(index).expect("memory runs out before rows do"));
        self.mark_pending(index);
        self.has_new_rows = true;
        index
    }

    #[inline(always)]
    fn mark_pending(&mut self, index: usize) {
        if !std::mem::replace(&mut self.rows[index].is_pending, true) {
            self.pending.push(index as u32);
        }
    }

    #[inline(never)]
    fn set_owner(&mut self, index: usize, owner: Option<&PlayerId>) {
        let id = self.rows[index].id;
        if let Some(old) = std::mem::replace(&mut self.extras[index].owner, owner.cloned()) {
            self.change_personal(&old, |personal| _ = personal.owned.remove(&id));
        }
        if let Some(new) = owner {
            self.withhold(index);
            self.change_personal(new, |personal| _ = personal.owned.insert(id, index as u32));
        }
    }

    fn withhold(&mut self, index: usize) {
        self.rows[index].is_withheld = true;
        self.mark_pending(index);
    }

    fn change_personal(&mut self, player: &PlayerId, change: impl FnOnce(&mut Personal)) {
        let personal = self.personal.entry(player.clone()).or_default();
        change(personal);
        if personal.owned.is_empty() && personal.rules.is_empty() {
            self.personal.remove(player);
        }
        if self.audience == Audience::Nobody {
            self.concerned.push(player.clone());
        }
        self.has_new_viewers = true;
        self.needs_review = true;
    }
}
