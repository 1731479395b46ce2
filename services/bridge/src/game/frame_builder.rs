//! A tick's messages for one client, or for all, on their way to being one frame.

use std::sync::Arc;

use crate::encoding::Format;
use crate::endpoint::Frame;

/// What an idle client's builder may keep allocated.
const KEPT_BYTES: usize = 2048;

pub(super) struct FrameBuilder {
    format: Format,
    /// The encoded messages. In JSON, a comma follows each.
    bytes: Vec<u8>,
    count: u32,
}

/// A point between two messages.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    bytes: usize,
    count: u32,
}

impl FrameBuilder {
    pub(super) fn new(format: Format) -> Self {
        Self { format, bytes: Vec::new(), count: 0 }
    }

    /// Adds a message that is already encoded.
    #[inline]
    pub(super) fn push(&mut self, message: &[u8]) {
        self.bytes.extend_from_slice(message);
        self.end_message();
    }

    /// Adds the message that `encode` appends. If that fails, it must append nothing.
    #[inline]
    pub(super) fn push_with(
        &mut self,
        encode: impl FnOnce(Format, &mut Vec<u8>) -> Result<(), String>,
    ) -> Result<(), String> {
        encode(self.format, &mut self.bytes)?;
        self.end_message();
        Ok(())
    }

    #[inline]
    fn end_message(&mut self) {
        if self.format == Format::Json {
            self.bytes.push(b',');
        }
        self.count += 1;
    }

    /// Adds the messages of `other` that come after `from`.
    #[inline]
    pub(super) fn append(&mut self, other: &Self, from: Position) {
        self.bytes.extend_from_slice(&other.bytes[from.bytes..]);
        self.count += other.count - from.count;
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub(super) fn end(&self) -> Position {
        Position { bytes: self.bytes.len(), count: self.count }
    }

    /// Gives the array of the messages, if there are any, and starts afresh.
    pub(super) fn finish(&mut self) -> Option<Frame> {
        if self.count == 0 {
            return None;
        }
        match self.format {
            Format::Json => {
                self.bytes.pop();
                self.bytes.push(b']');
                self.bytes.insert(0, b'[');
            }
            Format::MessagePack => {
                // An array with a 32-bit length.
                let header = [0xdd].into_iter().chain(self.count.to_be_bytes());
                self.bytes.splice(..0, header);
            }
        }
        let frame = Frame { count: self.count, bytes: Arc::from(&self.bytes[..]), is_retained: false };
        self.clear();
        Some(frame)
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_BYTES);
        self.count = 0;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_frame_is_the_array_of_its_messages(messages in prop::collection::vec(any::<(String, Vec<i64>)>(), 1..20), binary: bool) {
            let format = Format::ALL[usize::from(binary)];
            let mut builder = FrameBuilder::new(format);
            for message in &messages {
                builder.push_with(|format, bytes| format.write(bytes, message)).unwrap();
            }
            let frame = builder.finish().unwrap();
            prop_assert_eq!(frame.count as usize, messages.len());
            prop_assert_eq!(format.read(&frame.bytes), Ok(messages));
        }
    }
}
