//! Strings of bits, high bit first, and the exp-Golomb code, which gives small numbers few of them.

use std::ops::Range;

use super::DecodeError;
use super::budget::Budget;

/// The most bits that are written at once.
const MAX_RUN: u32 = u64::BITS - 1;

/// Gives 0, -1, 1, -2… as 0, 1, 2, 3…
#[inline(always)]
fn zigzag(value: i32) -> u64 {
    ((value << 1) ^ (value >> 31)).cast_unsigned().into()
}

#[inline(always)]
fn from_zigzag(code: u32) -> i32 {
    (code >> 1).cast_signed() ^ -(code & 1).cast_signed()
}

/// `ilog2` for a number from 1 to 2⁵³, as a float's exponent. On x86, `ilog2` is an instruction that can be slow.
#[inline(always)]
fn log2(value: u64) -> u32 {
    const BIAS: u32 = f64::MAX_EXP.cast_unsigned() - 1;

    let float = value.cast_signed() as f64;
    (float.to_bits() >> (f64::MANTISSA_DIGITS - 1)) as u32 - BIAS
}

/// A few bits, which are quicker to gather and to copy than a writer's.
#[derive(Clone, Copy, Default)]
pub(crate) struct ShortCode {
    value: u64,
    count: u32,
}

impl ShortCode {
    /// One bit, which is set.
    pub(crate) const ONE: Self = Self { value: 1, count: 1 };

    #[inline(always)]
    pub(crate) fn zeros(count: u32) -> Self {
        Self { value: 0, count }
    }

    #[inline(always)]
    pub(crate) fn signed(&mut self, value: i32) {
        let code = zigzag(value) + 1;
        let count = log2(code) * 2 + 1;
        self.value = self.value.wrapping_shl(count) | code;
        self.count += count;
    }

    /// If not, it has lost bits, and must not be written.
    #[inline(always)]
    pub(crate) fn fits(self) -> bool {
        self.count <= MAX_RUN
    }
}

#[derive(Default)]
pub(crate) struct BitWriter {
    words: Vec<u64>,
    /// The low `filled` bits are still to be moved into `words`. There are fewer than 64.
    pending: u64,
    filled: u32,
}

impl BitWriter {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.words.len() * 64 + self.filled as usize
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.words.clear();
        self.filled = 0;
    }

    /// Gives back the memory that it has beyond `bytes`.
    #[inline]
    pub(crate) fn shrink_to(&mut self, bytes: usize) {
        self.words.shrink_to(bytes / 8);
    }

    /// Writes `value`, which fits in `count` bits. `count` is less than 64.
    #[inline(always)]
    pub(crate) fn bits(&mut self, value: u64, count: u32) {
        let free = 64 - self.filled;
        if count < free {
            self.pending = self.pending << count | value;
            self.filled += count;
            return;
        }
        self.filled = count - free;
        self.words.push(self.pending << free | value >> self.filled);
        self.pending = value;
    }

    #[inline(always)]
    pub(crate) fn flag(&mut self, is_set: bool) {
        self.bits(is_set.into(), 1);
    }

    #[inline(always)]
    pub(crate) fn code(&mut self, code: ShortCode) {
        self.bits(code.value, code.count);
    }

    /// Writes `value + 1`, after one zero for each of its bits but the first.
    #[inline(always)]
    pub(crate) fn unsigned(&mut self, value: u64) {
        if value >= u32::MAX.into() {
            return self.large(value);
        }
        let code = value + 1;
        self.bits(code, code.ilog2() * 2 + 1);
    }

    #[inline(always)]
    pub(crate) fn signed(&mut self, value: i32) {
        self.unsigned(zigzag(value));
    }

    /// Writes how many bits a number has, and then all of them but the first. That is shorter for large numbers.
    #[inline]
    pub(crate) fn sized(&mut self, value: i32) {
        let code = zigzag(value);
        let size = u64::BITS - code.leading_zeros();
        self.unsigned(size.into());
        if size > 1 {
            self.bits(code ^ 1 << (size - 1), size - 1);
        }
    }

    pub(crate) fn text(&mut self, text: &str) {
        self.unsigned(text.len() as u64);
        for byte in text.bytes() {
            self.bits(byte.into(), 8);
        }
    }

    #[inline(never)]
    fn large(&mut self, value: u64) {
        let code = u128::from(value) + 1;
        let mut left = code.ilog2() * 2 + 1;
        while left > 0 {
            let count = left.min(16);
            left -= count;
            self.bits(code.unbounded_shr(left) as u64 & ((1 << count) - 1), count);
        }
    }

    /// Writes some of another writer's bits.
    #[inline]
    pub(crate) fn copy(&mut self, source: &Self, Range { mut start, end }: Range<usize>) {
        while start < end {
            let word = source.words.get(start / 64).copied().unwrap_or_else(|| source.last_word());
            let count = (end - start).min(64 - start % 64).min(MAX_RUN as usize);
            self.bits(word << (start % 64) >> (64 - count), count as u32);
            start += count;
        }
    }

    #[inline]
    pub(crate) fn append(&mut self, other: &Self) {
        if let Some(&last) = other.words.last() {
            let filled = self.filled;
            let join = |before: u64, word: u64| before.unbounded_shl(64 - filled) | word >> filled;
            self.words.push(join(self.pending, other.words[0]));
            self.words.extend(other.words.iter().zip(&other.words[1..]).map(|(&before, &word)| join(before, word)));
            self.pending = last;
        }
        self.bits(other.pending & ((1 << other.filled) - 1), other.filled);
    }

    /// Appends its bits to `bytes`, with zeros to fill the last byte.
    pub(crate) fn write_to(&self, bytes: &mut Vec<u8>) {
        let end = bytes.len() + self.len().div_ceil(8);
        bytes.extend(self.words.iter().flat_map(|word| word.to_be_bytes()));
        bytes.extend(self.last_word().to_be_bytes());
        bytes.truncate(end);
    }

    /// The pending bits, at the high end.
    #[inline]
    fn last_word(&self) -> u64 {
        self.pending.unbounded_shl(64 - self.filled)
    }
}

const TOO_SHORT: DecodeError = DecodeError("it ends too soon");
const TOO_LARGE: DecodeError = DecodeError("a number is too large");

pub(crate) struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
    /// Each decoder charges this for what it keeps.
    pub(crate) budget: &'a mut Budget,
}

impl<'a> BitReader<'a> {
    pub(crate) fn new(bytes: &'a [u8], budget: &'a mut Budget) -> Self {
        Self { bytes, position: 0, budget }
    }

    #[inline]
    pub(crate) fn remaining(&self) -> usize {
        self.bytes.len() * 8 - self.position
    }

    /// Whether all that is left is the zeros that fill the last byte.
    pub(crate) fn is_at_end(&self) -> bool {
        self.remaining() < 8 && self.peek() == 0
    }

    /// The next 57 bits or more, at the high end, with zeros past the end of the input.
    #[inline]
    fn peek(&self) -> u64 {
        let rest = &self.bytes[self.position / 8..];
        let window = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        u64::from_be_bytes(window) << (self.position % 8)
    }

    /// Reads from 1 to 57 bits.
    #[inline]
    pub(crate) fn bits(&mut self, count: u32) -> Result<u64, DecodeError> {
        if count as usize > self.remaining() {
            return Err(TOO_SHORT);
        }
        let value = self.peek() >> (64 - count);
        self.position += count as usize;
        Ok(value)
    }

    #[inline]
    pub(crate) fn flag(&mut self) -> Result<bool, DecodeError> {
        Ok(self.bits(1)? == 1)
    }

    #[inline]
    pub(crate) fn unsigned(&mut self) -> Result<u64, DecodeError> {
        match self.peek().leading_zeros() {
            zeros @ ..=28 => Ok(self.bits(zeros * 2 + 1)? - 1),
            _ => self.large(),
        }
    }

    #[inline]
    pub(crate) fn signed(&mut self) -> Result<i32, DecodeError> {
        let code = u32::try_from(self.unsigned()?).map_err(|_| TOO_LARGE)?;
        Ok(from_zigzag(code))
    }

    #[inline]
    pub(crate) fn sized(&mut self) -> Result<i32, DecodeError> {
        let code = match self.unsigned()? {
            size @ ..=1 => size,
            size @ ..=32 => 1 << (size - 1) | self.bits(size as u32 - 1)?,
            _ => return Err(TOO_LARGE),
        };
        Ok(from_zigzag(code as u32))
    }

    /// Reads the number of things that follow, each of which takes a bit or more.
    pub(crate) fn count(&mut self) -> Result<usize, DecodeError> {
        let count = self.unsigned()?;
        usize::try_from(count).ok().filter(|&count| count <= self.remaining()).ok_or(TOO_SHORT)
    }

    fn large(&mut self) -> Result<u64, DecodeError> {
        let mut zeros = 0;
        while !self.flag()? {
            zeros += 1;
            if zeros > 64 {
                return Err(TOO_LARGE);
            }
        }
        let mut code: u128 = 1;
        for _ in 0..zeros {
            code = code << 1 | u128::from(self.flag()?);
        }
        u64::try_from(code - 1).map_err(|_| TOO_LARGE)
    }

    pub(crate) fn text(&mut self) -> Result<String, DecodeError> {
        let length = self.unsigned()?;
        if length > self.remaining() as u64 / 8 {
            return Err(TOO_SHORT);
        }
        self.budget.spend(length as usize)?;
        let mut bytes = Vec::with_capacity(length as usize);
        for _ in 0..length {
            bytes.push(self.bits(8)? as u8);
        }
        String::from_utf8(bytes).map_err(|_| DecodeError("a text is not UTF-8"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_size_read_back_after_being_copied_from_any_position() {
        let values: Vec<u64> = (0..64).flat_map(|shift| [(1 << shift) - 1, 1 << shift]).chain([u64::MAX]).collect();
        for offset in 0..64 {
            let mut source = BitWriter::default();
            source.bits(0, offset);
            for &value in &values {
                source.unsigned(value);
                source.signed(value as i32);
                source.sized(value as i32);
            }
            let written = offset as usize..source.len();
            let mut copy = BitWriter::default();
            copy.copy(&source, written);
            let mut joined = BitWriter::default();
            joined.bits(0, offset);
            joined.flag(true);
            joined.append(&copy);
            let mut bytes = Vec::new();
            joined.write_to(&mut bytes);

            let mut budget = Budget::default();
            let mut reader = BitReader::new(&bytes, &mut budget);
            reader.position = offset as usize;
            assert_eq!(reader.flag(), Ok(true));
            for &value in &values {
                assert_eq!(reader.unsigned(), Ok(value));
                assert_eq!(reader.signed(), Ok(value as i32));
                assert_eq!(reader.sized(), Ok(value as i32));
            }
            assert!(reader.is_at_end());
        }
    }
}
