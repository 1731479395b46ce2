//! Finds each change to a table and encodes it, once however many see it.

use std::time::Duration;

use super::table::{Columns, Table};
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
    #[inline(never)]
    pub(super) fn commit(&mut self, moment: Moment) {
        self.commits += 1;
        self.codes.clear();
        // With a constant for the width, the compiler unrolls the loops over a row's numbers.
        match self.fields.layout.slots.len() {
            2 => self.commit_rows(moment, 2),
            3 => self.commit_rows(moment, 3),
            4 => self.commit_rows(moment, 4),
            5 => self.commit_rows(moment, 5),
            6 => self.commit_rows(moment, 6),
            width => self.commit_rows(moment, width),
        }
        self.has_new_rows = false;
        self.has_lost_rows = false;
        self.has_new_viewers = false;
        if moment.is_whole {
            self.needs_review = false;
        }
    }

    /// `width` is how many numbers a row has.
    #[inline(always)]
    fn commit_rows(&mut self, moment: Moment, width: usize) {
        let mut pending = std::mem::take(&mut self.pending);
        let mut kept = 0;
        for position in 0..pending.len() {
            let row = pending[position];
            if self.commit_row(row as usize, moment, width) {
                pending[kept] = row;
                kept += 1;
            }
        }
        pending.truncate(kept);
        self.pending = pending;
    }

    /// Returns whether the next commit must look at it too.
    #[inline(always)]
    fn commit_row(&mut self, index: usize, moment: Moment, width: usize) -> bool {
        let row = &mut self.rows[index];
        if !moment.is_whole && row.placed_in != 0 {
            return true;
        }
        row.is_withheld = false;
        if row.serial != 0 && !row.is_placed_anew {
            return self.commit_change(index, moment, width);
        }
        row.is_pending = false;
        if row.is_placed_anew {
            self.commit_whole(index, moment);
        }
        false
    }

    #[inline(never)]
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

    /// Returns whether the row is now active.
    #[inline(always)]
    fn commit_change(&mut self, index: usize, moment: Moment, width: usize) -> bool {
        let start = index * width;
        let new = &self.fields.set.numbers[start..start + width];
        let old = &mut self.fields.sent.numbers[start..start + width];
        let motion = self.coder.advance(new, old, &mut self.deltas[start..start + width]);
        let row = &mut self.rows[index];
        row.code = motion.code;
        row.is_active = motion.has_moved;
        row.is_pending = motion.has_moved;
        if motion.has_changed {
            row.changed_in = self.commits;
        }
        if motion.code.is_none() || self.fields.have_parts_changed(index) {
            self.commit_long_code(index);
        }
        if self.rewinds && motion.has_changed {
            self.extras[index].history.record(moment.now, moment.interval, self.fields.sent(index).numbers);
        }
        if !self.owned.layout.is_empty() {
            self.commit_owned(index);
        }
        motion.has_moved
    }

    #[inline(never)]
    fn commit_long_code(&mut self, index: usize) {
        let row = &mut self.rows[index];
        row.code = None;
        if self.fields.have_parts_changed(index) {
            row.changed_in = self.commits;
        }
        let Columns { layout, set, sent } = &self.fields;
        let extras = &mut self.extras[index];
        extras.long_code.start = self.codes.len();
        self.coder.write_long_code(&mut self.codes);
        extras.parts_start = self.codes.len();
        write_part_patches(&mut self.codes, layout, sent.item(layout, index).parts, set.item(layout, index).parts);
        extras.long_code.end = self.codes.len();
        self.fields.commit(index);
    }

    #[inline(never)]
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
