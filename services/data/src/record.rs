//! Records: saved values that belong to no player. Each is stored as a profile with one part.

use std::any::Any;
use std::collections::BTreeMap;

use bytes::Bytes;
use playkernel::{PlayerId, UtcTime};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::format::{EMPTY_PROFILE, MAX_RECORD_BYTES, Stored, pack};
use crate::part::{open_in_row, version};
use crate::row_id::ONCE;
use crate::{DataError, LoadError, Migration, codec};

/// A saved value that players share, such as a guild. There is one for each key, and any server can change it.
pub trait Record: Serialize + DeserializeOwned + 'static {
    /// Its kind, as stored. Never change it.
    const NAME: &'static str;

    /// The steps from version 1 to this type, in order. Add one for each change of shape, and never remove one.
    const MIGRATIONS: &'static [Migration] = &[];
}

/// When a once-only key was used.
#[derive(Serialize, Deserialize)]
pub(crate) struct Once(pub(crate) UtcTime);

impl Record for Once {
    const NAME: &'static str = ONCE;
}

/// An `Option` of some record.
pub(crate) trait AnyRecord: Any {
    /// The bytes of its row. `room` is a guess at their size.
    fn pack(&self, room: usize) -> Result<Bytes, DataError>;
}

impl<R: Record> AnyRecord for Option<R> {
    fn pack(&self, room: usize) -> Result<Bytes, DataError> {
        let Some(record) = self else { return Ok(Bytes::from_static(EMPTY_PROFILE)) };
        pack_record(R::NAME, &Stored { version: version(R::MIGRATIONS), bytes: codec::save(R::NAME, record, room)? })
    }
}

pub(crate) fn pack_record(kind: &str, stored: &Stored) -> Result<Bytes, DataError> {
    if stored.bytes.len() > MAX_RECORD_BYTES {
        return Err(DataError::TooLarge { what: "record", bytes: stored.bytes.len(), limit: MAX_RECORD_BYTES });
    }
    Ok(pack(&BTreeMap::from([(kind, stored)]))?.into())
}

/// A record that this server has the lease on.
pub(crate) struct HeldRecord {
    pub(crate) id: PlayerId,
    pub(crate) token: i64,
    /// Its row, as of the last transaction.
    pub(crate) data: Bytes,
    /// The same, decoded. A transaction takes this, and puts it back only if it succeeds.
    pub(crate) value: Option<Box<dyn AnyRecord>>,
}

impl HeldRecord {
    pub(crate) fn take_value<R: Record>(&mut self) -> Result<Box<dyn AnyRecord>, LoadError> {
        match self.value.take() {
            Some(value) => Ok(value),
            None => Ok(Box::new(open_in_row::<R>(R::NAME, R::MIGRATIONS, &self.data)?)),
        }
    }
}
