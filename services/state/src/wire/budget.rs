//! Bounds the memory that a server can make a mirror hold, since one bit on the wire can stand for a whole value.

use super::DecodeError;

pub(super) const TOO_MUCH: DecodeError = DecodeError("the state would take over 512 MiB; show this player less of it");

/// Nothing is refunded as it is dropped. The mirror is weighed afresh, once enough has been spent to pay for that.
pub(crate) struct Budget {
    limit: usize,
    weighed: usize,
    /// Since the last weighing.
    spent: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(512 << 20)
    }
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, weighed: 0, spent: 0 }
    }

    #[inline]
    pub(crate) fn spend(&mut self, bytes: usize) -> Result<(), DecodeError> {
        self.spent = self.spent.saturating_add(bytes);
        if self.weighed.saturating_add(self.spent) > self.limit + self.slack() {
            return Err(TOO_MUCH);
        }
        Ok(())
    }

    pub(crate) fn needs_weighing(&self) -> bool {
        self.spent > self.slack()
    }

    pub(crate) fn record_weight(&mut self, bytes: usize) {
        self.weighed = bytes;
        self.spent = 0;
    }

    /// How much of what was spent before a frame may have been dropped since.
    fn slack(&self) -> usize {
        self.limit / 16
    }
}
