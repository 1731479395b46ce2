//! Reading a value whole, or applying a patch to the one before. No input can make it panic, or pass its budget.

use super::bits::BitReader;
use super::layout::{Layout, Part, PartLayout, RecordMut};
use super::{DELETE, DecodeError, END, INSERT};

/// Reads a value into a part of its own.
pub(crate) fn read_whole(bits: &mut BitReader<'_>, layout: &Layout) -> Result<Part, DecodeError> {
    bits.budget.spend(layout.record_bytes())?;
    let mut part = Part::default();
    part.reserve(layout);
    append_whole(bits, layout, &mut part)?;
    Ok(part)
}

fn append_whole(bits: &mut BitReader<'_>, layout: &Layout, into: &mut Part) -> Result<(), DecodeError> {
    for _ in &layout.slots {
        into.numbers.push(bits.sized()?);
    }
    for layout in &layout.parts {
        into.parts.push(read_part(bits, layout)?);
    }
    Ok(())
}

fn read_part(bits: &mut BitReader<'_>, layout: &PartLayout) -> Result<Part, DecodeError> {
    match layout {
        PartLayout::Text => Ok(Part { text: bits.text()?, ..Part::default() }),
        PartLayout::Choice(variants) => {
            let count = read_variant(bits, variants)?;
            Ok(Part { count, ..read_whole(bits, &variants[count])? })
        }
        PartLayout::List(item) | PartLayout::Map { entry: item, .. } => {
            let mut list = Part::default();
            append_items(bits, item, &mut list)?;
            Ok(list)
        }
    }
}

fn read_variant(bits: &mut BitReader<'_>, variants: &[Layout]) -> Result<usize, DecodeError> {
    let index = usize::try_from(bits.unsigned()?).ok();
    index.filter(|&index| index < variants.len()).ok_or(DecodeError("a variant is not one of its enum's"))
}

fn append_items(bits: &mut BitReader<'_>, item: &Layout, list: &mut Part) -> Result<(), DecodeError> {
    let count = bits.count()?;
    bits.budget.spend(count.saturating_mul(item.record_bytes()))?;
    for _ in 0..count {
        append_whole(bits, item, list)?;
        list.count += 1;
    }
    Ok(())
}

pub(crate) fn apply_patch(bits: &mut BitReader<'_>, layout: &Layout, record: RecordMut<'_>) -> Result<(), DecodeError> {
    for number in record.numbers {
        *number = number.wrapping_add(bits.signed()?);
    }
    apply_part_patches(bits, layout, record.parts)?;
    Ok(())
}

/// Returns whether any part has changed.
#[inline]
pub(crate) fn apply_part_patches(
    bits: &mut BitReader<'_>,
    layout: &Layout,
    parts: &mut [Part],
) -> Result<bool, DecodeError> {
    let mut has_changed = false;
    for (layout, part) in layout.parts.iter().zip(parts) {
        if bits.flag()? {
            has_changed = true;
            apply_part_patch(bits, layout, part)?;
        }
    }
    Ok(has_changed)
}

fn apply_part_patch(bits: &mut BitReader<'_>, layout: &PartLayout, part: &mut Part) -> Result<(), DecodeError> {
    match layout {
        PartLayout::Text => *part = read_part(bits, layout)?,
        PartLayout::Choice(variants) => {
            let count = read_variant(bits, variants)?;
            if count == part.count {
                apply_patch(bits, &variants[count], part.contents_mut())?;
            } else {
                *part = Part { count, ..read_whole(bits, &variants[count])? };
            }
        }
        PartLayout::List(item) | PartLayout::Map { entry: item, .. } => apply_edit(bits, item, part)?,
    }
    Ok(())
}

fn apply_edit(bits: &mut BitReader<'_>, item: &Layout, list: &mut Part) -> Result<(), DecodeError> {
    let mut old = OldItems { list: std::mem::take(list), next: 0 };
    loop {
        let step = bits.bits(2)?;
        if step == END {
            return old.keep((old.list.count - old.next) as u64, item, list);
        }
        old.keep(bits.unsigned()?, item, list)?;
        match step {
            INSERT => append_items(bits, item, list)?,
            DELETE => {
                old.take(bits.unsigned()?)?;
            }
            _ => {
                old.keep(1, item, list)?;
                apply_patch(bits, item, list.item_mut(item, list.count - 1))?;
            }
        }
    }
}

/// A list as it was before its edit.
struct OldItems {
    list: Part,
    next: usize,
}

impl OldItems {
    fn take(&mut self, count: u64) -> Result<std::ops::Range<usize>, DecodeError> {
        if count > (self.list.count - self.next) as u64 {
            return Err(DecodeError("an edit passes the end of its list"));
        }
        let start = self.next;
        self.next += count as usize;
        Ok(start..self.next)
    }

    fn keep(&mut self, count: u64, item: &Layout, into: &mut Part) -> Result<(), DecodeError> {
        for index in self.take(count)? {
            let record = self.list.item_mut(item, index);
            into.numbers.extend_from_slice(record.numbers);
            into.parts.extend(record.parts.iter_mut().map(std::mem::take));
            into.count += 1;
        }
        Ok(())
    }
}
