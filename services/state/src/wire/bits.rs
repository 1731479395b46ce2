//! Strings of bits, high bit first, and the exp-Golomb code, which gives small numbers few of them.

use std::ops::Range;

use super::DecodeError;

#[derive(Default)]
pub(crate) struct BitWriter {
    words: Vec<u32>,
    /// The low `filled` bits are still to be moved into `words`. There are fewer than 32.
    pending: u64,
    filled: u32,
}

impl BitWriter {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.words.len() * 32 + self.filled as usize
    }

    pub(crate) fn clear(&mut self) {
        self.words.clear();
        self.filled = 0;
    }

    /// Writes `value`, which fits in `count` bits. `count` is at most 32.
    #[inline(always)]
    pub(crate) fn bits(&mut self, value: u32, count: u32) {
        self.pending = self.pending << count | u64::from(value);
        self.filled += count;
        if self.filled >= 32 {
            self.filled -= 32;
            self.words.push((self.pending >> self.filled) as u32);
        }
    }

    #[inline(always)]
    pub(crate) fn flag(&mut self, is_set: bool) {
        self.bits(is_set.into(), 1);
    }

    /// Writes `value + 1`, after one zero for each of its bits but the first.
    #[inline(always)]
    pub(crate) fn unsigned(&mut self, value: u64) {
        if value >= 0xffff {
            return self.large(value);
        }
        let code = value as u32 + 1;
        self.bits(code, code.ilog2() * 2 + 1);
    }

    /// Writes 0, -1, 1, -2… as 0, 1, 2, 3…
    #[inline(always)]
    pub(crate) fn signed(&mut self, value: i32) {
        self.unsigned(((value << 1) ^ (value >> 31)).cast_unsigned().into());
    }

    #[inline(never)]
    fn large(&mut self, value: u64) {
        let code = u128::from(value) + 1;
        let mut left = code.ilog2() * 2 + 1;
        while left > 0 {
            let count = left.min(16);
            left -= count;
            self.bits((code >> left) as u32 & ((1 << count) - 1), count);
        }
    }

    /// Makes all that has been written readable by [`copy`](Self::copy). Nothing may be written after it.
    pub(crate) fn seal(&mut self) {
        self.bits(0, 32);
        self.bits(0, 32);
    }

    /// Writes some of the bits of a sealed writer.
    #[inline]
    pub(crate) fn copy(&mut self, source: &Self, Range { mut start, end }: Range<usize>) {
        while start < end {
            let count = (end - start).min(32);
            let pair = u64::from(source.words[start / 32]) << 32 | u64::from(source.words[start / 32 + 1]);
            self.bits((pair << (start % 32) >> (64 - count)) as u32, count as u32);
            start += count;
        }
    }

    pub(crate) fn append(&mut self, other: &Self) {
        for &word in &other.words {
            self.bits(word, 32);
        }
        self.bits((other.pending & ((1 << other.filled) - 1)) as u32, other.filled);
    }

    /// Appends its bits to `bytes`, with zeros to fill the last byte.
    pub(crate) fn write_to(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.words.iter().flat_map(|word| word.to_be_bytes()));
        let last = ((self.pending << (32 - self.filled)) as u32).to_be_bytes();
        bytes.extend_from_slice(&last[..self.filled.div_ceil(8) as usize]);
    }
}

/// Appends a number in groups of seven bits, low group first. The high bit of each byte says that more follow.
pub(crate) fn write_varint(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

const TOO_SHORT: DecodeError = DecodeError("it ends too soon");
const TOO_LARGE: DecodeError = DecodeError("a number is too large");

pub(crate) struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    #[inline]
    pub(crate) fn remaining(&self) -> usize {
        self.bytes.len() * 8 - self.position
    }

    /// Skips to the start of the next byte, unless it is at one.
    pub(crate) fn align(&mut self) {
        self.position = self.position.next_multiple_of(8);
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
        Ok((code >> 1).cast_signed() ^ -(code & 1).cast_signed())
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

    /// Reads a varint of up to eight bytes.
    pub(crate) fn varint(&mut self) -> Result<u64, DecodeError> {
        let mut value = 0;
        for shift in (0..56).step_by(7) {
            let byte = self.bits(8)?;
            value |= (byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(TOO_LARGE)
    }

    pub(crate) fn bytes(&mut self, count: u64) -> Result<Vec<u8>, DecodeError> {
        if count > self.remaining() as u64 / 8 {
            return Err(TOO_SHORT);
        }
        (0..count).map(|_| Ok(self.bits(8)? as u8)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_size_read_back_after_being_copied_from_any_position() {
        let values: Vec<u64> = (0..64).flat_map(|shift| [(1 << shift) - 1, 1 << shift]).chain([u64::MAX]).collect();
        for offset in 0..33 {
            let mut source = BitWriter::default();
            source.bits(0, offset);
            for &value in &values {
                source.unsigned(value);
                source.signed(value as i32);
            }
            let written = offset as usize..source.len();
            source.seal();
            let mut copy = BitWriter::default();
            copy.copy(&source, written);
            let mut joined = BitWriter::default();
            joined.flag(true);
            joined.append(&copy);
            let mut bytes = Vec::new();
            joined.write_to(&mut bytes);

            let mut reader = BitReader::new(&bytes);
            assert_eq!(reader.flag(), Ok(true));
            for &value in &values {
                assert_eq!(reader.unsigned(), Ok(value));
                assert_eq!(reader.signed(), Ok(value as i32));
            }
            assert!(reader.remaining() < 8);
        }
    }
}
