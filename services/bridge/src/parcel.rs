//! A tick's messages for one client, or for all, on their way to being one frame.

use tokio_tungstenite::tungstenite::Message;

use crate::Format;

/// A server's frame being filled: an array of messages that are already encoded.
#[derive(Default)]
pub(crate) struct Parcel {
    bytes: Vec<u8>,
    pub(crate) count: u32,
}

/// A point between two messages of a parcel.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Place {
    bytes: usize,
    count: u32,
}

/// Writes a message that is already encoded. It cannot fail.
#[inline]
pub(crate) fn copy_of(message: &[u8]) -> impl FnOnce(Format, &mut Vec<u8>) -> Result<(), String> {
    move |_, bytes| {
        bytes.extend_from_slice(message);
        Ok(())
    }
}

impl Parcel {
    #[inline]
    pub(crate) fn write(
        &mut self,
        format: Format,
        write: impl FnOnce(Format, &mut Vec<u8>) -> Result<(), String>,
    ) -> Result<(), String> {
        write(format, &mut self.bytes)?;
        if format == Format::Json {
            self.bytes.push(b',');
        }
        self.count += 1;
        Ok(())
    }

    pub(crate) fn append(&mut self, other: &Self, from: Place) {
        self.bytes.extend_from_slice(&other.bytes[from.bytes..]);
        self.count += other.count - from.count;
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn end(&self) -> Place {
        Place { bytes: self.len(), count: self.count }
    }

    pub(crate) fn frame(&self, format: Format) -> Message {
        format.frame(match format {
            Format::Json => [b"[", &self.bytes[..self.len().saturating_sub(1)], b"]"].concat(),
            // An array with a 32-bit length.
            Format::MessagePack => [&[0xdd][..], &self.count.to_be_bytes(), &self.bytes].concat(),
        })
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(2048);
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
        fn a_parcel_is_the_array_of_its_messages(messages in prop::collection::vec(any::<(String, Vec<i64>)>(), 1..20), binary: bool) {
            let (format, mut parcel) = (Format::ALL[usize::from(binary)], Parcel::default());
            messages.iter().for_each(|message| parcel.write(format, |format, bytes| format.write(bytes, message)).unwrap());
            prop_assert_eq!(format.read(&parcel.frame(format).into_data()), Ok(messages));
        }
    }
}
