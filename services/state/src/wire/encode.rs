//! Writing a value whole, or as its difference from the one before.

use std::cmp::Ordering;

use super::bits::BitWriter;
use super::layout::{Layout, Part, PartLayout, Record, Slot};
use super::{DELETE, END, INSERT, PATCH};

pub(crate) fn write_whole(bits: &mut BitWriter, layout: &Layout, record: Record<'_>) {
    for (slot, &number) in layout.slots.iter().zip(record.numbers) {
        match *slot {
            // How often it has turned is the past, which a new viewer must not learn.
            Slot::Angle(steps) => bits.sized(number.rem_euclid(steps)),
            Slot::Plain | Slot::Stepped(_) => bits.sized(number),
        }
    }
    for (layout, part) in layout.parts.iter().zip(record.parts) {
        match layout {
            PartLayout::Text => bits.text(&part.text),
            PartLayout::Choice(variants) => {
                bits.unsigned(part.count as u64);
                write_whole(bits, &variants[part.count], part.contents());
            }
            PartLayout::List(item) | PartLayout::Map { entry: item, .. } => {
                bits.unsigned(part.count as u64);
                for index in 0..part.count {
                    write_whole(bits, item, part.item(item, index));
                }
            }
        }
    }
}

pub(crate) fn write_patch(bits: &mut BitWriter, layout: &Layout, old: Record<'_>, new: Record<'_>) {
    for (old, new) in old.numbers.iter().zip(new.numbers) {
        bits.signed(new.wrapping_sub(*old));
    }
    write_part_patches(bits, layout, old.parts, new.parts);
}

#[inline]
pub(crate) fn write_part_patches(bits: &mut BitWriter, layout: &Layout, old: &[Part], new: &[Part]) {
    for (layout, (old, new)) in layout.parts.iter().zip(old.iter().zip(new)) {
        let has_changed = old != new;
        bits.flag(has_changed);
        if has_changed {
            write_part_patch(bits, layout, old, new);
        }
    }
}

fn write_part_patch(bits: &mut BitWriter, layout: &PartLayout, old: &Part, new: &Part) {
    match layout {
        PartLayout::Text => bits.text(&new.text),
        PartLayout::Choice(variants) => {
            bits.unsigned(new.count as u64);
            if new.count == old.count {
                write_patch(bits, &variants[new.count], old.contents(), new.contents());
            } else {
                write_whole(bits, &variants[new.count], new.contents());
            }
        }
        PartLayout::List(item) => Edit::new(bits, item, old, new).write(Edit::next_in_list),
        PartLayout::Map { entry, has_text_keys } => {
            Edit::new(bits, entry, old, new).write(|edit| edit.next_in_map(*has_text_keys));
        }
    }
}

/// Writes the steps that turn one list into another. Each step says how many items it first keeps.
struct Edit<'a> {
    bits: &'a mut BitWriter,
    item: &'a Layout,
    old: &'a Part,
    new: &'a Part,
    /// The items that are still to be dealt with.
    from: std::ops::Range<usize>,
    to: std::ops::Range<usize>,
    kept: u64,
}

impl<'a> Edit<'a> {
    fn new(bits: &'a mut BitWriter, item: &'a Layout, old: &'a Part, new: &'a Part) -> Self {
        Self { bits, item, old, new, from: 0..old.count, to: 0..new.count, kept: 0 }
    }

    /// `choose` gives the step for two first items that differ.
    fn write(mut self, choose: impl Fn(&Self) -> u64) {
        while !self.from.is_empty() && !self.to.is_empty() && self.are_equal(self.from.len() - 1, self.to.len() - 1) {
            self.from.end -= 1;
            self.to.end -= 1;
        }
        while !self.from.is_empty() && !self.to.is_empty() {
            if self.are_equal(0, 0) {
                self.kept += 1;
                self.from.start += 1;
                self.to.start += 1;
            } else {
                self.write_step(choose(&self), 1);
            }
        }
        if !self.from.is_empty() {
            self.write_step(DELETE, self.from.len());
        }
        if !self.to.is_empty() {
            self.write_step(INSERT, self.to.len());
        }
        self.bits.bits(END, 2);
    }

    fn write_step(&mut self, step: u64, count: usize) {
        self.bits.bits(step, 2);
        self.bits.unsigned(std::mem::take(&mut self.kept));
        if step == PATCH {
            let old = self.old.item(self.item, self.from.start);
            write_patch(self.bits, self.item, old, self.new.item(self.item, self.to.start));
            self.from.start += 1;
            self.to.start += 1;
            return;
        }
        self.bits.unsigned(count as u64);
        if step == DELETE {
            self.from.start += count;
            return;
        }
        for index in self.to.by_ref().take(count) {
            write_whole(self.bits, self.item, self.new.item(self.item, index));
        }
    }

    /// Compares two items, counted from the first that are still to be dealt with. Past the end, none is equal.
    #[inline]
    fn are_equal(&self, from: usize, to: usize) -> bool {
        if from >= self.from.len() || to >= self.to.len() {
            return false;
        }
        let old = self.old.item(self.item, self.from.start + from);
        let new = self.new.item(self.item, self.to.start + to);
        // An item has few numbers, so a loop is quicker than the call that `==` makes.
        old.numbers.iter().eq(new.numbers) && old.parts == new.parts
    }

    /// It looks a little way ahead, to tell a change from items that have moved along by one.
    fn next_in_list(&self) -> u64 {
        const LOOKAHEAD: usize = 4;

        let matches = |from, to| (0..LOOKAHEAD).take_while(|ahead| self.are_equal(from + ahead, to + ahead)).count();
        let after_patch = matches(1, 1);
        if matches(1, 0) > after_patch {
            DELETE
        } else if matches(0, 1) > after_patch {
            INSERT
        } else {
            PATCH
        }
    }

    fn next_in_map(&self, has_text_keys: bool) -> u64 {
        let old = self.old.item(self.item, self.from.start);
        let new = self.new.item(self.item, self.to.start);
        // A 64-bit key's low half comes first. Any step gives the right map, so the rare misjudged one only costs bits.
        let order = if has_text_keys {
            old.parts[0].text.cmp(&new.parts[0].text)
        } else {
            old.numbers.first().cmp(&new.numbers.first())
        };
        match order {
            Ordering::Less => DELETE,
            Ordering::Equal => PATCH,
            Ordering::Greater => INSERT,
        }
    }
}
