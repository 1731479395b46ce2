//! The types that services store.

use std::any::{Any, TypeId};

use playkernel::ext::catch;
use playkernel::{PlayerId, ServiceResult};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::codec::{self, ReadBack, Rounding};
use crate::format::{Envelope, Stored, letter_kind, unpack};
use crate::{DataError, LoadError, Value};

/// Rewrites a part or a letter from one version to the next, with the helpers of [`Migrate`](crate::Migrate).
///
/// A struct is a [`Value::Map`] with its field names as keys.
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
    /// Its kind, as stored. Never change it.
    const NAME: &'static str;

    /// The steps from version 1 to this type, in order. Add one for each change of shape, and never remove one.
    const MIGRATIONS: &'static [Migration] = &[];
}

pub(crate) trait AnyPart: Any + Send {
    /// `room` is a guess at the size.
    fn save(&self, room: usize) -> Result<Stored, DataError>;

    fn save_unchecked(&self, room: usize) -> Result<(Stored, ReadBack), DataError>;
}

impl<P: Part> AnyPart for P {
    fn save(&self, room: usize) -> Result<Stored, DataError> {
        Ok(Stored { version: version(P::MIGRATIONS), bytes: codec::save(P::NAME, self, room)? })
    }

    fn save_unchecked(&self, room: usize) -> Result<(Stored, ReadBack), DataError> {
        let (bytes, read_back) = codec::save_unchecked(P::NAME, self, room)?;
        Ok((Stored { version: version(P::MIGRATIONS), bytes }, read_back))
    }
}

pub(crate) const fn version(migrations: &[Migration]) -> u32 {
    migrations.len() as u32 + 1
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
        Self { name: P::NAME, type_id: TypeId::of::<P>(), version: version(P::MIGRATIONS), open: open_boxed::<P> }
    }
}

fn open_boxed<P: Part>(stored: Option<&Stored>) -> Result<Box<dyn AnyPart>, LoadError> {
    let part: P = match stored {
        Some(stored) => open(P::NAME, P::MIGRATIONS, stored.version, &stored.bytes)?,
        None => catch(P::default).map_err(|cause| LoadError::Unreadable { part: P::NAME, cause })?,
    };
    Ok(Box::new(part))
}

/// Decodes a part or a letter that was stored with the version `stored`, and migrates it if that is old.
pub(crate) fn open<T: Serialize + DeserializeOwned>(
    name: &'static str,
    migrations: &[Migration],
    stored: u32,
    bytes: &[u8],
) -> Result<T, LoadError> {
    let known = version(migrations);
    if stored > known {
        return Err(LoadError::TooNew { part: name, stored, known });
    }
    let opened = if stored == known {
        codec::load(bytes, Rounding::Refused)
    } else {
        migrate(migrations, stored, bytes).and_then(|bytes| codec::load(&bytes, Rounding::Allowed))
    };
    opened.map_err(|cause| LoadError::Unreadable { part: name, cause })
}

fn migrate(migrations: &[Migration], stored: u32, bytes: &[u8]) -> Result<Vec<u8>, String> {
    let done = stored.checked_sub(1).ok_or("its version is 0, and the first is 1")?;
    let mut tree = codec::to_tree(bytes)?;
    for (step, from) in migrations[done as usize..].iter().zip(stored..) {
        let outcome = catch(|| step(&mut tree).map_err(|error| error.to_string())).flatten();
        outcome.map_err(|cause| format!("the migration from version {from} failed: {cause}"))?;
    }
    Ok(codec::from_tree(&tree))
}

pub(crate) fn seal_letter<L: Letter>(to: PlayerId, letter: &L) -> Result<Envelope, DataError> {
    check_name(L::NAME)?;
    let body = codec::save(L::NAME, letter, 64)?;
    Envelope::new(to, letter_kind(L::NAME, version(L::MIGRATIONS)), body)
}

/// Decodes one part of a stored row, or gives `None` if the row has no such part.
pub(crate) fn open_in_row<T: Serialize + DeserializeOwned>(
    name: &'static str,
    migrations: &[Migration],
    data: &[u8],
) -> Result<Option<T>, LoadError> {
    match unpack(data)?.get(name) {
        Some(stored) => Ok(Some(open(name, migrations, stored.version, &stored.bytes)?)),
        None => Ok(None),
    }
}

/// PostgreSQL's text cannot hold a NUL.
pub(crate) fn check_name(name: &'static str) -> Result<(), DataError> {
    if name.contains('\0') {
        return Err(DataError::Declaration { name, cause: "its name holds a NUL; rename it".into() });
    }
    Ok(())
}
