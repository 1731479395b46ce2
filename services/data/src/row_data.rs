//! The bytes of a row in a batch.
//!
//! A profile's snapshot shares its unchanged parts with the last one, and is packed only when the database needs it. So a
//! trade costs the kernel's thread no more than the parts that it changes.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::DataError;
use crate::format::{Stored, pack_exactly, packed_size};

/// It is packed as [`Parts`](crate::format::Parts) is.
pub(crate) type SharedParts = BTreeMap<Arc<str>, Arc<Stored>>;

#[derive(Clone)]
pub(crate) struct RowData {
    /// With none, it was packed from the first.
    parts: Option<Arc<SharedParts>>,
    size: usize,
    packed: OnceLock<Bytes>,
}

impl RowData {
    pub(crate) fn of_parts(parts: Arc<SharedParts>) -> Result<Self, DataError> {
        Ok(Self { size: packed_size(&parts)?, parts: Some(parts), packed: OnceLock::new() })
    }

    /// It does not pack the parts.
    pub(crate) fn len(&self) -> usize {
        self.size
    }
}

impl<T: Into<Bytes>> From<T> for RowData {
    fn from(packed: T) -> Self {
        let packed = packed.into();
        Self { parts: None, size: packed.len(), packed: packed.into() }
    }
}

impl Deref for RowData {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.packed.get_or_init(|| pack_exactly(&self.parts, self.size).into())
    }
}

impl Serialize for RowData {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self)
    }
}

impl<'de> Deserialize<'de> for RowData {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Bytes::deserialize(deserializer)?.into())
    }
}
