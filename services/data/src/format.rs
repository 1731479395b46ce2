//! The stored form of a profile and a letter. A change here or to a schema is a new [`FORMAT`].

use std::collections::BTreeMap;
use std::io;

use playkernel::PlayerId;
use serde::{Deserialize, Serialize};

use crate::{DataError, LoadError};

/// The version of the schemas, the profile and the file of unsaved profiles.
pub(crate) const FORMAT: i64 = 2;
/// The largest profile, all parts together.
pub const MAX_PROFILE_BYTES: usize = 4 << 20;
/// The largest record.
pub const MAX_RECORD_BYTES: usize = 1 << 20;
/// The largest letter.
pub const MAX_LETTER_BYTES: usize = 64 << 10;
/// A profile with no parts: an empty MessagePack map.
pub(crate) const EMPTY_PROFILE: &[u8] = &[0x80];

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
    let mut rest = data;
    let parts = rmp_serde::from_read(&mut rest).map_err(|error| LoadError::Damaged(error.to_string()))?;
    if !rest.is_empty() {
        return Err(LoadError::Damaged(format!("{} bytes follow its end", rest.len())));
    }
    Ok(parts)
}

pub(crate) fn pack(parts: &BTreeMap<&str, &Stored>) -> Result<Vec<u8>, DataError> {
    Ok(pack_exactly(parts, packed_size(parts)?))
}

/// Packs parts whose size is known.
pub(crate) fn pack_exactly(parts: &impl Serialize, size: usize) -> Vec<u8> {
    let mut data = Vec::with_capacity(size);
    rmp_serde::encode::write(&mut data, parts).expect("names, numbers and bytes always encode");
    data
}

/// It copies nothing, and refuses a profile that is past the limit.
pub(crate) fn packed_size(parts: &impl Serialize) -> Result<usize, DataError> {
    let mut count = ByteCount(0);
    rmp_serde::encode::write(&mut count, parts).expect("names, numbers and bytes always encode");
    if count.0 > MAX_PROFILE_BYTES {
        return Err(DataError::TooLarge { what: "profile", bytes: count.0, limit: MAX_PROFILE_BYTES });
    }
    Ok(count.0)
}

struct ByteCount(usize);

impl io::Write for ByteCount {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A letter, as it is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Envelope {
    pub(crate) to: PlayerId,
    pub(crate) kind: String,
    #[serde(with = "serde_bytes")]
    pub(crate) body: Vec<u8>,
    /// Its place among all that its server has sent. Only a batch keeps this.
    #[serde(default)]
    pub(crate) sequence: u64,
}

impl Envelope {
    pub(crate) fn new(to: PlayerId, kind: String, body: Vec<u8>) -> Result<Self, DataError> {
        if !to.is_valid() {
            return Err(DataError::BadAddress(to));
        }
        if body.len() > MAX_LETTER_BYTES {
            return Err(DataError::TooLarge { what: "letter", bytes: body.len(), limit: MAX_LETTER_BYTES });
        }
        Ok(Self { to, kind, body, sequence: 0 })
    }

    /// About how many bytes it takes on its way to the database.
    pub(crate) fn size(&self) -> usize {
        self.to.as_str().len() + self.kind.len() + self.body.len() + 16
    }
}

/// A letter's stored kind. Each version is a kind of its own, so a server never fetches one that is too new for it.
pub(crate) fn letter_kind(name: &str, version: u32) -> String {
    if version == 1 { name.to_owned() } else { format!("{name}@v{version}") }
}
