//! Finds each change to a table and encodes it, once however many see it.

use std::time::Duration;

use super::table::{Columns, Row, Table};
use crate::wire::encode::{write_part_patches, write_patch};

/// When a commit happens, and what it takes.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) now: Duration,
    pub(super) interval: Duration,
    /// Between two whole commits, only new entities are taken, since a fact may name them.
    pub(super) is_whole: bool,
}

impl Table {
    pub(super) fn commit(&mut self, moment: Moment) {
        self.commits += 1;
        self.codes.clear();
        let mut pending = std::mem::take(&mut self.pending);
        pending.retain(|&row| self.commit_row(row as usize, moment));
        self.pending = pending;
        self.codes.seal();
        self.has_new_rows = false;
        self.has_new_viewers = false;
        if moment.is_whole {
            self.needs_review = false;
        }
    }

    /// Returns whether the next commit must look at it too.
    #[inline(always)]
    fn commit_row(&mut self, index: usize, moment: Moment) -> bool {
        let Row { serial, placed_in, is_placed_anew, .. } = self.rows[index];
        if !moment.is_whole && placed_in != 0 {
            return true;
        }
        if serial != 0 && is_placed_anew {
            self.commit_whole(index, moment);
        } else if serial != 0 {
            self.commit_change(index, moment);
        }
        let row = &mut self.rows[index];
        row.is_withheld = false;
        row.is_pending = row.is_active;
        row.is_pending
    }

    fn commit_whole(&mut self, index: usize, moment: Moment) {
        let row = &mut self.rows[index];
        let extras = &mut self.extras[index];
        let is_new = row.placed_in == 0;
        row.is_placed_anew = false;
        row.is_active = false;
        row.placed_in = self.commits;
        row.changed_in = self.commits;
        self.fields.commit(index);
        if self.rewinds {
            extras.history.record(moment.now, Duration::ZERO, self.fields.sent(index).numbers);
        }
        if is_new {
            self.owned.commit(index);
        } else {
            self.commit_owned(index);
        }
    }

    #[inline(always)]
    fn commit_change(&mut self, index: usize, moment: Moment) {
        let Columns { layout, set, sent } = &mut self.fields;
        let new = set.item(layout, index);
        let mut old = sent.item_mut(layout, index);
        let row = &mut self.rows[index];
        let deltas = &mut self.deltas[index * new.numbers.len()..][..new.numbers.len()];
        if !row.is_active {
            deltas.fill(0);
        }
        // Each delta first becomes its miss, and is put right once that is written.
        let mut misses = 0;
        let mut changes = 0;
        for (((delta, new), old), predicted) in
            deltas.iter_mut().zip(new.numbers).zip(&*old.numbers).zip(&self.predicted)
        {
            let change = new.wrapping_sub(*old);
            *delta = change.wrapping_sub(*delta & predicted);
            misses |= *delta;
            changes |= change;
        }
        let have_parts_changed = *old.parts != *new.parts;
        let is_as_predicted = misses == 0 && !have_parts_changed;
        let start = self.codes.len();
        self.codes.flag(is_as_predicted);
        for ((delta, new), old) in deltas.iter_mut().zip(new.numbers).zip(&mut *old.numbers) {
            if !is_as_predicted {
                self.codes.signed(*delta);
            }
            *delta = new.wrapping_sub(*old);
            *old = *new;
        }
        if !new.parts.is_empty() {
            self.extras[index].parts_start = self.codes.len();
            if !is_as_predicted {
                write_part_patches(&mut self.codes, layout, old.parts, new.parts);
                old.copy_from(new);
            }
        }
        row.code = start..self.codes.len();
        row.is_active = changes != 0 || have_parts_changed;
        if row.is_active {
            row.changed_in = self.commits;
        }
        if self.rewinds && changes != 0 {
            self.extras[index].history.record(moment.now, moment.interval, new.numbers);
        }
        if !self.owned.layout.is_empty() {
            self.commit_owned(index);
        }
    }

    fn commit_owned(&mut self, index: usize) {
        let Columns { layout, set, sent } = &self.owned;
        let new = set.item(layout, index);
        if sent.item(layout, index) == new {
            return;
        }
        let extras = &mut self.extras[index];
        let start = self.codes.len();
        write_patch(&mut self.codes, layout, sent.item(layout, index), new);
        extras.owned_code = start..self.codes.len();
        extras.owned_changed_in = self.commits;
        self.owned.commit(index);
    }
}
