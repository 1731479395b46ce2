//! JSON and MessagePack, with the same shapes.

mod integer;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

use playkernel::ext::catch;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(crate) use self::reader::message_pack;
use self::writer::Exact;

/// How messages are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// In text frames.
    #[default]
    Json,
    /// In binary frames, with the same shapes.
    MessagePack,
}

impl Format {
    pub(crate) const ALL: [Self; 2] = [Self::Json, Self::MessagePack];

    pub(crate) fn subprotocol(self) -> &'static str {
        match self {
            Self::Json => "playkernel.v1.json",
            Self::MessagePack => "playkernel.v1.msgpack",
        }
    }

    /// Appends `value`. After an error, `bytes` is as it was.
    pub(crate) fn write(self, bytes: &mut Vec<u8>, value: &impl Serialize) -> Result<(), String> {
        let before = bytes.len();
        let written = catch(|| match self {
            Self::Json => {
                serde_json::to_writer(&mut *bytes, &Exact::<_, true>(value)).map_err(|error| error.to_string())
            }
            Self::MessagePack => {
                let mut writer = rmp_serde::Serializer::new(&mut *bytes).with_struct_map().with_human_readable();
                Exact::<_, false>(value).serialize(&mut writer).map_err(|error| error.to_string())
            }
        });
        let written = written.flatten();
        if written.is_err() {
            bytes.truncate(before);
        }
        written
    }

    pub(crate) fn read<'de, T: Deserialize<'de>>(self, bytes: &'de [u8]) -> Result<T, String> {
        match self {
            Self::Json => serde_json::from_slice(bytes).map_err(|error| error.to_string()),
            Self::MessagePack => T::deserialize(&mut message_pack(bytes)).map_err(|error| error.to_string()),
        }
    }

    /// The items of an array, each still encoded.
    pub(crate) fn items(self, mut array: &[u8]) -> Result<Vec<&[u8]>, String> {
        if self == Self::Json {
            let items: Vec<&RawValue> = self.read(array)?;
            return Ok(items.into_iter().map(|item| item.get().as_bytes()).collect());
        }
        let count = rmp::decode::read_array_len(&mut array).map_err(|error| error.to_string())?;
        let mut items = Vec::new();
        for _ in 0..count {
            let start = array;
            let mut reader = rmp_serde::Deserializer::new(&mut array);
            IgnoredAny::deserialize(&mut reader).map_err(|error| error.to_string())?;
            items.push(&start[..start.len() - array.len()]);
        }
        Ok(items)
    }

    /// A server's frame of one message that always encodes.
    pub(crate) fn single(self, message: impl Serialize) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes, &[message]).expect("text and numbers always encode");
        bytes
    }
}
