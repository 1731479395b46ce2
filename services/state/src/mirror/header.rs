//! Reads what a frame says before its sections.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Event, Mirror};
use crate::wire::DecodeError;
use crate::wire::bits::BitReader;

const MAX_TYPES: usize = 1 << 16;
const MAX_MICROS: u64 = (1 << 53) - 1;
const BAD_TIMES: DecodeError = DecodeError("its times make no sense");

impl Mirror {
    /// Gives the removal of all that it had, if the frame begins from nothing.
    pub(super) fn read_header(&mut self, bits: &mut BitReader<'_>) -> Result<Vec<Event>, DecodeError> {
        let mut old_tables = BTreeMap::new();
        if bits.flag()? {
            self.pass(self.interval.as_micros() as u64)?;
        } else {
            if bits.flag()? {
                old_tables = std::mem::take(&mut self.tables);
                self.read_reset(bits)?;
            }
            self.read_time(bits)?;
            if !bits.flag()? {
                self.input_rise = bits.unsigned()?;
            }
        }
        self.last_input = self.last_input.saturating_add(self.input_rise);
        let mut replaced = Vec::new();
        for table in old_tables.into_values() {
            self.close(table, &mut replaced);
        }
        Ok(replaced)
    }

    fn read_reset(&mut self, bits: &mut BitReader<'_>) -> Result<(), DecodeError> {
        self.time = Duration::ZERO;
        self.last_input = 0;
        self.input_rise = 0;
        self.step = read_duration(bits)?;
        self.interval = read_duration(bits)?;
        let count = bits.count()?;
        if count > MAX_TYPES {
            return Err(DecodeError("it lists over 65,536 types"));
        }
        let mut names = BTreeSet::new();
        for _ in 0..count {
            names.insert(bits.text()?);
        }
        self.type_names = Some(names);
        Ok(())
    }

    fn read_time(&mut self, bits: &mut BitReader<'_>) -> Result<(), DecodeError> {
        let ticks = bits.unsigned()?.saturating_add(1);
        let expected = ticks.saturating_mul(self.step.as_micros() as u64);
        let elapsed = expected.checked_add_signed(bits.signed()?.into()).ok_or(BAD_TIMES)?;
        self.pass(elapsed)
    }

    fn pass(&mut self, elapsed: u64) -> Result<(), DecodeError> {
        let micros = elapsed.saturating_add(self.time.as_micros() as u64);
        if self.step.is_zero() || micros > MAX_MICROS {
            return Err(BAD_TIMES);
        }
        self.time = Duration::from_micros(micros);
        Ok(())
    }
}

fn read_duration(bits: &mut BitReader<'_>) -> Result<Duration, DecodeError> {
    let micros = bits.unsigned()?;
    if micros > MAX_MICROS {
        return Err(BAD_TIMES);
    }
    Ok(Duration::from_micros(micros))
}
