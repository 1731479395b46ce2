//! The types that services store.

use std::any::{Any, TypeId};

use playkernel::ServiceResult;
use playkernel::bus::catch;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::format::{Stored, decode, encode};
use crate::{DataError, LoadError, Value};

/// Rewrites a part from one version to the next. A struct is a [`Value::Map`] with its field names as keys.
pub type Migration = fn(&mut Value) -> ServiceResult;

/// One service's share of a player's profile. A new player's is its default.
pub trait Part: Clone + Default + Serialize + DeserializeOwned + Send + 'static {
    /// Its key in the stored profile. Never change it.
    const NAME: &'static str;

    /// The steps from version 1 to this type, in order. Add one for each change of shape, and never remove one.
    const MIGRATIONS: &'static [Migration] = &[];
}

/// A message for a player who may be offline or on another server, such as a gift.
pub trait Letter: Serialize + DeserializeOwned + 'static {
    /// Its kind, as stored. To change its shape, make a new kind.
    const NAME: &'static str;
}

pub(crate) trait AnyPart: Any + Send {
    fn store(&self, room: usize) -> Result<Stored, DataError>;
}

impl<P: Part> AnyPart for P {
    fn store(&self, room: usize) -> Result<Stored, DataError> {
        Ok(Stored { version: version::<P>(), bytes: encode(P::NAME, self, room)? })
    }
}

const fn version<P: Part>() -> u32 {
    P::MIGRATIONS.len() as u32 + 1
}

type Open = fn(Option<&Stored>) -> Result<Box<dyn AnyPart>, LoadError>;

/// A declared part, with its type erased.
#[derive(Clone, Copy)]
pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(crate) type_id: TypeId,
    pub(crate) version: u32,
    pub(crate) open: Open,
}

impl Kind {
    pub(crate) fn of<P: Part>() -> Self {
        Self {
            name: P::NAME,
            type_id: TypeId::of::<P>(),
            version: version::<P>(),
            open: |stored| Ok(Box::new(open::<P>(stored)?)),
        }
    }
}

pub(crate) fn open<P: Part>(stored: Option<&Stored>) -> Result<P, LoadError> {
    let known = version::<P>();
    let opened = match stored {
        None => catch(P::default),
        Some(&Stored { version: stored, .. }) if stored > known => {
            return Err(LoadError::TooNew { part: P::NAME, stored, known });
        }
        Some(stored) if stored.version == known => decode(&stored.bytes),
        Some(stored) => migrate::<P>(stored).and_then(|bytes| decode(&bytes)),
    };
    opened.map_err(|cause| LoadError::Unreadable { part: P::NAME, cause })
}

fn migrate<P: Part>(stored: &Stored) -> Result<Vec<u8>, String> {
    let done = stored.version.checked_sub(1).ok_or("its version is 0")?;
    let mut value: Value = decode(&stored.bytes)?;
    for (step, from) in P::MIGRATIONS[done as usize..].iter().zip(stored.version..) {
        let outcome = catch(|| step(&mut value).map_err(|error| error.to_string())).flatten();
        outcome.map_err(|cause| format!("the migration from version {from} failed: {cause}"))?;
    }
    encode(P::NAME, &value, stored.bytes.len()).map_err(|error| error.to_string())
}
