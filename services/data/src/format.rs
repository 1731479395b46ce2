//! The stored form of a profile and a letter. A change here or to a schema is a new [`FORMAT`].

use std::collections::BTreeMap;

use playkernel::PlayerId;
use playkernel::bus::catch;
use rmp_serde::decode::ReadRefReader;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::{DataError, Letter, LoadError};

/// The version of the schemas, the profile and the file of unsaved profiles.
pub(crate) const FORMAT: i64 = 1;
/// The largest profile, all parts together.
pub const MAX_PROFILE_BYTES: usize = 4 << 20;
/// The largest letter.
pub const MAX_LETTER_BYTES: usize = 64 << 10;
/// A profile with no parts: an empty MessagePack map.
pub(crate) const EMPTY_PROFILE: &[u8] = &[0x80];
/// Keeps damaged bytes from overflowing the stack. It is far deeper than a real part.
const MAX_DEPTH: usize = 256;

/// One part: MessagePack with named fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub(crate) version: u32,
    #[serde(with = "serde_bytes")]
    pub(crate) bytes: Vec<u8>,
}

/// A profile is a MessagePack map from each part's name to `[version, bytes]`.
pub(crate) type Parts = BTreeMap<String, Stored>;

pub(crate) fn unpack(data: &[u8]) -> Result<Parts, LoadError> {
    rmp_serde::from_slice(data).map_err(|error| LoadError::Damaged(error.to_string()))
}

pub(crate) fn pack(parts: &BTreeMap<&str, &Stored>) -> Result<Vec<u8>, DataError> {
    let mut data = Vec::with_capacity(parts.iter().map(|(name, part)| name.len() + part.bytes.len() + 16).sum());
    rmp_serde::encode::write(&mut data, parts).expect("names, numbers and bytes always encode");
    within("profile", data, MAX_PROFILE_BYTES)
}

fn within(what: &'static str, bytes: Vec<u8>, limit: usize) -> Result<Vec<u8>, DataError> {
    if bytes.len() <= limit { Ok(bytes) } else { Err(DataError::TooLarge { what, bytes: bytes.len(), limit }) }
}

/// `room` is a guess at the size.
pub(crate) fn encode(name: &'static str, value: &impl Serialize, room: usize) -> Result<Vec<u8>, DataError> {
    let mut bytes = Vec::with_capacity(room);
    let written = catch(|| rmp_serde::encode::write_named(&mut bytes, value).map_err(|error| error.to_string()));
    written
        .flatten()
        .and_then(|()| check_depth(&bytes))
        .map(|()| bytes)
        .map_err(|cause| DataError::Unencodable { name, cause })
}

/// What could never be loaded must not be stored.
fn check_depth(bytes: &[u8]) -> Result<(), String> {
    // Each level begins with one of these, and counting them is much quicker than reading.
    if bytes.iter().filter(|byte| matches!(byte, 0x80..=0x9f | 0xdc..=0xdf)).count() < MAX_DEPTH {
        return Ok(());
    }
    IgnoredAny::deserialize(&mut reader(bytes))
        .map(drop)
        .map_err(|_| format!("it nests {MAX_DEPTH} deep or more; flatten it"))
}

fn reader(bytes: &[u8]) -> rmp_serde::Deserializer<ReadRefReader<'_, [u8]>> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(MAX_DEPTH);
    reader
}

/// A field that `T` lacks is an error, since the next save would drop it.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let (mut reader, mut unknown) = (reader(bytes), None);
    let value = catch(|| serde_ignored::deserialize(&mut reader, |field| unknown = Some(field.to_string())))?;
    match unknown {
        Some(field) => Err(format!("it holds `{field}`, which its type lacks")),
        None => value.map_err(|error| error.to_string()),
    }
}

/// A letter, as it is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Envelope {
    pub(crate) to: PlayerId,
    pub(crate) kind: String,
    #[serde(with = "serde_bytes")]
    pub(crate) body: Vec<u8>,
}

impl Envelope {
    pub(crate) fn new<L: Letter>(to: PlayerId, letter: &L) -> Result<Self, DataError> {
        if !to.is_valid() {
            return Err(DataError::BadAddress(to));
        }
        Ok(Self {
            to,
            kind: L::NAME.to_owned(),
            body: within("letter", encode(L::NAME, letter, 64)?, MAX_LETTER_BYTES)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use rmpv::Value;

    use super::*;

    #[test]
    fn what_is_too_deep_to_load_is_not_stored() {
        let nested = |depth| (0..depth).fold(Value::Nil, |inner, _| Value::Array(vec![inner]));
        assert_eq!(decode(&encode("deep", &nested(255), 0).unwrap()), Ok(nested(255)));
        assert!(encode("deep", &nested(256), 0).unwrap_err().to_string().contains("nests 256 deep"));
    }
}
